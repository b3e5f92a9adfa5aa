"""A browser-free model of the page's component tree."""

import json

from dash.development.base_component import Component

from cofunction.dashboard.components.diffing import DeferredProp, to_json_bytes


class ComponentNode:
    """A component as JSON. `node["id"]` returns the unique descendant with that id, or raises."""

    def __init__(self, json_data):
        self.json_data, self.type, self.props = json_data, json_data["type"], json_data["props"]

    @classmethod
    def from_component(cls, component):
        """Serialise `component` with deferred props evaluated, independently of the diff code."""
        return cls(json.loads(to_json_bytes(_resolve_deferred_props(component))))

    def __getitem__(self, component_id):
        (match,) = (node for node in self.iter_nodes() if node.props.get("id") == component_id)
        return match

    def iter_nodes(self):
        stack = [self.json_data]
        while stack:
            part = stack.pop()
            if isinstance(part, dict):
                yield ComponentNode(part)
                stack.append(part["props"].get("children"))
            elif isinstance(part, list):
                stack += reversed(part)

    def find_by_class(self, class_name):
        return [node for node in self.iter_nodes() if class_name in node.class_names]

    def find_buttons(self, label=""):
        """Return the visible event buttons whose text or aria-label contains `label`."""
        if self.props.get("hidden"):
            return []
        if self.type == "Button" and "data-event" in self.props:
            return [self] * (label in f"{self.text} {self.props.get('aria-label', '')}")
        child_elements = (
            part for part in _flatten_children(self.props.get("children")) if isinstance(part, dict)
        )
        return [
            button for part in child_elements for button in ComponentNode(part).find_buttons(label)
        ]

    @property
    def event(self):
        return self.props["data-event"], json.loads(self.props["data-payload"])

    def get_row_event(self, row_index):
        assert self.props["eventListeners"]["rowClicked"]
        return self.props["rowData"][row_index]["click"]

    @property
    def class_names(self):
        return (self.props.get("className") or "").split()

    @property
    def text(self):
        """The visible text, excluding hints and inactive "if-stale" badges."""
        if self.props.get("hidden") or {"if-stale", "hint"} & set(self.class_names):
            return ""
        parts = _flatten_children(self.props.get("children"))
        words = (
            ComponentNode(part).text if isinstance(part, dict) else str(part) for part in parts
        )
        return " ".join(" ".join(words).split())

    @property
    def is_marked_stale(self):
        return bool(self.find_by_class("is-stale")) or "stale" in self.text.lower()

    def apply_changes(self, changes):
        """Apply `changes` like `set_props`. An unknown component id raises KeyError."""
        nodes_by_id = {}
        for component_id, props in json.loads(to_json_bytes(changes)):
            if component_id not in nodes_by_id:
                nodes_by_id = {node.props.get("id"): node for node in self.iter_nodes()}
            nodes_by_id[component_id].props.update(props)
            if "children" in props:
                nodes_by_id |= {
                    node.props.get("id"): node for node in nodes_by_id[component_id].iter_nodes()
                }


def _flatten_children(children):
    if isinstance(children, list):
        return [part for child in children for part in _flatten_children(child)]
    return [] if children is None else [children]


def _resolve_deferred_props(value):
    if isinstance(value, DeferredProp):
        return _resolve_deferred_props(value.compute())
    if isinstance(value, Component):
        json_data = value.to_plotly_json()
        return json_data | {
            "props": {
                name: _resolve_deferred_props(item) for name, item in json_data["props"].items()
            }
        }
    return (
        [_resolve_deferred_props(item) for item in value]
        if isinstance(value, list | tuple)
        else value
    )
