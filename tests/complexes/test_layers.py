"""Tests of multi-layer networks and pull-downs."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.complexes_data import (
    build_layered_dataset,
    build_pull_down_layer,
    generate_random_network,
    simulate_pull_down,
)
from cofunction.engine.complexes.null_models import Rewirer
from cofunction.engine.complexes.preprocessing import build_layered_network
from cofunction.engine.complexes.scoring import NormalisedNetwork, add_co_prey_edges
from cofunction.engine.data.network import Layer
from tests.complexes.factories import build_clique_edges, build_network, run_detection

COMPLEXES = [range(start, start + 6) for start in range(0, 300, 6)]


def build_noise_network(edge_count, seed=0):
    return generate_random_network(
        300, edge_count, np.random.default_rng(seed), heavy_tailed=False, weighted=False
    )


def build_pull_down(**preys):
    rows = [(int(bait[1:]), prey) for bait, prey_indices in preys.items() for prey in prey_indices]
    return build_pull_down_layer(
        build_noise_network(1).proteins, pd.DataFrame(rows, columns=["bait", "prey"])
    )


@pytest.mark.parametrize("kind", ["physical", "unstated"])
def test_layer_weight_reflects_agreement_with_the_physical_layer(kind):
    true_edges = np.array(build_clique_edges(*COMPLEXES))
    is_observed = np.random.default_rng(0).random((2, len(true_edges))) < [[0.7], [0.5]]
    physical_network, genetic_network = (
        build_network(300, true_edges[edge_mask]) for edge_mask in is_observed
    )
    layers = (
        Layer("a", physical_network, kind),
        Layer("b", genetic_network, "genetic"),
        Layer("c", build_noise_network(2_000)),
    )
    weights = build_layered_network(build_layered_dataset(*layers)).adjacency
    assert weights[*physical_network.get_edges()[:2]] == pytest.approx(1)
    assert np.median(weights[*true_edges[is_observed[1] & ~is_observed[0]].T]) > 0.7
    assert np.median(weights[*build_noise_network(2_000).get_edges()[:2]]) < 0.05


@pytest.mark.parametrize(("kind", "expected_layers"), [("physical", ()), ("genetic", ("b",))])
def test_summary_lists_weighted_layers(kind, expected_layers):
    layers = (
        Layer("a", build_noise_network(300), "physical"),
        Layer("b", build_noise_network(300, seed=1), kind),
    )
    assert run_detection(build_layered_dataset(*layers)).summary.weighted_layers == expected_layers


def test_preys_are_linked_by_two_shared_baits_but_not_by_one():
    layer = build_pull_down(P0=[2, 3, 4], P1=[2, 3])
    adjacency = add_co_prey_edges(
        NormalisedNetwork.from_network(layer.network), np.arange(300) < 2
    ).adjacency
    assert (adjacency[2, 3], adjacency[2, 4], adjacency[0, 1]) == (pytest.approx(0.5), 0, 0)


def test_rewiring_never_joins_two_preys():
    rng = np.random.default_rng(0)
    pairs = simulate_pull_down(build_noise_network(1_500), rng, 0.2, 1)
    network, is_bait = (
        build_pull_down_layer(build_noise_network(1).proteins, pairs).network,
        np.isin(range(300), pairs["bait"]),
    )
    rewired_network = Rewirer(network, is_bait).rewire_edges(rng)
    sources, targets, _ = rewired_network.get_edges()
    assert (is_bait[sources] | is_bait[targets]).all() and (
        rewired_network.degree == network.degree
    ).all()
    assert rewired_network.adjacency.multiply(network.adjacency).nnz < network.adjacency.nnz / 3


def test_pull_down_alone_clusters_preys_with_shared_baits():
    other_baits = {f"P{bait}": range(10 * bait, 10 * bait + 10) for bait in range(3, 20)}
    snapshot = run_detection(
        build_layered_dataset(
            build_pull_down(P0=range(20, 26), P1=range(20, 26), P2=range(20, 26), **other_baits)
        )
    )
    (complex_row,) = snapshot.tables["complexes"].query("confident").itertuples()
    assert (complex_row.size, complex_row.baits) == (9, "P0, P1, P2")
    assert "Lay it over a public network" in " ".join(snapshot.summary.notes)


def test_preys_are_clustered_by_public_network_edges():
    public_layer = Layer(
        "Public",
        build_network(
            300, [*build_clique_edges(*COMPLEXES), *np.c_[build_noise_network(300).get_edges()[:2]]]
        ),
        "physical",
    )
    dataset = build_layered_dataset(
        public_layer, build_pull_down(P299=[*range(12), *range(20, 290, 30)])
    )
    tables = run_detection(dataset).tables
    members = tables["members"].query("complex <= 2").groupby("complex")["protein"].agg(set)
    assert sorted(members, key=min) == [
        {f"P{index}" for index in [*member_indices, 299]} for member_indices in COMPLEXES[:2]
    ]
    assert tables["complexes"][:2][["confident", "baits"]].values.tolist() == [[True, "P299"]] * 2
    assert set(tables["members"].query("bait")["protein"]) == {"P299"}


def test_bait_complex_also_in_the_full_network_is_deduplicated():
    bait, *preys = COMPLEXES[0]
    edges = [*build_clique_edges(*COMPLEXES), *np.c_[build_noise_network(300).get_edges()[:2]]]
    public_layer = Layer("Public", build_network(300, edges), "physical")
    tables = run_detection(
        build_layered_dataset(public_layer, build_pull_down(**{f"P{bait}": preys}))
    ).tables
    members = tables["members"].groupby("complex")["protein"].agg(frozenset)
    assert members.is_unique and members[1] == {f"P{index}" for index in COMPLEXES[0]}
    assert tables["complexes"]["confident"][0]
    assert tables["members"].query("complex == 1")["stability"].min() > 0.8
