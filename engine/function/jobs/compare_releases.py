"""The `releases` job: train on an older release and test on the newer (paper, 4.4 and 4.5)."""

from collections.abc import Iterator

import numpy as np

from ...data.dataset import Dataset
from ...errors import InputError
from ...formatting import format_count
from ...job import Output, Snapshot
from ..evaluation.cross_validation import CrossValidation
from ..schema import ReleasesSummary
from ..settings import PredictSettings
from ..task import PredictionTask, build_prediction_task, validate_task
from .predict_term import create_fit


def compare_releases(dataset: Dataset, settings: PredictSettings) -> Iterator[Snapshot]:
    """Cross-validate the model's variants on the same folds, with the older release's labels.

    Without an older release, the current one is used for both training and evaluation.
    """
    newer = CrossValidation(build_prediction_task(dataset, settings), settings)
    training = _build_training_task(newer.task)
    scores: dict[str, np.ndarray] = {}
    new_count = int((newer.task.is_positive & ~training.is_positive).sum())
    has_older = training is not newer.task
    summary = ReleasesSummary(**newer.summary_fields, gained=new_count if has_older else None)

    def build_output() -> Output:
        if not scores:
            return summary, {}
        evaluator = newer.evaluator
        curves = evaluator.compute_curves(scores, {})
        return summary, {"curves": curves, "methods": evaluator.compare_methods(scores)}

    fit = create_fit(CrossValidation(training, settings, newer.folds))
    for progress, new_scores in fit.iter_variant_scores():
        scores |= new_scores
        yield Snapshot(0.99 * progress, "Cross-validating", build_output)
    aucs = {name: newer.evaluator.rank_scores(values).auc for name, values in scores.items()}
    notes = tuple(_iter_notes(newer, training, next(iter(scores.values())))) if new_count else ()
    verdict = _format_verdict(list(aucs.values()), summary)
    summary = summary.model_copy(update={"verdict": verdict, "notes": notes})
    yield Snapshot(1.0, "Finished", build_output)


def _build_training_task(task: PredictionTask) -> PredictionTask:
    older_annotations = task.dataset.older_annotations
    if older_annotations is None or task.target is None:
        return task
    training = task.replace_annotations(older_annotations)
    try:
        validate_task(training)
    except InputError as error:
        raise InputError(f"In the older release: {error}") from None
    return training


def _iter_notes(
    newer: CrossValidation, training: PredictionTask, scores: np.ndarray
) -> Iterator[str]:
    """Yield the accuracy on added members only; the paper's metric includes training positives."""
    ranking = newer.evaluator.rank_scores(scores, mask=~training.is_positive)
    yield (
        "Those figures count the old members too. For the added members alone, the model "
        f"has AUC {ranking.auc:.3f} and average precision {ranking.average_precision:.3f}."
    )
    if training.parent is not None:
        yield "The parent's proteins are the newer release's, which flatters that forecast."


def _format_verdict(aucs: list[float], summary: ReleasesSummary) -> str:
    prefix = (
        "With no older release to train on, cross-validation on the present one gives"
        if summary.gained is None
        else "Trained on the older release and judged by the newer, which adds "
        f"{format_count(summary.gained, 'member')}, the model has"
    )
    if summary.estimator == "classifier":
        return f"{prefix} AUC {aucs[0]:.3f}, and {aucs[1]:.3f} from the network alone."
    suffix = f"; fitted to the whole network, {aucs[2]:.3f} and {aucs[3]:.3f}" if aucs[2:] else ""
    return f"{prefix} AUC {aucs[0]:.3f} with g and {aucs[1]:.3f} without{suffix}."
