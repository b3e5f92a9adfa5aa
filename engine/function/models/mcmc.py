"""MCMC driver: stopping rule, convergence diagnostics and posterior summaries."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd
from scipy import fft, special

from ..evaluation.folds import ChainLayout
from ..kernels import ANNOTATED, HIDDEN, NEGATIVE, UNANNOTATED
from ..schema import ParameterEstimates
from . import base
from .autoprobit import AutoProbitModel
from .sampler import SWEEPS_PER_STEP, GibbsSampler

PARAMETER_NAMES = ("g", "level", "tau2", "beta")
DIAGNOSTIC_PROTEIN_COUNT = 100
MAX_RHAT = 1.05
HELDOUT_DIAGNOSTIC_LABEL = "top proteins with labels hidden (mean)"
WARM_UP_SWEEPS, VALIDATION_SWEEPS = 80, 400
# Runs are this many times longer if τ² or β is sampled, because those mix slowly.
HYPERPARAMETER_SWEEP_FACTOR = 4
CHECKPOINT_GROWTH_FACTOR = 1.5
MAX_STORED_DRAWS = 240
# The float32 sums can round to exactly 1, whose log odds would be infinite.
MAX_PROBABILITY = 1 - 1e-8
DRAWS_PER_CHAIN = 200


def compute_rhat_and_ess(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return R-hat and bulk ESS (Vehtari et al. 2021) of `draws` (n_draws, n_chains, n_variables).

    R-hat is the maximum of the rank-normalised split R-hat of the draws and of their absolute
    deviations from the median. Only the latter detects chains that differ in scale.
    """
    half_length = len(draws) // 2
    split_draws = np.concatenate([draws[:half_length], draws[-half_length:]], axis=1)
    z_scores = _rank_normalise(split_draws)
    deviations = np.abs(split_draws - np.median(split_draws, (0, 1)))
    within, pooled = _compute_variances(z_scores)
    folded_within, folded_pooled = _compute_variances(_rank_normalise(deviations))
    rhat = np.sqrt(np.maximum(pooled / within, folded_pooled / folded_within))
    correlation = 1 - (within - _compute_autocovariance(z_scores).mean(axis=1)) / pooled
    correlation[0] = 1
    # Geyer's initial monotone sequence estimator.
    pair_sums = correlation[: half_length // 2 * 2].reshape(half_length // 2, 2, -1).sum(axis=1)
    autocorrelation_time = 2 * np.minimum.accumulate(pair_sums.clip(0), axis=0).sum(axis=0) - 1
    draw_count = half_length * z_scores.shape[1]
    return rhat, draw_count / np.maximum(autocorrelation_time, 1 / np.log10(draw_count))


def _compute_variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the within-chain and pooled variance estimates."""
    within = np.maximum(chains.var(axis=0, ddof=1).mean(axis=0), 1e-12)
    return within, within * (1 - 1 / len(chains)) + chains.mean(axis=0).var(axis=0, ddof=1)


def _rank_normalise(draws: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    ranks = rankdata(draws.reshape(-1, draws.shape[2]).T, axis=1).T
    return special.ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)


def _compute_autocovariance(draws: np.ndarray) -> np.ndarray:
    fft_length = fft.next_fast_len(2 * len(draws), real=True)
    power = np.abs(fft.rfft(draws - draws.mean(axis=0), fft_length, axis=0)) ** 2
    return fft.irfft(power, fft_length, axis=0)[: len(draws)] / len(draws)


class McmcFit:
    """An MCMC run. Iterate over `iter_steps`; estimates are available after every step.

    Held-out scores use a number of sweeps fixed by the settings. Stopping them on the convergence
    of the full-data chains would leak each held-out label into its own score.
    """

    def __init__(
        self, model: AutoProbitModel, layout: ChainLayout, max_sweeps: int, rng: np.random.Generator
    ) -> None:
        self.model, self.chain_layout, self.sampler = model, layout, GibbsSampler(model, rng)
        self._full_data_chains = layout.full_data_chains
        has_range = np.ptp([model.tau2, model.beta], axis=1) > 0
        is_sampled = [model.g.concentration is not None, True, *has_range]
        self.sampled_parameters = list(compress(PARAMETER_NAMES, is_sampled))
        factor = HYPERPARAMETER_SWEEP_FACTOR if has_range.any() else 1
        self._max_steps = max_sweeps // SWEEPS_PER_STEP
        self._warm_up_steps = min(factor * WARM_UP_SWEEPS // SWEEPS_PER_STEP, self._max_steps // 4)
        self._validation_steps = min(factor * VALIDATION_SWEEPS // SWEEPS_PER_STEP, self._max_steps)
        self.step_count, self.chains_converged, self.converged = 0, False, False
        self.diagnostics: pd.DataFrame | None = None
        self._trace: list[np.ndarray] = []
        self._reset_accumulators()

    def iter_steps(self, until_converged: bool = True) -> Iterator[float]:
        """Advance the sampler, yielding progress in [0, 1) after each step.

        Unless `until_converged`, it stops as soon as the held-out scores are final.
        """
        checkpoint = self._validation_steps
        while True:
            if self.step_count == self._warm_up_steps:
                self._reset_accumulators()
            self.sampler.run_step()
            self.step_count += 1
            self._record_step()
            if self.step_count == checkpoint:
                if len(self._full_data_chains):
                    self._compute_diagnostics()
                is_done = self.chains_converged or not len(self._full_data_chains)
                if is_done or self.step_count == self._max_steps or not until_converged:
                    return
                checkpoint = min(int(checkpoint * CHECKPOINT_GROWTH_FACTOR), self._max_steps)
            # Most runs end at the first checkpoint; longer runs use the last 10% of the progress.
            fraction = self.step_count / self._validation_steps
            yield 0.9 * fraction if fraction < 1 else 1 - 0.1 / fraction

    def _reset_accumulators(self) -> None:
        self._first_retained_step = self.step_count
        self._heldout_sum = np.zeros(self.model.labels.shape)
        protein_count = len(self.model.labels)
        self._probability_sum, self._field_sum, self._trend_sum = np.zeros((3, protein_count))
        self._chain_weights = np.zeros(self.sampler.chain_count, np.float32)
        self._chain_weights[self._full_data_chains] = 1 / max(len(self._full_data_chains), 1)
        self._coefficient_sum = np.zeros(len(self.model.covariates))
        self._chain_draws = _ThinnedBuffer(MAX_STORED_DRAWS)
        self._heldout_draws = _ThinnedBuffer(MAX_STORED_DRAWS)

    def _record_step(self) -> None:
        sampler, chains = self.sampler, self._full_data_chains
        if self.step_count <= self._validation_steps:
            self._heldout_sum += sampler.member_probability
        if not len(chains):
            return
        mean = sampler.trend + sampler.field.values
        if self.step_count <= self._validation_steps:
            folds = self.chain_layout.protein_folds
            self._heldout_draws.add_draw(mean[np.arange(len(mean)), folds])
        self._chain_draws.add_draw(np.vstack([mean[:, chains], sampler.g[chains]]))
        self._probability_sum += sampler.member_probability @ self._chain_weights
        self._field_sum += sampler.field.values @ self._chain_weights
        self._trend_sum += sampler.trend @ self._chain_weights
        self._coefficient_sum += sampler.coefficients @ self._chain_weights
        state = [sampler.g, sampler.coefficients[0], sampler.tau2, sampler.beta]
        self._trace.append(np.transpose(state)[chains])

    def _compute_diagnostics(self) -> None:
        columns = [PARAMETER_NAMES.index(name) for name in self.sampled_parameters]
        rhat, ess = compute_rhat_and_ess(self.retained_trace[:, :, columns])
        # Diagnose the top non-members, because a known member's probability is constant at 1.
        is_eligible = np.isin(self._full_labels, [UNANNOTATED, HIDDEN])
        top = np.lexsort((-self.compute_heldout_scores(), ~is_eligible))[:DIAGNOSTIC_PROTEIN_COUNT]
        draws = np.array([draw[top].T for draw in self._chain_draws.draws], np.float32)
        protein_rhat, protein_ess = compute_rhat_and_ess(draws)
        # Each held-out score has one short chain, so its split R-hat is noisy. Report the mean
        # over proteins, because the maximum would be much noisier.
        heldout_draws = np.array(self._heldout_draws.draws, np.float32)[:, None, top]
        heldout_rhat, heldout_ess = compute_rhat_and_ess(heldout_draws)
        self.diagnostics = pd.DataFrame(
            {
                "parameter": [*self.sampled_parameters, "top proteins", HELDOUT_DIAGNOSTIC_LABEL],
                "rhat": [*rhat, protein_rhat.max(), heldout_rhat.mean()],
                "ess": [*ess, protein_ess.min(), heldout_ess.mean()],
            }
        )
        is_converged = self.diagnostics["rhat"] <= MAX_RHAT
        self.chains_converged = bool(is_converged[:-1].all())
        self.converged = bool(is_converged.all())

    @property
    def _full_labels(self) -> np.ndarray:
        return self.model.labels[:, self._full_data_chains[0]]

    @property
    def sweep_count(self) -> int:
        return self.step_count * SWEEPS_PER_STEP

    @property
    def retained_trace(self) -> np.ndarray:
        """Draws of shape (n_steps, n_chains, n_parameters), excluding a completed warm-up."""
        return np.array(self._trace[self._first_retained_step :])

    def compute_posterior_mean(self, parameter: str) -> float:
        return float(self.retained_trace[:, :, PARAMETER_NAMES.index(parameter)].mean())

    def compute_heldout_scores(self, chain_mask: np.ndarray | bool = True) -> np.ndarray:
        """Return each protein's P(z ≥ 0) from the chains in `chain_mask` that hold it out."""
        is_heldout = self.chain_layout.heldout_mask & chain_mask
        retained_steps = min(self.step_count, self._validation_steps) - self._first_retained_step
        sums = (self._heldout_sum * is_heldout).sum(axis=1, dtype=float)
        return (sums / is_heldout.sum(axis=1) / retained_steps).clip(0, MAX_PROBABILITY)

    def compute_probabilities(self) -> np.ndarray:
        """Return each protein's P(z ≥ 0) given all labels."""
        mean = self._probability_sum / (self.step_count - self._first_retained_step)
        return np.where(self._full_labels == ANNOTATED, 1.0, mean.clip(0, MAX_PROBABILITY))

    def compute_intervals(self, max_draws: int) -> tuple[np.ndarray, np.ndarray]:
        """Return posterior and held-out probabilities, each as rows of mean and 95% bounds."""
        draws = self._chain_draws.draws
        stride = -(-len(draws) * len(self._full_data_chains) // max_draws)
        stacked = np.hstack(draws[::-stride]).astype(np.float32)
        means, g = stacked[:-1], stacked[-1]
        posterior = condition_on_labels(special.ndtr(means), self._full_labels[:, None], g)
        draws = self._heldout_draws.draws
        heldout = special.ndtr(np.array(draws[:: -(-len(draws) // max_draws)], np.float32).T)
        return (
            _compute_interval(posterior, self.compute_probabilities()),
            _compute_interval(heldout, self.compute_heldout_scores()),
        )

    def compute_contributions(self) -> dict[str, np.ndarray]:
        """Return the posterior mean of each term of z except the intercept."""
        step_count, chain = self.step_count - self._first_retained_step, self._full_data_chains[0]
        terms = [
            covariate.values[:, chain] * total / step_count
            for covariate, total in zip(self.model.covariates, self._coefficient_sum, strict=True)
        ]
        embedding_term = self._trend_sum / step_count - sum(terms)
        return self.model.label_contributions(terms, embedding_term, self._field_sum / step_count)


def condition_on_labels(
    probability: np.ndarray, labels: np.ndarray, g: np.ndarray | float
) -> np.ndarray:
    """Apply Bayes' rule for each protein's own label: g·p / (1 − p + g·p) if UNANNOTATED."""
    unannotated_posterior = g * probability / np.maximum(1 - probability + g * probability, 1e-30)
    conditions = [labels == ANNOTATED, labels == NEGATIVE, labels == UNANNOTATED]
    return np.select(conditions, [1.0, 0.0, unannotated_posterior], probability)


def _compute_interval(draws: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return `mean` and the 95% bounds, widened to include `mean` if the draws are very skewed."""
    sorted_draws = np.sort(draws, axis=1)
    tail_count = int(0.025 * sorted_draws.shape[1])
    lower, upper = sorted_draws[:, tail_count], sorted_draws[:, ~tail_count]
    return np.array([mean, np.minimum(lower, mean), np.maximum(upper, mean)])


class _ThinnedBuffer:
    """A buffer of evenly spaced draws, which is thinned to a third when it exceeds `capacity`.

    The stride is odd because reflections make draws alternate; an even stride would be biased.
    """

    def __init__(self, capacity: int) -> None:
        self.draws: list[np.ndarray] = []
        self._capacity, self._stride, self._seen_count = capacity, 1, 0

    def add_draw(self, draw: np.ndarray) -> None:
        if self._seen_count % self._stride == 0:
            self.draws.append(draw.astype(np.float16))
        self._seen_count += 1
        if len(self.draws) > self._capacity:
            self.draws, self._stride = self.draws[::3], 3 * self._stride


def build_draws_table(fit: McmcFit) -> pd.DataFrame:
    trace = fit.retained_trace
    steps = np.arange(len(trace))[:: -(-len(trace) // DRAWS_PER_CHAIN)]
    chain_count = trace.shape[1]
    values = trace[steps].transpose(2, 1, 0).reshape(len(PARAMETER_NAMES), -1)
    chains = np.repeat(np.arange(chain_count) + 1, len(steps))
    sweeps = np.tile((steps + 1 + fit.step_count - len(trace)) * SWEEPS_PER_STEP, chain_count)
    parameters = dict(zip(PARAMETER_NAMES, values, strict=True))
    return pd.DataFrame({"chain": chains, "sweep": sweeps, **parameters})


def summarise_parameters(fit: McmcFit) -> ParameterEstimates:
    values = fit.retained_trace.reshape(-1, len(PARAMETER_NAMES))
    estimates = map(base.summarise_draws, values.T)
    return ParameterEstimates(**dict(zip(PARAMETER_NAMES, estimates, strict=True)))


def build_priors_table(fit: McmcFit) -> pd.DataFrame:
    """Tabulate the prior density of each sampled parameter in the full-data chains."""
    names = fit.sampled_parameters
    return base.build_priors_table({name: _evaluate_log_prior(fit, name) for name in names})


def _evaluate_log_prior(fit: McmcFit, name: str) -> tuple[np.ndarray, np.ndarray]:
    model, chain = fit.model, fit.chain_layout.full_data_chains[0]
    if name == "g":
        points = np.linspace(0, 1, 2 * base.PRIOR_POINT_COUNT)
        missing, annotated = (shape[chain] - 1 for shape in model.g.shape_parameters)
        return points, special.xlogy(missing, points) + special.xlog1py(annotated, -points)
    if name == "level":
        intercept, z_scores = model.covariates[0], np.linspace(-3.5, 3.5, base.PRIOR_POINT_COUNT)
        prior_mean = np.asarray(intercept.prior_mean)[chain]
        return prior_mean + z_scores * np.sqrt(intercept.prior_variance), -(z_scores**2) / 2
    return base.evaluate_prior(name, model.tau2 if name == "tau2" else model.beta)
