"""Speed of `predict-all` against an earlier release, and on all terms of the sample.

Each timing uses a new process and an empty model cache, after a short run for JIT compilation.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import cofunction
from benchmarks.common import (
    ANNOTATIONS,
    NETWORKS,
    ONTOLOGIES,
    build_parser,
    poll_peak_memory,
    print_table,
)

CURRENT_COMMAND = [sys.executable, "-m", "cofunction"]
LOAD_SAMPLE_SCRIPT = "import cofunction; cofunction.load()"
PROBABILITIES_SCRIPT = (
    "import cofunction; print(cofunction.probabilities(cofunction.load()).shape[1], 'terms')"
)


def measure_command(argv: list[str], cache_directory: Path) -> tuple[float, float, str]:
    """Run `argv`; return its seconds, peak resident memory in GB and summary line of output."""
    environment = os.environ | {"XDG_CACHE_HOME": str(cache_directory)}
    # Release 0.2.0 stores coefficients in "weights". "derived" also holds the sample, so reload it.
    for name in ("weights", "derived"):
        shutil.rmtree(cache_directory / "cofunction" / name, ignore_errors=True)
    subprocess.run([sys.executable, "-Pc", LOAD_SAMPLE_SCRIPT], env=environment, check=True)
    start_time = time.perf_counter()
    with TemporaryDirectory() as directory, (Path(directory) / "output").open("w+") as output_file:
        # Run in a temporary directory, or `python -m` would import the current directory's code.
        process = psutil.Popen(
            argv, cwd=directory, env=environment, stdout=output_file, stderr=output_file
        )
        peak_bytes = poll_peak_memory(process, lambda: process.poll() is not None)
        seconds = time.perf_counter() - start_time
        output_file.seek(0)
        lines = output_file.read().splitlines()
    if process.returncode:
        raise subprocess.SubprocessError("\n".join(lines))
    return (
        seconds,
        peak_bytes / 1e9,
        next(line for line in lines if "terms" in line and ":" not in line),
    )


def build_predict_all_command(command: list[str], min_size: int, *file_options: str) -> list[str]:
    return [*command, "predict-all", f"--min-size={min_size}", "--out=out", *file_options]


def run_benchmarks(
    data_directory: Path, baseline_command: list[str], quick: bool
) -> Iterator[dict[str, object]]:
    files = {
        "network": data_directory.resolve() / NETWORKS["physical"],
        "annotations": data_directory.resolve() / ANNOTATIONS[2017],
        "ontology": data_directory.resolve() / ONTOLOGIES[2017],
    }
    options = [f"--{input_type}={path}" for input_type, path in files.items()]
    term_sizes = cofunction.load(**files).require_annotations().member_counts
    min_term_size = int(np.sort(term_sizes[term_sizes <= 300])[::-1][(8 if quick else 1000) - 1])
    with TemporaryDirectory() as current_directory, TemporaryDirectory() as baseline_directory:
        current_cache, baseline_cache = Path(current_directory), Path(baseline_directory)
        for command, cache_directory in (
            (CURRENT_COMMAND, current_cache),
            (baseline_command, baseline_cache),
        ):
            measure_command(build_predict_all_command(command, 295, *options), cache_directory)
        measure_command(build_predict_all_command(CURRENT_COMMAND, 295), current_cache)
        baseline_measurement = measure_command(
            build_predict_all_command(baseline_command, min_term_size, *options), baseline_cache
        )
        commands = {
            "predict-all, STRING physical": build_predict_all_command(
                CURRENT_COMMAND, min_term_size, *options
            ),
            "The same, from 10 members": build_predict_all_command(CURRENT_COMMAND, 10, *options),
            "predict-all, the sample, every term": build_predict_all_command(
                CURRENT_COMMAND, 10, "--max-size=99999"
            ),
            "probabilities, the sample, every term": [sys.executable, "-c", PROBABILITIES_SCRIPT],
        }
        yield _format_row("The earlier release: predict-all, STRING physical", baseline_measurement)
        for index, (title, argv) in enumerate(list(commands.items())[: 1 if quick else None]):
            measurement = measure_command(argv, current_cache)
            yield _format_row(title, measurement) | (
                {} if index else {"Times faster": baseline_measurement[0] / measurement[0]}
            )


def _format_row(title: str, measurement: tuple[float, float, str]) -> dict[str, object]:
    return {
        "Work": title,
        "Seconds": measurement[0],
        "GB": measurement[1],
        "It says": measurement[2][:90],
    }


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument(
        "--earlier", required=True, help="the command that runs the earlier release"
    )
    options = parser.parse_args()
    print_table(
        "Every term at once",
        run_benchmarks(options.data, shlex.split(options.earlier), options.quick),
    )


if __name__ == "__main__":
    main()
