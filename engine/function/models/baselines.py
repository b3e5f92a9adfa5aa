"""Baseline predictors that every run is compared with.

Each maps a network and labels of shape (n_proteins, n_chains) to scores in [0, 1] of that shape.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ...data.network import Network
from .. import task
from ..evaluation.folds import ChainLayout
from ..kernels import ANNOTATED, HIDDEN, PrecisionMatrix, multiply_adjacency, multiply_precision
from ..linear_algebra import normalise_adjacency, pack_precision, solve_conjugate_gradient

BaselineFunction = Callable[[Network, np.ndarray], np.ndarray]

KERNEL_PENALTY, KERNEL_RIDGE = 0.1, 1e-3
NEWTON_STEPS = 6


def vote_by_neighbours(network: Network, labels: np.ndarray) -> np.ndarray:
    """Return the weighted fraction of positive labelled neighbours, or else the prevalence."""
    is_positive, is_labelled, prevalence = _decode_labels(labels)
    edges = pack_precision(network.adjacency)
    votes, total = multiply_adjacency(edges, is_positive), multiply_adjacency(edges, is_labelled)
    return np.where(total > 0, votes / np.maximum(total, 1e-30), prevalence)


def propagate_labels(network: Network, labels: np.ndarray) -> np.ndarray:
    """Solve GeneMANIA's (I + Laplacian of W)·f = y, with y = prevalence for hidden labels."""
    is_positive, is_labelled, prevalence = _decode_labels(labels)
    weights = normalise_adjacency(network.adjacency)
    laplacian = pack_precision(weights, weights.sum(axis=1))
    return prevalence + _solve_system(laplacian, 1.0, is_positive - is_labelled * prevalence, 1e-5)


def fit_kernel_logistic(network: Network, labels: np.ndarray) -> np.ndarray:
    """Fit logistic regression with the penalty fᵀLf, whose kernel is the pseudo-inverse of L."""
    is_positive, is_labelled, prevalence = _decode_labels(labels)
    # The ridge term shrinks components without labels to the prevalence.
    diagonal = network.strength * KERNEL_PENALTY + KERNEL_RIDGE
    penalty = pack_precision(network.adjacency * KERNEL_PENALTY, diagonal)
    offset, log_odds = special.logit(prevalence), np.zeros_like(is_positive)
    for _ in range(NEWTON_STEPS):
        probability = special.expit(offset + log_odds)
        residual = is_positive - is_labelled * probability
        gradient = residual - multiply_precision(penalty, 1.0, log_odds)
        curvature = is_labelled * probability * (1 - probability)
        log_odds += _solve_system(penalty, curvature, gradient, 0.02).clip(-2, 2)
    return special.expit(offset + log_odds)


def predict_from_degree(network: Network, labels: np.ndarray) -> np.ndarray:
    """Apply linear discriminant analysis to log(1 + degree), as a control for hub bias."""
    is_positive, is_labelled, prevalence = _decode_labels(labels)
    log_degree = np.log1p(network.degree)[:, None]
    centred = log_degree - task.compute_masked_mean(log_degree, is_labelled)
    mean_difference = task.compute_masked_mean(centred, is_positive) / (1 - prevalence)
    slope = mean_difference / max(log_degree.var(), 1e-6)
    midpoint = mean_difference * (0.5 - prevalence)
    return special.expit(special.logit(prevalence) + slope * (centred - midpoint))


def cross_validate_baseline(
    baseline: BaselineFunction, network: Network, labels: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Return each protein's score from the fit in which its fold is held out."""
    layout = ChainLayout.build_for_validation(folds, folds.max() + 1)
    scores = baseline(network, layout.mask_labels(labels))
    return scores[np.arange(len(folds)), folds].astype(float).clip(0, 1)


def _solve_system(
    matrix: PrecisionMatrix, added_diagonal: np.ndarray | float, rhs: np.ndarray, tolerance: float
) -> np.ndarray:
    diagonal = matrix.diagonal[:, None] + added_diagonal

    def multiply(values: np.ndarray) -> np.ndarray:
        return diagonal * values - multiply_adjacency(matrix, values)

    return solve_conjugate_gradient(multiply, rhs, lambda residual: residual / diagonal, tolerance)


def _decode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return float32 indicators of positive and labelled proteins, and each chain's prevalence."""
    is_positive = (labels == ANNOTATED).astype(np.float32)
    is_labelled = (labels != HIDDEN).astype(np.float32)
    return is_positive, is_labelled, task.compute_prevalence(labels).astype(np.float32)
