"""Logistic regression under a normal prior, and the monotonic calibration of its score."""

import numpy as np
from scipy import linalg, optimize, special

MAX_NEWTON_STEPS = 25
# Fitting stops when a step's mean absolute change in log odds is below this.
LOG_ODDS_TOLERANCE = 0.005
# Knots of the piecewise-linear calibration from score to log odds.
KNOTS = np.array([-30, -4.5, -3, -1.5, 0, 1.5, 30], np.float32)


def fit_logistic(
    design: np.ndarray,
    outcome: np.ndarray,
    prior_mean: np.ndarray,
    prior_precision: np.ndarray,
    lower_bounds: np.ndarray,
    weights: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Return the MAP coefficients under a normal prior and `lower_bounds`, by Newton's method."""

    def compute_loss(coefficients: np.ndarray) -> float:
        log_odds = design @ coefficients.astype(design.dtype)
        log_loss = np.sum(weights * (np.logaddexp(0, log_odds) - outcome * log_odds), dtype=float)
        return log_loss + prior_precision @ (coefficients - prior_mean) ** 2 / 2

    coefficients, best_loss = prior_mean.astype(float), compute_loss(prior_mean)
    for _ in range(MAX_NEWTON_STEPS if len(outcome) else 0):
        probability = special.expit(design @ coefficients.astype(design.dtype))
        gradient = (weights * (outcome - probability)) @ design
        gradient = gradient - prior_precision * (coefficients - prior_mean)
        weighted = design * np.sqrt(weights * probability * (1 - probability))[:, None]
        hessian = (weighted.T @ weighted) * (1 + 1e-5 * np.eye(len(gradient)))
        factor = linalg.cholesky(hessian + np.diag(prior_precision))
        rhs = linalg.solve_triangular(factor, gradient, trans="T")
        step = optimize.lsq_linear(factor, rhs, (lower_bounds - coefficients, np.inf), "bvls").x
        while (loss := compute_loss(coefficients + step)) > best_loss and abs(step).max() > 1e-6:
            step /= 2
        coefficients, best_loss = coefficients + step, loss
        if np.abs(design @ step.astype(design.dtype)).mean() < LOG_ODDS_TOLERANCE:
            break
    return coefficients


def compute_covariance(
    design: np.ndarray, coefficients: np.ndarray, prior_precision: np.ndarray, weight: float
) -> np.ndarray:
    """Return the Laplace approximation (weight·XᵀWX + prior)⁻¹, with W = diag(p·(1 − p))."""
    probability = special.expit(design @ coefficients.astype(design.dtype))
    hessian = (design.T * (probability * (1 - probability))) @ design
    return np.linalg.inv(weight * hessian.astype(float) + np.diag(prior_precision))


def fit_calibration(scores: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit an increasing piecewise-linear map from score to log odds; return its values at KNOTS.

    Correlated features make high scores overconfident, so the slope typically decreases.
    """

    def build_design(values: np.ndarray) -> np.ndarray:
        segments = values[:, None].clip(KNOTS[:-1], KNOTS[1:]) - np.clip(-3, KNOTS[:-1], KNOTS[1:])
        return np.column_stack([segments, np.ones_like(values)]).astype(np.float32)

    ones = np.ones(len(KNOTS) - 1)  # One slope per segment. The last coefficient is the intercept.
    prior_mean, precision = np.append(0.8 * ones, -3), np.append(10 * ones, 0.1)
    bounds = np.append(0.1 * ones, -np.inf)
    fit = fit_logistic(build_design(scores), outcome, prior_mean, precision, bounds, weights)
    return build_design(KNOTS) @ fit


def calibrate_scores(scores: np.ndarray, knot_values: np.ndarray) -> np.ndarray:
    """Return the log probabilities of `scores`. Each row of `knot_values` broadcasts with them."""
    log_odds = np.zeros_like(scores) + knot_values[0]
    for low, high, increment in zip(KNOTS, KNOTS[1:], np.diff(knot_values, axis=0), strict=False):
        segment = scores.clip(low, high)
        segment -= low
        segment *= increment / (high - low)
        log_odds += segment
    return log_odds - np.log(1 + np.exp(log_odds))
