import os

import pytest
from hypothesis import settings

from tests.prepare_caches import prepare_caches

# Idle OpenBLAS threads otherwise spin, using the core that the other test process needs.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


# Directories whose tests share costly fixtures, so that each group runs in one process. Groups
# start in this order, longest first. Every other file is a group of its own and follows them.
GROUP_BY_DIRECTORY = {
    "browser": "browser",
    "page": "page",
    "figures": "reduced_sample",
    "interfaces": "reduced_sample",
    "complexes": "complexes",
    "subjects": "subjects",
}


def pytest_sessionstart(session):
    """Fill the disk caches before xdist starts its processes, if the whole suite is selected."""
    config = session.config
    if config.pluginmanager.has_plugin("dsession") and config.args_source.name == "TESTPATHS":
        prepare_caches()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Assign each test to an xdist group, and sort the groups."""
    ranks = {name: rank for rank, name in enumerate(GROUP_BY_DIRECTORY)}
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(ranks)))
    for item in items:
        directory = item.path.parent.name
        group = GROUP_BY_DIRECTORY.get(directory, f"{directory}-{item.path.stem}")
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def sample():
    from cofunction.engine.data.sample import load_sample_dataset

    return load_sample_dataset()


@pytest.fixture(scope="session")
def reduced_sample():
    from tests.reduced_sample import load_reduced_sample

    return load_reduced_sample()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Report a skip as a failure in CI, where every external program is installed."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report
