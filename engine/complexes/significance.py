"""Significance of complexes: q-values against rewired networks, and stability of members."""

from collections.abc import Generator
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..concurrency import map_parallel
from ..data.network import Network
from . import constants
from . import groups as grouping
from .constants import MAX_CONFIDENT_Q, RERUN_COUNT
from .evaluation import find_best_matches
from .groups import Groups, count_members, get_entry_rows, get_final_groups
from .methods.dispatch import create_rng, run_detector
from .methods.registry import DETECTORS
from .null_models import NullModel
from .scoring import compute_excess_support, predict_match_rates, score_groups
from .settings import ComplexSettings

# Rewiring stops after a batch once rewirings × significant complexes reaches MIN_COMPARISONS.
# The false discovery rate is then estimated from about 100 null groups.
REWIRING_BATCH_SIZE, MIN_COMPARISONS = 2, 2_000


class ScoredClusters(NamedTuple):
    """Groups in rank order. `stability` is per member. Values not yet computed are NaN."""

    groups: Groups
    score: np.ndarray
    excess_support: np.ndarray
    q_values: np.ndarray
    stability: np.ndarray
    rewiring_count: int | None = None

    @classmethod
    def from_groups(cls, null_model: NullModel, groups: Groups) -> Self:
        groups = grouping.deduplicate_groups(groups, constants.MIN_COMPLEX_SIZE)
        score = score_groups(groups, null_model.normalised_network)
        excess_support = compute_excess_support(groups, null_model.support)
        order = np.lexsort((-excess_support, -score))
        nan_arrays = np.full(len(order), np.nan), np.full(groups.nnz, np.nan)
        return cls(groups[order], score[order], excess_support[order], *nan_arrays)

    def select_rows(self, rows: np.ndarray) -> Self:
        groups = self.groups
        stability = sparse.csr_array((self.stability, groups.indices, groups.indptr), groups.shape)
        group_columns = self.score[rows], self.excess_support[rows], self.q_values[rows]
        return type(self)(groups[rows], *group_columns, stability[rows].data, self.rewiring_count)

    @property
    def is_likely(self) -> np.ndarray:
        return predict_match_rates(self.score) >= constants.MIN_CONFIDENT_RATE

    @property
    def is_confident(self) -> np.ndarray:
        return (self.q_values <= MAX_CONFIDENT_Q) & self.is_likely


def select_search_network(method: str, model: NullModel) -> Network:
    return model.normalised_network if DETECTORS[method].uses_full_network else model.network


def add_q_values(
    clusters: ScoredClusters, null_model: NullModel, settings: ComplexSettings
) -> Generator[float, None, ScoredClusters]:
    """Yield progress in [0, 1], and return `clusters` with `q_values` and `rewiring_count`."""
    groups = clusters.groups
    if not groups.nnz:
        return clusters._replace(rewiring_count=0)
    # Subtract nested groups, so that a complex plus unrelated proteins is not significant.
    support = subtract_nested_values(groups, clusters.excess_support)
    max_count, null_values = settings.rewirings or null_model.max_rewirings, []
    sample_values = partial(null_model.sample_null_values, settings.seed)
    for count, values in enumerate(map_parallel(sample_values, range(max_count)), 1):
        null_values.append(values)
        if count == max_count or (count % REWIRING_BATCH_SIZE == 0 and not settings.rewirings):
            q_values = compute_q_values(groups, support, np.concatenate(null_values), count)
            if count * np.sum(q_values <= MAX_CONFIDENT_Q) >= MIN_COMPARISONS:
                break
        yield count / max_count
    return clusters._replace(q_values=q_values, rewiring_count=count)


def subtract_nested_values(ranked_groups: Groups, values: np.ndarray) -> np.ndarray:
    """Subtract from each group's value the positive values of its higher-ranked subgroups."""
    parents, totals = grouping.find_parent_groups(ranked_groups), np.zeros(len(values))
    for child in np.argsort(count_members(ranked_groups)):
        if (parent := parents[child]) >= 0:
            totals[parent] += max(values[child], 0) if child < parent else totals[child]
    return values - totals


def compute_q_values(
    groups: Groups, excess_support: np.ndarray, null_values: np.ndarray, rewiring_count: int
) -> np.ndarray:
    """Return each group's minimum false discovery rate over thresholds on `excess_support`.

    FDR(t) = (1 + number of `null_values` ≥ t) / (`rewiring_count` × total novelty of groups ≥ t).
    The pseudocount keeps the estimate above zero.
    """
    order = np.argsort(-excess_support, kind="stable")
    # The tolerance makes sums that differ only by summation order equal.
    thresholds = excess_support[order] - 1e-9
    last_ranks = np.searchsorted(-excess_support[order], -thresholds) - 1
    discovery_counts = np.cumsum(_compute_novelty(groups[order]))[last_ranks]
    null_counts = len(null_values) - np.searchsorted(np.sort(null_values), thresholds)
    rates = np.minimum((1 + null_counts) / (rewiring_count * discovery_counts), 1)
    rates = np.where(thresholds > 0, rates, 1)
    return np.minimum.accumulate(rates[::-1])[::-1][np.argsort(order)]


def _compute_novelty(ranked_groups: Groups) -> np.ndarray:
    """Return the fraction of each group's members that are in no higher-ranked group."""
    first_entries = np.unique(ranked_groups.indices, return_index=True)[1]
    rows = get_entry_rows(ranked_groups)[first_entries]
    return np.bincount(rows, minlength=ranked_groups.shape[0]) / count_members(ranked_groups)


def add_stability(
    clusters: ScoredClusters, method: str, null_model: NullModel, settings: ComplexSettings
) -> Generator[float, None, ScoredClusters]:
    """Yield progress in [0, 1], and return `clusters` with `stability`."""
    if not clusters.groups.nnz:
        return clusters
    network = select_search_network(method, null_model)
    upper_triangle = sparse.triu(network.adjacency, format="csr")

    def run_replicate(replicate: int) -> np.ndarray:
        rng = create_rng(settings.seed, "stability", replicate)
        edges = upper_triangle.copy()
        edges.data *= rng.random(edges.nnz) >= constants.EDGE_DROP_RATE
        sample = type(network)(network.proteins, edges + edges.T)
        groups = get_final_groups(run_detector(method, sample, settings, rng, fast=True))
        return mask_retained_members(clusters.groups, groups)

    retention_counts = np.zeros(clusters.groups.nnz)
    for replicate, is_retained in enumerate(map_parallel(run_replicate, range(RERUN_COUNT))):
        retention_counts += is_retained
        yield replicate / RERUN_COUNT
    return clusters._replace(stability=retention_counts / RERUN_COUNT)


def mask_retained_members(groups: Groups, rerun_groups: Groups) -> np.ndarray:
    """Return whether each member is also in its group's best match in `rerun_groups`."""
    if not groups.nnz or not rerun_groups.nnz:
        return np.zeros(groups.nnz, dtype=bool)
    matches, overlaps = find_best_matches(groups, rerun_groups)
    rows = get_entry_rows(groups)
    return (rerun_groups[matches[rows], groups.indices] > 0) & (overlaps[rows] > 0)
