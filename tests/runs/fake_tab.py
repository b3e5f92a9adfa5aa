"""A simulated browser tab whose only state, as in a real tab, is its query string."""

import json

from dash.development.base_component import Component

from cofunction.dashboard.downloads import ExportRequest, build_export_file
from cofunction.dashboard.frames import FrameRequest, apply_events, build_frame
from cofunction.dashboard.pages.shell import PAGES
from cofunction.dashboard.state.messages import Message
from cofunction.dashboard.state.request_context import RequestContext
from tests.runs.mock_jobs import wait_until


def iter_nodes(value):
    """Yield every component and text node under `value`, in document order."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from iter_nodes(item)
    elif value is not None:
        yield value
        if isinstance(value, Component):
            yield from iter_nodes(getattr(value, "children", None))


def extract_text(value):
    return " ".join(node for node in iter_nodes(value) if isinstance(node, str))


class FakeTab:
    def __init__(self, services, query_string):
        self.services, self.query_string, self.notice = services, query_string, ""

    @property
    def context(self):
        return RequestContext.from_query_string(self.services, self.query_string)

    def send_event(self, name, payload=None):
        context = apply_events(self.context, [Message(name, json.loads(json.dumps(payload or {})))])
        self.query_string, self.notice = context.query_string, " ".join(context.notices)
        return self

    def wait_until_idle(self):
        wait_until(
            lambda: (
                not build_frame(self.services, FrameRequest(query_string=self.query_string))[
                    "is_busy"
                ]
            )
        )
        return self

    def find_component(self, component_id=None):
        context = self.context
        page = PAGES[context.state.page][1].render(context)
        return next(
            node
            for node in iter_nodes(page)
            if not component_id or getattr(node, "id", "") == component_id
        )

    def get_text(self, component_id=None):
        return extract_text(self.find_component(component_id))

    def click_button(self, label, container_id=None):
        buttons = [
            node
            for node in iter_nodes(self.find_component(container_id))
            if type(node).__name__ == "Button"
        ]
        (button,) = (
            item for item in buttons if getattr(item, "aria-label", extract_text(item)) == label
        )
        event, value = getattr(button, "data-event"), json.loads(getattr(button, "data-payload"))
        return (
            build_export_file(
                self.services, ExportRequest(query_string=self.query_string, export=(event, value))
            )[1]
            if event.startswith("export_")
            else self.send_event(event, value)
        )

    def get_selected_option(self, label, container_id=None):
        _, menu = self._find_menu(label, container_id)
        return next(option.children for option in menu.children if option.selected)

    def select_option(self, label, title, container_id=None):
        field, menu = self._find_menu(label, container_id)
        (value,) = (option.value for option in menu.children if option.children == title)
        payload = json.loads(getattr(field, "data-payload"))
        return self.send_event(
            getattr(field, "data-event"), payload | {getattr(field, "data-name"): value}
        )

    def _find_menu(self, label, container_id):
        fields = [
            node
            for node in iter_nodes(self.find_component(container_id))
            if hasattr(node, "data-field")
        ]
        (field,) = (item for item in fields if getattr(item.children[1], "aria-label", "") == label)
        return field, field.children[1]
