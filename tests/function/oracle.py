"""Reference posterior of a small model, by importance sampling from the prior (dense matrices)."""

import numpy as np
from scipy import stats

from cofunction.engine.function.kernels import ANNOTATED, HIDDEN, NEGATIVE, UNANNOTATED

STRATUM_COUNT, DRAW_COUNT = 40, 25_000


def build_precision_functions(adjacency, model_name):
    """Return functions from β to the precision of the field (at τ² = 1) and of the noise."""
    identity, strength = np.eye(len(adjacency)), adjacency.sum(axis=1)
    if model_name == "recommended":
        scale = np.where(strength > 0, strength, 1) ** -0.5
        weights = adjacency * np.outer(scale, scale)
        return lambda beta: identity - beta * weights, lambda beta: identity
    laplacian = np.diag(strength) - adjacency
    null_projection = identity - laplacian @ np.linalg.pinv(laplacian)
    hub_weights = adjacency * np.sqrt(np.outer(strength, strength))
    hub_weights /= np.linalg.eigvalsh(hub_weights)[-1]
    return lambda beta: laplacian + null_projection, lambda beta: identity - beta * hub_weights


def draw_normal(precision, draw_count, rng):
    inverse_root = np.linalg.inv(np.linalg.cholesky(precision))
    return rng.standard_normal((draw_count, len(precision))) @ inverse_root


def compute_posterior_means(adjacency, model_name, model):
    """Return posterior means of z ≥ 0 and of every parameter, for the first chain of `model`."""
    rng, (low, high) = np.random.default_rng(0), model.beta
    z_scores = stats.truncnorm.ppf((np.arange(STRATUM_COUNT) + 0.5) / STRATUM_COUNT, -3, 3)
    betas = (low + high) / 2 + (high - low) / 6 * z_scores
    sums = [compute_weighted_sums(adjacency, model_name, model, beta, rng) for beta in betas]
    total_weight = sum(stratum["weight"] for stratum in sums)
    return {key: sum(stratum[key] for stratum in sums) / total_weight for key in sums[0]}


def compute_weighted_sums(adjacency, model_name, model, beta, rng):
    tau2 = np.exp(rng.uniform(*np.log(model.tau2), DRAW_COUNT))
    g = np.full(DRAW_COUNT, model.g.mean[0])
    if model.g.concentration is not None:
        g = rng.beta(g * model.g.concentration[0], (1 - g) * model.g.concentration[0])
    field, noise = (item(beta) for item in build_precision_functions(adjacency, model_name))
    embedding = model.structure.embedding
    smooth_term = draw_normal(field, DRAW_COUNT, rng)
    smooth_term += rng.standard_normal((DRAW_COUNT, embedding.shape[1])) @ embedding.T
    coefficients = np.transpose(
        [
            rng.normal(np.mean(item.prior_mean), np.sqrt(item.prior_variance), DRAW_COUNT)
            for item in model.covariates
        ]
    )
    trend = coefficients @ [item.values[:, 0] for item in model.covariates]
    is_member = (
        trend + np.sqrt(tau2)[:, None] * smooth_term + draw_normal(noise, DRAW_COUNT, rng) >= 0
    )
    likelihoods = {
        ANNOTATED: is_member * (1 - g[:, None]),
        UNANNOTATED: np.where(is_member, g[:, None], 1),
        NEGATIVE: ~is_member,
        HIDDEN: np.ones_like(is_member),
    }
    labels = model.labels[:, 0]
    weights = np.prod([likelihoods[label][:, row] for row, label in enumerate(labels)], axis=0)
    return {
        "weight": weights.sum(),
        "present": weights @ is_member,
        "g": weights @ g,
        "log_tau2": weights @ np.log(tau2),
        "beta": weights.sum() * beta,
        "coefficients": weights @ coefficients,
    }
