"""Factories for small networks, groups and results in the complex detection tests."""

from collections import deque
from itertools import combinations, pairwise

import numpy as np

from benchmarks.complexes_data import build_numbered_network
from cofunction.engine.complexes.groups import build_groups
from cofunction.engine.complexes.pipeline import find_complexes
from cofunction.engine.complexes.settings import ComplexSettings

METHODS = ("recommended", "byy-bmf", "mcl", "spectral")


def build_network(protein_count, edges, weights=1.0):
    sources, targets = np.array(list(edges), dtype=int).reshape(-1, 2).T
    return build_numbered_network(protein_count, sources, targets, weights)


def build_clique_edges(*members):
    return [edge for clique in members for edge in combinations(clique, 2)]


def build_two_cluster_network():
    return build_network(
        8, [*build_clique_edges(range(4)), (3, 4), (4, 5), (4, 6), (4, 7), (5, 6), (5, 7)]
    )


def build_test_groups(member_sets, protein_count):
    pairs = [(row, member) for row, members in enumerate(member_sets) for member in members]
    rows, members = np.array(pairs, dtype=int).reshape(-1, 2).T
    return build_groups(rows, members, (len(member_sets), protein_count))


def to_member_lists(groups):
    return sorted(
        sorted(groups.indices[start:end].tolist()) for start, end in pairwise(groups.indptr)
    )


def get_last_snapshot(snapshots):
    return deque(snapshots, maxlen=1).pop()


def run_detection(dataset, **settings):
    return get_last_snapshot(find_complexes(dataset, ComplexSettings(**settings)))
