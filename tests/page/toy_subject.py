"""A complete subject in one module: the proteins with at least a given number of partners."""

import pandas as pd

from cofunction.dashboard.components.results import render_verdict
from cofunction.dashboard.components.tables import GridData
from cofunction.dashboard.components.widgets import render_button
from cofunction.dashboard.figures.network_layout import LayoutOptions
from cofunction.dashboard.figures.network_style import highlight_proteins
from cofunction.dashboard.pages.base import SubjectPanels
from cofunction.dashboard.pages.explore.tables import SubjectTable, render_subject_tables
from cofunction.dashboard.state.messages import EVENTS
from cofunction.dashboard.state.run_slots import RunSlot
from cofunction.dashboard.state.view_model import NetworkFigureSpec, Subject
from cofunction.engine.job import Job, Snapshot
from cofunction.engine.schema import ColumnSchema, Sentence, Summary, TableSchema
from cofunction.engine.settings import NetworkFilter


class HubSettings(NetworkFilter):
    min_degree: int


def find_hubs(dataset, settings):
    network = dataset.network
    hubs = pd.DataFrame({"protein": network.proteins[network.degree >= settings.min_degree]})
    summary = Summary(verdict=f"{len(hubs)} proteins are hubs.")
    yield Snapshot(1.0, "Finished", lambda: (summary, {"hubs": hubs}))


JOB = Job(
    kind="hubs",
    title="Hubs",
    settings=HubSettings,
    function=f"{__name__}:find_hubs",
    summary=Summary,
    tables={"hubs": TableSchema("Hubs", {"protein": ColumnSchema("Protein", "The hub's id.")})},
    describe_methods=lambda result: [Sentence("Hubs were selected by degree.")],
)


@EVENTS.register("set_min_degree", is_pure=True)
def set_min_degree(view, *, min_degree: int):
    return view.state.update_page_state(min_degree=str(min_degree))


def build_figure_spec(view):
    if (table := view.get_table("hubs", "hubs")) is None:
        return NetworkFigureSpec("Hubs")
    hubs = tuple(table["protein"])

    def apply_style(style, _):
        return highlight_proteins(style, hubs, "Hub", colour="#000000")

    return NetworkFigureSpec("Hubs", LayoutOptions(hubs), apply_style, view.displayed_runs["hubs"])


def build_grid(view):
    table = view.build_display_table("hubs", "hubs").add_key_column("protein")
    return GridData(table, {"protein": {}})


def restore_inputs(state, _, values):
    return state.update_settings(**values).update_page_state(min_degree=str(values["min_degree"]))


TABLES = {"all": SubjectTable("Hubs", "hubs", build_grid, "", "No protein is a hub.")}
PANELS = SubjectPanels(
    lambda _: [
        render_button(f"At least {count}", set_min_degree(min_degree=count)) for count in range(30)
    ],
    {"result": lambda view: [render_verdict(view, "hubs")]},
    lambda view: render_subject_tables(view, "hubs", TABLES, "all"),
)
SUBJECT = Subject(
    title="Hubs",
    build_slots=lambda: {"hubs": RunSlot(JOB, "Hubs")},
    build_figure_spec=build_figure_spec,
    panels=f"{__name__}:PANELS",
    add_inputs=lambda view, _, values: values | {"min_degree": view.state.page_state["min_degree"]},
    restore_inputs=restore_inputs,
    has_input=lambda view: "min_degree" in view.state.page_state,
    auto_slot="hubs",
)
