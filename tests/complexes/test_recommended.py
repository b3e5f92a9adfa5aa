import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.complexes_data import (
    compute_groups,
    generate_planted_network,
    generate_random_network,
)
from cofunction.engine.complexes.evaluation import KnownComplexes, evaluate_groups
from cofunction.engine.complexes.groups import build_partition, count_members
from cofunction.engine.complexes.scoring import compute_support
from cofunction.engine.complexes.settings import NetworkFilter
from cofunction.engine.data.sample import EXAMPLE_PARENT
from tests.complexes.factories import (
    build_clique_edges,
    build_network,
    build_two_cluster_network,
    to_member_lists,
)


def test_support_matches_the_test_vectors():
    actual = compute_support(build_two_cluster_network())[[0, 0, 4, 3, 4, 5], [1, 3, 5, 4, 6, 6]]
    assert actual == pytest.approx([1, 0.894427, 0.894427, 0.4, 0.774597, 0.866025], abs=1e-6)
    assert to_member_lists(compute_groups("recommended", build_two_cluster_network())) == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
    ]


def test_support_is_weight_times_cosine():
    network = generate_random_network(
        80, 600, np.random.default_rng(0), heavy_tailed=True, weighted=True
    )
    weights = np.minimum(network.adjacency.toarray() / np.quantile(network.adjacency.data, 0.9), 1)
    rows = weights + np.eye(80)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    assert compute_support(network).toarray() == pytest.approx(weights * (rows @ rows.T))


def test_planted_complexes_are_recovered_on_any_scale_of_weights():
    rng, reference = np.random.default_rng(0), build_partition(np.arange(480) // 8)
    true_edges = np.array(build_clique_edges(*to_member_lists(reference)))
    edges = np.vstack(
        [true_edges[rng.random(len(true_edges)) < 0.8], rng.integers(480, size=(1_000, 2))]
    )
    network = build_network(480, edges, rng.uniform(0.3, 1, len(edges)))
    actual = compute_groups("recommended", network)
    assert evaluate_groups(actual, reference).acc > 0.9
    rescaled_network = network.replace_weights(network.adjacency.data / 1_024)
    assert to_member_lists(compute_groups("recommended", rescaled_network)) == to_member_lists(
        actual
    )


def test_composite_score_exceeds_mcl_on_the_sample(sample):
    network = sample.extract_subnetwork(NetworkFilter(parent=EXAMPLE_PARENT))
    reference = KnownComplexes.from_table(network.proteins, sample.known_complexes).groups
    recommended_scores, mcl_scores = (
        evaluate_groups(compute_groups(method, network), reference)
        for method in ("recommended", "mcl")
    )
    assert recommended_scores.composite_score > mcl_scores.composite_score


def test_raising_the_resolution_gives_smaller_complexes():
    network = generate_planted_network(480, 3_000, np.random.default_rng(0))
    low_resolution_groups, high_resolution_groups = (
        compute_groups("recommended", network, resolution=value) for value in (0.02, 0.2)
    )
    assert count_members(high_resolution_groups).max() < count_members(low_resolution_groups).max()


def test_overlap_includes_shared_subunit_but_not_weak_neighbour():
    network = build_network(12, [*build_clique_edges(range(6), range(5, 11)), (0, 11), (1, 9)])
    for resolution in (None, 0.05):
        actual = to_member_lists(compute_groups("recommended", network, resolution=resolution))
        actual = [set(members) - {11} for members in actual if 3 < len(members) < 10]
        assert actual == [set(range(6)), set(range(5, 11))]
    assert compute_groups("recommended", network, overlap=False).sum(axis=0).max() == 1


@pytest.mark.parametrize("method", ["recommended", "byy-bmf", "mcl"])
@given(
    st.lists(st.tuples(st.integers(0, 13), st.integers(0, 13), st.floats(1e-300, 1)), max_size=50),
    st.sampled_from(["restarts", "leiden"]),
    st.floats(1.2, 6),
)
def test_groups_form_a_partition_without_overlap(method, edges, search, inflation):
    network = build_network(14, [edge[:2] for edge in edges], [edge[2] for edge in edges])
    partition_settings = {"resolution": 0.05, "overlap": False}
    groups = compute_groups(
        method, network, search=search, inflation=inflation, restarts=2, **partition_settings
    )
    assert groups.sum(axis=0).tolist() == [1] * 14
