from contextlib import closing
from urllib.parse import urlencode

import pytest

import cofunction
from cofunction.dashboard.server import create_app
from cofunction.dashboard.state.request_context import Services
from cofunction.engine.complexes.constants import MIN_REWIRINGS
from cofunction.engine.runs.runner import Runner
from cofunction.engine.runs.workspace import Workspace
from tests.page.manual_runner import ManualRunner
from tests.page.simulated_user import SimulatedUser
from tests.runs.synthetic_data import (
    MODULE_COUNT,
    PARENT,
    TERMS,
    get_module_proteins,
    write_synthetic_files,
)

FAST_SETTINGS = {"folds": 2, "max_sweeps": 100, "restarts": 2, "rewirings": MIN_REWIRINGS}
USER_LAYER = "Our screen"
TERM_SETTINGS = {"parent": PARENT, "target": TERMS[0]}


def build_query_string(dataset_id, page="function", **settings):
    values = {"data": dataset_id, "page": page} | FAST_SETTINGS | settings
    return "?" + urlencode({name: value for name, value in values.items() if value is not None})


@pytest.fixture
def services(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    with closing(Runner(workspace, worker_count=0)) as runner:
        yield Services(workspace, runner)


@pytest.fixture
def client(services):
    return create_app(services).server.test_client()


@pytest.fixture(scope="session")
def synthetic_dataset(tmp_path_factory):
    known_complexes = {
        f"Complex {index}": get_module_proteins(index) for index in range(MODULE_COUNT)
    }
    files = write_synthetic_files(tmp_path_factory.mktemp("organism"))
    user_layer_path = files["network"].with_name("own.tsv")
    user_layer_path.write_text(
        "".join(
            f"{protein}\tP100\n"
            for protein in get_module_proteins(0)[:3] + get_module_proteins(4)[:3]
        )
    )
    files["network"] = [files["network"], (user_layer_path, {"layer": USER_LAYER})]
    return cofunction.load(**files, known_complexes=known_complexes, name="Made-up organism")


@pytest.fixture
def manual_services(tmp_path, synthetic_dataset):
    """Services with the synthetic data set as default, and a runner that the test advances."""
    workspace = Workspace(tmp_path / "held")
    with closing(ManualRunner(workspace)) as runner:
        yield Services(workspace, runner, workspace.add_dataset(synthetic_dataset))


@pytest.fixture
def user(manual_services):
    """A simulated user with a parent and a target selected, and no runs."""
    return SimulatedUser(
        manual_services, build_query_string(manual_services.default_dataset, **TERM_SETTINGS)
    )
