"""The test that decides whether a term is informative."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

import cofunction
from cofunction.engine.data.network import Layer, combine_layers
from cofunction.engine.function.evaluation.permutation_test import (
    TermEvaluator,
    run_permutation_test,
)
from cofunction.engine.function.features.base import LabelSet
from cofunction.engine.function.kernels import ANNOTATED, UNANNOTATED
from cofunction.engine.function.settings import MAX_P_VALUE, PredictSettings
from cofunction.engine.function.task import build_prediction_task
from tests.function.conftest import PARENT, ROOT, make_dataset, make_modular_edges, run_prediction
from tests.function.synthetic_dataset import IS_UNCHARACTERISED, PROTEIN_COUNT

parametrize_null_labels = pytest.mark.parametrize("power", [0, 2], ids=["shuffled", "degree only"])


def test_term_evaluator_uses_leave_one_out_scores(domain_dataset):
    is_labelled = ~IS_UNCHARACTERISED
    evaluator = TermEvaluator(domain_dataset, is_labelled, min_weight=0.0)
    members = domain_dataset.annotations.matrix[:, :3]
    labels, is_member = LabelSet(members, is_labelled), members.toarray()
    scores = evaluator.compute_heldout_scores(labels)
    for term, evaluation in enumerate(evaluator.evaluate_members(members)):
        arguments = is_member[is_labelled, term], scores[is_labelled, term]
        expected = roc_auc_score(*arguments), average_precision_score(*arguments)
        assert evaluation[["auc", "average_precision"]].tolist() == pytest.approx(
            expected, abs=1e-4
        )
    is_member[20, 0] = False
    reduced_labels = LabelSet(sparse.csc_array(is_member), is_labelled)
    reduced_labels.prevalence = labels.prevalence
    score_changes = np.abs(evaluator.compute_heldout_scores(reduced_labels) - scores)[:, 0]
    assert score_changes[20] < 1e-5 < 0.01 < score_changes.max()


@parametrize_null_labels
def test_term_evaluator_controls_false_positive_rate(domain_dataset, power):
    rng, weights = np.random.default_rng(0), (domain_dataset.network.degree + 1.0) ** power
    members = np.zeros((PROTEIN_COUNT, 600), bool)
    for column, size in enumerate([10, 30, 150] * 200):
        members[rng.choice(PROTEIN_COUNT, size, False, weights / weights.sum()), column] = True
    evaluator = TermEvaluator(domain_dataset, np.ones(PROTEIN_COUNT, bool), min_weight=0.0)
    evaluations = evaluator.evaluate_members(sparse.csc_array(members))
    assert (evaluations["permutation_p"] <= MAX_P_VALUE).mean() <= 0.02


@parametrize_null_labels
@pytest.mark.parametrize(("parent", "parent_size"), [(None, 300), ("parent", 150)])
def test_false_positive_rate_is_controlled_in_network_with_hubs(power, parent, parent_size):
    rng, protein_count = np.random.default_rng(0), 300
    propensity = rng.pareto(2.5, protein_count) + 0.3
    edges = rng.choice(protein_count, (1500, 2), p=propensity / propensity.sum())
    dataset = make_dataset(protein_count, edges, {ROOT: range(300), PARENT: range(parent_size)})
    network = dataset.network.extract_subnetwork(np.arange(parent_size))
    weights, informative_count = (network.degree + 1.0) ** power, 0
    settings = PredictSettings(positives=("P0", "P1"), parent=parent)
    task = build_prediction_task(dataset, settings)
    for _ in range(60):
        labels = np.full(protein_count, UNANNOTATED)
        labels[rng.choice(parent_size, 40, False, weights / weights.sum())] = ANNOTATED
        outcome = run_permutation_test(replace(task, all_labels=labels), settings)
        informative_count += outcome.informative
    assert informative_count <= 2


def test_predict_and_predict_all_exclude_the_same_layers(toy_dataset):
    screen = make_dataset(240, make_modular_edges(240, seed=1)[0][:200], {}).network
    layers = Layer("Mined", toy_dataset.network, "text-mined"), Layer("Screen", screen, "physical")
    dataset = replace(toy_dataset, layers=layers, network=combine_layers(layers))
    row = cofunction.predict_all(dataset).tables["terms"].set_index("name").loc["target"]
    summary = run_prediction(dataset).typed_summary
    assert row["informative"] == summary.informative
    for name, value in summary.without_literature.model_dump().items():
        assert row[name] == pytest.approx(value, rel=1e-3, abs=0)
    assert summary.permutation_p != summary.without_literature.permutation_p
