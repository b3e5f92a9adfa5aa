"""The detection pipeline: search, significance test and stability test for each method."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import cast

import numpy as np
import pandas as pd

from ..caching import weak_lru_cache
from ..concurrency import run_to_completion
from ..data.dataset import Dataset
from ..errors import InputError
from ..job import Output, Snapshot
from .constants import EVALUATION_NOTE
from .groups import get_final_groups
from .methods.dispatch import run_detector
from .methods.registry import DETECTORS, get_unused_settings
from .preprocessing import build_pull_down_model, get_network_analysis
from .schema import ComplexSummary
from .settings import ComplexSettings, select_primary_method
from .significance import ScoredClusters, add_q_values, add_stability, select_search_network
from .tables import DetectionResult, ScopedResult

type Stage = Generator[float, None, DetectionResult]


class MethodRun:
    """One method's stages. Each yields its progress in [0, 1] and updates `result`."""

    def __init__(self, method: str, dataset: Dataset, settings: ComplexSettings) -> None:
        self.method, self.dataset, self.settings = method, dataset, settings
        self.scope_analysis = self.analysis = get_network_analysis(dataset, settings)
        self._get_result: Callable[[], DetectionResult | None] = lambda: None
        # BYY-BMF's (harmony, cluster count) at each step.
        self.trace: list[tuple[float, int | None]] = []
        self._stage_results: dict[str, DetectionResult] = {}
        self._scoped_cache: tuple[DetectionResult, ScopedResult] | None = None
        if DETECTORS[method].uses_full_network:
            full_settings = settings.model_copy(update={"parent": None})
            self.analysis = get_network_analysis(dataset, full_settings)
            unused_settings = {"methods", "without_layers", *get_unused_settings(method)}
            key = full_settings.model_dump_json(exclude=unused_settings)
            self._stage_results = _get_stage_cache(dataset, method, key)

    @property
    def result(self) -> DetectionResult | None:
        """The latest result. During the search, groups are scored only when this is read."""
        return self._get_result()

    def get_scoped_result(self) -> ScopedResult | None:
        result = self.result
        if result and (self._scoped_cache is None or self._scoped_cache[0] is not result):
            self._scoped_cache = result, ScopedResult.from_result(result, self.scope_analysis)
        return self._scoped_cache[1] if self._scoped_cache else None

    def run_stage(self, stage: Callable[[MethodRun], Stage]) -> Generator[float]:
        """Run `stage`, unless its result is cached. It must follow the one before it in STAGES."""
        if (name := stage.__name__) not in self._stage_results:
            self._stage_results[name] = yield from stage(self)
        self._get_result = lambda: self._stage_results[name]
        yield 1.0

    def search_complexes(self) -> Stage:
        network, groups = select_search_network(self.method, self.analysis.null_model), None
        for step in run_detector(self.method, network, self.settings):
            if step.harmony is not None:
                self.trace.append((step.harmony, step.cluster_count))
            if step.groups is not None and step.groups is not groups:
                groups = step.groups
                build_result = partial(DetectionResult.from_groups, self.analysis, groups)
                self._get_result = cache(build_result)
            if step.progress < 1:
                yield step.progress
        result = cast(DetectionResult, self.result)
        if DETECTORS[self.method].uses_full_network:
            clusters = find_bait_complexes(self.dataset, self.settings, self.method)
            return replace(result, bait_clusters=clusters)
        return result

    def assess_significance(self) -> Stage:
        result, null_model = cast(DetectionResult, self.result), self.analysis.null_model
        clusters = yield from add_q_values(result.network_clusters, null_model, self.settings)
        enrichment = self.analysis.compute_enrichment(result.groups)
        return replace(result, network_clusters=clusters, enrichment=enrichment)

    def assess_stability(self) -> Stage:
        result, null_model = cast(DetectionResult, self.result), self.analysis.null_model
        stage = add_stability(result.network_clusters, self.method, null_model, self.settings)
        return replace(result, network_clusters=(yield from stage))


@weak_lru_cache()
def _get_stage_cache(dataset: Dataset, method: str, key: str) -> dict[str, DetectionResult]:
    """Return the mutable full-network results by stage name. `key` is the settings as JSON."""
    return {}


def find_bait_complexes(
    dataset: Dataset, settings: ComplexSettings, method: str = "recommended"
) -> ScoredClusters | None:
    """Cluster each bait's preys. Pull-downs are small, so all stages run without progress."""
    if (model := build_pull_down_model(dataset, settings.min_weight)) is None:
        return None
    groups = get_final_groups(run_detector(method, model.normalised_network, settings))
    clusters = ScoredClusters.from_groups(model, groups)
    clusters = run_to_completion(add_q_values(clusters, model, settings))
    clusters = run_to_completion(add_stability(clusters, method, model, settings))
    groups, stability = model.map_to_proteins(clusters.groups, clusters.stability)
    return clusters._replace(groups=groups, stability=stability)


# Each stage's title, function, and overall progress at its start and end.
STAGES = (
    ("Looking for complexes", MethodRun.search_complexes, 0.0, 0.25),
    ("Comparing with rewired networks", MethodRun.assess_significance, 0.25, 0.5),
    ("Testing stability", MethodRun.assess_stability, 0.5, 0.99),
)


def find_complexes(dataset: Dataset, settings: ComplexSettings) -> Iterator[Snapshot]:
    """Yield snapshots with all methods' members, then q-values and enrichment, then stability."""
    runs = {method: MethodRun(method, dataset, settings) for method in settings.methods}
    for method, run in runs.items():
        max_proteins, protein_count = DETECTORS[method].max_proteins, len(run.analysis.network)
        if protein_count > max_proteins:
            raise InputError(
                f"The {method} method takes at most {max_proteins:,} proteins, and there are "
                f"{protein_count:,} here. Choose a narrower parent term or another method."
            )
    build_output = partial(_build_output, runs)
    for title, stage, start, end in STAGES:
        for index, (method, run) in enumerate(runs.items()):
            # Start each stage with a snapshot, which holds the previous stage's results.
            for fraction in chain([0.0], run.run_stage(stage)):
                progress = start + (end - start) * (index + fraction) / len(runs)
                yield Snapshot(progress, f"{title}: {DETECTORS[method].title}", build_output)
    yield Snapshot(1.0, "Finished", build_output)


def _build_output(runs: dict[str, MethodRun]) -> Output:
    results = {name: result for name, run in runs.items() if (result := run.get_scoped_result())}
    primary_run = runs[select_primary_method(runs)]
    summary = ComplexSummary(
        **primary_run.scope_analysis.scope_summary,
        **primary_run.analysis.layer_summary,
        methods={method: result.counts for method, result in results.items()},
        convention=EVALUATION_NOTE,
        notes=primary_run.scope_analysis.notes,
    )
    table_parts: dict[str, list[pd.DataFrame]] = {}
    for method, result in results.items():
        for name, table in result.tables.items():
            table_parts.setdefault(name, []).append(table.assign(method=method)[["method", *table]])
    tables = {name: pd.concat(parts, ignore_index=True) for name, parts in table_parts.items()}
    if trace := [step for run in runs.values() for step in run.trace]:
        tables["search"] = search = pd.DataFrame(trace, columns=["harmony", "clusters"])
        search.insert(0, "step", np.arange(len(trace)) + 1)
        search.insert(2, "best_harmony", search["harmony"].cummax())
    return summary.add_verdict(), tables


def find_full_network_complexes(dataset: Dataset, min_weight: float, seed: int) -> DetectionResult:
    """Run the recommended method on the full network, skipping the stability test."""
    settings = ComplexSettings.validate_values(min_weight=min_weight, seed=seed)
    run = MethodRun("recommended", dataset, settings)
    run_to_completion(run.run_stage(MethodRun.search_complexes))
    run_to_completion(run.run_stage(MethodRun.assess_significance))
    return cast(DetectionResult, run.result)
