import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from benchmarks.complexes_data import build_minimal_dataset
from cofunction.dashboard.figures.charts import clusters
from cofunction.engine.complexes import null_models
from cofunction.engine.complexes.jobs import COMPLEXES_JOB
from cofunction.engine.complexes.methods.registry import DETECTORS, get_unused_settings
from cofunction.engine.complexes.results import extract_method_result, get_best_memberships
from cofunction.engine.complexes.settings import ComplexSettings
from cofunction.engine.errors import InputError
from cofunction.engine.runs.results import decode_result, encode_result
from cofunction.engine.runs.workspace import Workspace
from tests.complexes import toy_detector
from tests.complexes.factories import build_clique_edges, build_network, get_last_snapshot

LEGACY_WORKSPACE_PATH = Path(__file__).parents[1] / "runs/stored/0.1.0/workspace.zip"
TWO_CLIQUES = build_network(12, build_clique_edges(range(5), range(5, 12)))


def run_job(dataset, **settings):
    return get_last_snapshot(
        COMPLEXES_JOB.run(dataset, ComplexSettings.validate_values(**settings))
    ).result


def format_methods_text(result):
    return " ".join(sentence.text for sentence in result.job.describe_methods(result))


def test_job_declarations_import_no_numerical_library():
    code = "import sys, cofunction.engine.complexes.jobs; print(*sys.modules)"
    loaded_modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "pandas", "scipy", "numpy"}.intersection(loaded_modules)


def test_new_detector_needs_only_a_module_and_a_registry_entry(monkeypatch):
    with pytest.raises(InputError, match="Choose from recommended, mcl"):
        ComplexSettings.validate_values(methods=["parts"])
    monkeypatch.setitem(DETECTORS, "parts", toy_detector.DETECTOR)
    result = run_job(build_minimal_dataset(TWO_CLIQUES), methods=["parts"])
    assert result.typed_summary.verdict.startswith("Parts found 2")
    assert get_best_memberships(result, "parts")["size"].tolist() == [7] * 7 + [5] * 5
    assert toy_detector.CITATION in [
        citation
        for sentence in COMPLEXES_JOB.describe_methods(result)
        for citation in sentence.citations
    ]
    assert [bars.name for bars in clusters.build_size_histogram(result).marks] == ["Parts"]


def test_method_colour_is_independent_of_other_methods():
    mcl_result, recommended_result = (
        run_job(build_minimal_dataset(TWO_CLIQUES), methods=[method])
        for method in ("mcl", "recommended")
    )
    (mcl_bars,), combined_marks = (
        clusters.build_size_histogram(mcl_result).marks,
        clusters.build_size_histogram(mcl_result, recommended_result).marks,
    )
    assert [bars.name for bars in combined_marks] == ["Recommended", "MCL"]
    assert mcl_bars.colour == combined_marks[1].colour != combined_marks[0].colour


@pytest.mark.parametrize("method", ["mcl", "byy-bmf"])
def test_extracted_method_result_equals_single_method_run(method):
    dataset = build_minimal_dataset(TWO_CLIQUES)
    extracted_result = extract_method_result(
        run_job(dataset, methods=["recommended", "mcl", "byy-bmf"]), method
    )
    single_result = run_job(dataset, methods=[method])
    assert (extracted_result.settings, extracted_result.summary) == (
        single_result.settings,
        single_result.summary,
    )
    assert extracted_result.tables.keys() == single_result.tables.keys()
    assert all(
        table.equals(single_result.tables[name]) for name, table in extracted_result.tables.items()
    )


def test_only_mcl_reads_the_inflation():
    assert [method for method in DETECTORS if "inflation" not in get_unused_settings(method)] == [
        "mcl"
    ]


def test_methods_share_the_rewired_networks(monkeypatch):
    dataset = build_minimal_dataset(TWO_CLIQUES)
    run_job(dataset, methods=["mcl"])
    monkeypatch.setattr(null_models, "optimise_potts", None)
    assert (
        run_job(dataset, methods=["byy-bmf"]).typed_summary.methods["byy-bmf"].confident is not None
    )


def load_legacy_results(directory, stored_format):
    """Load the results of 0.1.0, relabelled as `stored_format`; 0.2.0 re-saved them as format 2."""
    shutil.unpack_archive(LEGACY_WORKSPACE_PATH, directory)
    for path in directory.glob("runs/*/result.zip"):
        with zipfile.ZipFile(path) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        header = json.loads(entries["result.json"]) | {"format": stored_format}
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in (entries | {"result.json": json.dumps(header)}).items():
                archive.writestr(name, content)
    workspace = Workspace(directory)
    return {run.kind: workspace.load_result(run.id) for run in workspace.list_runs()}


@pytest.mark.parametrize("stored_format", [1, 2])
def test_legacy_results_get_the_current_columns_and_keep_their_text(tmp_path, stored_format):
    results = load_legacy_results(tmp_path, stored_format)
    for kind in ("complexes", "inflation", "predict", "predict-all"):
        result = results[kind]
        assert result.typed_summary.proteins == result.summary["proteins"]
        for name, table in result.tables.items():
            assert list(table) == list(result.job.tables[name].columns)
    complexes = decode_result(encode_result(results["complexes"]))
    assert "at resolution 0.05, and clustered the proteins left" in format_methods_text(complexes)
    assert "q ≤ 0.05 were called confident" in format_methods_text(complexes)
    assert "at 11 inflations from 1.4 to 6" in format_methods_text(results["inflation"])
    assert "also use each protein's other annotations" in format_methods_text(results["predict"])
    assert "bootstrap" not in format_methods_text(results["predict"])

    mcl_result = extract_method_result(complexes, "mcl")
    assert mcl_result.typed_summary.verdict == (
        "MCL found 6 possible complexes; 6 stand out from rewired networks (q ≤ 0.05)."
    )
    assert "Potts" not in format_methods_text(mcl_result)
    assert "in 200 degree-preserving rewirings" in format_methods_text(mcl_result)
