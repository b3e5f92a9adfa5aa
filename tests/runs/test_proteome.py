import dataclasses
import logging
import socket
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest

import cofunction
from cofunction.engine.errors import InputError
from cofunction.engine.function.jobs import predict_all as proteome
from cofunction.engine.function.jobs.predict_all import read_batch, score_batch, write_batch
from cofunction.engine.function.models import classifier
from cofunction.engine.function.settings import ProteomeSettings
from cofunction.engine.runs.jobs import JOBS
from cofunction.engine.runs.records import create_run
from cofunction.engine.runs.runner import Runner
from tests.runs.mock_jobs import wait_for_task
from tests.runs.synthetic_data import HELD_OUT_COUNT, NOISE_TERM, PARENT, TERMS, get_module_proteins

JOB, SETTINGS = JOBS["predict-all"], ProteomeSettings()


def run_job(dataset, settings=SETTINGS, **options):
    *_, last_update = JOB.run(dataset, settings, **options)
    return last_update.result


def assert_same_tables(actual, expected):
    assert actual.summary == expected.summary
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(actual.tables[name], table, check_exact=True)


def replace_annotations(dataset, rows):
    annotations = dataclasses.replace(dataset.annotations, rows=rows)
    return dataclasses.replace(dataset, annotations=annotations)


@pytest.fixture(scope="module")
def result(synthetic_dataset):
    return run_job(synthetic_dataset)


@pytest.fixture
def scored_terms(monkeypatch):
    """The terms scored in this process, with the batch size patched to one term."""
    terms = []
    monkeypatch.setattr(classifier, "TERMS_PER_BATCH", 1)
    monkeypatch.setattr(
        proteome,
        "score_batch",
        lambda shared_data, batch: terms.extend(batch) or score_batch(shared_data, batch),
    )
    return terms


def test_held_out_members_are_top_candidates(result):
    candidates = result.tables["functions"].query("candidate")
    for index, term in enumerate(TERMS):
        top_candidates = candidates[candidates.term == term].nlargest(HELD_OUT_COUNT, "probability")
        assert set(top_candidates.protein) == set(get_module_proteins(index)[-HELD_OUT_COUNT:])


def test_uninformative_terms_are_listed_without_predictions(result):
    terms = result.tables["terms"].set_index("term")
    assert set(terms.index[terms.informative]) == {*TERMS, PARENT}
    assert {NOISE_TERM, "GO:9000300"} <= set(terms.index)
    assert set(TERMS) <= set(result.tables["functions"].term) <= {*TERMS, PARENT}


def test_permuted_annotations_yield_no_predictions(synthetic_dataset):
    rows = synthetic_dataset.annotations.rows
    permuted_proteins = np.random.default_rng(2).permutation(len(synthetic_dataset.network))[
        rows.protein
    ]
    result = run_job(replace_annotations(synthetic_dataset, rows.assign(protein=permuted_proteins)))
    assert result.tables["functions"].empty and result.summary["informative"] is False


def test_negated_annotation_is_not_predicted(synthetic_dataset):
    rows, negated_protein = synthetic_dataset.annotations.rows, get_module_proteins(2)[-1]
    row = rows[:1].assign(
        protein=synthetic_dataset.network.proteins.get_loc(negated_protein),
        term=synthetic_dataset.ontology.resolve_term(TERMS[2]),
        negated=True,
    )
    functions = run_job(
        replace_annotations(synthetic_dataset, pd.concat([rows, row], ignore_index=True))
    ).tables["functions"]
    assert set(get_module_proteins(2)) - set(functions.protein[functions.term == TERMS[2]]) == {
        negated_protein
    }


def test_predictions_match_probabilities_and_predict(synthetic_dataset, result):
    matrix = cofunction.probabilities(synthetic_dataset)
    predictions = result.tables["functions"]
    pairs = list(zip(predictions.protein, predictions.term, strict=True))
    np.testing.assert_allclose(predictions.probability, matrix.stack()[pairs], rtol=1e-4)
    term_result = cofunction.predict(
        synthetic_dataset, TERMS[0], parent=PARENT, compare_sampler=False
    )
    table = term_result.tables["predictions"].set_index("protein")
    np.testing.assert_allclose(table.probability, matrix[TERMS[0]][table.index], rtol=1e-4)
    candidates = predictions[predictions.candidate & (predictions.term == TERMS[0])].set_index(
        "protein"
    )
    common_columns = ["status", "lift", "candidate", "reason"]
    pd.testing.assert_frame_equal(
        candidates[common_columns], table.loc[candidates.index, common_columns], rtol=1e-4
    )
    assert result.typed_summary.expected_right == pytest.approx(
        predictions.probability[predictions.candidate].sum()
    )


@pytest.mark.parametrize("term", [TERMS[0], TERMS[3], PARENT, NOISE_TERM])
def test_term_statistics_match_predict(synthetic_dataset, result, term):
    row = result.tables["terms"].set_index("term").loc[term]
    summary = cofunction.predict(synthetic_dataset, term, compare_sampler=False).typed_summary
    assert (row["informative"], row["candidates"]) == (summary.informative, summary.candidates)
    assert row["permutation_p"] == pytest.approx(summary.permutation_p, rel=1e-3, abs=0)
    g = summary.parameters.g
    assert row[["g", "g_lower", "g_upper"]].tolist() == pytest.approx(
        [g.mean, g.lower, g.upper], 1e-4
    )


def test_parent_term_is_omitted_when_child_has_similar_probability(result):
    predictions = result.tables["functions"].query("candidate")
    assert result.tables["terms"].set_index("term").candidates[PARENT] >= 2 * HELD_OUT_COUNT
    assert not set(predictions.protein[predictions.term == PARENT]) & set(
        get_module_proteins(0)[-HELD_OUT_COUNT:]
    )
    assert any("narrower term" in note for note in result.typed_summary.notes)


def test_top_limits_predictions_and_counts_omitted_rows(synthetic_dataset):
    # Duplicate the first term, so that each of its held-out members has two predictions.
    rows, resolve_term = synthetic_dataset.annotations.rows, synthetic_dataset.ontology.resolve_term
    duplicate_rows = rows[rows.term == resolve_term(TERMS[0])].assign(term=resolve_term(NOISE_TERM))
    dataset = replace_annotations(
        synthetic_dataset, pd.concat([rows[rows.term != resolve_term(NOISE_TERM)], duplicate_rows])
    )
    top_10_result, top_1_result = (run_job(dataset, ProteomeSettings(top=top)) for top in (10, 1))
    predictions, top_1_predictions = (
        result.tables["functions"].query("candidate") for result in (top_10_result, top_1_result)
    )
    max_probabilities = predictions.groupby("protein").probability.max()
    assert top_1_predictions.set_index("protein").probability.sort_index().equals(max_probabilities)
    assert any(
        note.endswith(f"best, not listed: {len(predictions) - len(max_probabilities)}.")
        for note in top_1_result.typed_summary.notes
    )


def test_interrupted_run_resumes_with_identical_result(
    synthetic_dataset, result, scored_terms, tmp_path
):
    with closing(JOB.run(synthetic_dataset, SETTINGS, checkpoints=tmp_path)) as updates:
        next(update for update in updates if update.detail.startswith("3 of "))
    truncated_file, *intact_files = tmp_path.rglob("*.npz")
    truncated_file.write_bytes(truncated_file.read_bytes()[:200])
    scored_terms.clear()
    assert_same_tables(run_job(synthetic_dataset, checkpoints=tmp_path), result)
    assert (len(intact_files), len(scored_terms)) == (2, result.summary["terms"] - 2)


def test_runner_resumes_from_checkpoints(synthetic_dataset, result, workspace):
    dataset_id = workspace.add_dataset(synthetic_dataset)
    interrupted_run = create_run(
        JOB, SETTINGS, synthetic_dataset, dataset=dataset_id, status="running"
    )
    workspace.add_run(interrupted_run)
    checkpoint_directory = workspace.get_run_directory(interrupted_run.id) / "batches"
    run_job(synthetic_dataset, checkpoints=checkpoint_directory)
    # Write a sentinel value that appears in the result only if the checkpoint is reused.
    (batch_path,) = checkpoint_directory.rglob("0.npz")
    batch = read_batch(batch_path)
    batch.evaluations["auc"] = 0.125
    write_batch(batch_path, batch)

    with closing(Runner(workspace, worker_count=1, jobs={JOB.kind: JOB})) as runner:
        assert runner.get_progress(interrupted_run.id).status == "interrupted"
        runner.resume(interrupted_run.id)
        assert wait_for_task(runner, interrupted_run.id).status == "finished"
    tables = workspace.load_result(interrupted_run.id).tables
    assert (tables["terms"].auc == 0.125).sum() == len(batch.evaluations)
    assert tables["functions"].equals(result.tables["functions"])
    assert not checkpoint_directory.exists()


def test_checkpoints_of_other_data_or_settings_are_not_reused(
    synthetic_dataset, result, scored_terms, tmp_path
):
    unweighted_dataset = dataclasses.replace(
        synthetic_dataset, network=synthetic_dataset.network.replace_weights(1.0)
    )
    run_job(synthetic_dataset, checkpoints=tmp_path)
    run_job(unweighted_dataset, checkpoints=tmp_path)
    run_job(synthetic_dataset, ProteomeSettings(min_weight=0.6), checkpoints=tmp_path)
    assert len(scored_terms) == 3 * result.summary["terms"]


def test_empty_size_range_is_rejected(synthetic_dataset):
    with pytest.raises(InputError, match="the largest has 120"):
        run_job(synthetic_dataset, ProteomeSettings(min_size=200))


def score_or_crash_once(marker_path, crash_term, shared_data, batch):
    if crash_term in batch and not marker_path.exists():
        marker_path.touch()
        psutil.Process().kill()
    return score_batch(shared_data, batch)


def test_cluster_result_is_identical_after_worker_crash(synthetic_dataset, monkeypatch, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    proteins = np.arange(0, len(synthetic_dataset.network), 2)
    domains = pd.DataFrame(
        {"protein": proteins, "domain": (proteins // 20).astype(str), "name": ""}
    )
    dataset = dataclasses.replace(synthetic_dataset, domains=domains)
    expected = run_job(dataset)
    assert "protein domains" in expected.summary["evidence"]
    score_function = partial(
        score_or_crash_once, tmp_path / "died", synthetic_dataset.ontology.resolve_term(TERMS[2])
    )
    monkeypatch.setattr(classifier, "TERMS_PER_BATCH", 1)
    monkeypatch.setattr(proteome, "score_batch", score_function)
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    ) as cluster:
        actual = run_job(dataset, scheduler=cluster.scheduler_address)
    assert (tmp_path / "died").exists()
    assert_same_tables(actual, expected)


def test_unreachable_scheduler_raises_input_error(synthetic_dataset, monkeypatch):
    pytest.importorskip("distributed", reason="needs the cluster extra")
    monkeypatch.setattr(proteome, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run_job(synthetic_dataset, scheduler=f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}")
