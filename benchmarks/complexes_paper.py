"""Reproduce Table 1 and Figures 1 to 3 of Tu, Chen and Xu (2011), and compare the two searches.

As in the paper, all clusters, including singletons, are scored against the unfiltered reference.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.common import build_parser, print_table
from benchmarks.complexes_data import TRAINING_NETWORKS, compute_groups, load_complex_dataset
from cofunction.engine.complexes.bicluster import find_biclusters
from cofunction.engine.complexes.evaluation import KnownComplexes, evaluate_groups
from cofunction.engine.complexes.groups import Graph, Groups, build_partition
from cofunction.engine.complexes.methods.byy_bmf import (
    compute_harmony,
    iter_leiden_search,
    run_restart,
)
from cofunction.engine.complexes.settings import BiclusterSettings
from cofunction.engine.data.network import Network

# Sn, PPV, Acc, Sep and cluster count, on a 216-complex release of MIPS that is no longer available.
PAPER_TABLE_1 = {
    "true": "1.000 / 0.722 / 0.850 / 0.783 / 216",
    "BMF(opt)": "0.984 / 0.846 / 0.913 / 0.865 / 179",
    "BMF(avg)": "0.976 / 0.781 / 0.873 / 0.786 / 147",
    "MCL(1.8)": "0.992 / 0.769 / 0.873 / 0.847 / 157",
    "MCL(3.4)": "0.982 / 0.794 / 0.883 / 0.856 / 164",
    "SC(10%, 1%)": "0.679 / 0.266 / 0.425 / 0.024 / 622",
}
# The paper only plots these values, so its conclusions are printed for comparison.
PAPER_FIGURES = {
    1: "BMF(opt) beats MCL(1.8), and beats MCL(opt) in most cases but not at (0, 0.8). BMF(avg) "
    "is better than or comparable to MCL(1.8) in most cases.",
    2: "on MIPS and DIP core, BMF(avg) has the best Acc, then MCL, then SC; MCL has the best Sep. "
    "Here DIP is the full set, and 328 NewMIPS complexes stand in for the paper's 428.",
    3: "relevance and recovery are very robust against noise. Its matrices are modelled here as "
    "ten disjoint 10 × 5 blocks.",
}
PERTURBATIONS = [
    (0.1, 0.1),
    (0.4, 0.2),
    (1.0, 0.0),
    (0.4, 0.4),
    (1.0, 0.4),
    (0.0, 0.4),
    (0.0, 0.8),
    (0.4, 0.8),
    (1.0, 0.8),
]
INFLATIONS = (1.4, 1.8, 2.2, 2.6, 3.4, 4.0, 5.0)
Row = dict[str, Any]


def main() -> None:
    options = build_parser(__doc__).parse_args()
    data_directory, quick, rng = options.data, options.quick, np.random.default_rng(2011)
    restart_count = 20 if quick else 1_000
    network, reference = build_test_graph(data_directory)
    print_table(
        "Table 1: the test graph", reproduce_table_1(network, reference, restart_count, rng)
    )
    print_table(
        "Figure 1: edges added and deleted (Acc / Sep)",
        reproduce_figure_1(network, reference, quick, rng),
    )
    print(f"\nThe paper: {PAPER_FIGURES[1]}")
    print_table(
        "Figure 2: real networks",
        reproduce_figure_2(
            data_directory, TRAINING_NETWORKS[:1] if quick else ("MIPS", "DIP"), rng
        ),
    )
    print(f"\nThe paper: {PAPER_FIGURES[2]}")
    print_table(
        "Figure 3: biclusters (relevance / recovery)", reproduce_figure_3(2 if quick else 10, rng)
    )
    print(f"\nThe paper: {PAPER_FIGURES[3]}")
    graphs = {"test graph": (network, 300)}
    for add_fraction, delete_fraction in ((1.0, 0.4), (0.0, 0.8)):
        graphs[f"add {add_fraction}, delete {delete_fraction}"] = (
            perturb_network(network, add_fraction, delete_fraction, rng),
            300,
        )
    for name in (
        TRAINING_NETWORKS[:2]
        if quick
        else (*TRAINING_NETWORKS[:2], "Gavin", "Krogan extended", "DIP")
    ):
        graphs[name] = load_complex_dataset(data_directory, name).network, 600
    rows = [
        {"Graph": name, **compare_searches(*graph, restart_count, rng)}
        for name, graph in graphs.items()
    ]
    print_table(f"The Leiden search against the best of {restart_count:,} restarts", rows)


def build_test_graph(data_directory: Path) -> tuple[Network, Groups]:
    """Build the paper's test graph, which links every pair that shares a MIPS complex."""
    table = load_complex_dataset(data_directory, "Collins", "MIPS").known_complexes
    proteins = pd.Index(table["protein"].unique())
    reference = KnownComplexes.from_table(proteins, table).groups
    return Network.from_pairs(proteins, *(reference.T @ reference).nonzero()), reference


def perturb_network(
    network: Network, add_fraction: float, delete_fraction: float, rng: np.random.Generator
) -> Network:
    """Add and delete random edges; both fractions are relative to the original edge count."""
    sources, targets, _ = network.get_edges()
    retained_edges = rng.permutation(len(sources))[round(delete_fraction * len(sources)) :]
    non_edges = np.argwhere(np.triu(network.adjacency.toarray() == 0, 1))
    new_sources, new_targets = rng.choice(
        non_edges, round(add_fraction * len(sources)), replace=False
    ).T
    return Network.from_pairs(
        network.proteins,
        np.r_[sources[retained_edges], new_sources],
        np.r_[targets[retained_edges], new_targets],
    )


def compute_mean_scores(runs: Iterable[Groups], reference: Groups) -> Row:
    """Average the metrics over `runs`. `reference` may have extra protein columns at the end."""
    rows = []
    for groups in runs:
        padded_groups = sparse.csr_array(
            (groups.data, groups.indices, groups.indptr), (groups.shape[0], reference.shape[1])
        )
        rows.append([*evaluate_groups(padded_groups, reference, min_size=1)[:4], groups.shape[0]])
    sensitivity, predictive_value, accuracy, separation, cluster_count = np.mean(rows, axis=0)
    return {
        "Sn": sensitivity,
        "PPV": predictive_value,
        "Acc": accuracy,
        "Sep": separation,
        "Clusters": round(cluster_count),
    }


def select_best_partition(graph: Graph, partitions: Iterable[np.ndarray]) -> np.ndarray:
    return max(partitions, key=lambda labels: compute_harmony(graph, labels))


def find_best_leiden_partition(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    return select_best_partition(graph, (labels for _, labels in iter_leiden_search(graph, rng)))


def run_bmf_variants(
    network: Network, restart_count: int, rng: np.random.Generator
) -> dict[str, list[Groups]]:
    """Run BMF(opt), the restart of highest harmony; BMF(avg), up to 100 restarts; and Leiden."""
    graph = Graph.from_matrix(network.adjacency)
    runs = [run_restart(graph, rng, cluster_count=300) for _ in range(restart_count)]
    return {
        "BMF(opt)": [build_partition(select_best_partition(graph, runs))],
        "BMF(avg)": [build_partition(labels) for labels in runs[:100]],
        "BMF, Leiden search": [
            build_partition(find_best_leiden_partition(graph, rng)) for _ in range(5)
        ],
    }


def reproduce_table_1(
    network: Network, reference: Groups, restart_count: int, rng: np.random.Generator
) -> Iterator[Row]:
    runs = {
        "true": [reference],
        **run_bmf_variants(network, restart_count, rng),
        "MCL(1.8)": [compute_groups("mcl", network, inflation=1.8)],
        "MCL(3.4)": [compute_groups("mcl", network, inflation=3.4)],
        "SC(10%, 1%)": [compute_groups("spectral", network)],
        "Recommended": [compute_groups("recommended", network)],
    }
    for method, predicted in runs.items():
        yield {
            "Method": method,
            **compute_mean_scores(predicted, reference),
            "Paper": PAPER_TABLE_1.get(method),
        }


def reproduce_figure_1(
    network: Network, reference: Groups, quick: bool, rng: np.random.Generator
) -> Iterator[Row]:
    """Yield means over 3 graphs with 200 restarts. MCL(opt) tunes inflation on `reference`."""
    for add_fraction, delete_fraction in PERTURBATIONS[:: 4 if quick else 1]:
        rows = []
        for _ in range(1 if quick else 3):
            noisy_network = perturb_network(network, add_fraction, delete_fraction, rng)
            scores_by_inflation = {
                inflation: compute_mean_scores(
                    [compute_groups("mcl", noisy_network, inflation=inflation)], reference
                )
                for inflation in INFLATIONS
            }
            runs = {
                **run_bmf_variants(noisy_network, 10 if quick else 200, rng),
                "Recommended": [compute_groups("recommended", noisy_network)],
            }
            rows += [
                {"Method": "MCL(1.8)", **scores_by_inflation[1.8]},
                {
                    "Method": "MCL(opt)",
                    **max(scores_by_inflation.values(), key=lambda row: row["Acc"]),
                },
                *(
                    {"Method": method, **compute_mean_scores(predicted, reference)}
                    for method, predicted in runs.items()
                ),
            ]
        means = pd.DataFrame(rows).groupby("Method", sort=False).mean()
        cells = {method: f"{row.Acc:.3f} / {row.Sep:.3f}" for method, row in means.iterrows()}
        yield {"Add, delete": f"{add_fraction}, {delete_fraction}", **cells}


def reproduce_figure_2(
    data_directory: Path, names: Iterable[str], rng: np.random.Generator
) -> Iterator[Row]:
    for name in names:
        dataset = load_complex_dataset(data_directory, name, "NewMIPS")
        network, table = dataset.network.replace_weights(1.0), dataset.known_complexes
        proteins = network.proteins.append(pd.Index(table["protein"])).unique()
        reference, graph = (
            KnownComplexes.from_table(proteins, table).groups,
            Graph.from_matrix(network.adjacency),
        )
        runs = {
            "BMF(avg)": [
                build_partition(run_restart(graph, rng, cluster_count=600)) for _ in range(10)
            ],
            "MCL(1.8)": [compute_groups("mcl", network, inflation=1.8)],
            "SC(10%, 1%)": [compute_groups("spectral", network)],
            "BMF, Leiden search": [build_partition(find_best_leiden_partition(graph, rng))],
            "Recommended": [compute_groups("recommended", network)],
        }
        for method, predicted in runs.items():
            yield {"Network": name, "Method": method, **compute_mean_scores(predicted, reference)}


def reproduce_figure_3(matrix_count: int, rng: np.random.Generator) -> Iterator[Row]:
    """Yield scores by noise level. The background adds 50 rows and 25 columns of pure noise."""
    blocks = np.kron(np.eye(10), np.ones((10, 5)))
    for title, signal in (("plain", blocks), ("background", np.pad(blocks, ((0, 50), (0, 25))))):
        for trim in (False, True):
            row = {"Matrix": title + ", trimmed" * trim}
            for noise_level in (0, 0.15, 0.25, 0.4, 0.5):
                noisy_matrices = (
                    signal + rng.normal(0, noise_level, signal.shape) for _ in range(matrix_count)
                )
                relevance, recovery = np.mean(
                    [compute_match_scores(matrix, trim) for matrix in noisy_matrices], axis=0
                )
                row[f"σ = {noise_level}"] = f"{relevance:.3f} / {recovery:.3f}"
            yield row


def compute_match_scores(matrix: np.ndarray, trim: bool) -> tuple[float, float]:
    """Return Prelić's relevance and recovery: mean maximum Jaccard indices of the row sets."""
    result = deque(
        find_biclusters(pd.DataFrame(matrix), BiclusterSettings(trim=trim)), maxlen=1
    ).pop()
    rows = result.tables["biclusters"].query("axis == 'row' and bicluster > 0")
    predicted = [set(map(int, names)) for _, names in rows.groupby("bicluster")["name"]]
    expected = [set(range(start, start + 10)) for start in range(0, 100, 10)]
    jaccard = np.array(
        [
            [
                len(predicted_set & expected_set) / len(predicted_set | expected_set)
                for expected_set in expected
            ]
            for predicted_set in predicted
        ]
    )
    return (jaccard.max(axis=1).mean(), jaccard.max(axis=0).mean()) if predicted else (0, 0)


def compare_searches(
    network: Network, cluster_count: int, restart_count: int, rng: np.random.Generator
) -> Row:
    """Compare harmony and CPU time; both times include computing each candidate's harmony."""
    graph, repeat_count = Graph.from_matrix(network.replace_weights(1.0).adjacency), 5
    start_time = time.process_time()
    restart_harmonies = [
        compute_harmony(graph, run_restart(graph, rng, cluster_count)) for _ in range(restart_count)
    ]
    leiden_start_time = time.process_time()
    leiden_harmonies = [
        compute_harmony(graph, find_best_leiden_partition(graph, rng)) for _ in range(repeat_count)
    ]
    leiden_seconds = (time.process_time() - leiden_start_time) / repeat_count
    win_count = sum(harmony > max(restart_harmonies) for harmony in leiden_harmonies)
    return {
        "H, mean restart": np.mean(restart_harmonies),
        "H, best restart": max(restart_harmonies),
        "H, Leiden": np.mean(leiden_harmonies),
        "Leiden wins": f"{win_count} of {repeat_count}",
        "Restarts, s": leiden_start_time - start_time,
        "Leiden, s": leiden_seconds,
        "Times cheaper": round((leiden_start_time - start_time) / leiden_seconds),
    }


if __name__ == "__main__":
    main()
