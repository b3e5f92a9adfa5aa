"""A simulated browser tab that uses the same `/frame` protocol as assets/frames.js."""

import io
import json

import networkx as nx
import pandas as pd
from python_calamine import CalamineWorkbook

from cofunction.dashboard.components.diffing import to_json_bytes
from cofunction.dashboard.downloads import ExportRequest, build_export_file
from cofunction.dashboard.frames import FrameRequest, build_frame
from cofunction.dashboard.pages.suggestions import SuggestionRequest, find_suggestions
from cofunction.dashboard.state.request_context import RequestContext
from tests.page.component_tree import ComponentNode


class SimulatedUser:
    """A page client. `screen` is the patched component tree, `notice` the last event's message.

    With `defer_props`, deferred props come in a second frame, as in a browser; that is 2x slower.
    """

    def __init__(self, services, query_string, defer_props=False):
        self.services, self.runner, self._defer_props = services, services.runner, defer_props
        self.open_page(query_string)

    def open_page(self, query_string):
        """Load `query_string` with an empty component tree."""
        self.screen = ComponentNode(
            {"type": "Div", "namespace": "dash_html_components", "props": {}}
        )
        self.screen.props["id"], self._prop_hashes = "root", {}
        return self.navigate_to(query_string)

    def reload_page(self):
        return self.open_page(self.query_string)

    def navigate_to(self, query_string):
        """Change the URL without reloading, as Back and Forward do."""
        self.query_string, self._revision = query_string, None
        return self.send_event()

    def send_event(self, *event):
        """Send `event`, a (name, payload) pair, or poll for changes if it is empty."""
        events = [dict(zip(("name", "payload"), event, strict=True))] if event else []
        frame = self._request_frame(
            json.loads(to_json_bytes(events)), include_deferred=not self._defer_props
        )
        self.notice = frame["notice"]
        if self._defer_props and "changes" in frame:
            self._request_frame([], include_deferred=True)
        self.context = RequestContext.from_query_string(self.services, self.query_string)
        self.state, self.view_model = self.context.state, self.context.view_model
        return self

    def find_button(self, label, container_id="root"):
        matches = self.screen[container_id].find_buttons(label)
        assert matches, f"no button “{label}” in: {self.screen[container_id].text}"
        return min(matches, key=lambda match: match.text != label)

    def click_button(self, label, container_id="root"):
        return self.send_event(*self.find_button(label, container_id).event)

    def set_settings(self, **settings):
        return self.send_event("update_settings", settings)

    def enter_text(self, component_id, text):
        for node in self.screen.iter_nodes():
            if "data-field" in node.props and any(
                descendant.props.get("id") == component_id for descendant in node.iter_nodes()
            ):
                name, payload = node.event
                return self.send_event(name, payload | {node.props["data-name"]: text})
        raise AssertionError(f"no field {component_id}")

    def get_suggestions(self, picker_id, text=""):
        picker_name = self.screen[picker_id].props["data-picker"]
        return find_suggestions(
            self.services,
            SuggestionRequest(query_string=self.query_string, search_type=picker_name, text=text),
        )["suggestions"]

    def select_suggestion(self, picker_id, text):
        top_suggestion = self.get_suggestions(picker_id, text)[0]
        return self.send_event(*top_suggestion["event"])

    def get_rows(self, grid_id):
        return self.screen[grid_id].props["rowData"]

    def click_row(self, grid_id, row_index=0):
        return self.send_event(*self.screen[grid_id].get_row_event(row_index))

    def finish_runs(self):
        """Finish all active runs, then poll for changes."""
        for run_id in list(self.runner.active_task_ids):
            self.runner.finish_run(run_id)
        return self.send_event()

    def run_to_completion(self, label="Run"):
        assert self.click_button(label).notice == ""
        return self.finish_runs()

    @property
    def node_positions(self):
        """The position of each node in the network figure, by protein id."""
        elements = self.screen["network"].props["elements"]
        return {
            element["data"]["protein"]: element["position"]
            for element in elements
            if "position" in element
        }

    def export_file(self, label, container_id="root"):
        return self.download_file(self.find_button(label, container_id))

    def download_file(self, button):
        """Return the file name and bytes that the export `button` produces."""
        assert button.event[0].startswith("export_")
        request = ExportRequest(query_string=self.query_string, export=button.event)
        file_name, content, self.notice = build_export_file(self.services, request)
        return file_name, content

    def export_graphml(self):
        return nx.read_graphml(io.BytesIO(self.export_file("GraphML")[1]))

    def export_workbook(self):
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(self.export_file("All tables")[1]))
        cells = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in workbook.sheet_names
        }
        return {name: pd.DataFrame(rows, columns=header) for name, (header, *rows) in cells.items()}

    def _request_frame(self, events, include_deferred):
        frame = build_frame(
            self.services,
            FrameRequest(
                query_string=self.query_string,
                events=events,
                prop_hashes=self._prop_hashes,
                revision=self._revision,
                include_deferred=include_deferred,
            ),
        )
        self.query_string, self._revision, self.is_busy = (
            frame["query_string"],
            frame["revision"],
            frame["is_busy"],
        )
        if "changes" in frame:
            self._prop_hashes = frame["prop_hashes"]
            self.screen.apply_changes(frame["changes"])
        return frame
