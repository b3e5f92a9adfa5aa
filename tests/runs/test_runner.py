import logging
import multiprocessing
import os
import re
import stat
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest

from cofunction.engine.errors import DISK_FULL_MESSAGE, InputError
from cofunction.engine.runs import pool
from cofunction.engine.runs.pool import WORKER_KILLED_MESSAGE
from cofunction.engine.runs.runner import Runner
from cofunction.engine.runs.workspace import SAMPLE_ID, Workspace
from tests.runs.mock_jobs import (
    MOCK_JOBS,
    MockSettings,
    get_worker_pid,
    raise_disk_full,
    run_mock_import,
    wait_for_task,
    wait_until,
)


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    with closing(Runner(Workspace(tmp_path_factory.mktemp("runner")), jobs=MOCK_JOBS)) as runner:
        yield runner


@pytest.fixture
def submit_run(runner, synthetic_dataset):
    dataset_id = runner.workspace.add_dataset(synthetic_dataset)
    return lambda kind="one", **settings: runner.submit(dataset_id, kind, MockSettings(**settings))


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_run_reports_partial_then_final_result(runner, submit_run, tmp_path):
    run_id = submit_run(wait_for=str(tmp_path / "go"))
    assert get_worker_pid(runner, run_id) != os.getpid()
    running_progress = runner.get_progress(run_id)
    assert running_progress.status == "running" and 0 < running_progress.fraction < 1
    assert runner.get_latest_result(run_id).tables["values"].x.tolist() == [1]

    (tmp_path / "go").touch()
    final_progress = wait_for_task(runner, run_id)
    assert (final_progress.status, final_progress.fraction) == ("finished", 1)
    assert final_progress.revision != running_progress.revision
    assert runner.get_progress(run_id).revision == final_progress.revision
    result = Workspace(runner.workspace.root).load_result(run_id)
    assert result.tables["values"].x.tolist() == [1, 2]
    assert result.settings["wait_for"] == str(tmp_path / "go")
    assert runner.workspace.get_run(run_id).headline == "All is well."


def test_excess_runs_are_queued_in_order(runner, submit_run, tmp_path):
    run_ids = [submit_run(wait_for=str(tmp_path / "go")) for _ in range(4)]
    assert get_worker_pid(runner, run_ids[0]) != get_worker_pid(runner, run_ids[1])
    queued_progress = [runner.get_progress(run_id) for run_id in run_ids[2:]]
    assert [(progress.status, progress.queue_position) for progress in queued_progress] == [
        ("queued", 0),
        ("queued", 1),
    ]

    runner.cancel(run_ids[2])
    assert runner.get_progress(run_ids[2]).status == "cancelled"
    assert runner.get_progress(run_ids[3]).queue_position == 0
    assert runner.get_progress(run_ids[3]).revision != queued_progress[1].revision
    (tmp_path / "go").touch()
    statuses = [wait_for_task(runner, run_id).status for run_id in run_ids]
    assert statuses == ["finished", "finished", "cancelled", "finished"]


@pytest.mark.parametrize("final_status", ["finished", "cancelled"])
def test_run_waits_for_dependency_despite_idle_worker(runner, submit_run, tmp_path, final_status):
    first_id = submit_run(wait_for=str(tmp_path / "go"))
    second_id = runner.submit(
        runner.workspace.get_run(first_id).dataset, "other", MockSettings(), dependency_id=first_id
    )
    assert wait_for_task(runner, submit_run("other")).status == "finished"
    assert runner.get_progress(second_id).status == "queued"
    (tmp_path / "go").touch() if final_status == "finished" else runner.cancel(first_id)
    assert [wait_for_task(runner, run_id).status for run_id in (first_id, second_id)] == [
        final_status,
        "finished",
    ]


def test_job_family_has_worker_affinity(runner, submit_run):
    worker_pids = {"one": set(), "other": set()}
    for kind in ["one", "other", "other", "one", "one", "other"]:
        run_id = submit_run(kind)
        wait_for_task(runner, run_id)
        worker_pids[kind].add(get_worker_pid(runner, run_id))
    assert len(worker_pids["one"]) == len(worker_pids["other"]) == 1
    assert worker_pids["one"] != worker_pids["other"]


def test_run_queued_during_warm_up_reports_warm_up_stage(workspace):
    hanging_job = replace(MOCK_JOBS["one"], warm_up_settings={"action": "hang"})
    with closing(Runner(workspace, worker_count=1, jobs={"one": hanging_job})) as runner:
        wait_until(lambda: runner._run_pool._slots[0].is_warming_up)
        run_id = runner.submit(SAMPLE_ID, "one", MockSettings())
        assert "first start also compiles" in runner.get_progress(run_id).stage
        assert not runner.is_ready


def test_warm_up_is_preempted_by_run_and_restarted(workspace, tmp_path):
    slow_job = replace(MOCK_JOBS["one"], warm_up_settings={"wait_for": str(tmp_path / "compiled")})
    with closing(Runner(workspace, jobs=MOCK_JOBS | {"one": slow_job})) as runner:
        wait_until(lambda: runner._run_pool._slots[0].is_warming_up)
        run_ids = [runner.submit(SAMPLE_ID, kind, MockSettings()) for kind in ("one", "other")]
        assert [wait_for_task(runner, run_id).status for run_id in run_ids] == ["finished"] * 2
        assert get_worker_pid(runner, run_ids[0]) != get_worker_pid(runner, run_ids[1])
        assert not runner.is_ready
        (tmp_path / "compiled").touch()
        wait_until(lambda: runner.is_ready)


def test_cancel_preserves_responsive_worker(runner, submit_run, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "CANCEL_TIMEOUT_SECONDS", 120)  # A busy machine may delay the worker.
    run_id = submit_run(wait_for=str(tmp_path / "go"))
    pid = get_worker_pid(runner, run_id)
    runner.cancel(run_id)
    assert wait_for_task(runner, run_id).status == "cancelled"
    assert runner.get_latest_result(run_id) is None
    assert not has_exited(pid)

    (tmp_path / "go").touch()
    runner.resume(run_id)
    assert wait_for_task(runner, run_id).status == "finished"


def test_cancel_replaces_unresponsive_worker(runner, submit_run, monkeypatch):
    monkeypatch.setattr(pool, "CANCEL_TIMEOUT_SECONDS", 0.1)
    run_id = submit_run(action="hang")
    pid = get_worker_pid(runner, run_id)
    runner.cancel(run_id)
    assert wait_for_task(runner, run_id).status == "cancelled"
    assert has_exited(pid)
    assert wait_for_task(runner, submit_run()).status == "finished"


def test_killed_worker_fails_only_its_run(runner, submit_run, tmp_path):
    killed_id, surviving_id = (submit_run(wait_for=str(tmp_path / "go")) for _ in range(2))
    psutil.Process(get_worker_pid(runner, killed_id)).kill()
    progress = wait_for_task(runner, killed_id)
    assert (progress.status, progress.error) == ("failed", WORKER_KILLED_MESSAGE)
    (tmp_path / "go").touch()
    assert wait_for_task(runner, surviving_id).status == "finished"


def test_killed_idle_worker_is_replaced(runner, submit_run):
    run_id = submit_run()
    wait_for_task(runner, run_id)
    pid = get_worker_pid(runner, run_id)
    psutil.Process(pid).kill()
    wait_until(lambda: pid not in [child.pid for child in multiprocessing.active_children()])
    assert wait_for_task(runner, submit_run()).status == "finished"


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("refuse", "That term has no proteins."),
        ("break", "RuntimeError"),
        ("fill the disk", DISK_FULL_MESSAGE),
    ],
)
def test_failure_message_contains_no_path(runner, submit_run, action, message):
    run_id = submit_run(action=action)
    progress = wait_for_task(runner, run_id)
    assert progress.status == "failed"
    assert message in progress.error and "/" not in progress.error
    assert [path.name for path in runner.workspace.get_run_directory(run_id).iterdir()] == [
        "run.json"
    ]


def test_full_disk_leaves_workspace_consistent(runner, submit_run, tmp_path, monkeypatch):
    finished_id = submit_run()
    wait_for_task(runner, finished_id)
    running_id = submit_run(wait_for=str(tmp_path / "go"), action="fill the disk")
    get_worker_pid(runner, running_id)
    run_count = len(runner.workspace.list_runs())

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="disk is full"):
        submit_run()
    (tmp_path / "go").touch()
    assert wait_for_task(runner, running_id).error == DISK_FULL_MESSAGE
    assert len(runner.workspace.list_runs()) == run_count
    assert len(Workspace(runner.workspace.root).load_result(finished_id).tables["values"]) == 2


def test_active_run_and_its_dataset_cannot_be_deleted(runner, submit_run, tmp_path):
    run_id = submit_run(wait_for=str(tmp_path / "go"))
    workspace = runner.workspace
    with pytest.raises(InputError, match="Cancel it"):
        workspace.delete_run(run_id)
    with pytest.raises(InputError, match="Cancel it"):
        workspace.delete_dataset(workspace.get_run(run_id).dataset)
    workspace.rename_run(run_id, "My run")
    (tmp_path / "go").touch()
    wait_for_task(runner, run_id)
    assert workspace.get_run(run_id).name == "My run"


def test_progress_directory_has_owner_only_permissions(runner):
    (directory,) = (path for path in runner.workspace.servers_directory.iterdir() if path.is_dir())
    assert sys.platform == "win32" or stat.S_IMODE(directory.stat().st_mode) == 0o700


def test_close_terminates_workers_and_interrupts_runs(workspace, synthetic_dataset):
    with closing(Runner(workspace, worker_count=1, jobs=MOCK_JOBS)) as runner:
        dataset_id = workspace.add_dataset(synthetic_dataset)
        run_ids = [runner.submit(dataset_id, "one", MockSettings(action="hang")) for _ in range(2)]
        pid = get_worker_pid(runner, run_ids[0])
    assert has_exited(pid)
    assert [workspace.get_run(run_id).status for run_id in run_ids] == ["interrupted"] * 2


def test_runs_of_other_server_stay_active_until_it_exits(workspace, synthetic_dataset):
    dataset_id = workspace.add_dataset(synthetic_dataset)
    command = [sys.executable, "-m", "tests.runs.mock_jobs", workspace.root, dataset_id]
    repository_root = Path(__file__).parents[2]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=repository_root
    ) as first_server:
        try:
            *run_ids, pid = first_server.stdout.readline().split()
            with closing(Runner(workspace, worker_count=1, jobs=MOCK_JOBS)) as second_runner:
                statuses = [second_runner.get_progress(run_id).status for run_id in run_ids]
                with pytest.raises(InputError, match="another copy"):
                    second_runner.cancel(run_ids[1])
            assert statuses == ["finished", "running", "queued"]
            assert workspace.get_run(run_ids[1]).status == "running"
        finally:
            first_server.kill()

    wait_until(lambda: has_exited(int(pid)))
    with closing(
        Runner(Workspace(workspace.root), worker_count=1, jobs=MOCK_JOBS)
    ) as restarted_runner:
        statuses = [restarted_runner.get_progress(run_id).status for run_id in run_ids]
        assert statuses == ["finished", "interrupted", "interrupted"]
        assert not list(workspace.root.rglob("upload"))
        assert len(restarted_runner.get_latest_result(run_ids[0]).tables["values"]) == 2
    assert not [path for path in workspace.servers_directory.iterdir() if path.is_dir()]


def test_import_bypasses_run_queue_and_retains_outcome(runner, submit_run, tmp_path):
    blocking_ids = [submit_run(wait_for=str(tmp_path / "go")) for _ in range(3)]
    failed_id, finished_id = (
        runner.start_import(partial(run_mock_import, action)) for action in ("refuse", "end")
    )
    assert wait_for_task(runner, finished_id).status == "finished"
    assert has_exited(runner.get_import_result(finished_id))
    for _ in range(2):
        progress = runner.get_progress(failed_id)
        assert (progress.status, progress.error) == ("failed", "Swap the two files.")
    assert all(runner.get_progress(run_id).is_active for run_id in blocking_ids)
    (tmp_path / "go").touch()
    assert {wait_for_task(runner, run_id).status for run_id in blocking_ids} == {"finished"}


@pytest.mark.parametrize("action", ["listen", "hang"])
def test_import_reports_stage_and_can_be_cancelled(runner, action, monkeypatch):
    if action == "hang":
        monkeypatch.setattr(pool, "CANCEL_TIMEOUT_SECONDS", 0.1)
    import_id = runner.start_import(partial(run_mock_import, action))
    wait_until(lambda: runner.get_progress(import_id).stage == "Reading")
    runner.cancel(import_id)
    assert wait_for_task(runner, import_id).status == "cancelled"


def test_polling_active_run_reads_no_record(runner, submit_run, tmp_path, monkeypatch):
    run_id = submit_run(wait_for=str(tmp_path / "go"))
    get_worker_pid(runner, run_id)
    with monkeypatch.context() as patch:
        patch.setattr(runner.workspace, "get_run", None)
        assert runner.get_progress(run_id).is_active and runner.get_latest_result(run_id)
    runner.cancel(run_id)
    wait_for_task(runner, run_id)


def test_corrupt_result_fails_run_and_allows_rerun(runner, submit_run):
    run_id = submit_run()
    wait_until(lambda: not runner.workspace.get_run(run_id).is_active)
    (runner.workspace.get_run_directory(run_id) / "result.zip").write_bytes(b"PK")
    progress = wait_for_task(runner, run_id)
    assert progress.status == "failed" and "damaged" in progress.error
    assert runner.get_latest_result(run_id) is None
    runner.resume(run_id)
    assert wait_for_task(runner, run_id).status == "finished"
    assert len(runner.get_latest_result(run_id).tables["values"]) == 2


def test_deleting_dataset_terminates_workers_that_loaded_it(workspace, synthetic_dataset):
    with closing(Runner(workspace, worker_count=1, jobs=MOCK_JOBS)) as runner:
        dataset_id = workspace.add_dataset(synthetic_dataset)
        run_id = runner.submit(dataset_id, "one", MockSettings())
        wait_for_task(runner, run_id)
        pid = get_worker_pid(runner, run_id)
        runner.delete_dataset(dataset_id)
        assert has_exited(pid)


def test_worker_logs_stages_if_server_is_verbose(workspace, synthetic_dataset, caplog, capfd):
    caplog.set_level(logging.INFO, "cofunction")
    with closing(Runner(workspace, worker_count=1, jobs=MOCK_JOBS)) as runner:
        dataset_id = workspace.add_dataset(synthetic_dataset)
        wait_for_task(runner, runner.submit(dataset_id, "one", MockSettings()))
    stages = re.findall(r"one: (.+) \(\d+\.\d\d s\)", capfd.readouterr().err)
    assert stages == ["Preparing", "Begun", "Total"]


def test_job_logs_stages_to_package_logger(synthetic_dataset, caplog):
    caplog.set_level(logging.INFO, "cofunction")
    list(MOCK_JOBS["one"].run(synthetic_dataset, MockSettings()))
    messages = [message.partition(" (")[0] for message in caplog.messages]
    assert messages == ["one: Preparing", "one: Begun", "one: Total"]
