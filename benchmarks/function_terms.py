"""Term sampling for the function benchmarks.

The CRC-32 of its id assigns each target term to the tuning or the reporting partition. The model's
defaults were selected on the tuning partition, and the benchmarks report the other.
"""

import zlib
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cofunction.engine.data.dataset import Dataset

TermPartition = Literal["tuning", "reporting"]
BOOTSTRAP_SAMPLE_COUNT = 5000


class TermPair(NamedTuple):
    parent: str
    target: str


def get_partition(term: str) -> TermPartition:
    return "reporting" if zlib.crc32(term.encode()) % 2 else "tuning"


def shuffle_terms(
    dataset: Dataset, partition: TermPartition, min_size: int, max_size: int
) -> list[int]:
    """Return processes of `min_size` to `max_size` members, shuffled, one per distinct set."""
    annotations = dataset.require_annotations()
    ontology, counts = annotations.ontology, annotations.member_counts
    is_eligible = (
        (counts >= min_size) & (counts <= max_size) & (ontology.aspects == "biological_process")
    )
    term_by_members = {
        annotations.get_members(term).tobytes(): term for term in np.flatnonzero(is_eligible)
    }
    return [
        term
        for term in np.random.default_rng(0).permutation(list(term_by_members.values()))
        if get_partition(ontology.ids[term]) == partition
    ]


def sample_term_pairs(
    dataset: Dataset, partition: TermPartition, pair_count: int
) -> list[TermPair]:
    """Sample parents of 150 to 1,500 proteins, each with a child of 30 proteins to 60% of it."""
    annotations = dataset.require_annotations()
    ontology, counts, pairs = annotations.ontology, annotations.member_counts, []
    for target in shuffle_terms(dataset, partition, 30, 900):
        for parent in ontology.get_parents(target):
            if 150 <= counts[parent] <= 1500 and counts[target] <= 0.6 * counts[parent]:
                pairs.append(TermPair(ontology.ids[parent], ontology.ids[target]))
                break
    return pairs[:pair_count]


def format_ratio_of_means(numerators: pd.Series, denominators: pd.Series) -> str:
    """Format the ratio of the means with a 95% interval from a paired bootstrap over terms."""
    shape = (BOOTSTRAP_SAMPLE_COUNT, len(numerators))
    samples = np.random.default_rng(0).integers(len(numerators), size=shape)
    numerator_means = numerators.to_numpy()[samples].mean(axis=1)
    ratios = numerator_means / denominators.to_numpy()[samples].mean(axis=1)
    lower, upper = np.quantile(ratios, [0.025, 0.975])
    return f"{numerators.mean() / denominators.mean():.3f} ({lower:.3f} to {upper:.3f})"
