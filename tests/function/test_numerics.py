"""Numerical routines compared with dense formulas or reference libraries."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, signal, sparse, special
from sklearn import metrics

from cofunction.engine.data.network import Network
from cofunction.engine.function.evaluation.folds import assign_folds
from cofunction.engine.function.evaluation.metrics import (
    Evaluator,
    RankingCurve,
)
from cofunction.engine.function.kernels import multiply_sparse
from cofunction.engine.function.linear_algebra import estimate_log_determinants
from cofunction.engine.function.models import baselines, logistic_regression
from cofunction.engine.function.models.autoprobit import DegreesOfFreedom
from cofunction.engine.function.models.mcmc import compute_rhat_and_ess
from cofunction.engine.function.settings import PredictSettings
from cofunction.engine.function.task import build_prediction_task
from tests.function import oracle
from tests.function.conftest import (
    make_modular_edges,
)
from tests.function.test_sampler import make_structure


@pytest.fixture(scope="module")
def task(toy_dataset):
    return build_prediction_task(toy_dataset, PredictSettings(target="target"))


@pytest.mark.parametrize("model_name", ["paper", "recommended"])
@pytest.mark.parametrize("protein_count", [100, 600], ids=["exact", "Lanczos"])
def test_log_determinants_and_degrees_of_freedom_match_dense_formulas(model_name, protein_count):
    edges, weights = make_modular_edges(protein_count)
    adjacency = Network.from_pairs(pd.RangeIndex(protein_count), *edges.T, weights).adjacency
    structure = make_structure(adjacency, model_name, np.zeros((protein_count, 0), np.float32))
    field, noise = oracle.build_precision_functions(adjacency.toarray(), model_name)
    betas = np.array([0.3, 0.9])
    expected = [
        np.linalg.slogdet((noise if model_name == "paper" else field)(beta))[1] for beta in betas
    ]
    assert estimate_log_determinants(structure.beta_precision, betas) == pytest.approx(
        expected, rel=0.02
    )
    for tau2 in 0.3, 25:
        exact_trace = np.trace(np.linalg.solve(noise(0.5) + field(0.5) / tau2, noise(0.5)))
        assert DegreesOfFreedom(structure, 0.5).compute_trace(tau2) == pytest.approx(
            exact_trace, rel=0.02
        )


def test_rankings_agree_with_scikit_learn_despite_ties():
    rng = np.random.default_rng(0)
    is_positive = rng.random(300) < 0.2
    scores = (rng.normal(size=300) + is_positive).round(1)
    ranking = RankingCurve.from_scores(scores, is_positive)
    assert ranking.auc == pytest.approx(metrics.roc_auc_score(is_positive, scores))
    assert ranking.average_precision == pytest.approx(
        metrics.average_precision_score(is_positive, scores)
    )
    false_positive_rate, true_positive_rate, _ = metrics.roc_curve(is_positive, scores)
    points = np.linspace(0.001, 0.999, 37)
    expected = np.interp(points, false_positive_rate, true_positive_rate)
    assert np.interp(points, *ranking.roc) == pytest.approx(expected)
    tied_ranking = RankingCurve.from_scores(np.array([3.0, 2, 2, 1]), np.array([1, 1, 0, 0]))
    assert tied_ranking.compute_precision_at(2) == 0.75


def test_rhat_and_ess_match_ar1_theory():
    draws = signal.lfilter(
        [1], [1, -0.8], np.random.default_rng(0).normal(size=(4000, 8, 2)), axis=0
    )
    draws[:, 0, 1] += 3
    rhat, ess = compute_rhat_and_ess(draws)
    assert rhat[0] < 1.01 and rhat[1] > 1.1
    assert ess[0] == pytest.approx(4000 * 8 * (1 - 0.8) / (1 + 0.8), rel=0.12)


def test_baselines_match_dense_solutions(task):
    network, labels = task.network, task.labels[:, None]
    adjacency, is_positive, is_labelled = (
        network.adjacency.toarray(),
        task.is_positive,
        task.is_labelled,
    )
    prevalence = (is_positive.sum() + 0.5) / (is_labelled.sum() + 1)
    has_labelled_neighbour = adjacency @ is_labelled > 0
    votes = np.full(len(is_labelled), prevalence)
    votes[has_labelled_neighbour] = (
        adjacency[has_labelled_neighbour]
        @ is_positive
        / (adjacency[has_labelled_neighbour] @ is_labelled)
    )
    assert baselines.vote_by_neighbours(network, labels)[:, 0] == pytest.approx(votes, abs=1e-5)

    weights = adjacency / np.sqrt(np.outer(network.strength, network.strength)).clip(1e-9)
    system = np.diag(1 + weights.sum(axis=1)) - weights
    propagated_scores = np.linalg.solve(system, np.where(is_labelled, is_positive, prevalence))
    assert baselines.propagate_labels(network, labels)[:, 0] == pytest.approx(
        propagated_scores, abs=1e-4
    )

    penalty = baselines.KERNEL_PENALTY * (np.diag(network.strength) - adjacency)
    penalty += baselines.KERNEL_RIDGE * np.eye(len(is_labelled))
    offset = special.logit(prevalence)
    solution = optimize.root(
        lambda log_odds: (
            is_labelled * (is_positive - special.expit(offset + log_odds)) - penalty @ log_odds
        ),
        np.zeros(len(is_labelled)),
    )
    probabilities = special.expit(offset + solution.x)
    assert baselines.fit_kernel_logistic(network, labels)[:, 0] == pytest.approx(
        probabilities, abs=2e-3
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_degree_baseline_fits_either_sign(task, sign):
    degree = sign * task.network.degree
    labels = (degree > np.median(degree)).astype(np.int8)[:, None]
    scores = baselines.predict_from_degree(task.network, labels)
    assert RankingCurve.from_scores(scores[:, 0], labels[:, 0]).auc == 1


def test_folds_are_stratified_and_separate_neighbours(task):
    folds = assign_folds(task.network, task.labels, 10, np.random.default_rng(0))
    counts = pd.crosstab(folds, task.labels)
    assert (counts.max() - counts.min() <= 1).all()
    sources, targets, _ = task.network.get_edges()
    assert (folds[sources] == folds[targets]).mean() < 0.03  # Random assignment gives 0.1.


def test_rhat_detects_chain_with_different_variance():
    draws = np.random.default_rng(0).standard_normal((1000, 4, 1))
    assert compute_rhat_and_ess(draws)[0] < 1.01
    draws[:, 0] /= 10
    # Reference value from ArviZ for the same draws.
    assert compute_rhat_and_ess(draws)[0] == pytest.approx(1.3163, abs=1e-3)


def test_bayesian_bootstrap_interval_matches_classical_bootstrap():
    rng = np.random.default_rng(0)
    is_positive = rng.random(400) < 0.3
    common_scores = is_positive + rng.standard_normal(400)
    model_scores, baseline_scores = (
        common_scores + is_positive * gain + rng.standard_normal(400) / 2 for gain in (0.4, 0)
    )
    baseline_scores = baseline_scores.round()
    evaluator = Evaluator(is_positive, np.ones(400, bool), np.zeros(400, int))
    actual = evaluator.bootstrap_ap_differences(
        {"ours": model_scores, "theirs": baseline_scores}, rng
    ).iloc[1]

    def compute_ap_difference(rows):
        model_ranking, baseline_ranking = (
            RankingCurve.from_scores(scores[rows], is_positive[rows])
            for scores in (model_scores, baseline_scores)
        )
        return model_ranking.average_precision - baseline_ranking.average_precision

    assert actual["lead"] == pytest.approx(compute_ap_difference(slice(None)), abs=1e-5)
    expected = np.quantile(
        [compute_ap_difference(rows) for rows in rng.integers(400, size=(999, 400))], [0.025, 0.975]
    )
    assert actual[["lead_lower", "lead_upper"]].tolist() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("labels", [[], [False, False], [True, True]], ids=str)
def test_metrics_are_nan_without_both_classes(labels):
    ranking = RankingCurve.from_scores(np.arange(len(labels)) / 2, np.array(labels, bool))
    assert np.isnan([ranking.auc, ranking.average_precision]).all()


def test_laplace_covariance_matches_importance_sampling():
    rng, weight, precision = np.random.default_rng(0), 0.5, np.array([30.0, 1.0, 0.1])
    design = rng.standard_normal((600, 3)) @ [[1, 0.6, 0], [0, 1, 0], [0, 0, 1]]
    outcome = design @ [0.5, -0.5, 0.3] + rng.logistic(size=600) > 0
    prior_mean, no_bounds = np.zeros(3), np.full(3, -np.inf)
    mode = logistic_regression.fit_logistic(
        design, outcome, prior_mean, precision, no_bounds, weight
    )
    samples = mode + rng.uniform(-0.7, 0.7, (6000, 3))
    log_odds = samples @ design.T
    log_likelihood = (outcome * log_odds - np.logaddexp(0, log_odds)).sum(axis=1)
    weights = special.softmax(weight * log_likelihood - samples**2 @ precision / 2)
    actual = logistic_regression.compute_covariance(design, mode, precision, weight)
    assert actual == pytest.approx(np.cov(samples.T, aweights=weights), abs=0.1 * actual.max())


def test_calibration_recovers_a_known_link_function():
    rng = np.random.default_rng(0)
    scores = rng.uniform(-6, 3, 40_000).astype(np.float32)
    outcome = rng.random(len(scores)) < special.expit(0.5 * scores - 1)
    knot_values = logistic_regression.fit_calibration(scores, outcome, np.ones(len(scores)))
    points = np.linspace(-5, 2.5, 16)
    actual = np.exp(logistic_regression.calibrate_scores(points, knot_values))
    assert actual == pytest.approx(special.expit(0.5 * points - 1), rel=0.12)


def test_sparse_product_matches_scipy():
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((40, 25), density=0.3, rng=rng, format="csr")
    columns = rng.standard_normal((25, 7))
    np.testing.assert_allclose(multiply_sparse(matrix, columns), matrix @ columns, atol=1e-5)


def test_bounded_logistic_fit_matches_scipy_minimize():
    rng = np.random.default_rng(0)
    design, weights = rng.standard_normal((400, 3)), rng.uniform(1, 3, 400)
    outcome = design @ [2, -1, -1] + rng.logistic(size=400) > 0
    mean, precision, lower_bounds = np.full(3, 0.2), np.array([1, 5, 9]), np.array([0, 0, -np.inf])

    def compute_loss(slopes):
        log_loss = np.log1p(np.exp(np.where(outcome, -1, 1) * (design @ slopes)))
        return weights @ log_loss + precision @ (slopes - mean) ** 2 / 2

    expected = optimize.minimize(compute_loss, mean, bounds=optimize.Bounds(lower_bounds)).x
    actual = logistic_regression.fit_logistic(
        design, outcome, mean, precision, lower_bounds, weights
    )
    assert actual == pytest.approx(expected, abs=1e-3) and actual[1] == pytest.approx(0)
