"""A parameter sweep over MCL's inflation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from ..concurrency import map_parallel
from ..data.dataset import Dataset
from ..data.network import Network
from ..job import Snapshot
from .constants import EVALUATION_NOTE, MIN_COMPLEX_SIZE
from .evaluation import evaluate_groups
from .groups import Groups, count_members, get_final_groups, sum_internal_weights
from .methods.dispatch import run_detector
from .preprocessing import NetworkAnalysis, get_network_analysis
from .schema import InflationSummary
from .settings import ComplexSettings

INFLATIONS = (1.4, 1.6, 1.8, 2.0, 2.2, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0)
STAGE_TITLE = "Trying inflations"


def sweep_inflation(dataset: Dataset, settings: ComplexSettings) -> Iterator[Snapshot]:
    """Yield MCL's quality metrics at each of `INFLATIONS` and at `settings.inflation`."""
    analysis = get_network_analysis(dataset, settings)
    yield Snapshot.from_output(0.0, STAGE_TITLE, InflationSummary(**analysis.scope_summary))
    # High inflations converge fastest, so run them first.
    inflations = sorted({*INFLATIONS, settings.inflation}, reverse=True)
    rows: list[dict[str, Any]] = []
    for row in map_parallel(partial(_evaluate_inflation, analysis, settings), inflations):
        rows.insert(0, row)
        table = pd.DataFrame(rows)
        fields = analysis.scope_summary | _summarise_sweep(table)
        summary = InflationSummary(**fields, convention=EVALUATION_NOTE)
        progress = len(rows) / len(inflations)
        yield Snapshot.from_output(progress, STAGE_TITLE, summary, {"inflation": table})


def compute_modularity(network: Network, groups: Groups) -> float:
    """Return Newman's weighted modularity of the partition `groups`; 0 without edges."""
    total = network.strength.sum()
    if not total:
        return 0.0
    internal = 2 * sum_internal_weights(groups, network.adjacency).sum()
    return float(internal / total - ((groups @ network.strength / total) ** 2).sum())


def _evaluate_inflation(
    analysis: NetworkAnalysis, settings: ComplexSettings, inflation: float
) -> dict[str, Any]:
    settings = settings.model_copy(update={"inflation": inflation})
    groups = get_final_groups(run_detector("mcl", analysis.null_model.network, settings))
    row = {
        "inflation": inflation,
        "complexes": int((count_members(groups) >= MIN_COMPLEX_SIZE).sum()),
        "modularity": compute_modularity(analysis.null_model.network, groups),
    }
    if analysis.can_evaluate:
        scores = evaluate_groups(groups, analysis.known_complexes.groups)
        row.update(acc=scores.acc, mmr=scores.mmr, fraction_matched=scores.fraction_matched)
    return row


def _summarise_sweep(table: pd.DataFrame) -> dict[str, Any]:
    if "acc" not in table or not table["acc"].any():
        reason = "is matched" if "acc" in table else "lies among these proteins"
        return {
            "verdict": f"No known complex {reason}, so no inflation can be called best. "
            "Modularity favours clusters far larger than complexes."
        }
    composite_scores = table[["acc", "mmr", "fraction_matched"]].sum(axis=1)
    best = float(table["inflation"].to_numpy()[composite_scores.argmax()])
    return {
        "best": best,
        "verdict": f"Inflation {best:g} agrees best with the known complexes. Its scores are "
        "optimistic, because the same complexes chose it.",
    }
