import pytest
from playwright.sync_api import expect

from tests.browser.harness import (
    TIMEOUT_MS,
    BrowserTab,
    ServerProcess,
    find_chromium,
    launch_chromium,
)
from tests.page.conftest import TERM_SETTINGS, build_query_string
from tests.runs.synthetic_data import write_synthetic_files

# An emulated GPU, and the browser's own toolbar pages, cost a third of each page load.
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-features=InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    "WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,WebUIReloadButton",
]

expect.set_options(timeout=TIMEOUT_MS / 2)


@pytest.fixture(scope="package")
def browser():
    if find_chromium() is None:
        pytest.skip("needs Chromium or Chrome on PATH, or named by CHROMIUM")
    with launch_chromium(CHROMIUM_FLAGS) as browser:
        yield browser


def build_test_query(page="function", **settings):
    """Return the query string of a fast prediction on the synthetic data set."""
    return build_query_string(None, page, **TERM_SETTINGS | settings)


@pytest.fixture(scope="package")
def synthetic_data_args(tmp_path_factory):
    """Command-line arguments that load the synthetic data set."""
    files = write_synthetic_files(tmp_path_factory.mktemp("synthetic"))
    return [f"--{role}={path}" for role, path in files.items()]


@pytest.fixture(scope="package")
def server(browser, synthetic_data_args, tmp_path_factory):
    with ServerProcess(
        tmp_path_factory.mktemp("server") / "workspace", *synthetic_data_args
    ) as server:
        yield server


@pytest.fixture
def tab_factory(browser):
    browser_context = browser.new_context(viewport={"width": 1366, "height": 768})
    yield lambda server: BrowserTab(browser_context.new_page(), server)
    browser_context.close()


@pytest.fixture
def tab(tab_factory, server):
    """A browser tab that fails the test on any console error or external request."""
    tab = tab_factory(server)
    yield tab
    assert tab.errors == []
