"""An auto-probit's fit to one task, by Markov chain Monte Carlo."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched, islice
from typing import Any

import numpy as np
import pandas as pd

from ...concurrency import THREAD_COUNT, map_parallel
from ..evaluation.cross_validation import FOLD_STREAM, CrossValidation
from ..evaluation.folds import assign_folds
from ..features.base import Pairs, Smoothing
from ..features.registry import is_linked
from . import base, mcmc
from .registry import MODELS

LIVE_DRAW_COUNT, FINAL_DRAW_COUNT = 48, 600
GRID_SWEEP_COUNT, STEPS_PER_CHUNK = 320, 4
G_WARNING_THRESHOLD = 0.5
SUBNETWORK_LABEL, FULL_NETWORK_LABEL = "Subnetwork", "Whole network"


class SamplerFit(base.ModelFit):
    """One chain per fold, and several that see every label, on the task's subnetwork."""

    def __init__(self, validation: CrossValidation) -> None:
        self._validation, self._task = validation, validation.task
        # The subnetwork's model says nothing of other proteins, so listed ones need a second fit.
        query_indices = np.array(self._task.query_indices, int)
        self._outside_indices = np.setdiff1d(query_indices, self._task.protein_indices)
        self._outside_fit: SamplerFit | None = None
        self._is_informative = True

    @cached_property
    def _fit(self) -> mcmc.McmcFit:
        return self._validation.create_full_fit()

    @property
    def annotation_rate(self) -> float:
        return 1 - self._fit.compute_posterior_mean("g")

    def iter_steps(self, is_informative: bool) -> Iterator[base.Step]:
        self._is_informative, scale = is_informative, 0.2 if len(self._outside_indices) else 1
        for fraction in self._fit.iter_steps(is_informative):
            self.has_estimates = True
            yield base.Step(scale * fraction, "Sampling", f"{self._fit.sweep_count:,} sweeps")
        self.has_estimates = True
        if len(self._outside_indices):
            self._outside_fit = SamplerFit(self._expand_to_full_network())
            for step in self._outside_fit.iter_steps(is_informative):
                fraction = scale + (1 - scale) * step.fraction
                yield base.Step(fraction, "Sampling the whole network", step.detail)

    def iter_grid_scores(
        self, tau2_values: Sequence[float], beta_values: Sequence[float]
    ) -> Iterator[tuple[float, dict[Smoothing, np.ndarray]]]:
        finished_count = 0
        for values in batched(tau2_values, THREAD_COUNT, strict=False):
            rows = [_GridRowFit(self._validation, tau2, beta_values) for tau2 in values]
            while fraction := max(map_parallel(_GridRowFit.run_chunk, rows)):
                yield (finished_count + fraction * len(rows)) / len(tau2_values), {}
            finished_count += len(rows)
            for row in rows:
                yield finished_count / len(tau2_values), row.compute_scores()

    def iter_variant_scores(self) -> Iterator[tuple[float, dict[str, np.ndarray]]]:
        """Fit with and without g, to the subnetwork and the full network (paper, 4.4 and 4.5)."""
        scopes = {FULL_NETWORK_LABEL: self._validation}
        if self._task.parent is not None:
            full_network = self._expand_to_full_network()
            scopes = {SUBNETWORK_LABEL: self._validation, FULL_NETWORK_LABEL: full_network}
        # Measuring g between the releases would leak the test labels.
        is_fixed = self._validation.settings.g_mode == "fixed"
        g_modes = {"with g": "fixed" if is_fixed else "learned", "without g": "none"}
        variants = [(scope, name) for scope in scopes for name in g_modes]
        for index, (scope, name) in enumerate(variants):
            fit = scopes[scope].create_heldout_fit(g_mode=g_modes[name])
            yield from (((index + step) / len(variants), {}) for step in fit.iter_steps())
            rows = np.searchsorted(scopes[scope].task.protein_indices, self._task.protein_indices)
            scores = fit.compute_heldout_scores()[rows]
            yield (index + 1) / len(variants), {f"{scope}, {name}": scores}

    def compute_heldout_scores(self) -> dict[str, np.ndarray]:
        return {MODELS[self._validation.settings.model].title: self._fit.compute_heldout_scores()}

    def compute_estimates(self, is_final: bool) -> base.Estimates:
        task, fit, rows = self._task, self._fit, self._task.protein_indices
        posterior, heldout = fit.compute_intervals(
            FINAL_DRAW_COUNT if is_final else LIVE_DRAW_COUNT
        )
        probability, lower, upper = posterior
        base_rate = max(probability[~task.is_positive].mean(), 1e-12)
        lift = probability / base_rate
        is_likely = base.exceeds_candidate_threshold(probability, lift, base_rate)
        is_likely &= is_linked(
            self._validation.sources, Pairs(rows, np.zeros(1, int), task.members)
        )
        columns = probability, lift, lower, upper, is_likely, *heldout, heldout[0]
        statistics = pd.DataFrame(dict(zip(base.STATISTIC_COLUMNS, columns, strict=True)), rows)
        estimates = base.Estimates(statistics, pd.DataFrame(fit.compute_contributions(), rows))
        if not (is_final and self._outside_fit):
            return estimates
        tables = zip(estimates, self._outside_fit.compute_estimates(True), strict=True)
        rows = self._outside_indices
        return base.Estimates(*(pd.concat([inside, full.loc[rows]]) for inside, full in tables))

    def summarise_parameters(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        fit, diagnostics = self._fit, self._fit.diagnostics
        fields = {
            "parameters": mcmc.summarise_parameters(fit),
            "sweeps": fit.sweep_count,
            "chains": len(fit.chain_layout.full_data_chains),
            "beta_max": fit.model.structure.beta_max,
        }
        tables = {"draws": mcmc.build_draws_table(fit), "priors": mcmc.build_priors_table(fit)}
        if diagnostics is not None:
            fields |= {"rhat": diagnostics["rhat"].max(), "ess": diagnostics["ess"].min()}
            fields["converged"], tables["diagnostics"] = fit.converged, diagnostics
        return fields, tables

    def iter_notes(self) -> Iterator[str]:
        fit, limit = self._fit, f"(R-hat above {mcmc.MAX_RHAT})"
        if not fit.chains_converged and not self._is_informative:
            yield f"With no signal to follow, the run did not wait for its chains to agree {limit}."
        elif not fit.chains_converged:
            yield (
                f"The run stopped at {fit.sweep_count:,} sweeps before its chains agreed {limit}, "
                "so its numbers may shift. Allow more sweeps, or narrow τ² and β."
            )
        elif not fit.converged:
            yield (
                f"The scores with labels hidden had not settled {limit}, so the accuracy may "
                "shift with the seed. Narrow τ² and β."
            )
        if "g" in fit.sampled_parameters:
            advice = (
                f"It is above {G_WARNING_THRESHOLD} here, so the probabilities may be far too "
                "high; fix g instead."
                if fit.compute_posterior_mean("g") > G_WARNING_THRESHOLD
                else "The expected number of missing members is a rough guide, usually too low."
            )
            yield f"A network says little about g, the share of members without the term. {advice}"
        if self._task.parent is not None:
            yield (
                "This model scores the parent term's proteins. Others are scored only if you list "
                "them, by a second fit to the whole network."
            )

    def _expand_to_full_network(self) -> CrossValidation:
        """Return the task on the full network, with the subnetwork's proteins in the same folds."""
        validation, task = self._validation, self._task.expand_to_full_network()
        rng = validation.create_rng(FOLD_STREAM)
        folds = assign_folds(task.network, task.labels, validation.settings.folds, rng)
        folds[self._task.protein_indices] = validation.folds
        return CrossValidation(task, validation.settings, folds)


class _GridRowFit:
    """A fit of every β at one τ², as separate chains of one sampler."""

    def __init__(self, validation: CrossValidation, tau2: float, betas: Sequence[float]) -> None:
        overrides = {"tau2": (tau2, tau2), "beta": (0.0, 0.0), "max_sweeps": GRID_SWEEP_COUNT}
        self._tau2, self._betas = tau2, betas
        self._fit = validation.create_heldout_fit(len(betas), **overrides)
        chains = np.arange(self._fit.sampler.chain_count)
        self._beta_indices = chains // validation.settings.folds % len(betas)
        # A fixed β is never resampled, so each chain retains the value assigned here.
        self._fit.sampler.beta[:] = np.take(betas, self._beta_indices)
        self._steps = self._fit.iter_steps()

    def run_chunk(self) -> float:
        """Run STEPS_PER_CHUNK steps. Return the completed fraction, or 0 if already finished."""
        step_count = sum(1 for _ in islice(self._steps, STEPS_PER_CHUNK))
        return self._fit.sweep_count / GRID_SWEEP_COUNT if step_count else 0.0

    def compute_scores(self) -> dict[Smoothing, np.ndarray]:
        return {
            Smoothing(self._tau2, beta): self._fit.compute_heldout_scores(self._beta_indices == i)
            for i, beta in enumerate(self._betas)
        }
