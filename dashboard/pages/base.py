"""The interfaces that each page, and each subject of the explorer, implements."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from flask import Flask

from ...engine.runs.progress import Progress
from ..state.request_context import RequestContext, Services
from ..state.view_model import ViewModel


def _get_run_progress(context: RequestContext) -> list[Progress]:
    return list(context.view_model.progress.values())


class Page(NamedTuple):
    """A page definition. The client polls while any record from `get_progress` is active.

    `register_routes` adds Flask routes.
    """

    render: Callable[[RequestContext], Any]
    get_progress: Callable[[RequestContext], Sequence[Progress]] = _get_run_progress
    register_routes: Callable[[Flask, Services], None] | None = None


class SubjectPanels(NamedTuple):
    """The explorer's renderers that differ by subject. `tabs` is keyed by `UIState.tab`."""

    render_settings: Callable[[ViewModel], list]
    tabs: Mapping[str, Callable[[ViewModel], list]]
    render_tables: Callable[[ViewModel], Any]
