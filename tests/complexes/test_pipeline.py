import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks.complexes_data import (
    build_minimal_dataset,
    compute_groups,
    generate_planted_network,
)
from cofunction.engine import concurrency
from cofunction.engine.complexes.inflation import compute_modularity, sweep_inflation
from cofunction.engine.complexes.pipeline import find_complexes
from cofunction.engine.complexes.settings import ComplexSettings
from cofunction.engine.data.sample import EXAMPLE_PARENT, load_small_sample
from cofunction.engine.errors import InputError
from tests.complexes.factories import (
    METHODS,
    build_clique_edges,
    build_network,
    get_last_snapshot,
    run_detection,
    to_member_lists,
)

MULTI_METHOD_SETTINGS = {"methods": ("byy-bmf", "mcl", "recommended"), "parent": EXAMPLE_PARENT}
TRIANGLES = [range(start, start + 3) for start in range(0, 60, 3)]


@pytest.fixture(scope="module")
def snapshots(sample):
    """Every snapshot, with its output built before the job advances."""
    snapshots = find_complexes(sample, ComplexSettings(**MULTI_METHOD_SETTINGS))
    return [snapshot for snapshot in snapshots if snapshot.output]


def test_members_are_reported_before_q_values_and_stability(snapshots):
    early_tables = next(
        snapshot for snapshot in snapshots if len(snapshot.summary.methods) == 3
    ).tables
    final_tables = snapshots[-1].tables
    assert early_tables["complexes"][["q_value", "confident"]].isna().all(axis=None)
    assert early_tables["members"]["stability"].isna().all()
    assert final_tables["complexes"]["q_value"].between(0, 1).all()
    assert final_tables["members"]["stability"].between(0, 1).all()
    assert (
        early_tables["members"]
        .drop(columns="stability")
        .equals(final_tables["members"].drop(columns="stability"))
    )
    progress = [snapshot.progress for snapshot in snapshots]
    assert progress == sorted(progress) and progress[-1] == 1


def test_harmony_is_reported_incrementally(snapshots):
    lengths = [
        len(snapshot.tables["search"]) for snapshot in snapshots if "search" in snapshot.tables
    ]
    assert (lengths[0], lengths[-1]) == (1, ComplexSettings().restarts)
    search = snapshots[-1].tables["search"]
    assert search["best_harmony"].equals(search["harmony"].cummax())


def test_tables_and_summary_are_consistent(snapshots):
    summary, tables = snapshots[-1].summary, snapshots[-1].tables
    for method, complexes in tables["complexes"].groupby("method"):
        members = tables["members"].query("method == @method").groupby("complex")["symbol"]
        assert complexes["members"].tolist() == [", ".join(sorted(names)) for _, names in members]
        assert complexes["score"].is_monotonic_decreasing
        assert complexes["confident"].tolist() == [
            q <= 0.05 and rate >= 1 / 3 for q, rate in complexes[["q_value", "match_rate"]].values
        ]
        counts = summary.methods[method]
        assert (counts.complexes, counts.confident) == (
            len(complexes),
            complexes["confident"].sum(),
        )
        assert counts.clustered == members.obj.nunique()


def test_exosome_is_detected_in_the_sample(snapshots):
    complexes = snapshots[-1].tables["complexes"].query("method == 'recommended'")
    exosome = complexes[complexes["members"].str.contains("EXOSC4")].iloc[0]
    assert exosome["confident"] and "exosome" in exosome["match"]
    assert "exo" in exosome["enriched"]


def test_result_is_independent_of_other_methods_and_thread_count(sample, monkeypatch):
    # Copy the data set for each run, because search results are cached per `Dataset` instance.
    small_dataset = replace(load_small_sample(), known_complexes=sample.known_complexes)
    combined_tables = run_detection(replace(small_dataset), **MULTI_METHOD_SETTINGS).tables
    monkeypatch.setattr(concurrency, "THREAD_COUNT", 1)
    for method in MULTI_METHOD_SETTINGS["methods"]:
        single_tables = run_detection(
            replace(small_dataset), methods=(method,), parent=EXAMPLE_PARENT
        ).tables
        for name in ("members", "complexes", "enrichment", "evaluation"):
            method_rows = combined_tables[name].query("method == @method").reset_index(drop=True)
            pd.testing.assert_frame_equal(single_tables[name], method_rows, check_exact=True)


def test_seed_changes_the_search_trace(sample, snapshots):
    other_snapshot = run_detection(sample, methods=("byy-bmf",), parent=EXAMPLE_PARENT, seed=1)
    assert not other_snapshot.tables["search"].equals(snapshots[-1].tables["search"])


@pytest.mark.parametrize(
    ("network", "expected_complexes", "expected_confident"),
    [
        pytest.param(build_network(1, []), 0, 0, id="one protein"),
        pytest.param(build_network(5, []), 0, 0, id="no edges"),
        pytest.param(build_network(2, [(0, 1)]), 0, 0, id="two proteins"),
        pytest.param(build_network(5, [(0, 1)]), 0, 0, id="one edge"),
        pytest.param(build_network(9, build_clique_edges(range(9))), 1, 0, id="clique"),
        pytest.param(
            build_network(60, build_clique_edges(*TRIANGLES)), 20, 20, id="small components"
        ),
        pytest.param(
            build_network(60, build_clique_edges(*TRIANGLES), 0.15), 20, 20, id="equal low weights"
        ),
    ],
)
def test_degenerate_networks_give_expected_counts(network, expected_complexes, expected_confident):
    final_snapshot = run_detection(build_minimal_dataset(network), methods=METHODS, restarts=3)
    method_counts = final_snapshot.summary.methods
    for method in ("recommended", "mcl"):
        assert (method_counts[method].complexes, method_counts[method].confident) == (
            expected_complexes,
            expected_confident,
        )
    assert all(counts.confident <= expected_confident for counts in method_counts.values())
    assert json.loads(json.dumps(final_snapshot.summary.model_dump(), allow_nan=False))["verdict"]
    assert (
        {"members", "complexes"} <= set(final_snapshot.tables) <= {"members", "complexes", "search"}
    )
    assert any("no annotations" in note for note in final_snapshot.summary.notes)
    assert (
        get_last_snapshot(
            sweep_inflation(build_minimal_dataset(network), ComplexSettings())
        ).summary.best
        is None
    )


def test_star_graph_is_not_a_complex():
    star = build_network(400, [(0, leaf) for leaf in range(1, 400)])
    method_counts = run_detection(
        build_minimal_dataset(star), methods=("recommended", "mcl")
    ).summary.methods
    assert (method_counts["recommended"].complexes, method_counts["mcl"].confident) == (0, 0)


def test_network_without_edges_gives_empty_tables(sample):
    dataset = replace(sample, network=sample.network.replace_weights(0.0))
    final_snapshot = run_detection(dataset, **MULTI_METHOD_SETTINGS)
    assert final_snapshot.tables["members"].empty and final_snapshot.tables["enrichment"].empty
    assert "no interactions" in final_snapshot.summary.notes[0]
    assert (final_snapshot.tables["evaluation"]["acc"] == 0).all()


def test_spectral_finds_separate_cliques():
    members = [list(range(0, 6)), list(range(6, 11)), list(range(11, 15))]
    assert (
        to_member_lists(
            compute_groups("spectral", build_network(100, build_clique_edges(*members)))
        )
        == members
    )


def test_spectral_rejects_a_large_network():
    with pytest.raises(InputError, match="at most 3,000 proteins"):
        run_detection(build_minimal_dataset(build_network(3_001, [(0, 1)])), methods=METHODS)


def test_the_inflation_sweep_agrees_with_single_runs(sample):
    settings = {"methods": ("mcl",), "parent": EXAMPLE_PARENT, "inflation": 2.3}
    table = get_last_snapshot(sweep_inflation(sample, ComplexSettings(**settings))).tables[
        "inflation"
    ]
    row, single_tables = (
        table.set_index("inflation").loc[2.3],
        run_detection(sample, **settings).tables,
    )
    assert row["complexes"] == len(single_tables["complexes"])
    assert row["mmr"] == pytest.approx(single_tables["evaluation"]["mmr"][0])
    assert table["inflation"].is_monotonic_increasing


def test_modularity_equals_networkx():
    network = generate_planted_network(200, 900, np.random.default_rng(0))
    groups = compute_groups("mcl", network)
    expected = nx.community.modularity(
        nx.from_scipy_sparse_array(network.adjacency), to_member_lists(groups)
    )
    assert compute_modularity(network, groups) == pytest.approx(expected)
