"""Renaming and hiding complexes and terms."""

from dataclasses import replace

import pytest

from cofunction.dashboard.state.subjects.hit_list import SLOT
from tests.runs.synthetic_data import get_module_proteins

HITS = get_module_proteins(0)[:10] + get_module_proteins(1)[:10]


@pytest.fixture
def hit_list_user(user):
    """A simulated user on the Complexes page of a hit list."""
    return (
        user.send_event("open_list", {"text": "\n".join(HITS)})
        .finish_runs()
        .click_button("Complexes", "page")
    )


def get_groups(user):
    return list(user.screen["network-style"].props["data"]["groups"].values())


def get_row_names(user, grid_id):
    return [row["name"] for row in user.get_rows(grid_id)]


def test_custom_complex_name_persists_across_runs(user):
    def get_renamed_members():
        complexes = user.view_model.get_table("mcl", "complexes")
        return [
            set(member_text.split(", "))
            for member_text in complexes.query("name == 'Ours'")["members"]
        ]

    user.click_button("Complexes", "page").run_to_completion().click_row("complexes-mcl")
    initial_run_ids = (
        user.enter_text("complex-name", "Ours").click_button("Hide in the picture").state.run_ids
    )
    (initial_members,) = get_renamed_members()
    assert (
        user.set_settings(seed=1).run_to_completion().reload_page().state.run_ids != initial_run_ids
    )
    assert get_renamed_members() == [initial_members] and "Ours" in get_row_names(
        user, "complexes-mcl"
    )
    assert len(get_groups(user)) == len(user.get_rows("complexes-mcl")) - 1
    user.send_event("apply_settings", {"inflation": 6}).finish_runs()
    assert get_renamed_members() in ([], [initial_members])


def test_bookmark_with_run_specific_keys_retains_custom_names(user):
    user.click_button("Complexes", "page").run_to_completion()
    run_id = user.view_model.displayed_runs["mcl"].record.id
    # The format of 0.2.0, opened on another subject than the run's.
    parameters = f"hidden={run_id}.mcl.1&renamed=%7B%22{run_id}.mcl.1%22:%22Old%22%7D"
    user.open_page(f"{user.query_string}&subject=protein&{parameters}").click_button(
        "Term", "subject"
    )
    assert get_row_names(user, "complexes-mcl")[0] == "Old"
    assert f"{run_id}.mcl" not in user.query_string
    user.click_row("complexes-mcl").enter_text("complex-name", "New")
    user.click_button("Show in the picture")
    assert get_row_names(user, "complexes-mcl")[0] == "New" and not user.state.hidden_keys


def test_hit_list_complex_can_be_renamed_and_hidden(hit_list_user):
    hit_list_user.send_event(*get_groups(hit_list_user)[0]["click"]).enter_text(
        "complex-name", "Ours"
    )
    assert get_groups(hit_list_user)[0]["name"] == "Ours"
    assert "Ours" in get_row_names(
        hit_list_user.send_event("update_hit_settings", {"connectors": "0"}).finish_runs(),
        "hits-complexes",
    )
    assert (hit_list_user.export_workbook()["hits"]["complex"] == "Ours").sum() == 10
    hit_list_user.send_event(*get_groups(hit_list_user)[0]["click"]).click_button(
        "Hide in the picture"
    )
    assert len(get_groups(hit_list_user)) == 1 and get_groups(hit_list_user)[0]["name"] != "Ours"


def test_a_term_keeps_its_name_when_a_complex_of_that_name_is_renamed(hit_list_user):
    result, shared_name = hit_list_user.view_model.get_result("hits"), "first two processes"
    colliding_tables = {
        name: table.replace("Complex 0", shared_name) for name, table in result.tables.items()
    }
    result = replace(result, tables=colliding_tables)
    terms = (
        colliding_tables["enrichment"].query("name == @shared_name").groupby("kind")["term"].first()
    )
    assert (
        SLOT.compute_group_keys(result)[terms["process"]]
        != SLOT.compute_group_keys(result)[terms["known complex"]]
    )
    tables = SLOT.rename_groups(result, {terms["process"]: "Ours"}).tables
    assert (tables["enrichment"]["name"] == "Ours").sum() == 1
    assert "Ours" in set(tables["hits"]["theme"]) - set(tables["hits"]["complex"])


def test_a_click_on_a_complex_that_is_not_enriched_selects_its_hits(hit_list_user):
    hit_list_user.send_event(
        "open_list", {"text": "\n".join(HITS + get_module_proteins(2)[:2])}
    ).finish_runs()
    hit_list_user.send_event(*get_groups(hit_list_user)[-1]["click"])
    assert set(hit_list_user.state.selected_proteins) == set(get_module_proteins(2)[:2])
