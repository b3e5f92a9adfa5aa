"""Declarations of the function prediction jobs. Each implementation is imported when it runs."""

from ...job import Job
from .. import methods, schema
from ..settings import PredictSettings, ProteomeSettings

PREDICT = Job(
    "predict",
    "Function prediction",
    PredictSettings,
    "cofunction.engine.function.jobs.predict_term:predict_term",
    schema.PredictSummary,
    schema.PREDICT_TABLES,
    methods.describe_prediction,
    warm_up_settings={"max_sweeps": 100},
)
TUNE = Job(
    "tune",
    "Tuning sweep",
    PredictSettings,
    "cofunction.engine.function.jobs.tune:tune_hyperparameters",
    schema.TuneSummary,
    schema.TUNE_TABLES,
    methods.describe_tuning,
)
RELEASES = Job(
    "releases",
    "Release comparison",
    PredictSettings,
    "cofunction.engine.function.jobs.compare_releases:compare_releases",
    schema.ReleasesSummary,
    schema.RELEASES_TABLES,
    methods.describe_release_comparison,
)
PREDICT_ALL = Job(
    "predict-all",
    "Whole proteome",
    ProteomeSettings,
    "cofunction.engine.function.jobs.predict_all:predict_all_terms",
    schema.ProteomeSummary,
    schema.PROTEOME_TABLES,
    methods.describe_proteome_prediction,
    resumable=True,
)
