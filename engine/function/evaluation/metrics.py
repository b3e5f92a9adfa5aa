"""Accuracy metrics, method comparisons and false discovery rates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

MAX_CURVE_POINTS = 200
CALIBRATION_BIN_COUNT = 10
BOOTSTRAP_SAMPLE_COUNT = 400
PRECISION_CUTOFFS = (10, 20, 50)
DEGREE_BINS = {"0": 0, "1–2": 2, "3–5": 5, "6–10": 10, "11–30": 30, "over 30": np.inf}


@dataclass(frozen=True)
class RankingCurve:
    """Cumulative true and false positive counts at each corner of the ROC curve.

    `predict-all` and live plots compute thousands of these, for which scikit-learn is too slow.
    """

    true_positives: np.ndarray
    false_positives: np.ndarray

    @classmethod
    def from_scores(cls, scores: np.ndarray, is_positive: np.ndarray) -> Self:
        return cls.from_sorted_scores(np.sort(scores), np.sort(scores[is_positive > 0]))

    @classmethod
    def from_sorted_scores(cls, scores: np.ndarray, positive_scores: np.ndarray) -> Self:
        """Build the curve from two ascending arrays, in O(n_positives·log n) time."""
        starts, stops = (scores.searchsorted(positive_scores, side) for side in ("left", "right"))
        cutoffs = np.unique(np.concatenate([[0, len(scores)], starts, stops]))[::-1]
        true_positives = len(starts) - starts.searchsorted(cutoffs)
        return cls(true_positives, len(scores) - cutoffs - true_positives)

    @property
    def ranks(self) -> np.ndarray:
        return self.true_positives + self.false_positives

    @property
    def has_both_classes(self) -> bool:
        return bool(self.true_positives[-1] and self.false_positives[-1])

    @property
    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        false_positive_rate = self.false_positives / self.false_positives[-1]
        return false_positive_rate, self.true_positives / self.true_positives[-1]

    @property
    def precision_recall(self) -> tuple[np.ndarray, np.ndarray]:
        true_positives = self.true_positives[1:]
        return true_positives / self.true_positives[-1], true_positives / self.ranks[1:]

    @property
    def auc(self) -> float:
        return float(np.trapezoid(*self.roc[::-1])) if self.has_both_classes else np.nan

    @property
    def average_precision(self) -> float:
        if not self.has_both_classes:
            return np.nan
        return float(compute_average_precision(self.true_positives[1:], self.ranks[1:]))

    def compute_precision_at(self, k: int) -> float | None:
        """Return precision at `k`, interpolating over ties, or None if `k` exceeds the count."""
        ranks = self.ranks
        return float(np.interp(k, ranks, self.true_positives) / k) if k <= ranks[-1] else None


def compute_average_precision(true_positives: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return Σ Δrecall·precision, from counts or weights that are cumulative along axis 0."""
    increments = np.diff(true_positives, axis=0, prepend=0)
    return (increments * true_positives / ranks).sum(axis=0) / true_positives[-1]


def compute_calibration_curve(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return mean score, positive fraction and count for each non-empty equal bin of [0, 1]."""
    bins = np.minimum(scores * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    occupied, counts = np.unique(bins, return_counts=True)
    predicted, observed = np.bincount(bins, scores)[occupied], np.bincount(bins, labels)[occupied]
    return predicted / counts, observed / counts, counts


@dataclass(frozen=True)
class Evaluator:
    """Evaluator of held-out scores on the proteins selected by `is_labelled`."""

    is_positive: np.ndarray
    is_labelled: np.ndarray
    folds: np.ndarray

    def rank_scores(self, scores: np.ndarray, mask: np.ndarray | bool = True) -> RankingCurve:
        rows = self.is_labelled & mask
        return RankingCurve.from_scores(scores[rows], self.is_positive[rows])

    def compute_curves(
        self, scores: Mapping[str, np.ndarray], probabilities: Mapping[str, np.ndarray]
    ) -> pd.DataFrame:
        """Tabulate ROC, PR and calibration curves. `probabilities` override scores in the last."""
        curves, is_positive = [], self.is_positive[self.is_labelled]
        for method, values in scores.items():
            ranking = self.rank_scores(values)
            probability = probabilities.get(method, values)[self.is_labelled]
            curves += [
                (method, "roc", *_downsample_curve(*ranking.roc)),
                (method, "precision_recall", *_downsample_curve(*ranking.precision_recall)),
                (method, "calibration", *compute_calibration_curve(probability, is_positive)[:2]),
            ]
        methods, curve_names, xs, ys = zip(*curves, strict=True)
        lengths = [len(x) for x in xs]
        names = {"method": np.repeat(methods, lengths), "curve": np.repeat(curve_names, lengths)}
        return pd.DataFrame(names | {"x": np.concatenate(xs), "y": np.concatenate(ys)})

    def compare_methods(
        self, scores: Mapping[str, np.ndarray], with_p_values: bool = True
    ) -> pd.DataFrame:
        """Tabulate AUC, average precision and a Wilcoxon test of fold AUCs against the first."""
        reference, rows = next(iter(scores.values())), []
        for method, values in scores.items():
            ranking = self.rank_scores(values)
            is_tested = with_p_values and values is not reference
            p_value = self.compute_wilcoxon_p(reference, values) if is_tested else np.nan
            rows.append((method, ranking.auc, ranking.average_precision, p_value))
        return pd.DataFrame(rows, columns=["method", "auc", "average_precision", "wilcoxon_p"])

    def bootstrap_ap_differences(
        self, scores: Mapping[str, np.ndarray], rng: np.random.Generator
    ) -> pd.DataFrame:
        """Tabulate the first method's average precision minus each method's, with 95% intervals.

        The intervals come from a paired Bayesian bootstrap: all methods share the protein weights.
        """
        shape = self.is_labelled.sum(), 1 + BOOTSTRAP_SAMPLE_COUNT
        weights = rng.standard_exponential(shape, np.float32)
        weights[:, 0] = 1
        precisions = [self._compute_weighted_ap(values, weights) for values in scores.values()]
        differences = precisions[0] - np.array(precisions)
        differences[0] = np.nan
        lower, upper = np.quantile(differences[:, 1:], [0.025, 0.975], axis=1)
        return pd.DataFrame({"lead": differences[:, 0], "lead_lower": lower, "lead_upper": upper})

    def _compute_weighted_ap(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the average precision for each column of `weights` (n_labelled, n_samples)."""
        scores, is_positive = scores[self.is_labelled], self.is_positive[self.is_labelled]
        thresholds = np.unique(-scores[is_positive])
        # Bin each protein at the highest positive score that does not exceed its own.
        indices = np.searchsorted(thresholds, -scores), np.arange(len(scores))
        shape = len(thresholds) + 1, len(scores)
        positives, totals = (
            (sparse.csr_array((mask.astype(np.float32), indices), shape) @ weights)[:-1]
            for mask in (is_positive, np.ones_like(is_positive))
        )
        return compute_average_precision(positives.cumsum(axis=0), totals.cumsum(axis=0))

    def compute_wilcoxon_p(self, scores_a: np.ndarray, scores_b: np.ndarray) -> float:
        from scipy.stats import wilcoxon

        differences = self._compute_fold_aucs(scores_a) - self._compute_fold_aucs(scores_b)
        differences = differences[np.abs(differences) > 1e-12]
        return float(wilcoxon(differences, method="exact").pvalue) if len(differences) else np.nan

    def _compute_fold_aucs(self, scores: np.ndarray) -> np.ndarray:
        masks = [self.folds == fold for fold in np.unique(self.folds)]
        return np.array([self.rank_scores(scores, mask).auc for mask in masks])

    def compute_metrics_by_degree(self, scores: np.ndarray, degree: np.ndarray) -> pd.DataFrame:
        bins, rows = np.searchsorted(list(DEGREE_BINS.values()), degree), []
        for index, label in enumerate(DEGREE_BINS):
            if protein_count := int((self.is_labelled & (bins == index)).sum()):
                ranking = self.rank_scores(scores, bins == index)
                counts = protein_count, ranking.true_positives[-1]
                rows.append((label, *counts, ranking.auc, ranking.average_precision))
        columns = ["degree", "proteins", "positives", "auc", "average_precision"]
        return pd.DataFrame(rows, columns=columns)


def _downsample_curve(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Select points evenly spaced by arc length, which preserves the steep segments."""
    arc_length = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    positions = np.linspace(0, arc_length[-1], MAX_CURVE_POINTS)
    indices = np.unique(np.searchsorted(arc_length, positions))
    return x[indices], y[indices]


def compute_q_values(p_values: np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg q-values in input order, avoiding scipy.stats's slow import."""
    order, count = np.argsort(-p_values), len(p_values)
    q_values = np.empty(count)
    q_values[order] = np.minimum.accumulate(p_values[order] * count / np.arange(count, 0, -1))
    return q_values
