"""Tests of Windows-specific behaviour, simulated with mocks."""

import os
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from cofunction.commands.output import stage_output
from cofunction.dashboard.server import bind_socket
from cofunction.engine.errors import InputError
from cofunction.engine.runs.workspace import SAMPLE_ID
from tests.runs.test_workspace import RESULT, add_finished_run, assert_same_result


def test_port_in_use_raises_input_error(monkeypatch):
    if os.name != "nt":  # Simulate Windows, where SO_REUSEADDR lets two servers bind one port.
        monkeypatch.setattr(socket, "SO_REUSEADDR", socket.SO_REUSEPORT)
        monkeypatch.setattr(socket, "os", SimpleNamespace(name="nt"))
    with bind_socket(0) as listener, pytest.raises(InputError, match="Choose another"):
        bind_socket(listener.getsockname()[1])


@pytest.mark.parametrize("method_name", ["read_bytes", "replace", "rename"])
def test_file_operations_retry_on_permission_error(workspace, monkeypatch, method_name):
    original_method, calls = getattr(Path, method_name), []

    def fail_two_of_three_calls(*args):
        calls.append(args)
        if len(calls) % 3:
            raise PermissionError(13, "The file is being used by another process")
        return original_method(*args)

    monkeypatch.setattr(Path, method_name, fail_two_of_three_calls)
    run_id = add_finished_run(workspace, SAMPLE_ID)
    workspace.rename_run(run_id, "Renamed")
    assert workspace.get_run(run_id).name == "Renamed"
    assert_same_result(workspace.load_result(run_id), RESULT)
    workspace.delete_run(run_id)
    assert calls and workspace.list_runs() == []


def test_staging_directory_has_default_permissions(tmp_path):
    """On Windows a file inherits its directory's permissions and keeps them when it is moved."""
    (tmp_path / "ordinary").mkdir()
    with stage_output(tmp_path / "out", input_paths=()) as staging_directory:
        assert staging_directory.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
        (staging_directory / "figures").mkdir()
        (staging_directory / "figures" / "roc.svg").touch()
    assert [path.name for path in (tmp_path / "out").rglob("*")] == ["figures", "roc.svg"]
