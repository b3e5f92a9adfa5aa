"""Drivers for end-to-end tests: a server subprocess and a Playwright page."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import Error, sync_playwright

# The default allows for JIT compilation on the first start.
TIMEOUT_MS = float(os.environ.get("BROWSER_TIMEOUT_MS", 180_000))
SERVER_SCRIPT = Path(__file__).with_name("serve.py")
CYTOSCAPE_JS = "document.getElementById('network')._cyreg.cy"
IS_IDLE_JS = """() => document.body.dataset.settled === 'true'
    && (!document.getElementById('network') || cofunction.network.isDrawn())"""
# On a log axis, a bar's bounding box extends below the plot area, so clip it.
VISIBLE_CENTRE_JS = """mark => {
    const box = mark.getBoundingClientRect();
    const plot = mark.closest('.js-plotly-plot').querySelector('.nsewdrag').getBoundingClientRect();
    return [(box.left + box.right) / 2, (box.top + Math.min(box.bottom, plot.bottom)) / 2];
}"""


def find_chromium():
    executable_names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    return os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, executable_names)), None
    )


@contextmanager
def launch_chromium(extra_flags=()):
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    flags += extra_flags
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        yield browser
        browser.close()


class ServerProcess:
    def __init__(self, workspace, *arguments, port=0, warm_up=False):
        self.workspace = workspace
        entry_point = ["-m", "cofunction"] if warm_up else [SERVER_SCRIPT]
        command = [sys.executable, *entry_point, "--no-browser", "--port", str(port)]
        self.process = subprocess.Popen(
            [*command, "--workspace", str(workspace), *map(str, arguments)],
            stdout=subprocess.PIPE,
            text=True,
            cwd=Path(workspace).parent,
        )
        for line in self.process.stdout:
            if match := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                self.url, self.port = match[0], int(match[1])
                return
        raise RuntimeError(f"{command} exited before printing its URL")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        self.process.stdout.close()


class BrowserTab:
    """A Playwright page that records console errors and external requests in `errors`."""

    def __init__(self, page, server):
        self.page, self.server, self.errors = page, server, []
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on(
            "console", lambda message: message.type == "error" and self.errors.append(message.text)
        )
        page.on("request", self._check_request)

    def _check_request(self, request):
        if not request.url.startswith((self.server.url, "blob:", "data:")):
            self.errors.append(f"outside request: {request.url}")

    def open_page(self, query=""):
        self.page.goto(f"{self.server.url}/{query}")
        return self.wait_until_idle()

    def reload_page(self):
        self.page.reload()
        return self.wait_until_idle()

    def wait_until_idle(self):
        """Wait until all events are processed and the network figure, if any, is rendered."""
        self.page.wait_for_function(IS_IDLE_JS)
        return self

    def wait_for_timers(self, milliseconds):
        """Wait until the page's timers that are due within `milliseconds` have fired.

        The timer is set in the page, so that it cannot overtake them on a busy machine.
        """
        self.page.evaluate("ms => new Promise(resolve => setTimeout(resolve, ms))", milliseconds)

    def add_latency(self, milliseconds):
        """Delay each subsequent API request by `milliseconds`."""

        def delay_request(route):
            with suppress(Error):  # The page may close during the delay.
                self.page.wait_for_timeout(milliseconds)
                route.continue_()

        self.page.route(re.compile("/(frame|suggestions|export)$"), delay_request)

    def get_text(self, selector):
        return self.page.locator(selector).inner_text()

    def evaluate_cytoscape(self, expression):
        return self.page.evaluate(f"() => {{ const cy = {CYTOSCAPE_JS}; return {expression}; }}")

    def get_query_params(self):
        query = parse_qs(urlsplit(self.page.evaluate("location.href")).query)
        return {name: values[0] if len(values) == 1 else values for name, values in query.items()}

    def select_option(self, group_id, label):
        self.page.locator(f"#{group_id}").get_by_role("button", name=label).first.click()
        self.wait_until_idle()

    def search_and_select(self, picker_id, query, option=None):
        """Open `picker_id`, type `query` immediately, and click `option` (default: `query`)."""
        self.page.locator(f"#{picker_id}").click()
        self.page.keyboard.type(query)
        self.page.wait_for_selector("#suggestions[aria-busy=false]", state="attached")
        label_pattern = re.compile(f"^{re.escape(option or query)}( \\(|$)")
        self.page.locator("#suggestions [role=option] > span", has_text=label_pattern).first.click()
        self.wait_until_idle()

    def step_slider(self, setting_name, key, step_count=1, thumb_index=0):
        self.page.locator(f"#control-{setting_name} [role=slider]").nth(thumb_index).focus()
        for _ in range(step_count):
            previous_query = self.page.evaluate("location.search")
            self.page.keyboard.press(key)
            # Dash propagates slider values asynchronously, so the page may still appear idle.
            self.page.wait_for_function("query => location.search !== query", arg=previous_query)
            self.wait_until_idle()

    def get_node_position(self, symbol):
        """Return the viewport coordinates of the node for `symbol`."""
        bounds = self.page.locator("#network").bounding_box()
        position = self.evaluate_cytoscape(f"cy.nodes('[symbol=\"{symbol}\"]').renderedPosition()")
        return bounds["x"] + position["x"], bounds["y"] + position["y"]

    def drag_mouse(self, start_position, end_position):
        self.page.mouse.move(*start_position)
        self.page.mouse.down()
        self.page.mouse.move(*end_position, steps=5)
        self.page.mouse.up()

    def click_plot(self, selector):
        """Click the centre of the first match of `selector`. Plotly requires a hover first."""
        mark = self.page.locator(selector).first
        mark.scroll_into_view_if_needed()
        self.page.mouse.move(*mark.evaluate(VISIBLE_CENTRE_JS), steps=3)
        self.page.wait_for_selector(".hoverlayer .hovertext")
        self.wait_for_timers(100)  # Plotly throttles hover detection to 50 ms.
        self.page.mouse.down()
        self.page.mouse.up()
        self.wait_until_idle()

    def paste_text(self, selector, text):
        self.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.page.locator(selector).click()
        self.page.keyboard.press("ControlOrMeta+v")

    def replace_text(self, selector, text):
        self.page.locator(selector).click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.type(str(text))

    def click_button(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def click_and_wait(self, label="Run"):
        self.click_button(label)
        return self.wait_until_idle()

    def wait_for_runs(self):
        self.page.wait_for_selector("body[data-busy=false][data-settled=true]", state="attached")
        return self.wait_until_idle()

    def run_to_completion(self, label="Run"):
        self.click_button(label)
        return self.wait_for_runs()

    def download_file(self, button):
        with self.page.expect_download() as download_info:
            button.click()
        return Path(download_info.value.path()).read_bytes()

    def download_image(self, container, image_format):
        self.page.locator(f"{container} .menu > summary").first.click()
        return self.download_file(
            self.page.locator(container).get_by_role("button", name=image_format).first
        )

    def export_file(self, label):
        self.page.locator("#export-menu").click()
        return self.download_file(self.page.get_by_role("button", name=label))

    def save_screenshot(self, name):
        """Save `name`.png in the directory `$SCREENSHOTS`, if that variable is set."""
        if directory := os.environ.get("SCREENSHOTS"):
            self.page.wait_for_timeout(400)
            self.page.screenshot(path=Path(directory, f"{name}.png"))
