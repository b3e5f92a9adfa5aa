"""Mock jobs and imports that run in real worker processes, and polling functions for tests."""

import errno
import os
import sys
import time
from pathlib import Path

import pandas as pd

from cofunction.engine.errors import InputError
from cofunction.engine.job import Job, Snapshot
from cofunction.engine.runs import jobs
from cofunction.engine.runs.runner import Runner
from cofunction.engine.runs.workspace import Workspace
from cofunction.engine.schema import Summary
from cofunction.engine.settings import Settings

ORIGINAL_FSYNC = os.fsync


class MockSettings(Settings):
    action: str = "finish"
    wait_for: str = ""


class MockSummary(Summary):
    pid: int = 0


def describe_mock_job(result):
    return []


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "/secret/place")


def run_mock_job(dataset, settings):
    os.fsync = raise_disk_full if settings.action == "fill the disk" else ORIGINAL_FSYNC
    summary = MockSummary(pid=os.getpid(), verdict="All is well.")
    yield Snapshot.from_output(0.25, "Begun", summary, {"values": pd.DataFrame({"x": [1.0]})})
    while settings.wait_for and not Path(settings.wait_for).exists():
        time.sleep(0.01)
        yield Snapshot.from_output(0.5, "Waiting", summary, {"values": pd.DataFrame({"x": [1.0]})})
    if settings.action == "hang":
        time.sleep(600)
    if settings.action == "refuse":
        raise InputError("That term has no proteins.")
    if settings.action == "break":
        raise RuntimeError("bad state in /secret/place")
    yield Snapshot.from_output(1.0, "Done", summary, {"values": pd.DataFrame({"x": [1.0, 2.0]})})


MOCK_FUNCTION = f"{__spec__.name}:run_mock_job"
MOCK_JOBS = {
    kind: Job(
        kind,
        "Scripted",
        MockSettings,
        MOCK_FUNCTION,
        MockSummary,
        {},
        describe_mock_job,
        family=kind,
    )
    for kind in ("one", "other")
}


def run_mock_import(action, workspace, report_progress):
    """Simulate an import that loops, hangs or fails according to `action`, or returns its pid."""
    report_progress("Reading", 0.5)
    while action == "listen":
        time.sleep(0.01)
        report_progress("Reading", 0.5)
    if action == "hang":
        time.sleep(600)
    if action == "refuse":
        raise InputError("Swap the two files.")
    return os.getpid()


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition still false after {timeout_seconds} s"
        time.sleep(0.01)
    return value


def wait_for_task(runner, task_id):
    wait_until(lambda: not runner.get_progress(task_id).is_active)
    return runner.get_progress(task_id)


def get_worker_pid(runner, run_id):
    return wait_until(lambda: runner.get_latest_result(run_id)).summary["pid"]


def serve_until_killed(workspace_root, dataset_id):
    """Leave one run finished, one running and one queued; print their ids and the worker's pid."""
    jobs.JOBS.update(MOCK_JOBS)
    runner = Runner(Workspace(workspace_root), worker_count=1, jobs=MOCK_JOBS)
    run_ids = [
        runner.submit(dataset_id, "one", MockSettings(action=action))
        for action in ("finish", "hang", "hang")
    ]
    (runner.directory / "upload").touch()
    print(*run_ids, get_worker_pid(runner, run_ids[1]), flush=True)
    time.sleep(600)


if __name__ == "__main__":
    serve_until_killed(*sys.argv[1:])
