"""The workspace's data sets: their list, its event handlers, and their import reports."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from dash import dcc, html

from ....engine.data.dataset import Dataset
from ....engine.data.importing.options import strip_cli_hints
from ....engine.data.report import ImportReport, ReportEntry
from ....engine.errors import InputError
from ....engine.formatting import format_count
from ....engine.runs.records import MAX_NAME_LENGTH, format_local_time
from ....engine.runs.workspace import SAMPLE_ID
from ...components import widgets
from ...components.widgets import render_button, render_hint
from ...export.tables import encode_tsv
from ...state.actions import open_dataset
from ...state.messages import EVENTS, EXPORTS, MessageType
from ...state.request_context import RequestContext
from ...state.ui_state import UIState


def render_dataset_list(context: RequestContext) -> html.Section:
    workspace = context.services.workspace
    run_counts = Counter(run.dataset for run in workspace.list_runs())
    names = workspace.list_datasets()
    rows = [_render_row(context, key, name, run_counts[key]) for key, name in names.items()]
    return html.Section([html.H2("Your data sets"), html.Div(rows, id="data-list")])


@EVENTS.register("show_report")
def show_report(context: RequestContext, *, dataset_id: str) -> UIState:
    return context.state.update_page_state(report=dataset_id)


@EVENTS.register("begin_renaming")
def begin_renaming(context: RequestContext, *, dataset_id: str) -> UIState:
    return context.state.update_page_state(renaming=dataset_id)


@EVENTS.register("rename_dataset")
def rename_dataset(context: RequestContext, *, dataset_id: str, name: str) -> UIState:
    context.services.workspace.rename_dataset(dataset_id, name)
    return context.state.update_page_state(renaming="")


@EVENTS.register("delete_dataset")
def delete_dataset(context: RequestContext, *, dataset_id: str) -> UIState:
    context.services.runner.delete_dataset(dataset_id)
    if dataset_id != context.state.dataset_id:
        return context.state
    state = UIState.create_initial(SAMPLE_ID)
    return state.replace_fields(page="data", page_state=context.state.page_state)


def _render_row(context: RequestContext, dataset_id: str, name: str, run_count: int) -> html.Div:
    def render_action(title: str, event: MessageType, confirm: str = "") -> html.Button:
        aria = widgets.build_aria(label=f"{title} {name}")
        return render_button(title, event(dataset_id=dataset_id), confirm=confirm, **aria)

    title: Any = html.B(name)
    runs, state = format_count(run_count, "run"), context.state
    details = [runs, "open now"] if dataset_id == state.dataset_id else [runs]
    actions = [render_action("Open", open_dataset), render_action("Report", show_report)]
    if dataset_id != SAMPLE_ID:
        metadata = context.services.workspace.get_metadata(dataset_id)
        if name == metadata.name:
            details.insert(0, f"added {format_local_time(metadata.added)}")
        question = f"Delete “{name}”{f' and its {runs}' if run_count else ''} for good?"
        actions.append(render_action("Rename", begin_renaming))
        actions.append(render_action("Delete", delete_dataset, question))
        if state.page_state.get("renaming") == dataset_id:
            box = dcc.Input(metadata.name, id="new-name", maxLength=MAX_NAME_LENGTH, autoFocus=True)
            title = widgets.render_field(
                rename_dataset, "name", box, "New name", dataset_id=dataset_id
            )
            actions = [render_button("Done", begin_renaming(dataset_id=""))]
    description = html.Div([title, render_hint(" · ".join(details))], className="grow")
    return html.Div([description, html.Div(actions, className="action")], className="data-row")


def render_import_report(context: RequestContext, dataset_id: str) -> list:
    workspace = context.services.workspace
    heading = html.H2(f"Import report: {workspace.list_datasets()[dataset_id]}")
    try:
        dataset = workspace.load_dataset(dataset_id)
    except InputError as error:
        return [heading, html.P(str(error), className="data-warning")]
    sources, sections = {source["file"]: source for source in dataset.sources}, []
    for name, entries in dataset.report.group_by_file().items():
        title = [name, html.Span(_format_source(sources.get(name, {})), className="reading")]
        rows = [_render_entry(dataset_id, index, entry) for index, entry in entries]
        table = html.Table(html.Tbody(rows), className="small-table import-report")
        sections.append(widgets.render_collapsible(title, table, open=dataset_id != SAMPLE_ID))
    texts = map(strip_cli_hints, dataset.report.warnings)
    warnings = [html.P(text, className="data-warning") for text in texts]
    event = export_report_lists(dataset_id=dataset_id)
    link = render_button("Download all lists (TSV)", event, "link")
    return [heading, *warnings, _render_layers(dataset), *sections, link]


@EXPORTS.register("export_report_lists")
def export_report_lists(
    context: RequestContext, *, dataset_id: str, entry: int | None = None
) -> tuple[str, bytes]:
    report = context.services.workspace.load_dataset(dataset_id).report
    if entry is not None:
        report = ImportReport(report.entries[entry : entry + 1])
    return "import-report.tsv", encode_tsv(report.lists())


def _render_layers(dataset: Dataset) -> html.Div:
    lines = []
    for layer in dataset.layers:
        kind = "kind not stated" if layer.kind == "unstated" else layer.kind
        details = [format_count(layer.network.edge_count, "edge"), kind, *["your own"] * layer.own]
        lines.append(render_hint(f"Layer “{layer.name}”: {', '.join(details)}"))
    return html.Div(lines)


def _format_source(source: Mapping[str, Any]) -> str:
    parts = (source.get(key, "").replace("_", " ") for key in ("role", "format", "release"))
    return " · ".join(filter(None, parts))


def _render_entry(dataset_id: str, index: int, entry: ReportEntry) -> html.Tr:
    count = "" if entry.count is None else f"{entry.count:,}"
    text = [strip_cli_hints(entry.text), html.Span(entry.format_examples(), className="muted")]
    link = render_button("List", export_report_lists(dataset_id=dataset_id, entry=index), "link")
    cells: list[Any] = [entry.outcome.capitalize(), count, text, link if entry.items else ""]
    return html.Tr([html.Td(cell) for cell in cells])
