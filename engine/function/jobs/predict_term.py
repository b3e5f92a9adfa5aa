"""The `predict` job: live estimates during the fit, then the result and its validation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...concurrency import open_thread_pool, raise_if_cancelled
from ...data.dataset import Dataset
from ...job import Output, Snapshot
from ..evaluation.cross_validation import BOOTSTRAP_STREAM, CrossValidation, build_layer_table
from ..evaluation.metrics import PRECISION_CUTOFFS
from ..evaluation.permutation_test import run_permutation_test
from ..evaluation.temporal_validation import run_temporal_validation
from ..evaluation.verdict import format_verdict
from ..features.base import Pairs
from ..features.registry import is_linked
from ..kernels import ANNOTATED, HIDDEN, UNANNOTATED
from ..models.base import ModelFit
from ..models.classifier_fit import ClassifierFit
from ..models.explanation import EMPTY_EXPLANATION, explain_predictions
from ..models.registry import BASELINES, SAMPLER_LABEL
from ..models.sampler_fit import SamplerFit
from ..schema import PREDICTION_COLUMNS, PredictSummary, StatusCounts
from ..settings import MAX_COMPARISON_PROTEINS, TAU2_LIMITS, PredictSettings
from ..task import STATUS_BY_LABEL, PredictionTask, build_prediction_task

FITTING_PROGRESS, RESULT_PROGRESS = 0.8, 0.95

type Scores = dict[str, np.ndarray]


def create_fit(validation: CrossValidation) -> ModelFit:
    return ClassifierFit(validation) if validation.uses_classifier else SamplerFit(validation)


def predict_term(dataset: Dataset, settings: PredictSettings) -> Iterator[Snapshot]:
    """Yield the fit's live snapshots, then the result, without and with its comparisons."""
    task = build_prediction_task(dataset, settings)
    validation = CrossValidation(task, settings)
    fit = create_fit(validation)
    yield Snapshot(0, "Testing the evidence", partial(_build_live_output, validation, fit, {}))
    test = run_permutation_test(task, settings)
    with open_thread_pool(1) as pool:
        baselines = pool.submit(_score_baselines, validation)
        for step in fit.iter_steps(test.informative):
            scores = baselines.result() if baselines.done() else {}
            build_output = partial(_build_live_output, validation, fit, scores)
            yield Snapshot(FITTING_PROGRESS * step.fraction, step.stage, build_output, step.detail)
        comparisons = pool.submit(_score_sampler, validation)
        output = _build_final_output(validation, fit, baselines.result(), test._asdict())
        yield Snapshot.from_output(RESULT_PROGRESS, "Checking the answer", *output)
        if isinstance(fit, ClassifierFit) and test.informative:
            smoothing = fit.most_probable_smoothing
            if result := run_temporal_validation(task, settings, smoothing):
                output = _extend_output(output, {"track_record": result[1]}, track_record=result[0])
        if sampler_scores := comparisons.result():
            scores = baselines.result() | sampler_scores
            output = _extend_output(output, _compare_methods(validation, fit, scores, True))
    yield Snapshot.from_output(1.0, "Finished", *output)


def _score_baselines(validation: CrossValidation) -> Scores:
    _ = validation.degrees_of_freedom  # Cached for the final output.
    functions = {name: entry.load_function() for name, entry in BASELINES.items()}
    return {name: validation.score_baseline(function) for name, function in functions.items()}


def _score_sampler(validation: CrossValidation) -> Scores:
    """Cross-validate the sampler, if it is not the model and a comparison is requested."""
    is_requested = validation.settings.compare_sampler
    if is_requested is None:
        is_requested = len(validation.folds) <= MAX_COMPARISON_PROTEINS
    if not (is_requested and validation.uses_classifier):
        return {}
    sampler = validation.create_heldout_fit()
    for _ in sampler.iter_steps():
        raise_if_cancelled()
    return {SAMPLER_LABEL: sampler.compute_heldout_scores()}


def _build_live_output(validation: CrossValidation, fit: ModelFit, baselines: Scores) -> Output:
    summary, tables = _summarise_fit(validation, fit)
    if fit.has_estimates:
        statistics = fit.compute_estimates(is_final=False).statistics
        predictions = _build_predictions_table(validation.task, statistics, False)
        tables["predictions"] = predictions.reset_index(drop=True).assign(**EMPTY_EXPLANATION)
        tables |= _compare_methods(validation, fit, baselines, is_final=False)
    return summary, tables


def _build_final_output(
    validation: CrossValidation, fit: ModelFit, baselines: Scores, test_fields: dict[str, Any]
) -> Output:
    task, is_informative = validation.task, test_fields["informative"]
    summary, tables = _summarise_fit(validation, fit)
    statistics, contributions = fit.compute_estimates(is_final=True)
    table = _build_predictions_table(task, statistics, is_informative)
    tables |= explain_predictions(task, validation.sources, table, contributions)
    tables |= _compare_methods(validation, fit, baselines, is_final=True)
    non_members = table[table["status"] != "annotated"]
    if len(task.full_network.layers) > 1:
        tables["layers"] = build_layer_table(validation, contributions.loc[non_members.index])
    heldout = statistics["heldout_probability"][task.protein_indices].to_numpy()
    degree = task.full_network.network.degree[task.protein_indices]
    tables["by_degree"] = validation.evaluator.compute_metrics_by_degree(heldout, degree)
    compute_trace = validation.degrees_of_freedom.compute_trace
    grid = np.geomspace(*TAU2_LIMITS, 51)
    curve = {"tau2": grid, "degrees_of_freedom": list(map(compute_trace, grid))}
    tables["freedom"] = pd.DataFrame(curve)

    assert summary.parameters is not None
    missing_count = non_members["probability"][non_members["scope"] == "subnetwork"].sum()
    fields = test_fields | {
        "degrees_of_freedom": compute_trace(summary.parameters.tau2.mean),
        "candidates": int(table["candidate"].sum()),
        "expected_right": float(table["probability"][table["candidate"]].sum()),
        "expected_missing": float(missing_count) if is_informative else None,
        "notes": (*task.notes, *_iter_notes(validation, summary), *fit.iter_notes()),
    }
    summary = summary.model_copy(update=fields)
    return _extend_output((summary, tables), {}, verdict=format_verdict(task, summary, tables))


def _iter_notes(validation: CrossValidation, summary: PredictSummary) -> Iterator[str]:
    task = validation.task
    if validation.settings.g_mode != "learned" and summary.parameters:
        yield (
            f"The probabilities assume that {summary.parameters.g.mean:.0%} of the members lack "
            "the term today. The data do not check that share."
        )
    pairs = Pairs(task.protein_indices, np.zeros(1, int), task.members)
    if count := int((~is_linked(validation.sources, pairs) & ~task.is_positive).sum()):
        yield f"Proteins with no link to a known member ({count:,}) are never candidates."


def _summarise_fit(
    validation: CrossValidation, fit: ModelFit
) -> tuple[PredictSummary, dict[str, pd.DataFrame]]:
    task, fields, tables = validation.task, dict[str, Any](), dict[str, pd.DataFrame]()
    if fit.has_estimates:
        fields, tables = fit.summarise_parameters()
        model_scores = next(iter(fit.compute_heldout_scores().values()))
        ranking = validation.evaluator.rank_scores(model_scores)
        fields |= {"auc": ranking.auc, "average_precision": ranking.average_precision}
        fields["precision_at"] = {k: ranking.compute_precision_at(k) for k in PRECISION_CUTOFFS}
    counts = np.bincount(task.labels, minlength=len(STATUS_BY_LABEL))
    summary = PredictSummary(
        **validation.summary_fields | fields,
        proteins=len(task.network),
        edges=task.network.edge_count,
        counts=StatusCounts(**{name: counts[label] for label, name in STATUS_BY_LABEL.items()}),
        notes=task.notes,
    )
    return summary, tables


def _compare_methods(
    validation: CrossValidation, fit: ModelFit, other_scores: Scores, is_final: bool
) -> dict[str, pd.DataFrame]:
    """Return the tables `methods` and `curves`. Only final ones have p-values and intervals."""
    evaluator, model_scores = validation.evaluator, fit.compute_heldout_scores()
    scores = model_scores | other_scores
    methods = evaluator.compare_methods(scores, with_p_values=is_final)
    if is_final:
        rng = validation.create_rng(BOOTSTRAP_STREAM)
        methods = methods.join(evaluator.bootstrap_ap_differences(scores, rng))
    probabilities = {name: fit.annotation_rate * values for name, values in model_scores.items()}
    return {"methods": methods, "curves": evaluator.compute_curves(scores, probabilities)}


def _build_predictions_table(
    task: PredictionTask, statistics: pd.DataFrame, is_informative: bool
) -> pd.DataFrame:
    """Return one row per protein in `statistics`, the most probable first."""
    rows = statistics.index.to_numpy()
    labels, numbers = task.all_labels[rows], statistics.drop(columns="likely").astype(np.float32)
    table = numbers.assign(
        **task.dataset.proteins[["protein", "symbol"]].iloc[rows].set_axis(rows),
        status=pd.Series(STATUS_BY_LABEL)[labels].array,
        scope=np.where(np.isin(rows, task.protein_indices), "subnetwork", "outside"),
        lift=numbers["lift"].where(labels != ANNOTATED),
        degree=task.full_network.network.degree[rows],
        candidate=statistics["likely"] & is_informative & np.isin(labels, [UNANNOTATED, HIDDEN]),
        listed=np.isin(rows, task.query_indices),
    )
    # If g is 0, all probabilities are 0, and the lift still orders them.
    table = table.sort_values(["probability", "lift", "heldout_probability"], ascending=False)
    return table[[name for name in PREDICTION_COLUMNS if name in table]]


def _extend_output(output: Output, new_tables: dict[str, pd.DataFrame], **fields: Any) -> Output:
    summary, tables = output
    return summary.model_copy(update=fields), tables | new_tables
