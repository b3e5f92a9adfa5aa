"""Diffing of a rendered component tree against the client's current properties.

Each property of a component with an id is hashed separately. The client sends those hashes with
each request, so the server stores no per-tab state.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from dash.development.base_component import Component
from pydantic_core import to_json


@dataclass(frozen=True)
class DeferredProp:
    """A property that is expensive to compute or render, and is sent in a later frame.

    `key`, if set, must change whenever the value does. It is hashed instead of the value, so that
    `compute` is called only on a change.
    """

    compute: Callable[[], Any]
    key: Callable[[], Any] | None = None


def defer_prop(compute: Callable[[], Any], key: Callable[[], Any] | None = None) -> Any:
    """Return a `DeferredProp`, typed as `Any` so that it is accepted for any property."""
    return DeferredProp(compute, key)


@dataclass
class PropDiffer:
    """A diff accumulator: `changes` by component id, and the client's resulting `prop_hashes`."""

    previous_hashes: Mapping[str, str]
    include_deferred: bool
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)
    prop_hashes: dict[str, str] = field(default_factory=dict)

    def diff_component(self, component: Component, is_replaced: bool = False) -> None:
        """Record the changed properties. `is_replaced` means that an ancestor is sent in full."""
        properties = _get_props(component)
        component_id = properties.pop("id")
        for name, value in properties.items():
            prop_path = f"{component_id}.{name}"
            previous_hash = None if is_replaced else self.previous_hashes.get(prop_path)
            if isinstance(value, DeferredProp):
                self._diff_deferred_prop(component_id, name, value, previous_hash)
                continue
            self.prop_hashes[prop_path] = _compute_hash(value)
            is_changed = self.prop_hashes[prop_path] != previous_hash
            if is_changed and not is_replaced:
                self.changes.setdefault(component_id, {})[name] = value
            for child in _iter_components_with_id(value):
                self.diff_component(child, is_replaced=is_changed)

    def _diff_deferred_prop(
        self, component_id: str, name: str, prop: DeferredProp, previous_hash: str | None
    ) -> None:
        prop_hash = previous_hash
        if self.include_deferred:
            compute = cache(prop.compute)
            prop_hash = _compute_hash((prop.key or compute)(), is_deep=True)
            if prop_hash != previous_hash:
                self.changes.setdefault(component_id, {})[name] = compute()
        if prop_hash:
            self.prop_hashes[f"{component_id}.{name}"] = prop_hash


def to_json_bytes(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=_to_serialisable)


def _compute_hash(value: Any, is_deep: bool = False) -> str:
    def serialise_shallow(node: Any) -> Any:
        # A descendant with an id is diffed separately, so hash only its type, id and prop names.
        if isinstance(node, Component) and hasattr(node, "id"):
            return [type(node).__name__, node.id, sorted(_get_props(node))]
        return _to_serialisable(node)

    fallback = _to_serialisable if is_deep else serialise_shallow
    content = to_json(value, inf_nan_mode="null", fallback=fallback)
    return hashlib.blake2b(content, digest_size=6).hexdigest()


def _to_serialisable(value: Any) -> Any:
    if not isinstance(value, Component):
        return value.tolist()
    serialised = value.to_plotly_json()
    props = serialised["props"].items()
    eager_props = {name: prop for name, prop in props if not isinstance(prop, DeferredProp)}
    return serialised | {"props": eager_props}


def _get_props(component: Component) -> dict[str, Any]:
    return component.to_plotly_json()["props"]


def _iter_components_with_id(value: Any) -> Iterator[Component]:
    """Yield the outermost components in `value` that have an id."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _iter_components_with_id(item)
    elif isinstance(value, Component):
        if hasattr(value, "id"):
            yield value
        else:
            yield from _iter_components_with_id(getattr(value, "children", None))
