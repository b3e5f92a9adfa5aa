from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from benchmarks.complexes_data import (
    compute_groups,
    generate_planted_network,
    generate_random_network,
)
from cofunction.engine.complexes.constants import MAX_COMPLEX_SIZE
from cofunction.engine.complexes.groups import hash_proteins
from cofunction.engine.complexes.methods.recommended import grow_groups
from cofunction.engine.complexes.scoring import (
    NormalisedNetwork,
    compute_features,
    compute_similarity,
    multiply_top_k,
)
from tests.complexes.factories import (
    build_clique_edges,
    build_network,
    build_test_groups,
    to_member_lists,
)


def test_top_k_product_equals_the_dense_product():
    left, right = (sparse.random_array((40, 40), density=0.2, rng=seed).tocsr() for seed in (0, 1))
    product = (left @ right).toarray() * (1 - np.eye(40))
    expected = product * (product >= np.sort(product)[:, [-5]])
    assert multiply_top_k(left, right, 5).toarray() == pytest.approx(expected)


def test_normalisation_keeps_top_edges_of_either_endpoint():
    rng = np.random.default_rng(0)
    network = build_network(150, build_clique_edges(range(150)), rng.random(150 * 149 // 2))
    dense_adjacency = network.adjacency.toarray()
    is_top_k = dense_adjacency >= np.sort(dense_adjacency)[:, [-100]]
    expected = dense_adjacency / network.strong_weight * (is_top_k | is_top_k.T)
    assert NormalisedNetwork.from_network(network).adjacency.toarray() == pytest.approx(expected)


def test_features_equal_their_definitions():
    network = generate_random_network(
        18, 90, np.random.default_rng(0), heavy_tailed=False, weighted=True
    )
    normalised_network = NormalisedNetwork.from_network(network).weightings[0]
    weights = normalised_network.adjacency.toarray()
    profiles = weights + np.eye(18)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True)
    cosine = profiles @ profiles.T * (1 - np.eye(18))
    assert compute_similarity(normalised_network).toarray() == pytest.approx(cosine)

    internal_block, boundary_block = np.ix_(range(9), range(9)), np.ix_(range(9), range(9, 18))
    weight_ratios = (cosine[boundary_block] ** 2).mean(axis=0) / (
        (cosine[internal_block] ** 2).sum() / 72
    )
    redundant_edges = max(np.count_nonzero(weights[internal_block]) / 2 - 8, 0)
    expected = np.log(weights[internal_block].sum() / 72), np.log(sum(weight_ratios**3) / 9 + 0.03)
    actual = compute_features(build_test_groups([range(9)], 18), normalised_network)
    assert redundant_edges and actual[0] == pytest.approx(
        [*expected, 1 / (1 + redundant_edges) ** 2]
    )


def test_growth_emits_a_candidate_at_each_affinity_gap():
    affinities = build_network(9, [*build_clique_edges(range(8)), (7, 8)], 0.5).adjacency
    affinities = affinities.maximum(
        build_network(9, build_clique_edges(range(4), range(4, 8))).adjacency
    )
    assert {(0, 1, 2, 3), (4, 5, 6, 7), tuple(range(8))} <= set(
        map(tuple, to_member_lists(grow_groups(affinities)))
    )
    assert [0, 1, 2] not in to_member_lists(grow_groups(affinities))


def test_group_hashes_do_not_overflow():
    assert MAX_COMPLEX_SIZE * max(map(abs, hash_proteins(10_000).tolist())) < 2**63


def test_the_search_does_not_depend_on_the_seed():
    network = generate_planted_network(480, 3_000, np.random.default_rng(0))
    first_groups, second_groups = (
        to_member_lists(compute_groups("recommended", network, seed=seed)) for seed in (0, 1)
    )
    assert first_groups and first_groups == second_groups


@given(
    st.lists(st.tuples(st.integers(0, 13), st.integers(0, 13), st.floats(1e-300, 1)), max_size=60)
)
def test_pairwise_overlap_is_within_limits(edges):
    network = build_network(14, [edge[:2] for edge in edges], [edge[2] for edge in edges])
    for first_group, second_group in combinations(
        map(set, to_member_lists(compute_groups("recommended", network))), 2
    ):
        overlap = len(first_group & second_group) ** 2 / (len(first_group) * len(second_group))
        assert overlap <= (
            0.6 if first_group < second_group or second_group < first_group else 0.25
        )
