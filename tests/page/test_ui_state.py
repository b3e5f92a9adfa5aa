"""`UIState`, its query string encoding and the job settings derived from it."""

import pytest

from cofunction.dashboard.frames import apply_events
from cofunction.dashboard.state.actions import start_runs
from cofunction.dashboard.state.bookmarks import QueryStringCodec
from cofunction.dashboard.state.events import set_display_options, update_settings
from cofunction.dashboard.state.restoration import build_view_model
from cofunction.dashboard.state.ui_state import UIState
from cofunction.engine.errors import InputError
from cofunction.engine.function.settings import PredictSettings
from tests.page.conftest import TERM_SETTINGS, build_query_string
from tests.page.simulated_user import SimulatedUser
from tests.runs.synthetic_data import PROTEINS


@pytest.fixture
def codec(tmp_path):
    return QueryStringCodec(tmp_path / "lists")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        TERM_SETTINGS,
        {"model": "paper"},
        {"model": "paper", "tau2": (2.0, 2.0), "beta": (0.0, 0.5), "binary": True, "seed": 7},
        {"parent": "a name & more", "min_weight": 0.7, "inflation": 3.4, "search": "leiden"},
        {"without_layers": ("Ours, new", "a&b=c"), "score_outside": False},
    ],
)
def test_query_string_round_trips_settings(codec, settings):
    state = UIState(
        dataset_id="sample", page="complexes", run_ids=("0123456789abcdef",)
    ).update_settings(**settings)
    decoded_state = codec.decode_state(codec.encode_state(state), "other")
    assert decoded_state == state
    assert {name: decoded_state.get_setting(name) for name in settings} == settings


@pytest.mark.parametrize("text", ["ADE5,7", " a+b #%20\r\n\tMüller & =?", "\n".join(PROTEINS * 50)])
def test_query_string_is_short_and_round_trips_any_text(codec, text):
    state = UIState(
        dataset_id="sample",
        list_text=text,
        search_text=text,
        selected_proteins=(text, "b"),
        page_state={"k": text},
    )
    assert codec.decode_state(codec.encode_state(state), "other") == state
    assert len(codec.encode_state(state)) < 2000


def test_invalid_query_value_error_names_field(codec):
    with pytest.raises(InputError, match="inflation"):
        codec.decode_state("?page=function&inflation=99", "sample")


@pytest.mark.parametrize(
    ("parameter", "expected_message"),
    [
        ("parent=no such term", "no such term"),
        ("tab=nowhere", "nowhere"),
        ("isolated=first", "first"),
        ("method=magic&page=complexes", "magic"),
        ("without_layers=absent", "absent"),
        ("kept=" + "0" * 24, "another workspace"),
    ],
)
def test_invalid_query_string_notice_includes_cause(manual_services, parameter, expected_message):
    assert (
        expected_message
        in SimulatedUser(
            manual_services, f"{build_query_string(manual_services.default_dataset)}&{parameter}"
        ).notice
    )


def test_default_controls_match_api_defaults(synthetic_dataset):
    view_model = build_view_model(synthetic_dataset).replace_state(
        UIState(dataset_id="").update_settings(**TERM_SETTINGS)
    )
    assert view_model.build_settings("predict") == PredictSettings(**TERM_SETTINGS)
    for slot_name in ("predict", "tune", "releases", "mcl", "byy-bmf", "inflation", "predict-all"):
        non_default_values = view_model.build_settings(slot_name).model_dump(exclude_defaults=True)
        assert non_default_values.keys() <= {
            *TERM_SETTINGS,
            *view_model.slots[slot_name].fixed_settings,
        }


def test_a_list_can_replace_the_target(synthetic_dataset):
    state = UIState(
        dataset_id="", list_text="p001 P002 nothing", list_is_target=True
    ).update_settings(**TERM_SETTINGS)
    settings = build_view_model(synthetic_dataset).replace_state(state).build_settings("predict")
    assert (settings.target, settings.positives, settings.proteins) == (None, ("P001", "P002"), ())
    with pytest.raises(InputError, match="Paste"):
        build_view_model(synthetic_dataset).replace_state(
            state.replace_fields(list_text="")
        ).build_settings("predict")


def test_invalid_number_is_reported_and_state_is_unchanged(user):
    initial_state = user.state
    assert "Folds" in user.enter_text("control-folds", "1").notice
    assert user.state == initial_state
    assert user.enter_text("control-folds", "5").state.get_setting("folds") == 5


def test_target_is_retained_only_under_ancestor_parent(user):
    assert (
        user.click_button("↑ biological_process").state.get_setting("target")
        == TERM_SETTINGS["target"]
    )
    assert user.click_button("↓ process 2").state.get_setting("target") is None
    assert "target" in user.click_button("Run").notice
    assert not user.runner.active_task_ids


def test_invalid_setting_skips_later_run_but_not_pure_events(user):
    events = [
        update_settings(folds=1),
        start_runs(slot_names=["predict"]),
        set_display_options(tab="trust"),
    ]
    updated_context = apply_events(user.context, events)
    assert (updated_context.state.run_ids, updated_context.state.tab) == ((), "trust")
    assert "Folds" in updated_context.notices[0]


def test_every_bookmark_key_of_0_2_0_round_trips(codec):
    query_string = (
        "?data=sample&page=complexes&subject=list&about=P1&bait=P2&run=a&run=b&method=mcl"
        "&colour_by=complex&tab=trust&selected=P3&selected=P4&around=P5&isolated=2&theme=GO:1"
        "&list_text=P6&list_is_target=True&colour_column=c&size_column=s&rows=all&filter=x"
        "&label_text=P7&hidden=k1&width=single&inflation=3.0&hits=%7B%22connectors%22:3%7D"
        "&renamed=%7B%22k2%22:%22Ours%22%7D&extra=%7B%22report%22:%22r%22%7D"
    )
    state = codec.decode_state(query_string, "other")
    assert codec.encode_state(state) == query_string
    assert (state.protein_id, state.neighbourhood_centre) == ("P1", "P5")
    assert (state.table_key, state.search_text, state.selected_term) == ("all", "x", "GO:1")
