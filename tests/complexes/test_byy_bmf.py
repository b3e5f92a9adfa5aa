from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from benchmarks.complexes_data import (
    compute_groups,
    generate_planted_network,
    generate_random_network,
)
from cofunction.engine.complexes.groups import Graph, renumber_labels
from cofunction.engine.complexes.methods import byy_bmf
from cofunction.engine.complexes.methods.byy_bmf import LikelihoodCoefficients
from cofunction.engine.complexes.methods.leiden import optimise_potts
from tests.complexes.factories import (
    build_clique_edges,
    build_network,
    build_two_cluster_network,
    to_member_lists,
)


def build_unweighted_network(seed):
    return generate_planted_network(200, 700, np.random.default_rng(seed)).replace_weights(1.0)


@pytest.mark.parametrize(
    ("labels", "p_in", "p_out", "likelihood", "harmony"),
    [
        ([0, 0, 0, 0, 1, 1, 1, 1], 0.916667, 0.0625, -7.182698, -13.179458),
        ([0, 0, 0, 0, 1, 1, 1, 2], 0.982143, 0.157895, -8.449251, -16.125018),
        ([0] * 8, 0.428571, 0.017857, -19.121427, -19.121427),
        (range(8), 0.428571, 0.428571, -19.121427, -30.226353),
    ],
)
def test_harmony_matches_the_test_vectors(labels, p_in, p_out, likelihood, harmony):
    graph, labels = (
        Graph.from_matrix(build_two_cluster_network().adjacency),
        np.array(labels, dtype=np.uint32),
    )
    counts = byy_bmf.count_partition(graph, labels)
    actual = (
        *counts.estimate_probabilities(),
        counts.compute_log_likelihood(),
        byy_bmf.compute_harmony(graph, labels),
    )
    assert actual == pytest.approx((p_in, p_out, likelihood, harmony), abs=1e-6)


def test_coefficients_match_the_test_vector():
    assert LikelihoodCoefficients.from_probabilities(11 / 12, 1 / 16) == pytest.approx(
        (5.105945, 2.420368), abs=1e-6
    )


def test_harmony_is_the_joint_density_over_all_pairs():
    network = build_unweighted_network(0)
    labels = (np.arange(200) // 16).astype(np.uint32)
    sources, targets = np.triu_indices(200, 1)
    edges, is_same_cluster = (
        network.adjacency.toarray()[sources, targets],
        labels[sources] == labels[targets],
    )
    probabilities = np.where(
        is_same_cluster, edges[is_same_cluster].mean(), edges[~is_same_cluster].mean()
    )
    mixing_weights = (np.bincount(labels) - 0.5) / (np.bincount(labels) - 0.5).sum()
    expected = (
        stats.bernoulli.logpmf(edges, probabilities).sum()
        + np.log(mixing_weights[labels]).sum()
        + stats.dirichlet.logpdf(mixing_weights, np.full(len(mixing_weights), 0.5))
    )
    assert byy_bmf.compute_harmony(Graph.from_matrix(network.adjacency), labels) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("search", ["restarts", "leiden"])
def test_both_searches_find_the_optimal_partition(search):
    actual = compute_groups("byy-bmf", build_two_cluster_network(), search=search)
    assert to_member_lists(actual) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_the_sparse_sweep_equals_a_sweep_over_every_cluster():
    rng = np.random.default_rng(1)
    network = build_unweighted_network(1)
    labels = renumber_labels(rng.integers(37, size=200))
    coefficients, log_weights, order = (
        LikelihoodCoefficients(2.3, 0.71),
        rng.normal(size=37),
        rng.permutation(200),
    )
    expected, dense_adjacency = labels.astype(int), network.adjacency.toarray()
    for node in order:
        is_other_node = np.arange(200) != node
        gains = (
            coefficients.edge_reward * dense_adjacency[node, is_other_node]
            - coefficients.pair_penalty
        )
        expected[node] = np.argmax(np.bincount(expected[is_other_node], gains, 37) + log_weights)
    byy_bmf._run_yang_sweep(
        Graph.from_matrix(network.adjacency), labels, coefficients, log_weights, order
    )
    assert labels.tolist() == expected.tolist()


@pytest.mark.parametrize("resolution", byy_bmf.INITIAL_RESOLUTIONS)
def test_harmony_is_non_decreasing_across_passes(resolution):
    graph = Graph.from_matrix(build_unweighted_network(2).adjacency)
    passes = byy_bmf.iter_leiden_passes(graph, resolution, np.random.default_rng(0))
    harmonies = [byy_bmf.compute_harmony(graph, labels) for labels in passes]
    assert len(harmonies) >= 2
    assert all(current >= previous - 1e-9 for previous, current in pairwise(harmonies))


def test_leiden_harmony_exceeds_that_of_100_restarts():
    graph, rng = Graph.from_matrix(build_unweighted_network(3).adjacency), np.random.default_rng(0)
    leiden_harmonies = [
        byy_bmf.compute_harmony(graph, labels)
        for _, labels in byy_bmf.iter_leiden_search(graph, rng)
    ]
    assert max(leiden_harmonies) > max(
        byy_bmf.compute_harmony(graph, byy_bmf.run_restart(graph, rng)) for _ in range(100)
    )


def test_disconnected_proteins_are_never_in_one_complex():
    triangles = [list(range(start, start + 3)) for start in range(0, 300, 3)]
    actual = to_member_lists(
        compute_groups("byy-bmf", build_network(300, build_clique_edges(*triangles)))
    )
    assert all(members[0] // 3 == members[-1] // 3 for members in actual)


def test_leiden_usually_reaches_the_exhaustive_optimum():
    def enumerate_partitions(size):
        if size == 1:
            return [[0]]
        return [
            [*labels, new_label]
            for labels in enumerate_partitions(size - 1)
            for new_label in range(max(labels) + 2)
        ]

    all_partitions = np.array(enumerate_partitions(7))
    is_same_cluster = all_partitions[:, :, None] == all_partitions[:, None, :]
    rng, optimal_count = np.random.default_rng(0), 0
    for _ in range(30):
        weights = generate_random_network(7, 14, rng, heavy_tailed=False, weighted=True).adjacency
        gains = weights.toarray() - 0.2
        labels = optimise_potts(weights, 0.2, rng)
        objective = gains[labels[:, None] == labels].sum()
        optimal_count += objective == pytest.approx(
            (is_same_cluster * gains).sum(axis=(1, 2)).max()
        )
    assert optimal_count >= 26
