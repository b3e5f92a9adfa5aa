import networkx as nx
import numpy as np
import pytest

from benchmarks.complexes_data import (
    build_minimal_dataset,
    build_numbered_network,
    generate_planted_network,
    generate_random_network,
    iter_random_networks,
    run_until_q_values,
)
from cofunction.engine.complexes import null_models, significance
from cofunction.engine.complexes.null_models import Rewirer
from cofunction.engine.complexes.scoring import compute_excess_support, compute_support
from cofunction.engine.complexes.settings import ComplexSettings
from tests.complexes.factories import (
    build_clique_edges,
    build_network,
    build_test_groups,
    build_two_cluster_network,
    run_detection,
)


def count_triangles(graph):
    return sum(nx.triangles(graph).values()) / 3


def test_rewiring_keeps_degrees_and_weights():
    rng = np.random.default_rng(0)
    network = generate_random_network(200, 1_500, rng, heavy_tailed=True, weighted=True)
    rewired_network = Rewirer(network, np.zeros(len(network), dtype=bool)).rewire_edges(rng)
    dense_adjacency = rewired_network.adjacency.toarray()
    assert (dense_adjacency == dense_adjacency.T).all() and not dense_adjacency.diagonal().any()
    assert np.count_nonzero(dense_adjacency, axis=1).tolist() == network.degree.tolist()
    assert sorted(rewired_network.adjacency.data) == sorted(network.adjacency.data)


def test_rewiring_mixes_as_well_as_many_swaps_by_networkx():
    rng = np.random.default_rng(0)
    network = generate_planted_network(300, 2_500, rng)
    graph = nx.from_scipy_sparse_array(network.adjacency)
    original_count, expected_counts = count_triangles(graph), []
    for seed in range(3):
        expected_counts.append(count_triangles(nx.double_edge_swap(graph, 10_000, 100_000, seed)))
    rewired_networks = (
        Rewirer(network, np.zeros(len(network), dtype=bool)).rewire_edges(rng) for _ in range(5)
    )
    actual_counts = [
        count_triangles(nx.from_scipy_sparse_array(rewired_network.adjacency))
        for rewired_network in rewired_networks
    ]
    assert original_count > 2 * np.mean(expected_counts)
    assert np.mean(actual_counts) == pytest.approx(np.mean(expected_counts), rel=0.08)


def test_excess_support_subtracts_the_baseline_per_pair():
    actual = compute_excess_support(
        build_test_groups([range(4), range(4, 8)], 8), compute_support(build_two_cluster_network())
    )
    # Each test vector is 2 × internal support / group size.
    assert actual == pytest.approx([2 * 2.841641 - 6 * 0.05, 2 * 2.087836 - 6 * 0.05], abs=1e-5)


def test_q_values_match_the_test_vector():
    groups = build_test_groups([[index] for index in range(5)], 5)
    null_values = np.array([6.0, 3.0, 3.0, 2.5, 2.5, 2.5, 1.0])
    actual = significance.compute_q_values(
        groups, np.array([9.0, 5.0, 5.0, 2.0, -1.0]), null_values, 10
    )
    assert actual == pytest.approx([2 / 30, 2 / 30, 2 / 30, 7 / 40, 1])


def test_help_text_states_the_rewiring_range():
    help_text = ComplexSettings.model_fields["rewirings"].description
    assert (
        f"from {null_models.MAX_REWIRINGS} " in help_text
        and f"down to {significance.REWIRING_BATCH_SIZE} " in help_text
    )


def test_copies_of_a_complex_do_not_lower_its_q_value():
    duplicate_groups = build_test_groups([[0, 1, 2]] * 3, 3)
    assert significance.compute_q_values(
        duplicate_groups, np.array([3.0, 2.0, 1.0]), np.empty(0), 20
    ) == pytest.approx(0.05)


def test_false_positive_rate_is_low_on_random_networks():
    false_positives = dict.fromkeys(["recommended", "byy-bmf", "mcl"], 0)
    networks = [
        network
        for _, network in iter_random_networks(70, np.random.default_rng(1))
        if network.edge_count < 1_500
    ]
    for seed, network in enumerate(networks[:30]):
        snapshot = run_until_q_values(
            build_minimal_dataset(network), methods=tuple(false_positives), seed=seed, rewirings=20
        )
        for method in false_positives:
            false_positives[method] += snapshot.summary.methods[method].confident > 0
    assert len(networks) >= 30
    assert max(false_positives.values()) <= 1


def test_a_planted_complex_is_confident_and_stable_in_noise():
    noise_network = generate_random_network(
        200, 500, np.random.default_rng(0), heavy_tailed=False, weighted=False
    )
    network = build_network(
        200, [*zip(*noise_network.get_edges()[:2], strict=True), *build_clique_edges(range(8))]
    )
    tables = run_detection(build_minimal_dataset(network)).tables
    assert tables["complexes"].query("confident")["complex"].tolist() == [1]
    stability = tables["members"].query("complex == 1").set_index("protein")["stability"]
    assert (stability[[f"P{index}" for index in range(8)]] == 1).all()
    mcl_members = run_detection(build_minimal_dataset(network), methods=("mcl",)).tables["members"]
    assert mcl_members.query("complex > 1")["stability"].mean() < 0.85


def test_retained_members_come_from_the_best_matching_group():
    groups = build_test_groups([[0, 1, 2, 3], [4, 5, 6]], 11)
    rerun_groups = build_test_groups([[0], [1, 2, 3], [0, 1, 2, 3, 7, 8, 9, 10], [5], [6]], 11)
    assert significance.mask_retained_members(groups, rerun_groups).tolist() == [
        False,
        True,
        True,
        True,
        False,
        False,
        False,
    ]


def test_proteins_with_uniformly_strong_edges_are_not_confident():
    rng = np.random.default_rng(5)
    sources, targets, _ = generate_random_network(
        300, 10_000, rng, heavy_tailed=False, weighted=False
    ).get_edges()
    study_bias = rng.beta(0.7, 1.5, 300)
    network = build_numbered_network(
        300, sources, targets, (study_bias[sources] * study_bias[targets]).clip(0.001)
    )
    assert not run_detection(build_minimal_dataset(network)).tables["complexes"]["confident"].any()
