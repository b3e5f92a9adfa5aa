"""Hit list statistics, checked against reference implementations and on random lists."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from cofunction.engine.data.network import Network
from cofunction.engine.subjects.hit_list.statistics import (
    build_rank_masks,
    compute_connectivity,
    compute_enrichment,
    compute_upper_tail,
    find_representatives,
)


def build_set_matrix(members, protein_count):
    return sparse.csr_array(
        np.array([np.isin(np.arange(protein_count), row) for row in members], np.int32)
    )


@given(st.integers(1, 5000), st.floats(0, 1), st.floats(0, 1))
def test_upper_tail_matches_scipy(population_size, sample_fraction, set_fraction):
    sample_size, set_size = (
        int(sample_fraction * population_size),
        int(set_fraction * population_size),
    )
    counts = np.linspace(
        max(0, sample_size + set_size - population_size), min(sample_size, set_size), 12
    ).astype(int)
    expected = stats.hypergeom.sf(counts - 1, population_size, set_size, sample_size)
    assert compute_upper_tail(counts, sample_size, set_size, population_size) == pytest.approx(
        expected, rel=1e-8, abs=1e-300
    )


def test_empty_list_has_zero_fold_enrichment():
    list_masks = np.transpose([np.zeros(10, bool), np.arange(10) >= 8])
    table = compute_enrichment(
        build_set_matrix([range(3)], 10), list_masks, np.ones(10, bool)
    ).table
    assert table.loc[0, ["hits", "fold", "p_value"]].tolist() == [0, 0, 1]


def test_p_and_q_values_match_fisher_and_benjamini_hochberg():
    rng = np.random.default_rng(0)
    members = rng.random((60, 400)) < rng.uniform(0.03, 0.4, (60, 1))
    background = rng.random(400) < 0.8
    hits = background & (rng.random(400) < 0.1 + 0.5 * members[0])
    table, _ = compute_enrichment(sparse.csr_array(members.astype(int)), hits[:, None], background)
    tables = [pd.crosstab(row[background], hits[background]) for row in members]
    p_values = [
        stats.fisher_exact(contingency_table, alternative="greater").pvalue
        for contingency_table in tables
    ]
    assert table["p_value"].tolist() == pytest.approx(p_values, rel=1e-9, abs=0)
    assert table["q_value"].tolist() == pytest.approx(
        stats.false_discovery_control(p_values), rel=1e-9, abs=0
    )


def test_ranked_enrichment_controls_false_positives_and_detects_signal():
    rng, background = np.random.default_rng(0), np.ones(1000, dtype=bool)
    sets = build_set_matrix([rng.choice(1000, 40) for _ in range(30)], 1000)

    def compute_q_values(scores):
        return compute_enrichment(sets, build_rank_masks(scores), background).table["q_value"]

    assert (
        np.mean([compute_q_values(rng.normal(size=1000)).min() <= 0.05 for _ in range(200)]) <= 0.05
    )
    assert compute_q_values(rng.normal(size=1000) + sets[[0]].toarray()[0])[0] < 0.001


@given(st.lists(st.sampled_from([0.0, 1.0, 2.0, np.inf, np.nan]), max_size=60))
def test_rank_masks_preserve_ties_and_are_proper_subsets(values):
    scores = np.array([0.0, 1.0, *values])
    list_masks = build_rank_masks(scores)
    assert list_masks.shape[1] and not list_masks[np.isnan(scores)].any()
    for mask in list_masks.T:
        assert scores[mask].min() > np.nanmax(scores[~mask])


@pytest.mark.parametrize(
    ("passes_bonferroni", "expected_representatives"), [(True, [0, 0, 2, 3]), (False, [0, 0, 0, 3])]
)
def test_similar_set_is_collapsed_and_subset_only_if_failing_bonferroni(
    passes_bonferroni, expected_representatives
):
    base_set, similar_set, subset, distinct_set = range(30), range(5, 32), range(8), range(28, 40)
    hits = build_set_matrix([base_set, similar_set, subset, distinct_set], 100)
    assert (
        find_representatives(hits, np.full(4, passes_bonferroni)).tolist()
        == expected_representatives
    )


@pytest.fixture(scope="module")
def hub_network():
    """A Chung-Lu random network with hubs, in which edge probability depends only on degree."""
    graph = nx.expected_degree_graph(300 / np.arange(1, 601) ** 0.7, seed=0, selfloops=False)
    return Network.from_pairs(pd.Index(np.arange(600)), *np.array(graph.edges).T), graph


def test_connectivity_controls_false_positives_for_hubs(hub_network):
    network, graph = hub_network
    rng, p_values = np.random.default_rng(0), []
    for _ in range(100):
        hits = rng.choice(600, 30, replace=False, p=network.degree / network.degree.sum())
        connectivity = compute_connectivity(
            network, np.isin(np.arange(600), hits), np.ones(600, bool), rng
        )
        assert connectivity.edges == graph.subgraph(hits).number_of_edges()
        p_values.append(connectivity.p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.08


def test_connectivity_is_none_when_hits_equal_background(hub_network):
    hits = np.arange(600) < 50
    assert compute_connectivity(hub_network[0], hits, hits, np.random.default_rng(0)) is None
