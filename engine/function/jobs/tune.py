"""The `tune` job: cross-validated accuracy over a grid of τ² and β."""

from collections.abc import Iterator

import pandas as pd

from ...data.dataset import Dataset
from ...job import Output, Snapshot
from ..evaluation.cross_validation import CrossValidation
from ..schema import GridPoint, TuneSummary
from ..settings import PredictSettings
from ..task import build_prediction_task
from .predict_term import create_fit

TAU2_GRID = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
BETA_GRID = (0.0, 0.5, 0.8, 0.95)


def tune_hyperparameters(dataset: Dataset, settings: PredictSettings) -> Iterator[Snapshot]:
    """Cross-validate every grid point on the same folds."""
    validation = CrossValidation(build_prediction_task(dataset, settings), settings)
    point_count, rows = len(TAU2_GRID) * len(BETA_GRID), list[dict[str, float]]()
    summary = TuneSummary(**validation.summary_fields)

    def build_output() -> Output:
        return summary, {"grid": pd.DataFrame(rows)} if rows else {}

    for progress, scores in create_fit(validation).iter_grid_scores(TAU2_GRID, BETA_GRID):
        for smoothing, values in scores.items():
            ranking = validation.evaluator.rank_scores(values)
            metrics = {"auc": ranking.auc, "average_precision": ranking.average_precision}
            rows.append(smoothing._asdict() | metrics)
        stage = f"Tried {len(rows)} of {point_count} settings"
        yield Snapshot(0.99 * progress, stage, build_output)
    best = GridPoint(**max(rows, key=lambda row: row["average_precision"]))
    minimum = min(row["average_precision"] for row in rows)
    verdict = (
        f"With labels hidden, average precision runs from {minimum:.2f} to "
        f"{best.average_precision:.2f}, and is highest at τ² = {best.tau2:g} and β = {best.beta:g} "
        f"of its maximum; the best of {point_count} tries looks a little better than it is."
    )
    summary = TuneSummary(**validation.summary_fields, best=best, verdict=verdict)
    yield Snapshot(1.0, "Finished", build_output)
