"""Cross-validation of one prediction task: its folds, and the sampler and baselines on them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..features.base import FeatureSource
from ..features.network import format_layer_source
from ..features.registry import get_feature_sources
from ..models.autoprobit import DegreesOfFreedom, ModelStructure, build_model, build_structure
from ..models.baselines import BaselineFunction, cross_validate_baseline, propagate_labels
from ..models.mcmc import McmcFit
from ..models.registry import MODELS, Bounds
from ..settings import PredictSettings
from ..task import PredictionTask
from .folds import ChainLayout, assign_folds
from .metrics import Evaluator

FOLD_STREAM, SAMPLER_STREAM, BOOTSTRAP_STREAM = range(3)
TOP_PREDICTION_COUNT = 20


class CrossValidation:
    """A task with its folds and evaluator. Pass `folds` to compare tasks on the same split."""

    def __init__(
        self, task: PredictionTask, settings: PredictSettings, folds: np.ndarray | None = None
    ) -> None:
        self.task, self.settings = task, settings
        if folds is None:
            network, labels = task.network, task.labels
            folds = assign_folds(network, labels, settings.folds, self.create_rng(FOLD_STREAM))
        self.folds = folds
        self.evaluator = Evaluator(task.is_positive, task.is_labelled, folds)

    def create_rng(self, stream_id: int) -> np.random.Generator:
        """Return a generator for `stream_id`, independent of how much other streams have drawn."""
        return np.random.default_rng([self.settings.seed, stream_id])

    @property
    def summary_fields(self) -> dict[str, Any]:
        """The fields shared by every `TermSummary`."""
        parent = self.task.get_term(self.task.parent)
        fields = {"model": self.settings.model, "target": self.task.target_term, "parent": parent}
        return fields | {"estimator": "classifier" if self.uses_classifier else "sampler"}

    @property
    def uses_classifier(self) -> bool:
        """Whether the model is the classifier, which needs annotations to train on."""
        annotations = self.task.annotations
        has_members = annotations is not None and annotations.matrix.nnz > 0
        return MODELS[self.settings.model].uses_annotations and has_members

    @property
    def sources(self) -> list[FeatureSource]:
        settings = self.settings
        return get_feature_sources(self.task.dataset, settings.min_weight, settings.binary)

    @cached_property
    def requested_indices(self) -> np.ndarray:
        """The proteins to report: the task's, and either all others or the user's list."""
        if self.settings.score_outside:
            return np.arange(len(self.task.all_labels))
        return np.union1d(self.task.protein_indices, np.array(self.task.query_indices, int))

    @cached_property
    def structure(self) -> ModelStructure:
        return build_structure(self.task, self.settings.model)

    @cached_property
    def degrees_of_freedom(self) -> DegreesOfFreedom:
        return DegreesOfFreedom(self.structure, float(np.mean(self.settings.beta_bounds)))

    @cached_property
    def tau2_bounds(self) -> Bounds:
        if target := self.settings.degrees_of_freedom:
            return (self.degrees_of_freedom.solve_tau2(target),) * 2
        return self.settings.tau2_bounds

    def create_full_fit(self) -> McmcFit:
        layout = ChainLayout.build_for_prediction(self.folds, self.settings.folds)
        return self._create_fit(layout, self.settings)

    def create_heldout_fit(self, replicate_count: int = 1, **overrides: object) -> McmcFit:
        """Create a fit without full-data chains, with `overrides` applied to the settings."""
        layout = ChainLayout.build_for_validation(self.folds, self.settings.folds, replicate_count)
        return self._create_fit(layout, self.settings.model_copy(update=overrides))

    def _create_fit(self, layout: ChainLayout, settings: PredictSettings) -> McmcFit:
        if settings.degrees_of_freedom and not settings.tau2:
            settings = settings.model_copy(update={"tau2": self.tau2_bounds})
        model = build_model(self.task, settings, self.structure, layout)
        return McmcFit(model, layout, settings.max_sweeps, self.create_rng(SAMPLER_STREAM))

    def score_baseline(self, baseline: BaselineFunction) -> np.ndarray:
        return cross_validate_baseline(baseline, self.task.network, self.task.labels, self.folds)


def build_layer_table(validation: CrossValidation, contributions: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each layer's accuracy. `contributions` lists non-members, most probable first."""
    task, rows = validation.task, []
    for layer in task.full_network.layers:
        network = layer.network.extract_subnetwork(task.protein_indices)
        scores = cross_validate_baseline(propagate_labels, network, task.labels, validation.folds)
        accuracy = validation.evaluator.rank_scores(scores).average_precision
        column = contributions.get(format_layer_source(layer.name), pd.Series([np.nan]))
        contribution = column[:TOP_PREDICTION_COUNT].clip(0).mean()
        rows.append((layer.name, layer.kind, network.edge_count, accuracy, contribution))
    table = pd.DataFrame(rows, columns=["layer", "kind", "edges", "average_precision", "share"])
    return table.assign(share=table["share"] / max(table["share"].sum(), 1e-9))
