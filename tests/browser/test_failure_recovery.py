"""UI behaviour with several tabs, queued runs, a killed worker and a killed server."""

import networkx as nx
import psutil
from playwright.sync_api import expect

from tests.browser.conftest import build_test_query
from tests.browser.harness import ServerProcess
from tests.runs.mock_jobs import wait_until
from tests.runs.test_runner import has_exited

LONG_RUN_QUERY = build_test_query("complexes", parent=None, target=None, restarts=10_000)


def find_workers(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def start_complex_search(tab):
    """Click Run and wait for the search stage, since a tab with live plots is rarely idle."""
    tab.click_button("Run")
    expect(tab.page.locator("#stage-byy-bmf")).to_contain_text("Looking for")


def test_runs_queue_and_tabs_recover_from_killed_worker_and_server(tab_factory, tmp_path):
    # The graph is large enough that the search does not finish during the test.
    network_path = tmp_path / "network.tsv"
    edges = nx.relaxed_caveman_graph(60, 10, 0.4, seed=0).edges
    network_path.write_text("".join(f"P{u}\tP{v}\n" for u, v in edges))
    data_args = [f"--network={network_path}"]
    with ServerProcess(tmp_path / "workspace", *data_args) as server:
        finished_tab = (
            tab_factory(server)
            .open_page(build_test_query("complexes", parent=None, target=None))
            .run_to_completion()
        )
        count_text = finished_tab.get_text("#count-mcl")
        assert "found" in count_text

        other_tab, running_tab, queued_tab = (
            tab_factory(server).open_page(LONG_RUN_QUERY) for _ in range(3)
        )
        running_progress, queued_progress = (
            tab.page.locator("#progress") for tab in (running_tab, queued_tab)
        )
        start_complex_search(other_tab)
        other_tab.page.close()  # Its run continues and occupies one of the two workers.
        start_complex_search(running_tab)
        for worker in find_workers(server):  # Suspended workers stay occupied but use no CPU.
            worker.suspend()
        running_tab.page.reload()
        expect(running_progress).to_contain_text("BYY-BMF")
        queued_tab.click_button("Run")
        expect(queued_progress).to_contain_text("Queued, place")
        queued_tab.save_screenshot("queued")
        queued_tab.page.get_by_label("Cancel BYY-BMF").click()
        expect(queued_progress).to_contain_text("BYY-BMF: Cancelled")
        queued_tab.page.close()

        expect(running_tab.page.locator("#stage-byy-bmf")).not_to_contain_text("Queued")
        for worker in find_workers(server):
            worker.kill()
        expect(running_progress).to_contain_text("ended from outside")
        assert str(tmp_path) not in running_tab.page.content()

        running_tab.click_button("Run")
        expect(running_tab.page.locator("#stage-byy-bmf")).to_be_visible()
        workers = find_workers(server)
        server.process.kill()
        expect(running_tab.page.locator("#disconnected")).to_be_visible()
        finished_tab.page.get_by_role("button", name="Trust").click()
        assert workers
        wait_until(lambda: all(has_exited(worker.pid) for worker in workers))

    with ServerProcess(tmp_path / "workspace", *data_args, port=server.port):
        expect(running_progress).to_contain_text("stopped before this run finished")
        expect(running_tab.page.locator("body")).not_to_contain_class("disconnected")
        # The event queued while the server was down is retried.
        expect(finished_tab.page.locator("#side-tab [aria-pressed=true]")).to_have_text("Trust")
        assert finished_tab.reload_page().get_text("#count-mcl") == count_text
