import shutil

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from benchmarks.complexes_data import compute_groups, generate_planted_network, run_c_mcl, to_labels
from cofunction.engine.complexes.methods import mcl
from cofunction.engine.complexes.settings import NetworkFilter
from cofunction.engine.data.sample import EXAMPLE_PARENT
from tests.complexes.factories import build_clique_edges, build_network, to_member_lists


@pytest.mark.skipif(not shutil.which("mcl"), reason="the C program mcl is not installed")
@pytest.mark.parametrize("inflation", [1.4, 1.8, 2.0, 3.0, 6.0])
def test_mcl_matches_the_c_implementation(sample, inflation):
    network = sample.extract_subnetwork(NetworkFilter(parent=EXAMPLE_PARENT))
    actual_labels = to_labels(compute_groups("mcl", network, inflation=inflation))
    assert adjusted_rand_score(run_c_mcl(network, inflation)[1], actual_labels) >= 0.97


def test_mcl_matches_dense_unpruned_iteration():
    network = generate_planted_network(mcl.BLOCK_SIZE + 30, 2_700, np.random.default_rng(0))
    flow = network.adjacency.toarray()
    flow += np.diag(flow.max(axis=1))
    for _ in range(25):
        flow /= flow.sum(axis=1, keepdims=True)
        flow = (flow @ flow) ** 2
        flow[flow < 1e-50] = 0
    expected = connected_components(flow > 1e-6, directed=False)[1]
    assert len(set(expected)) > 10
    assert adjusted_rand_score(expected, to_labels(compute_groups("mcl", network))) >= 0.97


def test_bridge_protein_does_not_merge_two_complexes():
    network = build_network(9, [*build_clique_edges(range(4), range(5, 9)), (3, 4), (4, 5)])
    clusters = [set(members) - {4} for members in to_member_lists(compute_groups("mcl", network))]
    assert [members for members in clusters if members] == [{0, 1, 2, 3}, {5, 6, 7, 8}]


def test_clique_larger_than_the_pruning_limit_is_not_split():
    protein_count = mcl.MAX_ROW_ENTRIES + 20
    assert (
        compute_groups(
            "mcl", build_network(protein_count, np.transpose(np.triu_indices(protein_count, 1)))
        ).shape[0]
        == 1
    )
