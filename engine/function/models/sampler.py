"""Gibbs sampler for the auto-probit model, vectorised over independent chains.

The number of random draws per update is independent of the state, so one chain's labels cannot
affect another chain's draws.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, special

from .. import kernels
from ..kernels import LatentTerm, PrecisionMatrix, dot_columns
from ..linear_algebra import estimate_log_determinants
from .autoprobit import AutoProbitModel
from .base import compute_beta_log_prior
from .registry import Bounds

# Reflection sweeps cheaply mix the smooth modes; the final sampling sweep ensures ergodicity.
REFLECTION_SCHEDULE = (True, True, True, False)
SWEEPS_PER_STEP = len(REFLECTION_SCHEDULE)
SLICE_ATTEMPTS = 24
G_BOUNDS = (1e-6, 1 - 1e-6)
# The step size is in units of 1/√positives, roughly the intercept's posterior standard deviation.
INTERCEPT_ATTEMPTS, INTERCEPT_STEP_SIZE = 2, 3.0
# The over-relaxation must be below 1; at 1 the update is a pure reflection and is not ergodic.
G_OVERRELAXATION, G_MAX_Z_SCORE = 0.7, 5


class GibbsSampler:
    """The state of all chains. Call `run_step`, then read the attributes.

    `member_probability` is the conditional P(z ≥ 0), averaged over the last step's sweeps.
    """

    def __init__(self, model: AutoProbitModel, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        structure, shape = model.structure, model.labels.shape
        self.chain_count = shape[1]
        self.field, self.noise = (
            LatentTerm(np.zeros(shape, np.float32), *np.ones((2, self.chain_count), np.float32))
            for _ in range(2)
        )
        self.tau2 = self.field.variance
        self.beta = (self.field if structure.beta_couples_field else self.noise).coupling
        self.member_probability = np.zeros(shape, np.float32)
        self._positive_counts = (model.labels == kernels.ANNOTATED).sum(axis=0)
        self._initialise_chains()
        self._conditionals = [
            _Conditionals(model, structure.field, self.field),
            _Conditionals(model, structure.noise, self.noise),
        ]
        self._basis = _EmbeddingBasis(model)
        dimension = len(self._basis.eigenvalues)
        self.embedding_coefficients = np.zeros((dimension, self.chain_count), np.float32)
        if model.beta[0] < model.beta[1]:
            self._beta_grid = grid = np.linspace(*model.beta, 513)
            self._log_determinants = estimate_log_determinants(structure.beta_precision, grid)
        self._run_sweep(reflect=False)

    def _initialise_chains(self) -> None:
        """Draw dispersed initial values, so that R-hat can detect non-convergence."""
        model, rng = self.model, self.rng
        low, high = np.log(model.tau2)
        self.tau2[:] = np.exp(rng.uniform(low, high, self.chain_count))
        self.beta[:] = rng.uniform(*model.beta, self.chain_count)
        self.g = model.g.mean.astype(np.float32)
        if model.g.concentration is not None:
            quantiles = rng.uniform(0.05, 0.7, self.chain_count)
            self.g[:] = special.betaincinv(*model.g.shape_parameters, quantiles)
        self.coefficients = np.empty((len(model.covariates), self.chain_count))
        self.trend = np.zeros_like(self.member_probability)
        for index, covariate in enumerate(model.covariates):
            std = np.sqrt(covariate.prior_variance) / 4
            self.coefficients[index] = rng.normal(covariate.prior_mean, std, self.chain_count)
            self.trend += covariate.values * self.coefficients[index].astype(np.float32)

    def run_step(self) -> None:
        """Run SWEEPS_PER_STEP sweeps over the proteins, and update all other parameters."""
        model, couples_field = self.model, self.model.structure.beta_couples_field
        self.member_probability[:] = 0
        for reflect in REFLECTION_SCHEDULE:
            if not reflect and couples_field:
                self._update_intercept()
            missing_count = self._run_sweep(reflect)
            self._update_embedding(reflect)
            self._update_coefficients(self._conditionals[not couples_field], reflect)
        self.member_probability /= SWEEPS_PER_STEP
        self._update_coefficients(self._conditionals[couples_field], reflect=False)
        if model.g.concentration is not None:
            self._draw_g(missing_count)
        if model.tau2[0] < model.tau2[1]:
            self._draw_tau2()
            self._rescale_smooth_terms()
            self._rescale_all_terms()
        if model.beta[0] < model.beta[1]:
            self._draw_beta()

    def _run_sweep(self, reflect: bool) -> np.ndarray:
        structure = self.model.structure
        keys = self.rng.bit_generator.random_raw(2).view(np.uint32)
        return kernels.run_gibbs_sweep(
            *(structure.field, structure.noise, self.field, self.noise, self.trend),
            *(self.model.labels, self.g, keys, reflect, self.member_probability),
        )

    def _draw_step(self, gradient: np.ndarray, precision: np.ndarray, reflect: bool) -> np.ndarray:
        """Return the step to a draw, or to the reflection, given a normal's log `gradient`."""
        if reflect:
            return 2 * gradient / precision
        return gradient / precision + self.rng.standard_normal(gradient.shape) / np.sqrt(precision)

    def _update_coefficients(self, conditionals: _Conditionals, reflect: bool) -> None:
        """Update each coefficient, holding its term plus `conditionals.latent` fixed."""
        for index, covariate in enumerate(self.model.covariates):
            gradient, precision = conditionals.compute_gradient_and_precision(index)
            gradient += (covariate.prior_mean - self.coefficients[index]) / covariate.prior_variance
            step = self._draw_step(gradient, precision + 1 / covariate.prior_variance, reflect)
            kernels.transfer_term(covariate.values, step, conditionals.latent.values, self.trend)
            self.coefficients[index] += step

    def _update_intercept(self) -> None:
        """Run Metropolis updates of the intercept with the noise marginalised out.

        The noise must be resampled next. Updates at fixed z mix slowly for rare functions.
        """
        model, intercept = self.model, self.model.covariates[0]
        means = self.trend + self.field.values

        def compute_log_density(shift: np.ndarray) -> np.ndarray:
            distance = self.coefficients[0] + shift - intercept.prior_mean
            log_likelihood = kernels.compute_log_likelihood(means, shift, model.labels, self.g)
            return log_likelihood - distance**2 / (2 * intercept.prior_variance)

        step_size = INTERCEPT_STEP_SIZE / np.sqrt(1 + self._positive_counts)
        shift = np.zeros(self.chain_count, np.float32)
        density = compute_log_density(shift)
        for _ in range(INTERCEPT_ATTEMPTS):
            proposal = self.rng.normal(shift, step_size).astype(np.float32)
            proposal_density = compute_log_density(proposal)
            threshold = density - self.rng.standard_exponential(self.chain_count)
            is_accepted = proposal_density >= threshold
            shift[is_accepted] = proposal[is_accepted]
            density[is_accepted] = proposal_density[is_accepted]
        self.coefficients[0] += shift
        self.trend += shift

    def _update_embedding(self, reflect: bool) -> None:
        """Update δ as a block, holding the embedding term plus the field fixed."""
        basis, field = self._basis, self.field
        if not len(basis.eigenvalues):
            return
        product = _apply_precision(self.model.structure.field, field)
        prior_term = basis.prior_precision @ self.embedding_coefficients
        # This operand order is twice as fast in BLAS as the transposed one.
        gradient = (product.T @ basis.columns).T - prior_term
        precision = 1 - np.outer(basis.eigenvalues, field.coupling)
        step = self._draw_step(gradient / self.tau2, precision / self.tau2, reflect)
        step = step.astype(np.float32)
        change = basis.columns @ step
        self.embedding_coefficients += step
        self.trend += change
        np.subtract(field.values, change, out=field.values)

    def _draw_g(self, missing_count: np.ndarray) -> None:
        """Update g by Adler's over-relaxation, as g and `missing_count` are strongly correlated."""
        prior_missing, prior_annotated = self.model.g.shape_parameters
        shapes = missing_count + prior_missing, self._positive_counts + prior_annotated
        quantile = special.betainc(*shapes, self.g)
        z_score = special.ndtri(quantile).clip(-G_MAX_Z_SCORE, G_MAX_Z_SCORE)
        innovation = self.rng.standard_normal(self.chain_count)
        z_score = np.sqrt(1 - G_OVERRELAXATION**2) * innovation - G_OVERRELAXATION * z_score
        self.g[:] = special.betaincinv(*shapes, special.ndtr(z_score)).clip(*G_BOUNDS)

    def _draw_tau2(self) -> None:
        """Sample τ² given the field and δ, under a log-uniform prior."""
        coefficients = self.embedding_coefficients
        dimension = len(self.trend) + len(coefficients)
        quadratic_form = _compute_quadratic_form(self.model.structure.field, self.field)
        quadratic_form += dot_columns(coefficients, self._basis.prior_precision @ coefficients)
        self._sample_log_tau2(lambda tau2: -(dimension * np.log(tau2) + quadratic_form / tau2) / 2)

    def _rescale_smooth_terms(self) -> None:
        """Scale τ, the field and δ by one factor at fixed z. This mixes best for small τ²."""
        embedding_term = self._basis.columns @ self.embedding_coefficients
        smooth_term = self.field.values + embedding_term
        structure, noise = self.model.structure, self.noise
        product = kernels.multiply_precision(structure.noise, noise.coupling, smooth_term)
        gradient, curvature = dot_columns(product, noise.values), dot_columns(product, smooth_term)

        def compute_log_density(tau2: np.ndarray) -> np.ndarray:
            relative_change = np.sqrt(tau2 / self.tau2) - 1
            return relative_change * gradient - relative_change**2 * curvature / 2

        factor = self._sample_log_tau2(compute_log_density)
        np.subtract(self.noise.values, (factor - 1) * smooth_term, out=self.noise.values)
        self.trend += (factor - 1) * embedding_term
        for values in self.field.values, self.embedding_coefficients:
            values *= factor

    def _rescale_all_terms(self) -> None:
        """Scale τ and every term of z by one factor, which preserves the signs of z."""
        covariates = self.model.covariates
        dimension = len(self.trend) + len(covariates)
        quadratic = _compute_quadratic_form(self.model.structure.noise, self.noise)
        linear = np.zeros(self.chain_count)
        for covariate, coefficient in zip(covariates, self.coefficients, strict=True):
            quadratic += coefficient**2 / covariate.prior_variance
            linear += coefficient * covariate.prior_mean / covariate.prior_variance

        def compute_log_density(tau2: np.ndarray) -> np.ndarray:
            factor = np.sqrt(tau2 / self.tau2)
            return dimension * np.log(factor) - quadratic * factor**2 / 2 + linear * factor

        factor = self._sample_log_tau2(compute_log_density)
        terms = self.field.values, self.noise.values, self.trend
        for values in (*terms, self.coefficients, self.embedding_coefficients):
            values *= factor

    def _draw_beta(self) -> None:
        structure, bounds = self.model.structure, self.model.beta
        latent = self.field if structure.beta_couples_field else self.noise
        neighbour_sums = kernels.multiply_adjacency(structure.beta_precision, latent.values)
        edge_product = dot_columns(latent.values, neighbour_sums)

        def compute_log_density(beta: np.ndarray) -> np.ndarray:
            log_determinant = np.interp(beta, self._beta_grid, self._log_determinants)
            log_likelihood = (log_determinant + beta * edge_product / latent.variance) / 2
            return log_likelihood + compute_beta_log_prior(beta, bounds)

        self.beta[:] = self._sample_slice(self.beta, compute_log_density, bounds)

    def _sample_log_tau2(self, log_density: Callable) -> np.ndarray:
        """Slice-sample log τ² under `log_density(tau2)`, and return new τ / old τ."""
        old = np.log(self.tau2, dtype=float)
        low, high = np.log(self.model.tau2)
        new = self._sample_slice(old, lambda log_tau2: log_density(np.exp(log_tau2)), (low, high))
        self.tau2[:] = np.exp(new)
        return np.exp((new - old) / 2).astype(np.float32)

    def _sample_slice(
        self, values: np.ndarray, log_density: Callable, bounds: Bounds
    ) -> np.ndarray:
        """Run Neal's slice sampler, shrinking from `bounds`, with all proposals in one batch."""
        values = values.astype(float)
        uniforms = self.rng.random((SLICE_ATTEMPTS, self.chain_count))
        proposals = kernels.generate_slice_proposals(values, *bounds, uniforms)
        candidates = np.vstack([proposals, values])
        density = log_density(candidates)
        in_slice = density >= density[-1] - self.rng.standard_exponential(self.chain_count)
        return candidates[in_slice.argmax(axis=0), np.arange(self.chain_count)]


def _apply_precision(precision: PrecisionMatrix, latent: LatentTerm) -> np.ndarray:
    return kernels.multiply_precision(precision, latent.coupling, latent.values)


def _compute_quadratic_form(precision: PrecisionMatrix, latent: LatentTerm) -> np.ndarray:
    return dot_columns(latent.values, _apply_precision(precision, latent))


class _Conditionals:
    """Quadratic forms of `latent`'s prior along each covariate, for the coefficient updates."""

    def __init__(
        self, model: AutoProbitModel, precision: PrecisionMatrix, latent: LatentTerm
    ) -> None:
        self.latent = latent
        self._diagonal_products = columns = [covariate.values for covariate in model.covariates]
        if (precision.diagonal != 1).any():
            self._diagonal_products = [precision.diagonal[:, None] * column for column in columns]
        self._edge_products = [kernels.multiply_adjacency(precision, column) for column in columns]
        self._diagonal_forms = list(map(dot_columns, columns, self._diagonal_products, strict=True))
        self._edge_forms = list(map(dot_columns, columns, self._edge_products, strict=True))

    def compute_gradient_and_precision(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        values, coupling, variance = self.latent
        gradient = dot_columns(self._diagonal_products[index], values)
        gradient -= coupling * dot_columns(self._edge_products[index], values)
        precision = self._diagonal_forms[index] - coupling * self._edge_forms[index]
        return gradient / variance, precision / variance


class _EmbeddingBasis:
    """A basis that diagonalises δ's conditional precision to (1 − β·eigenvalues)/τ²."""

    def __init__(self, model: AutoProbitModel) -> None:
        embedding, field = model.structure.embedding, model.structure.field
        gram = embedding.T @ (field.diagonal[:, None] * embedding) + np.eye(embedding.shape[1])
        edge_gram = embedding.T @ kernels.multiply_adjacency(field, embedding)
        eigenvalues, eigenvectors = linalg.eigh(edge_gram.astype(float), gram)
        self.eigenvalues = eigenvalues.astype(np.float32)
        self.columns = embedding @ eigenvectors.astype(np.float32)
        self.prior_precision = (eigenvectors.T @ eigenvectors).astype(np.float32)
