import threading
from dataclasses import replace

import pytest

from cofunction.engine import concurrency
from cofunction.engine.concurrency import Cancelled, map_parallel, open_thread_pool
from cofunction.engine.job import Snapshot
from tests.runs.mock_jobs import MOCK_JOBS, MockSettings, MockSummary, wait_until


def run_until_cancelled(has_started):
    has_started.set()
    wait_until(concurrency.raise_if_cancelled, timeout_seconds=30)


def run_threaded_job(dataset, settings):
    has_started = threading.Event()
    with open_thread_pool(1) as pool:
        pool.submit(run_until_cancelled, has_started)
        has_started.wait()
        yield Snapshot.from_output(0.5, "Working", MockSummary())


def test_closed_job_leaves_no_thread_running(synthetic_dataset):
    threads = set(threading.enumerate())
    job = replace(MOCK_JOBS["one"], function=f"{__name__}:run_threaded_job")
    snapshots = job.run(synthetic_dataset, MockSettings())
    next(snapshots)
    assert set(threading.enumerate()) - threads
    snapshots.close()
    assert not set(threading.enumerate()) - threads


def test_closing_parallel_map_joins_running_tasks_and_drops_the_rest(monkeypatch):
    monkeypatch.setattr(concurrency, "THREAD_COUNT", 1)
    has_started, ended_indices = threading.Event(), []

    def run_task(index):
        try:
            if index:
                run_until_cancelled(has_started)
        finally:
            ended_indices.append(index)

    results = map_parallel(run_task, range(100))
    next(results)
    has_started.wait()
    results.close()
    assert ended_indices == [0, 1]


def test_cancellation_reaches_nested_thread_pools():
    has_started = threading.Event()
    with open_thread_pool(1) as pool:
        future = pool.submit(list, map_parallel(run_until_cancelled, [has_started]))
        has_started.wait()
    with pytest.raises(Cancelled):
        future.result(timeout=0)
