import dataclasses
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import cofunction
from cofunction.engine.data.dataset import compute_fingerprint
from cofunction.engine.errors import InputError
from cofunction.engine.runs import project as project_module
from cofunction.engine.runs import workspace as workspace_module
from cofunction.engine.runs.project import export_project, import_project
from cofunction.engine.runs.workspace import SAMPLE_ID, Workspace
from tests.runs.test_workspace import RESULT, add_finished_run, assert_same_result


@pytest.fixture
def project_path(workspace, synthetic_dataset, tmp_path):
    dataset_id = workspace.add_dataset(synthetic_dataset)
    add_finished_run(workspace, dataset_id)
    add_finished_run(workspace, SAMPLE_ID)
    export_project(workspace, dataset_id, tmp_path / "project.zip")
    return tmp_path / "project.zip"


@pytest.fixture
def other_workspace(tmp_path):
    return Workspace(tmp_path / "elsewhere")


def rewrite_archive(path, changes):
    """Apply `changes` (content by entry name) to the zip at `path`. None deletes an entry."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            if content is not None:
                archive.writestr(name, content)


def assert_import_rejected(workspace, path, message):
    with pytest.raises(InputError, match=message) as exc_info:
        import_project(workspace, path)
    assert str(path.parent) not in str(exc_info.value)
    assert (list(workspace.list_datasets()), workspace.list_runs()) == ([SAMPLE_ID], [])
    assert list(workspace.scratch_directory.iterdir()) == []


def test_project_import_round_trips_and_is_idempotent(
    project_path, other_workspace, synthetic_dataset
):
    dataset_id = import_project(other_workspace, project_path)
    assert import_project(other_workspace, project_path) == dataset_id
    assert compute_fingerprint(other_workspace.load_dataset(dataset_id)) == compute_fingerprint(
        synthetic_dataset
    )
    (run,) = other_workspace.list_runs()
    assert (run.name, run.dataset, run.settings) == ("A run", dataset_id, {"seed": 1})
    assert_same_result(other_workspace.load_result(run.id), RESULT)


def test_export_skips_and_reports_truncated_result(
    workspace, other_workspace, synthetic_dataset, tmp_path
):
    dataset_id = workspace.add_dataset(synthetic_dataset)
    intact_id, truncated_id = (
        add_finished_run(workspace, dataset_id, f"2026-0{month}-01T00:00Z") for month in (1, 2)
    )
    export_project(workspace, dataset_id, tmp_path / "backup.zip")
    path = workspace.get_run_directory(truncated_id) / "result.zip"
    path.write_bytes(path.read_bytes()[:-40])

    workspace = Workspace(workspace.root)
    for _ in range(2):
        skipped_runs = export_project(workspace, dataset_id, tmp_path / "project.zip")
        assert [run.id for run in skipped_runs] == [truncated_id]
    import_project(other_workspace, tmp_path / "project.zip")
    assert [run.id for run in other_workspace.list_runs()] == [intact_id]

    import_project(workspace, tmp_path / "backup.zip")
    assert len(workspace.list_runs()) == 2
    assert_same_result(workspace.load_result(truncated_id), RESULT)


def test_project_with_biclusters_round_trips(other_workspace, synthetic_dataset, tmp_path):
    blocks = pd.DataFrame(np.kron(np.eye(2), np.ones((5, 5)))).rename(index=str, columns=str)
    result = cofunction.bicluster(blocks)
    cofunction.save_project(tmp_path / "project.zip", synthetic_dataset, [result])
    import_project(other_workspace, tmp_path / "project.zip")
    (run,) = other_workspace.list_runs()
    assert_same_result(other_workspace.load_result(run.id), result)


def test_project_sample_is_imported_if_bundled_sample_differs(
    workspace, other_workspace, synthetic_dataset, tmp_path, monkeypatch
):
    old_sample = dataclasses.replace(synthetic_dataset, demonstration=True)
    new_sample = dataclasses.replace(old_sample, network=old_sample.network.replace_weights(1.0))
    monkeypatch.setattr(workspace_module, "load_sample_dataset", lambda: old_sample)
    export_project(workspace, SAMPLE_ID, tmp_path / "project.zip")
    assert import_project(other_workspace, tmp_path / "project.zip") == SAMPLE_ID

    monkeypatch.setattr(workspace_module, "load_sample_dataset", lambda: new_sample)
    dataset_id = import_project(other_workspace, tmp_path / "project.zip")
    assert (
        compute_fingerprint(other_workspace.load_dataset(dataset_id))
        == compute_fingerprint(old_sample)
        != compute_fingerprint(new_sample)
    )


@pytest.mark.parametrize("name", ["../out", "data/../../out", "/out", "data/a\\..\\b", "C:/out"])
def test_path_traversal_entry_is_rejected(project_path, other_workspace, name):
    rewrite_archive(project_path, {name: b"x"})
    assert_import_rejected(other_workspace, project_path, "do not belong")


def test_zip_bomb_is_rejected(project_path, other_workspace):
    rewrite_archive(project_path, {"data/zeros": bytes(50_000_000)})
    assert_import_rejected(other_workspace, project_path, "far more than any real project")


def test_size_limit_applies_to_import_and_export(
    project_path, workspace, other_workspace, synthetic_dataset, monkeypatch
):
    monkeypatch.setattr(project_module, "MAX_UNCOMPRESSED_BYTES", 1000)
    assert_import_rejected(other_workspace, project_path, "needs more")
    original_bytes = project_path.read_bytes()
    with pytest.raises(InputError, match="needs more"):
        export_project(workspace, workspace.add_dataset(synthetic_dataset), project_path)
    assert project_path.read_bytes() == original_bytes


def test_newer_project_format_is_rejected(project_path, other_workspace):
    rewrite_archive(project_path, {"project.json": json.dumps({"format": 2}), "novelty": b"x"})
    assert_import_rejected(other_workspace, project_path, "newer version")


def test_project_with_missing_or_corrupt_entry_is_rejected(project_path, other_workspace):
    original_bytes = project_path.read_bytes()
    with zipfile.ZipFile(project_path) as archive:
        names = archive.namelist()
    for name in names:
        for content in (None, b"garbled"):
            project_path.write_bytes(original_bytes)
            rewrite_archive(project_path, {name: content})
            assert_import_rejected(other_workspace, project_path, "damaged")
    project_path.write_bytes(original_bytes[: len(original_bytes) // 2])
    assert_import_rejected(other_workspace, project_path, "not a Cofunction project")
