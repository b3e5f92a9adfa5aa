"""Result schemas of the jobs, and registration of new models and baselines."""

import subprocess
import sys
from itertools import product

import pytest

from cofunction.engine.function.jobs import PREDICT, PREDICT_ALL, RELEASES, TUNE, tune
from cofunction.engine.function.kernels import ANNOTATED
from cofunction.engine.function.models import paper
from cofunction.engine.function.models.registry import BASELINES, MODELS, BaselineEntry, ModelEntry
from cofunction.engine.schema import Citation
from tests.function.conftest import get_methods_text, run_prediction

# This test module also serves as the toy model's module.
build_structure, build_covariates, build_g_prior = (
    paper.build_structure,
    paper.build_covariates,
    paper.build_g_prior,
)
TOY_CITATION = Citation("Toy 2020", "Toy A (2020) Counting partners.")


def predict_from_any_partner(network, labels):
    return (network.adjacency @ (labels == ANNOTATED) > 0).astype(float)


@pytest.mark.parametrize(
    ("job", "model"),
    [*product([PREDICT, TUNE, RELEASES], MODELS), (PREDICT_ALL, None)],
    ids=lambda value: getattr(value, "kind", value),
)
def test_every_table_and_column_is_declared(toy_dataset, job, model, monkeypatch):
    monkeypatch.setattr(tune, "TAU2_GRID", (1.0, 10.0))
    monkeypatch.setattr(tune, "BETA_GRID", (0.5,))
    settings = {"target": "target", "parent": "parent", "model": model, "max_sweeps": 100}
    result = job.compute_result(toy_dataset, job.settings(**settings if model else {}))
    assert result.typed_summary.verdict and "Jiang et al. 2011" in get_methods_text(result)[0]
    for name, table in result.tables.items():
        assert set(table) <= set(job.tables[name].columns), name


def test_job_declarations_import_no_numerical_library():
    code = "import sys, cofunction.engine.function.jobs; print(*sys.modules)"
    loaded_modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout
    assert "pydantic" in loaded_modules.split() and not {"numba", "pandas", "scipy"} & set(
        loaded_modules.split()
    )


def test_registered_baseline_and_model_appear_in_results(toy_dataset, monkeypatch):
    entry = BaselineEntry(f"{__name__}:predict_from_any_partner", (TOY_CITATION,))
    monkeypatch.setitem(BASELINES, "Any partner", entry)
    monkeypatch.setitem(
        MODELS, "toy", ModelEntry("Toy", __name__, (9, 9), (0, 0), "a toy", citations=())
    )
    result = run_prediction(toy_dataset, model="toy", max_sweeps=200)
    methods = result.tables["methods"].set_index("method")
    assert methods.index[0] == "Toy" and methods.loc["Any partner", "auc"] > 0.7
    text, citations = get_methods_text(result)
    assert "using a toy" in text and "any partner (Toy 2020)" in text and TOY_CITATION in citations


@pytest.mark.parametrize("model", ["paper", "recommended"])
def test_only_recommended_model_methods_mention_other_annotations(toy_dataset, model):
    text, _ = get_methods_text(
        run_prediction(toy_dataset, model=model, parent="parent", max_sweeps=100)
    )
    assert ("other annotations" in text) == (model == "recommended")
