from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from cofunction.engine.data.network import Network
from cofunction.engine.function import kernels, linear_algebra
from cofunction.engine.function.kernels import ANNOTATED, HIDDEN, NEGATIVE, UNANNOTATED
from cofunction.engine.function.models.autoprobit import (
    AutoProbitModel,
    Covariate,
    GPrior,
    ModelStructure,
)
from cofunction.engine.function.models.mcmc import _ThinnedBuffer
from cofunction.engine.function.models.sampler import GibbsSampler
from tests.function import oracle

CHAIN_COUNT = 256
# Two components and a protein without edges.
EDGES = [(0, 1, 0.9), (1, 2, 0.5), (0, 2, 0.7), (2, 3, 0.4), (3, 4, 1.0), (5, 6, 0.6)]
ADJACENCY = Network.from_pairs(
    pd.RangeIndex(8), *np.transpose(EDGES)[:2].astype(int), np.transpose(EDGES)[2]
).adjacency
LABELS = [ANNOTATED, ANNOTATED, HIDDEN, UNANNOTATED, NEGATIVE, UNANNOTATED, HIDDEN, HIDDEN]


def make_structure(adjacency, model_name, embedding):
    if model_name == "paper":
        noise, beta_max = linear_algebra.build_hub_weighted_precision(adjacency)
        return ModelStructure(
            linear_algebra.build_laplacian_precision(adjacency),
            noise,
            False,
            beta_max,
            embedding[:, :0].copy(),
        )
    field = linear_algebra.pack_precision(linear_algebra.normalise_adjacency(adjacency))
    return ModelStructure(
        field, linear_algebra.build_identity_precision(len(embedding)), True, 1.0, embedding
    )


def make_small_model(model_name, tau2=(2.0, 2.0), beta=(0.7, 0.7), g=0.5, g_weight=2.0):
    rng = np.random.default_rng(1)
    embedding = rng.normal(0, 0.6, (8, 2)).astype(np.float32)
    covariates = [Covariate("level", np.ones((8, CHAIN_COUNT), np.float32), 0.2, 1.5)]
    if model_name == "recommended":
        column = np.tile(rng.normal(size=(8, 1)).astype(np.float32), CHAIN_COUNT)
        covariates.append(Covariate("other", column, 0.2, 0.5))
    labels = np.tile(np.array(LABELS, np.int8)[:, None], CHAIN_COUNT)
    prior = GPrior(np.full(CHAIN_COUNT, g), g_weight and np.full(CHAIN_COUNT, g_weight))
    return AutoProbitModel(
        make_structure(ADJACENCY, model_name, embedding),
        labels,
        tuple(covariates),
        prior,
        tau2,
        beta,
    )


def sample_posterior_means(model, step_count=450, warm_up_steps=50):
    sampler, draws = GibbsSampler(model, np.random.default_rng(2)), []
    for _ in range(step_count):
        sampler.run_step()
        state = {
            "present": sampler.member_probability,
            "g": sampler.g,
            "log_tau2": np.log(sampler.tau2),
            "beta": sampler.beta,
            "coefficients": sampler.coefficients,
        }
        draws.append({name: values.mean(axis=-1) for name, values in state.items()})
    return {name: np.mean([draw[name] for draw in draws[warm_up_steps:]], axis=0) for name in state}


TOLERANCES = {"present": 0.01, "g": 0.006, "log_tau2": 0.04, "beta": 0.004, "coefficients": 0.03}


@pytest.mark.parametrize("model_name", ["paper", "recommended"])
@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"g": 0.0, "g_weight": None}, id="without g"),
        pytest.param({"g": 0.3, "g_weight": None, "beta": (0.0, 0.99)}, id="g fixed, β sampled"),
        pytest.param({"tau2": (0.1, 30.0), "beta": (0.5, 0.99)}, id="all sampled"),
    ],
)
def test_the_sampler_matches_the_oracle(model_name, options):
    model = make_small_model(model_name, **options)
    expected, actual = (
        oracle.compute_posterior_means(ADJACENCY.toarray(), model_name, model),
        sample_posterior_means(model),
    )
    for quantity, tolerance in TOLERANCES.items():
        assert actual[quantity] == pytest.approx(expected[quantity], abs=tolerance), quantity


def test_oracle_detects_field_without_component_means():
    model = make_small_model("paper")
    field = model.structure.field._replace(component_weight=np.zeros(8, np.float32))
    incorrect_means = sample_posterior_means(
        replace(model, structure=replace(model.structure, field=field))
    )
    expected = oracle.compute_posterior_means(ADJACENCY.toarray(), "paper", model)
    assert incorrect_means["present"] != pytest.approx(
        expected["present"], abs=TOLERANCES["present"]
    )


@pytest.mark.parametrize("model_name", ["paper", "recommended"])
def test_parameters_are_recovered_from_simulated_labels(model_name):
    """Each chain's true parameters are drawn from the prior, so coverage must be nominal."""
    protein_count, chain_count, tau2_bounds = 240, 96, (0.1, 30.0)
    rng = np.random.default_rng(3)
    sources = rng.integers(protein_count, size=3 * protein_count)
    targets = (sources + rng.integers(1, 8, size=len(sources))) % protein_count
    adjacency = Network.from_pairs(pd.RangeIndex(protein_count), sources, targets, 0.8).adjacency
    embedding = rng.normal(0, 0.5, (protein_count, 4 * (model_name == "recommended"))).astype(
        np.float32
    )
    true_parameters = [
        rng.beta(2, 6, chain_count),
        rng.normal(size=chain_count),
        np.exp(rng.uniform(*np.log(tau2_bounds), chain_count)),
        stats.truncnorm.rvs(-3, 3, 0.495, 0.165, chain_count, random_state=rng),
    ]
    field, noise = oracle.build_precision_functions(adjacency.toarray(), model_name)
    labels = np.empty((protein_count, chain_count), np.int8)
    for chain, (g, intercept, tau2, beta) in enumerate(np.transpose(true_parameters)):
        smooth_term = oracle.draw_normal(field(beta), 1, rng)[0]
        smooth_term += embedding @ rng.normal(size=embedding.shape[1])
        z = intercept + np.sqrt(tau2) * smooth_term + oracle.draw_normal(noise(beta), 1, rng)[0]
        labels[:, chain] = np.where(
            (z >= 0) & (rng.random(protein_count) > g), ANNOTATED, UNANNOTATED
        )
    intercept = Covariate("level", np.ones((protein_count, chain_count), np.float32), 0.0, 1.0)
    g_prior = GPrior(np.full(chain_count, 0.25), np.full(chain_count, 8.0))
    structure = make_structure(adjacency, model_name, embedding)
    model = AutoProbitModel(structure, labels, (intercept,), g_prior, tau2_bounds, (0.0, 0.99))
    sampler, draws = GibbsSampler(model, rng), []
    for _ in range(3000):
        sampler.run_step()
        draws.append(np.array([sampler.g, sampler.coefficients[0], sampler.tau2, sampler.beta]))
    lower, median, upper = np.quantile(draws[500:], [0.1, 0.5, 0.9], axis=0)
    assert ((lower < true_parameters) & (true_parameters < upper)).mean(axis=1) == pytest.approx(
        [0.8] * 4, abs=0.13
    )
    g, intercept, tau2, _ = (
        stats.spearmanr(*pair)[0] for pair in zip(median, true_parameters, strict=True)
    )
    assert g > 0.35 and intercept > 0.7 and tau2 > 0.45


def test_the_likelihood_of_the_labels_matches_scipy():
    means = np.random.default_rng(4).normal(0, 2, (8, 2)).astype(np.float32)
    shift, g = np.float32([0.5, -1]), np.float32([0.1, 0.4])
    labels, probability = np.tile(np.int8(LABELS)[:, None], 2), special.ndtr(means + shift)
    conditions = [labels == ANNOTATED, labels == NEGATIVE, labels == UNANNOTATED]
    expected = np.log(
        np.select(conditions, [probability, 1 - probability, 1 - probability + g * probability], 1)
    )
    assert kernels.compute_log_likelihood(means, shift, labels, g) == pytest.approx(
        expected.sum(0), 1e-4
    )


def test_polynomial_approximations_match_scipy_in_tails():
    distances = np.linspace(0, kernels.MAX_Z_SCORE, 200, dtype=np.float32)
    tails = [kernels.compute_normal_tail(distance) for distance in distances]
    assert tails == pytest.approx(special.ndtr(-distances.astype(float)), rel=2e-5, abs=0)
    probabilities = np.append(np.geomspace(1e-35, 0.5, 200), np.linspace(0.5, 0.9999, 50)).astype(
        "f"
    )
    quantiles = [kernels.compute_normal_quantile(probability) for probability in probabilities]
    assert quantiles == pytest.approx(special.ndtri(probabilities.astype(float)), abs=1e-5)


def test_thinning_is_unbiased_for_alternating_draws():
    buffer = _ThinnedBuffer(30)
    for step in range(1000):
        buffer.add_draw(np.array((-1.0) ** step))
    assert 10 <= len(buffer.draws) <= 30 and abs(np.sum(buffer.draws)) <= 1
