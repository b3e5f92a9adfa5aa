"""The test that decides whether a term is informative, for `predict` and `predict-all` alike.

Well-studied proteins have many partners and many annotations, so even a useless network can seem
to predict. The test compares the members' leave-one-out scores with those of proteins of similar
degree. It omits other annotations, which grow with study too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from ...data.dataset import Dataset
from ...data.network import LITERATURE_LAYER_KINDS, Layer
from ..features.base import LabelSet
from ..features.registry import get_feature_sources
from ..kernels import multiply_sparse
from ..schema import AccuracyMetrics
from ..settings import MAX_P_VALUE, MIN_POSITIVES, PredictSettings
from ..task import PredictionTask
from .metrics import RankingCurve

MAX_BIN_SIZE = 16
# The test quantises ranks to this many levels, which is much faster and loses little power.
RANK_LEVEL_COUNT = 16
# Two linked members raise each other's scores, which at most doubles the rank sum's variance.
VARIANCE_INFLATION = 2.0
EVALUATION_DTYPE = np.dtype([("permutation_p", "f8"), ("auc", "f8"), ("average_precision", "f8")])


class TestOutcome(NamedTuple):
    """Fields of `PredictSummary`. `without_literature` decides, if the data set has such layers."""

    informative: bool
    permutation_p: float
    without_literature: AccuracyMetrics | None


def is_informative(member_counts: np.ndarray, p_values: np.ndarray) -> np.ndarray:
    return (member_counts >= MIN_POSITIVES) & (p_values <= MAX_P_VALUE)


def find_literature_layers(layers: Sequence[Layer]) -> tuple[str, ...]:
    """Return the names of the curated and text-mined layers, or () if there are no other layers."""
    names = tuple(layer.name for layer in layers if layer.kind in LITERATURE_LAYER_KINDS)
    return names if len(names) < len(layers) else ()


def exclude_literature(dataset: Dataset) -> Dataset:
    """Return `dataset` without the layers that may merely repeat the annotations."""
    return dataset.exclude_layers(find_literature_layers(dataset.layers))


def run_permutation_test(task: PredictionTask, settings: PredictSettings) -> TestOutcome:
    is_labelled = np.zeros(len(task.all_labels), bool)
    is_labelled[task.protein_indices] = task.is_labelled
    if task.annotations is not None and task.target is not None:
        # As in `predict-all`, a NOT annotation alone does not make a protein characterised.
        aspect = task.annotations.ontology.aspects[task.target]
        is_labelled &= task.annotations.has_aspect_annotation(aspect)
    members = task.members.multiply(is_labelled[:, None]).tocsc()

    def evaluate(dataset: Dataset) -> AccuracyMetrics:
        options = settings.min_weight, settings.binary, task.parent is not None
        (record,) = TermEvaluator(dataset, is_labelled, *options).evaluate_members(members)
        return AccuracyMetrics(**dict(zip(record.dtype.names, record.tolist(), strict=True)))

    metrics, independent = evaluate(task.dataset), exclude_literature(task.dataset)
    ablation = None if independent is task.dataset else evaluate(independent)
    passed = is_informative(task.is_positive.sum(), np.array((ablation or metrics).permutation_p))
    return TestOutcome(bool(passed), metrics.permutation_p, ablation)


class TermEvaluator:
    """Tests sets of members among the proteins in `is_labelled`.

    With `is_subnetwork`, proteins are also matched by their degree among those proteins.
    """

    def __init__(
        self,
        dataset: Dataset,
        is_labelled: np.ndarray,
        min_weight: float,
        binary: bool = False,
        is_subnetwork: bool = False,
    ) -> None:
        self._sources = get_feature_sources(dataset, min_weight, binary)
        self._is_labelled, rows = is_labelled, np.flatnonzero(is_labelled)
        network = self._sources[0].inputs.network.network
        measures = [network.degree[rows], network.strength[rows]]
        if is_subnetwork:
            subnetwork = network.extract_subnetwork(rows)
            measures = [subnetwork.degree, *measures, subnetwork.strength]
        bins = bin_by_degree(np.arange(len(rows)), measures)
        self._bin_sizes = np.array([len(indices) for indices in bins])[:, None]
        entries = np.ones(len(rows), np.float32), np.concatenate(bins)
        self._bins = sparse.csr_array((*entries, np.append(0, self._bin_sizes.cumsum())))

    def compute_heldout_scores(self, labels: LabelSet) -> np.ndarray:
        scores = np.zeros(labels.shape, np.float32)
        for source in self._sources:
            scores += source.compute_leave_one_out(labels)
        return scores

    def evaluate_members(self, members: sparse.csc_array) -> np.ndarray:
        """Return an EVALUATION_DTYPE record per column. Metrics are NaN without negatives."""
        labels = LabelSet(members, self._is_labelled)
        scores = self.compute_heldout_scores(labels)[self._is_labelled].round(6)
        is_positive = labels.seeds.dense[self._is_labelled, :-1]
        sorted_scores = np.sort(np.ascontiguousarray(scores.T))
        p_values, records = self._compute_p_values(scores, sorted_scores, is_positive), []
        for column, p_value in enumerate(p_values):
            positive_scores = np.sort(scores[is_positive[:, column] > 0, column])
            ranking = RankingCurve.from_sorted_scores(sorted_scores[column], positive_scores)
            records.append((p_value, ranking.auc, ranking.average_precision))
        return np.array(records, EVALUATION_DTYPE)

    def _compute_p_values(
        self, scores: np.ndarray, sorted_scores: np.ndarray, is_positive: np.ndarray
    ) -> np.ndarray:
        """Test each rank sum, by a normal approximation to permutation within degree bins."""
        ranks = np.zeros(scores.shape, np.uint8)
        quantile_indices = np.arange(1, RANK_LEVEL_COUNT) * len(scores) // RANK_LEVEL_COUNT
        for threshold in sorted_scores[:, quantile_indices].T.copy():
            ranks += scores > threshold
        levels, sizes = ranks.astype(np.float32), self._bin_sizes
        counts, sums = multiply_sparse(self._bins, is_positive), multiply_sparse(self._bins, levels)
        squares = multiply_sparse(self._bins, levels**2)
        excess = (is_positive * levels).sum(axis=0) - (counts * sums / sizes).sum(axis=0)
        bin_variance = (squares - sums**2 / sizes) / np.maximum(sizes - 1, 1)
        variance = VARIANCE_INFLATION * (counts * (1 - counts / sizes) * bin_variance).sum(axis=0)
        # Rounded, because NumPy's order of summation depends on the number of columns.
        z_scores = (excess / np.sqrt(variance.clip(1e-9))).round(6)
        return np.where(variance > 0, special.ndtr(-z_scores), 1)


def bin_by_degree(indices: np.ndarray, measures: list[np.ndarray]) -> list[np.ndarray]:
    """Split `indices` recursively at the median of each measure in turn, keeping ties together."""
    if len(indices) <= MAX_BIN_SIZE:
        return [indices]
    for offset, measure in enumerate(measures, start=1):
        values = measure[indices].round(6)
        median = np.median(values)
        is_lower = min(values < median, values <= median, key=lambda mask: abs(mask.mean() - 0.5))
        if is_lower.any() and not is_lower.all():
            rotated = measures[offset:] + measures[:offset]
            lower, upper = indices[is_lower], indices[~is_lower]
            return bin_by_degree(lower, rotated) + bin_by_degree(upper, rotated)
    return [indices]
