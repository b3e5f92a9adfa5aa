"""Measure confident complexes' recall, reproducibility across seeds and false positive rate."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import (
    NETWORKS,
    build_parser,
    load_yeast_with_complexes,
    print_table,
)
from benchmarks.complexes_data import (
    build_layered_dataset,
    build_minimal_dataset,
    build_pull_down_layer,
    iter_random_networks,
    run_until_q_values,
    simulate_pull_down,
)
from cofunction.engine.complexes.pipeline import find_bait_complexes
from cofunction.engine.complexes.settings import ComplexSettings
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.data.sample import EXAMPLE_PARENT, load_sample_dataset

METHODS = ("recommended", "byy-bmf", "mcl")
SEED_COUNT = 5
# CYC2008 complex names, keyed by the parent term to search under.
REFERENCE_COMPLEXES = {
    None: (
        "20S proteasome",
        "transcription factor TFIIH complex",
        "nuclear cohesin complex",
        "NuA4 histone acetyltransferase complex",
        "Swr1p complex",
        "Mcm2-7 complex",
        "RSC complex",
    ),
    "GO:0006974": ("MRX complex", "nuclear cohesin complex"),
}


def main() -> None:
    options = build_parser(__doc__).parse_args()
    string_dataset = load_yeast_with_complexes(
        options.data, NETWORKS["physical"], "STRING physical"
    )
    print_table(
        "Well-known complexes on STRING physical", evaluate_reference_complexes(string_dataset)
    )
    scopes = [
        (load_sample_dataset(), EXAMPLE_PARENT),
        (load_sample_dataset(), None),
        (string_dataset, None),
    ]
    print_table(
        f"Confident complexes that come back identical, between pairs of {SEED_COUNT} seeds",
        [compare_seeds(*scope) for scope in scopes[: 1 if options.quick else None]],
    )
    network_count = 8 if options.quick else 200
    print_table(
        "Random networks that yield a confident complex", count_false_positives(network_count)
    )
    print_table(
        "Random pull-downs that yield one", count_pull_down_false_positives(network_count // 2)
    )


def get_confident_sets(tables: dict[str, pd.DataFrame]) -> pd.Series:
    members = tables["members"].groupby("complex")["protein"].agg(frozenset)
    return members[tables["complexes"].query("confident")["complex"]]


def evaluate_reference_complexes(dataset: Dataset) -> Iterator[dict[str, Any]]:
    reference_sets = dataset.known_complexes.groupby("complex")["protein"].agg(frozenset)
    for parent, names in REFERENCE_COMPLEXES.items():
        tables = run_until_q_values(dataset, parent=parent).tables
        predicted_sets, rows = get_confident_sets(tables), tables["complexes"].set_index("complex")
        for name in names:
            jaccard = predicted_sets.map(
                lambda predicted_set, reference_set=reference_sets[name]: (
                    len(predicted_set & reference_set) / len(predicted_set | reference_set)
                )
            )
            best_match = rows.loc[jaccard.idxmax()]
            yield {
                "Parent": parent,
                "Complex": name,
                "Jaccard of the closest confident group": jaccard.max(),
                "Its name": best_match["name"] if jaccard.max() else "",
                "Level": best_match["level"] if jaccard.max() else "",
            }


def compare_seeds(dataset: Dataset, parent: str | None) -> dict[str, Any]:
    sets_by_seed = [
        set(get_confident_sets(run_until_q_values(dataset, parent=parent, seed=seed).tables))
        for seed in range(SEED_COUNT)
    ]
    agreements = [
        len(first_sets & second_sets) / max(len(first_sets), len(second_sets))
        for first_sets, second_sets in combinations(sets_by_seed, 2)
    ]
    return {
        "Network": dataset.name,
        "Parent": parent,
        "Confident": len(sets_by_seed[0]),
        "Least": min(agreements),
        "Mean": np.mean(agreements),
    }


def count_false_positives(network_count: int) -> pd.DataFrame:
    rows = []
    for seed, (kind, network) in enumerate(
        iter_random_networks(network_count, np.random.default_rng(2011))
    ):
        snapshot = run_until_q_values(build_minimal_dataset(network), methods=METHODS, seed=seed)
        false_positives = {
            name: int(counts.confident > 0) for name, counts in snapshot.summary.methods.items()
        }
        rows.append({"Kind": kind, "Networks": 1, **false_positives})
    table = pd.DataFrame(rows).groupby("Kind").sum()
    table.loc["all"] = table.sum()
    return table.reset_index()


def count_pull_down_false_positives(network_count: int) -> Iterator[dict[str, Any]]:
    """Test pull-downs simulated on random networks, then 16 random baits added to the sample."""
    rng, false_positives = np.random.default_rng(2011), 0
    for seed, (_, network) in enumerate(iter_random_networks(network_count, rng)):
        layer = build_pull_down_layer(
            network.proteins, simulate_pull_down(network, rng, 0.3, 0.8, 0.5)
        )
        false_positives += run_until_q_values(
            build_layered_dataset(layer), seed=seed
        ).summary.informative
    yield {
        "Pull-down": "alone",
        "Tried": network_count,
        "With a confident complex": false_positives,
    }

    sample, false_positives = load_sample_dataset(), 0
    for seed in range(network_count):
        degree = sample.network.degree
        pairs = {
            "bait": np.repeat(rng.choice(len(degree), 16, replace=False), 30),
            "prey": rng.choice(len(degree), 16 * 30, p=degree / degree.sum()),
        }
        layer = build_pull_down_layer(
            sample.network.proteins, pd.DataFrame(pairs).drop_duplicates()
        )
        clusters = find_bait_complexes(
            build_layered_dataset(*sample.layers, layer), ComplexSettings(seed=seed)
        )
        false_positives += clusters.is_confident.any()
    yield {
        "Pull-down": "over the sample",
        "Tried": network_count,
        "With a confident complex": false_positives,
    }


if __name__ == "__main__":
    main()
