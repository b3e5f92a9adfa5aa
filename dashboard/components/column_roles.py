"""A file's schema above its first rows, with a drop-down for each column's role or type."""

import json
from typing import Any

from dash import html

from ...engine.data.importing.options import AmbiguityError, strip_cli_hints
from ...engine.data.importing.schema import ROLE_LABELS, VALUE_TYPE_LABELS, Column, FileSchema
from ..figures.formatting import truncate_text
from ..state.messages import MessageType
from .widgets import build_aria, render_button, render_hint, render_select

MAX_CELL_LENGTH = 40
MAX_COLUMNS = 300
_CHOICE_LABELS = VALUE_TYPE_LABELS | ROLE_LABELS


def render_column_roles(
    schema: FileSchema, event: MessageType, id_suffix: str, **event_data: Any
) -> html.Div:
    """Render `schema`. Each selection sends `event` with import options and `event_data`.

    `id_suffix` makes the component ids unique among the tables on a page.
    """
    prompt: Any = None
    if isinstance(schema.error, AmbiguityError):
        prompt = render_ambiguity_prompt(schema.error, event, **event_data)
    elif schema.error:
        prompt = html.P(strip_cli_hints(str(schema.error)), className="problem", role="alert")
    table = _render_table(schema, event, id_suffix, event_data) if schema.rows else None
    parts = html.Div(table, id=f"preview-{id_suffix}"), html.Div(prompt, id=f"question-{id_suffix}")
    summary = html.Div(render_hint(schema.describe()) if table else None, id=f"schema-{id_suffix}")
    return html.Div([*parts, summary], className="column-roles")


def render_ambiguity_prompt(
    error: AmbiguityError, event: MessageType, **event_data: Any
) -> html.Div:
    buttons = []
    for value, label in error.choices.items():
        # A single word may be a heading, such as pValue, so it keeps its letter case.
        label = label[:1].upper() + label[1:] if " " in label else label
        message = event(options=json.dumps({error.option: value}), **event_data)
        buttons.append(render_button(label, message))
    question = html.B(strip_cli_hints(error.question))
    return html.Div([question, html.Div(buttons, className="action")], className="question")


def _render_table(
    schema: FileSchema, event: MessageType, id_suffix: str, event_data: dict[str, Any]
) -> html.Div:
    def render_heading(column: Column) -> html.Th:
        control: Any = html.Div(_CHOICE_LABELS[column.choice], className="fixed-role")
        if schema.choices:
            edits = {c: json.dumps(schema.build_edit(column.index, c)) for c in schema.choices}
            labels = {edit: _CHOICE_LABELS[choice] for choice, edit in edits.items()}
            label = f"What column {column.name or column.index + 1} holds"
            selected, select_id = edits[column.choice], f"role-{id_suffix}-{column.index + 1}"
            control = render_select(
                event, "options", labels, selected, label, select_id, **event_data
            )
        content = html.Div(column.describe_content(), className="column-content")
        evidence = f"Why: {column.evidence}" if column.evidence else None
        return html.Th([control, content, _render_cell(column.name)], title=evidence)

    columns = schema.columns[:MAX_COLUMNS]
    classes = ["unread" * (column.role == "ignored") for column in columns]
    rows = [
        html.Tr([html.Td(_render_cell(t), className=c) for t, c in zip(row, classes, strict=False)])
        for row in schema.rows
    ]
    header = html.Thead(html.Tr(list(map(render_heading, columns))))
    table = html.Table([header, html.Tbody(rows, id=f"rows-{id_suffix}")], className="small-table")
    aria = build_aria(label="First rows")
    return html.Div(table, className="first-rows", tabIndex=0, role="group", **aria)


def _render_cell(text: str) -> html.Div:
    return html.Div(truncate_text(text, MAX_CELL_LENGTH))
