"""Time every feature through each interface, against the fastest comparable tool if any."""

from pkgutil import resolve_name

from benchmarks.common import SpeedRow, build_parser, print_table

BENCHMARK_PARTS = {
    "function": "speed_function:run_benchmarks",
    "complexes": "speed_complexes:run_benchmarks",
    "data": "speed_data:run_benchmarks",
    "layout": "speed_layout:run_benchmarks",
    "page": "speed_page:run_benchmarks",
    "interfaces": "speed_interfaces:run_benchmarks",
    "subjects": "speed_subjects:run_benchmarks",
    "shapes": "speed_interfaces:benchmark_topologies",
    "growth": "speed_interfaces:benchmark_scaling",
    "dense": "speed_interfaces:benchmark_dense_network",
}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--part", choices=BENCHMARK_PARTS, action="append", help="default: all")
    options = parser.parse_args()
    for part in options.part or BENCHMARK_PARTS:
        rows = resolve_name(f"benchmarks.{BENCHMARK_PARTS[part]}")(options.data, options.quick)
        print_table(part.capitalize(), map(_format_row, rows))


def _format_row(row: SpeedRow) -> dict:
    return {
        "Work": row.task,
        "Seconds": row.seconds,
        "Peer": row.peer,
        "Peer's seconds": row.peer_seconds,
        "Times faster": row.peer_seconds and row.peer_seconds / row.seconds,
        "Remark": row.note,
    }


if __name__ == "__main__":
    main()
