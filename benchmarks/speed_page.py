"""Latency of the page in a real browser, on the human sample."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import psutil
from playwright.sync_api import Page

import cofunction
from benchmarks.common import SpeedRow, measure_time
from tests.browser.harness import CYTOSCAPE_JS, BrowserTab, ServerProcess, launch_chromium

# (parent, target) pairs. Each parent has about 1,000 proteins, and none was used for tuning.
PREDICTION_TASKS = [
    ("cytoskeleton organization", "actin filament organization"),
    ("vesicle-mediated transport", "endocytosis"),
    ("intracellular transport", "nuclear transport"),
]
HAS_ROC_JS = "document.querySelector('.figure-roc .scatterlayer .trace')"
HAS_VERDICT_JS = "document.querySelector('.verdict.good, .verdict.bad')"
HAS_NETWORK_JS = "document.getElementById('network') && cofunction.network.isDrawn()"
WORKERS_READY_JS = """async () => {
    const body = {revision: window.lastRevision ?? null};
    const frame = await (await cofunction.post('/frame', body)).json();
    window.lastRevision = frame.revision;
    return frame.is_ready;
}"""
EXAMPLE_QUERY = "?data=sample"
PROTEINS = ("NUP107", "WDR48", "EXOC4")
HIT_COUNT = 500
# Times, in the browser, from the last click or key press to the frame where each condition holds.
LATENCY_TIMER_JS = """conditions => {
    let start;
    for (const type of ['pointerup', 'keydown'])
        document.addEventListener(type, event => (start = event.timeStamp), true);
    window.latencies = Promise.all(conditions.map(source => {
        const isMet = eval(`() => ${source}`);
        return new Promise(done => {
            const check = () => start && isMet()
                ? requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)))
                : setTimeout(check, 10);
            check();
        });
    }));
}"""


def run_benchmarks(data_directory: Path, quick: bool) -> Iterator[SpeedRow]:
    with TemporaryDirectory() as directory, launch_chromium() as browser, ExitStack() as stack:
        viewport = {"width": 1366, "height": 768}
        # The timer calls eval in the page, which the content security policy forbids.
        page = browser.new_page(viewport=viewport, bypass_csp=True)
        cache_environment = {
            name: str(Path(directory, name)) for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
        }
        stack.enter_context(mock.patch.dict(os.environ, cache_environment))
        yield from _benchmark_cold_start(page, Path(directory, "first"))
        start_time = time.perf_counter()
        with ServerProcess(Path(directory, "workspace"), warm_up=True) as server:
            tab = BrowserTab(page, server).open_page(EXAMPLE_QUERY)
            yield SpeedRow("Page: start to a drawn example", time.perf_counter() - start_time)
            _wait_for_workers(tab)
            seconds = time.perf_counter() - start_time
            yield SpeedRow("Page: start to warm workers", seconds, note=_measure_memory(server))
            for parent, target in PREDICTION_TASKS[: 1 if quick else None]:
                yield from _benchmark_prediction(tab.open_page(EXAMPLE_QUERY), parent, target)
            yield from _benchmark_tuning_and_exports(tab)
            yield from _benchmark_subjects(tab)
            yield from _benchmark_under_load(tab)
            if not quick:
                tab.open_page("?page=function&target=GO:0006897")
                (seconds,) = _measure_latencies(
                    tab, lambda: tab.click_button("Run"), HAS_VERDICT_JS
                )
                note = f"whole sample; {_measure_memory(server)}"
                yield SpeedRow("Page: Run to the verdict", seconds, note=note)


def _benchmark_cold_start(page: Page, workspace: Path) -> Iterator[SpeedRow]:
    """Time a start with empty JIT and model caches, then an example opened immediately."""
    start_time = time.perf_counter()
    with ServerProcess(workspace, warm_up=True) as server:
        tab = BrowserTab(page, server).open_page()
        yield SpeedRow("Page: first start to a drawn example", time.perf_counter() - start_time)
        tab.page.locator(".example", has_text="A protein").click()
        start_time = time.perf_counter()
        tab.page.wait_for_function(
            f"{HAS_NETWORK_JS} && {CYTOSCAPE_JS}.$('[symbol=\"TIMELESS\"]').length"
        )
        yield SpeedRow("Page: then a protein, to its partners", time.perf_counter() - start_time)
        tab.wait_for_runs()
        yield SpeedRow("Page: and to its functions", time.perf_counter() - start_time)
        _wait_for_workers(tab).page.goto("about:blank")


def _wait_for_workers(tab: BrowserTab) -> BrowserTab:
    while not tab.page.evaluate(WORKERS_READY_JS):
        time.sleep(0.2)
    return tab


def _measure_memory(server: ServerProcess) -> str:
    process = psutil.Process(server.process.pid)
    memory_infos = [entry.memory_full_info() for entry in (process, *process.children())]
    rss_bytes, pss_bytes = (
        sum(getattr(entry, metric) for entry in memory_infos) for metric in ("rss", "pss")
    )
    return f"{rss_bytes / 1e9:.2f} GB; {pss_bytes / 1e9:.2f} with shared libraries counted once"


def _measure_latencies(
    tab: BrowserTab, action: Callable[[], None], *conditions: str
) -> list[float]:
    tab.page.evaluate(LATENCY_TIMER_JS, conditions)
    action()
    return [milliseconds / 1000 for milliseconds in tab.page.evaluate("latencies")]


def _build_change_condition(tab: BrowserTab, expression: str) -> str:
    """Return a JavaScript condition that holds once `expression` differs from its value now."""
    tab.page.evaluate(f"window.before = {expression}")
    return f"{expression} !== window.before"


def _benchmark_prediction(tab: BrowserTab, parent: str, target: str) -> Iterator[SpeedRow]:
    redraw_condition = f"{HAS_NETWORK_JS} && " + _build_change_condition(
        tab, f"{CYTOSCAPE_JS}.nodes()[0]?.id()"
    )
    (redraw_seconds,) = _measure_latencies(
        tab, lambda: tab.search_and_select("control-parent", parent), redraw_condition
    )
    size_note = f"{parent}, {tab.evaluate_cytoscape('cy.nodes().length'):,} proteins"
    yield SpeedRow("Page: term to its subnetwork", redraw_seconds, note=size_note)

    tab.search_and_select("control-target", target)
    tab.wait_until_idle()
    roc_seconds, verdict_seconds = _measure_latencies(
        tab, lambda: tab.click_button("Run"), HAS_ROC_JS, HAS_VERDICT_JS
    )
    yield SpeedRow("Page: Run to the first live plot", roc_seconds, note=size_note)
    yield SpeedRow("Page: Run to the verdict", verdict_seconds, note=size_note)

    tab.wait_for_runs()
    tab.select_option("page", "Complexes")
    time.sleep(1)
    count_expression = "parseInt(document.getElementById('count-mcl').textContent)"
    recluster_condition = (
        f"{count_expression} > 0 && {_build_change_condition(tab, count_expression)}"
    )
    (seconds,) = _measure_latencies(
        tab, lambda: tab.step_slider("inflation", "PageUp"), recluster_condition
    )
    yield SpeedRow("Page: inflation to new clusters", seconds, note=size_note)
    tab.wait_for_runs()


def _benchmark_tuning_and_exports(tab: BrowserTab) -> Iterator[SpeedRow]:
    tab.select_option("page", "Function")
    tab.select_option("side-tab", "Tune")
    tasks: dict[str, Callable[[], object]] = {
        "sweep of τ² and β": lambda: tab.run_to_completion("Sweep τ² and β"),
        "network as PDF": lambda: tab.download_image(".network", "PDF"),
        "report": lambda: tab.export_file("Report with methods"),
        "all tables as xlsx": lambda: tab.export_file("All tables"),
        "project file": lambda: tab.export_file("Project file"),
    }
    for name, task in tasks.items():
        yield SpeedRow(f"Page: {name}", measure_time(task)[0])


def _benchmark_subjects(tab: BrowserTab) -> Iterator[SpeedRow]:
    """Time from Enter or a paste in the search box until rendering is complete."""
    names = cofunction.load().proteins["symbol"]
    for name in PROTEINS:
        tab.page.locator("#search").click()
        tab.page.keyboard.type(name)
        tab.page.wait_for_selector("#suggestions[aria-busy=false]", state="attached")
        press_enter = partial(tab.page.keyboard.press, "Enter")
        yield SpeedRow("Page: a protein", _time_until_idle(tab, press_enter), note=name)
    for seed in range(3):
        paste_list = partial(
            tab.paste_text, "#search", "\n".join(names.sample(HIT_COUNT, random_state=seed))
        )
        yield SpeedRow(f"Page: a list of {HIT_COUNT}", _time_until_idle(tab, paste_list))


def _benchmark_under_load(tab: BrowserTab) -> Iterator[SpeedRow]:
    """Repeat the first prediction task with one busy-loop process per core."""
    with ExitStack() as stack:
        for _ in range(os.process_cpu_count() or 1):
            load_process = stack.enter_context(
                psutil.Popen([sys.executable, "-c", "while 1: pass"])
            )
            stack.callback(load_process.kill)
        for row in _benchmark_prediction(
            tab.open_page(f"{EXAMPLE_QUERY}&seed=1"), *PREDICTION_TASKS[0]
        ):
            yield row._replace(task=f"{row.task}, every core busy")


def _time_until_idle(tab: BrowserTab, action: Callable[[], None]) -> float:
    idle_condition = "document.querySelector('body[data-busy=false][data-settled=true]')"
    url_condition = _build_change_condition(tab, "location.search")
    condition = f"{url_condition} && {idle_condition} && {HAS_NETWORK_JS}"
    return _measure_latencies(tab, action, condition)[0]
