import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from cofunction.engine.layout import (
    DEFAULT_ASPECT_RATIO,
    RESOLUTION,
    compute_layout,
    detect_communities,
)


def to_adjacency(graph):
    return nx.to_scipy_sparse_array(graph, dtype=float)


@pytest.fixture(scope="module")
def planted_graph():
    return nx.planted_partition_graph(12, 40, 0.2, 0.004, seed=1)


@pytest.mark.parametrize(
    "graph",
    [
        nx.empty_graph(50),
        nx.path_graph(2),
        nx.path_graph(80),
        nx.star_graph(300),
        nx.complete_graph(120),
        nx.barabasi_albert_graph(800, 3, seed=0),
        nx.gnm_random_graph(600, 400, seed=0),
    ],
    ids=["no edges", "pair", "path", "star", "clique", "hubs", "fragments"],
)
def test_layout_has_no_overlaps_and_a_bounded_area(graph):
    points = compute_layout(to_adjacency(graph))
    assert pdist(points).min() >= 1 - 1e-9
    assert (np.ptp(points, axis=0) + 1).prod() < 12 * len(graph)


@pytest.mark.parametrize("node_count", [0, 1])
def test_layout_handles_zero_or_one_node(node_count):
    points = compute_layout(sparse.csr_array((node_count, node_count)))
    assert points.shape == (node_count, 2)
    assert np.isfinite(points).all()


def test_layout_is_determined_by_the_seed(planted_graph):
    points, repeated, other_seed_points = (
        compute_layout(to_adjacency(planted_graph), seed=seed) for seed in (0, 0, 1)
    )
    assert np.array_equal(points, repeated)
    assert not np.allclose(points, other_seed_points)


def test_planted_modules_are_drawn_together_on_a_landscape_page(planted_graph):
    points, module = (
        compute_layout(to_adjacency(planted_graph)),
        np.arange(len(planted_graph)) // 40,
    )
    _, nearest_indices = KDTree(points).query(points, k=11)
    assert (module[nearest_indices[:, 1:]] == module[:, None]).mean() > 0.9
    width, height = np.ptp(points, axis=0)
    assert width / height == pytest.approx(DEFAULT_ASPECT_RATIO, rel=0.2)


def test_small_components_lie_outside_the_largest(planted_graph):
    graph = nx.disjoint_union_all([planted_graph, *[nx.path_graph(3)] * 20, nx.empty_graph(60)])
    main_points, other_points = np.split(compute_layout(to_adjacency(graph)), [len(planted_graph)])
    assert (other_points > main_points.max(axis=0)).any(axis=1).all()


def test_each_group_has_a_compact_exclusive_bounding_box(planted_graph):
    groups = np.random.default_rng(0).integers(-10, 30, len(planted_graph)).clip(0)
    points = compute_layout(to_adjacency(planted_graph), groups)
    assert pdist(points).min() >= 1 - 1e-9
    for group_id in range(1, 30):
        members = points[groups == group_id]
        is_in_box = (points > members.min(axis=0) - 1.4) & (points < members.max(axis=0) + 1.4)
        assert np.array_equal(is_in_box.all(axis=1), groups == group_id)
        assert np.ptp(members, axis=0).max() <= 1.4 * np.sqrt(len(members))


def test_community_modularity_matches_networkx_louvain(planted_graph):
    labels = detect_communities(to_adjacency(planted_graph), np.random.default_rng(0))
    actual_partition = [np.flatnonzero(labels == label) for label in set(labels)]
    louvain_partition = nx.community.louvain_communities(
        planted_graph, resolution=RESOLUTION, seed=0
    )
    scores = [
        nx.community.modularity(planted_graph, partition, resolution=RESOLUTION)
        for partition in (actual_partition, louvain_partition)
    ]
    assert scores[0] >= scores[1] - 0.01
