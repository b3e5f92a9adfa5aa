"""Speed of function prediction: the sampler against NumPyro's NUTS, and the latency of a run."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import NETWORKS, SpeedRow, load_yeast, measure_time
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.data.network import Network
from cofunction.engine.data.sample import EXAMPLE_TARGET, load_sample_dataset
from cofunction.engine.function.evaluation.folds import NO_FOLD, ChainLayout
from cofunction.engine.function.jobs.predict_term import predict_term
from cofunction.engine.function.kernels import ANNOTATED
from cofunction.engine.function.models.autoprobit import (
    AutoProbitModel,
    build_model,
    build_structure,
)
from cofunction.engine.function.models.sampler import GibbsSampler
from cofunction.engine.function.settings import PredictSettings
from cofunction.engine.function.task import build_prediction_task
from cofunction.engine.runs.monitoring import throttle_snapshots

ORGANELLE_TERMS = {"parent": "GO:0006996", "target": "GO:0051276"}
CHAIN_COUNT, BETA = 32, 0.5


def sample_with_gibbs(model: AutoProbitModel, step_count: int) -> tuple[float, np.ndarray]:
    """Return the seconds after warm-up, and draws of μ with shape (chain, draw, protein)."""
    sampler = GibbsSampler(model, np.random.default_rng(0))
    for _ in range(100):
        sampler.run_step()

    def draw_sample() -> np.ndarray:
        sampler.run_step()
        return sampler.trend + sampler.field.values

    seconds, draws = measure_time(lambda: [draw_sample() for _ in range(step_count)])
    return seconds, np.transpose(draws, (2, 0, 1))


def sample_with_nuts(
    network: Network, model: AutoProbitModel, draw_count: int
) -> tuple[float, np.ndarray]:
    """Sample the same posterior, z's sign fixed by the labels. JIT and warm-up are not timed."""
    import jax
    import jax.numpy as jnp
    from numpyro.infer.hmc import hmc

    sources, targets, weights = network.get_edges()
    strength, (level,), protein_count = network.strength, model.covariates, len(network)
    edge_couplings = (
        BETA * model.structure.beta_max * weights * np.sqrt(strength[sources] * strength[targets])
    )
    component, component_precision = (
        model.structure.field.component,
        model.structure.field.component_weight,
    )
    sign = np.where(model.labels[:, 0] == ANNOTATED, 1.0, -1.0)

    def compute_potential(state: dict[str, Any]) -> Any:
        field = state["field"]
        noise = sign * jax.nn.softplus(state["depth"]) - field - state["level"]
        component_sums = jax.ops.segment_sum(field, component, int(component.max()) + 1)
        roughness = (
            weights @ (field[sources] - field[targets]) ** 2
            + (component_precision * component_sums[component]) @ field
        )
        return (
            roughness / (2 * model.tau2[0])
            + (noise @ noise / 2 - edge_couplings @ (noise[sources] * noise[targets]))
            + (state["level"] - np.mean(level.prior_mean)) ** 2 / (2 * level.prior_variance)
            - jax.nn.log_sigmoid(state["depth"]).sum()
        )

    init_kernel, sample_kernel = hmc(compute_potential, algo="NUTS")
    state = init_kernel(
        {"field": jnp.zeros(protein_count), "depth": jnp.zeros(protein_count), "level": 0.0},
        draw_count,
    )

    def draw_sample(state: Any, _: None) -> tuple[Any, Any]:
        state = sample_kernel(state)
        return state, state.z["field"] + state.z["level"]

    run_chain = (
        jax.jit(lambda state: jax.lax.scan(draw_sample, state, length=draw_count))
        .lower(state)
        .compile()
    )
    warm_state, _ = jax.block_until_ready(run_chain(state))
    seconds, (_, draws) = measure_time(lambda: jax.block_until_ready(run_chain(warm_state)))
    return seconds, np.asarray(draws)[None]


def compare_samplers(dataset: Dataset, tau2: float, quick: bool) -> SpeedRow:
    from numpyro.diagnostics import effective_sample_size

    fixed_settings = {"tau2": (tau2, tau2), "beta": (BETA, BETA), "g_mode": "none"}
    settings = PredictSettings(model="paper", **ORGANELLE_TERMS, **fixed_settings)
    task = build_prediction_task(dataset, settings)
    folds = np.zeros(len(task.protein_indices), int)
    chain_layout = ChainLayout(folds, np.full(CHAIN_COUNT, NO_FOLD))
    model = build_model(task, settings, build_structure(task, "paper"), chain_layout)
    runs = (
        sample_with_gibbs(model, 300),
        sample_with_nuts(task.network, model, 100 if quick else 600),
    )
    gibbs_seconds, nuts_seconds = (
        1000 * seconds / np.quantile(effective_sample_size(draws), 0.05) for seconds, draws in runs
    )
    correlation = np.corrcoef([draws.mean(axis=(0, 1)) for _, draws in runs])[0, 1]
    title = f"1,000 effective samples, paper's model, {len(folds):,} proteins, τ² = {tau2:g}"
    note = f"5th percentile over proteins; the posterior means correlate at {correlation:.3f}"
    return SpeedRow(title, gibbs_seconds, "NumPyro NUTS", nuts_seconds, note)


def benchmark_latency(name: str, dataset: Dataset, **settings: Any) -> Iterator[SpeedRow]:
    start_time, latencies = time.perf_counter(), {}
    for snapshot in throttle_snapshots(predict_term(dataset, PredictSettings(**settings))):
        seconds = time.perf_counter() - start_time
        if "curves" in snapshot.tables:
            latencies.setdefault("first live snapshot", seconds)
        if snapshot.summary.verdict:
            latencies.setdefault("the answer", seconds)
    latencies["its comparisons and track record too"] = seconds
    note = f"{snapshot.summary.proteins:,} proteins"
    for stage, seconds in latencies.items():
        yield SpeedRow(f"Predict, {name}: {stage}", seconds, note=note)


def run_benchmarks(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    dataset = load_yeast(data_directory, NETWORKS["functional"], 2011)
    list(benchmark_latency("compiling", replace(dataset), max_sweeps=100, **ORGANELLE_TERMS))
    yield from benchmark_latency(
        "recommended model, first run on a network", dataset, **ORGANELLE_TERMS
    )
    yield from benchmark_latency("recommended model", dataset, seed=1, **ORGANELLE_TERMS)
    yield from benchmark_latency("paper's model", dataset, model="paper", **ORGANELLE_TERMS)
    if not quick:
        yield from benchmark_latency(
            "whole human sample", load_sample_dataset(), target=EXAMPLE_TARGET
        )
    for tau2 in (1.0,) if quick else (1.0, 25.0):
        yield compare_samplers(dataset, tau2, quick)
