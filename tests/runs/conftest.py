from contextlib import closing

import pytest

from cofunction.dashboard.state.request_context import Services
from cofunction.engine.data.importing.loading import DataFiles, load_dataset
from cofunction.engine.runs.jobs import JOBS
from cofunction.engine.runs.runner import Runner
from cofunction.engine.runs.workspace import Workspace
from tests.runs import mock_jobs
from tests.runs.synthetic_data import write_synthetic_files


@pytest.fixture(scope="session")
def synthetic_dataset(tmp_path_factory):
    return load_dataset(DataFiles(**write_synthetic_files(tmp_path_factory.mktemp("made_up"))))


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture(autouse=True)
def mock_job_registration(monkeypatch):
    for kind, job in mock_jobs.MOCK_JOBS.items():
        monkeypatch.setitem(JOBS, kind, job)


@pytest.fixture
def services(workspace):
    """Services with no run workers, so that submitted runs stay queued."""
    with closing(Runner(workspace, worker_count=0)) as runner:
        yield Services(workspace, runner)
