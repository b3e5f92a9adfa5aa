"""The general auto-probit model, its priors and its effective degrees of freedom.

    z = covariates·γ + embedding·δ + field + noise,    and a protein has the function if z ≥ 0.

The first covariate is the intercept ("level"). The variances of the field and δ scale with τ².
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from ...errors import InputError
from ..evaluation.folds import ChainLayout
from ..features.network import EMBEDDING_SOURCE, NEIGHBOUR_SOURCE
from ..kernels import ANNOTATED, PrecisionMatrix, multiply_adjacency, multiply_precision
from ..linear_algebra import estimate_spectrum
from ..settings import TAU2_LIMITS, PredictSettings
from ..task import PredictionTask, compute_fixed_g, compute_prevalence
from .registry import MODELS, Bounds

SERIES_TOLERANCE, MAX_SERIES_DEGREE = 0.003, 12


@dataclass(frozen=True)
class Covariate:
    """`values` of shape (n_proteins, n_chains), and the normal prior of their coefficient."""

    name: str
    values: np.ndarray
    prior_mean: np.ndarray | float
    prior_variance: float


@dataclass(frozen=True)
class GPrior:
    """Each chain's Beta prior for g. If `concentration` is None, g is fixed at `mean`."""

    mean: np.ndarray
    concentration: np.ndarray | None = None

    @property
    def shape_parameters(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.concentration is not None
        return self.mean * self.concentration, (1 - self.mean) * self.concentration


@dataclass(frozen=True)
class ModelStructure:
    """The label-independent part of a model: precision matrices and embedding features."""

    field: PrecisionMatrix
    noise: PrecisionMatrix
    beta_couples_field: bool
    beta_max: float
    embedding: np.ndarray

    @property
    def beta_precision(self) -> PrecisionMatrix:
        return self.field if self.beta_couples_field else self.noise


@dataclass(frozen=True)
class AutoProbitModel:
    """One posterior per chain. A chain's priors may depend only on its own column of `labels`."""

    structure: ModelStructure
    labels: np.ndarray
    covariates: tuple[Covariate, ...]
    g: GPrior
    tau2: Bounds
    beta: Bounds

    def label_contributions(
        self, covariate_terms: list[np.ndarray], embedding_term: np.ndarray, field_term: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the terms of z, except the intercept, by name and divided by `prior_std`."""
        names = [covariate.name for covariate in self.covariates]
        terms = dict(zip(names[1:], covariate_terms[1:], strict=True))
        if self.structure.embedding.size:
            terms[EMBEDDING_SOURCE] = embedding_term
        terms[NEIGHBOUR_SOURCE] = field_term
        return {name: values / self.prior_std for name, values in terms.items()}

    @property
    def prior_std(self) -> float:
        """The prior standard deviation of z, which the intercept's prior shares."""
        return self.covariates[0].prior_variance ** 0.5


def build_structure(task: PredictionTask, model: str) -> ModelStructure:
    return MODELS[model].load_module().build_structure(task)


def build_model(
    task: PredictionTask, settings: PredictSettings, structure: ModelStructure, layout: ChainLayout
) -> AutoProbitModel:
    labels = layout.mask_labels(task.labels)
    covariates = [_build_intercept(labels, _estimate_prior_std(structure, settings))]
    covariates += MODELS[settings.model].load_module().build_covariates(task, labels.shape[1])
    g = _build_g_prior(task, settings, labels)
    bounds = settings.tau2_bounds, settings.beta_bounds
    return AutoProbitModel(structure, labels, tuple(covariates), g, *bounds)


def _estimate_prior_std(structure: ModelStructure, settings: PredictSettings) -> float:
    """Approximate the prior standard deviation of z, at the geometric mean of the τ² bounds."""
    embedding_variance = np.square(structure.embedding).sum() / len(structure.embedding)
    unit_variance = np.mean(1 / structure.field.diagonal) + embedding_variance
    return float(np.sqrt(1 + np.sqrt(np.prod(settings.tau2_bounds)) * unit_variance))


def _build_intercept(labels: np.ndarray, prior_std: float) -> Covariate:
    """Return an intercept whose prior mean gives each chain's observed prevalence."""
    prior_mean = special.ndtri(compute_prevalence(labels)) * prior_std
    return Covariate("level", np.ones(labels.shape, np.float32), prior_mean, prior_std**2)


def _build_g_prior(task: PredictionTask, settings: PredictSettings, labels: np.ndarray) -> GPrior:
    is_positive = labels == ANNOTATED
    if (g := compute_fixed_g(task, settings, is_positive)) is not None:
        return GPrior(g)
    return MODELS[settings.model].load_module().build_g_prior(is_positive.sum(axis=0))


class DegreesOfFreedom:
    """The paper's equation 7: trace[(P + Q/τ²)⁻¹·P], for noise and field precisions P and Q/τ²."""

    def __init__(self, structure: ModelStructure, beta: float) -> None:
        field_coupling, noise_coupling = (beta, 0.0) if structure.beta_couples_field else (1, beta)
        series = np.polynomial.Chebyshev.interpolate(
            lambda value: (1 - noise_coupling * value) ** -0.5, MAX_SERIES_DEGREE
        ).trim(SERIES_TOLERANCE)
        coefficients = np.polynomial.chebyshev.cheb2poly(series.coef).astype(np.float32)

        def whiten_noise(values: np.ndarray) -> np.ndarray:
            """Return P^−½·values, by a polynomial approximation in the noise's adjacency."""
            total = coefficients[-1] * values
            for coefficient in coefficients[-2::-1]:
                total = multiply_adjacency(structure.noise, total) + coefficient * values
            return total

        def multiply(values: np.ndarray) -> np.ndarray:
            whitened = whiten_noise(values)
            return whiten_noise(multiply_precision(structure.field, field_coupling, whitened))

        self._eigenvalues, self._weights = estimate_spectrum(multiply, len(structure.embedding))

    def compute_trace(self, tau2: float) -> float:
        return float(self._weights @ (1 / (1 + self._eigenvalues.clip(0) / tau2)))

    def solve_tau2(self, target: float) -> float:
        minimum, maximum = map(self.compute_trace, TAU2_LIMITS)
        if not minimum <= target <= maximum:
            raise InputError(
                f"This network allows {minimum:,.1f} to {maximum:,.1f} degrees of freedom, "
                f"not {target:g}. Choose a number in that range."
            )
        return float(optimize.brentq(lambda tau2: self.compute_trace(tau2) - target, *TAU2_LIMITS))
