"""The All terms page: prediction accuracy per term, and the most probable new annotations."""

from collections.abc import Callable
from functools import cache, partial

from dash import html

from ...engine.function.settings import ProteomeSettings
from ...engine.settings import NetworkFilter
from ..components import results, tables
from ..components.controls import render_setting
from ..components.diffing import defer_prop
from ..components.tables import GridData, define_number_column, define_wrapped_column
from ..components.widgets import build_aria, render_button_group
from ..downloads import export_table
from ..figures.display_table import DisplayTable
from ..state.actions import open_scored_term
from ..state.events import select_table
from ..state.messages import Message
from ..state.request_context import RequestContext
from ..state.ui_state import CONTROL_FIELDS
from ..state.view_model import ViewModel
from .base import Page
from .explore.sidebar import render_network_settings

SLOT_NAME = "predict-all"
PLACEHOLDER = (
    "Press Run to predict every GO term of the chosen sizes. You will see which terms the "
    "evidence predicts well, and its best new calls."
)
_PRECISION_HELP = (
    "Average precision of the permutation test's leave-one-out scores. A run of the term gives the "
    "whole model's, which uses other annotations too."
)
_FILTER_LABELS = {"all": "All", "novel": "Not on file"}
_TERM_COLUMN_DEFS = {
    "name": define_wrapped_column(3),
    "members": define_number_column(85),
    "average_precision": define_number_column(120, headerTooltip=_PRECISION_HELP),
    "g": define_number_column(70),
    "g_lower": define_number_column(75),
    "g_upper": define_number_column(70),
    "informative": tables.define_flag_column(100, "●"),
    "candidates": define_number_column(100),
}
_PREDICTION_COLUMN_DEFS = {
    "symbol": tables.define_text_column(100),
    "name": define_wrapped_column(2, headerName="Probable function"),
    "probability": define_number_column(100),
    "lift": define_number_column(60),
    "on_file": tables.define_text_column(66, headerName="On file"),
    "reason": define_wrapped_column(3),
}


def render_page(context: RequestContext) -> html.Div:
    view = context.view_model
    controls = [
        render_setting(view, name)
        for name in ProteomeSettings.model_fields
        if name in CONTROL_FIELDS and name not in NetworkFilter.model_fields
    ]
    controls += render_network_settings(view)
    run_button = results.render_run_button("Run", [SLOT_NAME], "primary")
    sidebar = [
        html.Div(controls, id="settings", className="settings"),
        results.render_run_controls(view, context.services.runner.is_ready, run_button),
    ]
    summary = [
        results.render_stale_banner(view, SLOT_NAME),
        results.render_verdict(view, SLOT_NAME, PLACEHOLDER),
        results.render_notes(view, SLOT_NAME),
        tables.render_filter_field(view, "Filter by term or protein"),
    ]
    panels = [
        _render_panel(view, "terms", "Terms, the best predicted first", _build_term_grid),
        _render_panel(
            view, "functions", "New calls, the most probable first", _build_function_grid
        ),
    ]
    children = [
        html.Aside(sidebar, className="sidebar", **build_aria(label="Settings")),
        html.Div(summary, className="summary"),
        html.Section(panels, className="tables", **build_aria(label="Terms and calls")),
    ]
    return html.Div(children, className="all-terms")


def _render_panel(
    view: ViewModel, name: str, title: str, build_data: Callable[[ViewModel], GridData | None]
) -> html.Div:
    get_all_rows = cache(partial(build_data, view))

    def get_visible_rows() -> GridData | None:
        data = get_all_rows()
        return data and data.limit_rows()

    def format_row_count() -> str:
        if (data := get_all_rows()) is None:
            return ""
        return f"{tables.format_listed_count(data.table)} listed. Click a row to open its term."

    toolbar = [
        html.H3(title),
        html.Span(defer_prop(format_row_count), id=f"count-{name}", className="muted grow"),
        tables.render_tsv_button(f"the {name}", export_table(slot_name=SLOT_NAME, name=name)),
    ]
    if name == "functions":
        key = "novel" if view.state.table_key == "novel" else "all"
        toolbar.insert(1, render_button_group(select_table, "table_key", _FILTER_LABELS, key))
    grid = tables.render_grid(f"all-{name}", get_visible_rows, "Nothing to list.")
    return tables.render_table_panel(view, SLOT_NAME, toolbar, grid, name)


def _load_table(view: ViewModel, name: str, sort_column: str) -> DisplayTable | None:
    if (result := view.get_result(SLOT_NAME)) is None or name not in result.tables:
        return None
    table = DisplayTable.from_result(result, name)
    matches = table.search_rows(view.state.search_text, "name", "term", "symbol")
    return matches.sort_descending(sort_column)


def _build_term_grid(view: ViewModel) -> GridData | None:
    if (terms := _load_table(view, "terms", "average_precision")) is None:
        return None
    rows = terms.rows.assign(key=terms.rows["term"], doubtful=~terms.rows["informative"])
    table = terms.replace_rows(rows)
    return GridData(table, _TERM_COLUMN_DEFS, lambda row: open_scored_term(term=row["key"]))


def _build_function_grid(view: ViewModel) -> GridData | None:
    if (predictions := _load_table(view, "functions", "probability")) is None:
        return None
    if view.state.table_key == "novel":
        predictions = predictions.filter_rows(on_file="")
    rows = predictions.filter_rows(candidate=True).rows
    rows = rows.assign(key=rows["term"] + "\t" + rows["protein"])
    return GridData(predictions.replace_rows(rows), _PREDICTION_COLUMN_DEFS, _build_row_event)


def _build_row_event(row: dict) -> Message:
    term, protein = row["key"].split("\t", 1)
    return open_scored_term(term=term, protein=protein)


PAGE = Page(render_page)
