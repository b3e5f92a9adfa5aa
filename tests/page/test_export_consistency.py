"""Multi-run exports contain only the displayed runs that match the current settings."""

import base64
import json
import re

import pytest

from cofunction.dashboard.export.network import build_figure_graph
from cofunction.dashboard.export.report import build_sections
from cofunction.dashboard.state.restoration import build_view_model
from cofunction.dashboard.state.ui_state import UIState
from cofunction.engine.errors import InputError
from tests.runs.synthetic_data import PARENT, PROTEINS


def test_graphml_contains_displayed_proteins_and_omits_stale_run(user):
    graph = (
        user.run_to_completion()
        .click_button("Complexes", "page")
        .set_settings(parent=None)
        .run_to_completion()
        .export_graphml()
    )
    assert set(graph) == set(user.node_positions) == set(PROTEINS)
    assert json.loads(graph.graph["settings_mcl"])["parent"] is None
    assert not any("probability" in node for node in graph.nodes.values())
    assert "Function" in user.notice and user.notice == graph.graph["note"]


def test_graphml_includes_nodes_truncated_from_large_figure(sample):
    graph = build_figure_graph(build_view_model(sample).replace_state(UIState(dataset_id="sample")))
    assert (len(graph), len(graph.edges)) == (len(sample.network), sample.network.edge_count)


def test_workbook_contains_only_runs_of_current_parent(user):
    user.click_button("Complexes", "page").click_button("Tune", "side-tab").run_to_completion(
        "Sweep inflation"
    ).run_to_completion()
    initial_workbook = user.export_workbook()
    assert "inflation" in initial_workbook
    assert set(initial_workbook["settings"].query("setting == 'parent'")["value"]) == {PARENT}

    updated_workbook = (
        user.set_settings(parent=None, inflation=2.5).run_to_completion().export_workbook()
    )
    settings = updated_workbook["settings"].set_index(["setting", "run"])["value"]
    assert "inflation" not in updated_workbook and "Inflation sweep" in user.notice
    assert PARENT not in set(settings) and float(settings["inflation", "MCL"]) == 2.5
    # P100 has edges to three modules, so MCL may leave it unclustered.
    assert {*updated_workbook["members"].query("method == 'mcl'")["protein"], "P100"} == set(
        PROTEINS
    )


def test_export_of_only_stale_runs_suggests_rerun(user):
    user.run_to_completion().set_settings(seed=1)
    for label in ("Report", "All tables"):
        with pytest.raises(InputError, match="Run again"):
            user.export_file(label)
    assert "proteins" in user.click_button("go back to its settings").export_workbook()


def test_report_figures_are_grouped_and_labelled_by_method(user):
    user.click_button("Complexes", "page").run_to_completion().click_row("complexes-mcl", 1)
    html = user.export_file("Report")[1].decode()
    articles_with_images = [
        part for part in re.findall("(?s)<article>.*?</article>", html) if "<img" in part
    ]
    (article,) = articles_with_images
    assert re.search('class="method">([^<]*)', article)[1] == "MCL"
    images = [
        base64.b64decode(encoded_image).decode()
        for encoded_image in re.findall('base64,([^"]*)', article)
    ]
    assert len(images) == 2 and all("MCL" in image for image in images)
    assert "MCL #2:" in images[1]


def test_focused_complex_is_excluded_from_prediction_section(user):
    user.run_to_completion().send_event("focus_complex", {"method": "mcl", "complex_id": 1})
    focus_titles = {
        part.title or part.result.kind: [figure.focus_title for figure in part.figures]
        for section in build_sections(user.view_model)
        for part in section
    }
    assert focus_titles["predict"] == [None] and "MCL" in focus_titles["MCL"][-1]


def test_paper_model_notes_omit_other_annotations(user):
    assert "other annotations" in user.run_to_completion().screen["notes-predict"].text
    assert (
        "other annotations"
        not in user.set_settings(model="paper").run_to_completion().screen["notes-predict"].text
    )
