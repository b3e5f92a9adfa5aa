"""Sparse data structures for detectors: CSR graphs and group membership matrices."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# Binary membership matrix of shape (n_groups, n_proteins).
type Groups = sparse.csr_array


class SearchStep(NamedTuple):
    """A detector's progress in [0, 1] and best groups so far. The final step must have `groups`."""

    progress: float
    groups: Groups | None = None
    harmony: float | None = None
    cluster_count: int | None = None


class Graph(NamedTuple):
    """The arrays of a CSR matrix, in the dtypes that the numba kernels are compiled for."""

    indptr: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: sparse.csr_array) -> Self:
        # Unsigned indices let numba omit its check for negative indices.
        indptr, neighbours = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return cls(indptr, neighbours, matrix.data.astype(np.float64))

    @property
    def size(self) -> int:
        return len(self.indptr) - 1

    def to_matrix(self) -> sparse.csr_array:
        arrays = self.weights, self.neighbours.view(np.int32), self.indptr.view(np.int32)
        return sparse.csr_array(arrays, shape=(self.size, self.size))


def get_final_groups(steps: Iterable[SearchStep]) -> Groups:
    return deque(steps, maxlen=1).pop().groups


def build_groups(
    group_indices: ArrayLike, protein_indices: ArrayLike, shape: tuple[int, int]
) -> Groups:
    """Build groups from one (group index, protein index) pair per member, ignoring duplicates."""
    ones = np.ones(np.size(group_indices))
    groups = sparse.csr_array((ones, (group_indices, protein_indices)), shape=shape)
    groups.data[:] = 1
    return groups


def build_partition(labels: np.ndarray) -> Groups:
    """Build one group per distinct value of `labels`, which has shape (n_proteins,)."""
    labels = renumber_labels(labels)
    return build_groups(labels, np.arange(len(labels)), (count_labels(labels), len(labels)))


def count_labels(labels: np.ndarray) -> int:
    return int(labels.max()) + 1 if len(labels) else 0


def renumber_labels(labels: np.ndarray) -> np.ndarray:
    """Map `labels` to consecutive integers from 0, preserving their order."""
    return (np.cumsum(np.bincount(labels) > 0) - 1).astype(np.uint32)[labels]


def count_members(groups: Groups) -> np.ndarray:
    return np.diff(groups.indptr).astype(np.int64)


def count_pairs(sizes: ArrayLike) -> np.ndarray:
    return np.multiply(sizes, np.subtract(sizes, 1)) / 2


def get_entry_rows(matrix: sparse.csr_array) -> np.ndarray:
    """Return the row index of each stored entry; for `Groups`, each member's group index."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def deduplicate_groups(groups: Groups, min_size: int) -> Groups:
    """Return the distinct groups with at least `min_size` members, in their original order."""
    rows = np.flatnonzero(count_members(groups) >= min_size)
    unique_groups = groups[rows[~pd.Index(hash_groups(groups)[rows]).duplicated()]]
    unique_groups.sort_indices()
    return unique_groups


def hash_groups(groups: Groups) -> np.ndarray:
    """Return an order-independent hash of each group: the sum of its members' hashes."""
    hashes = hash_proteins(groups.shape[1])[groups.indices]
    return np.diff(np.cumulative_sum(hashes, include_initial=True)[groups.indptr])


def hash_proteins(protein_count: int) -> np.ndarray:
    """Return a fixed pseudo-random 56-bit hash for each protein.

    Overflow is undefined in numba kernels, and the sum of 128 such hashes fits in an int64.
    """
    return np.random.default_rng(0).integers(2**56, size=protein_count)


def sum_internal_weights(groups: Groups, weights: sparse.csr_array) -> np.ndarray:
    """Return the total weight of each group's internal edges."""
    return (groups @ weights).multiply(groups).sum(axis=1) / 2


def split_components(adjacency: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return labels that split each cluster of `labels` into its connected components."""
    internal_edges = adjacency.copy()
    internal_edges.data *= labels[get_entry_rows(internal_edges)] == labels[internal_edges.indices]
    internal_edges.eliminate_zeros()
    return connected_components(internal_edges, directed=False)[1]


def find_parent_groups(groups: Groups) -> np.ndarray:
    """Return the index of each group's smallest strict superset, or -1 if it has none."""
    shared, sizes = groups @ groups.T, count_members(groups)
    inner_sizes, outer_sizes = sizes[get_entry_rows(shared)], sizes[shared.indices]
    shared.data = ((shared.data == inner_sizes) & (outer_sizes > inner_sizes)) / outer_sizes
    parents, inverse_sizes = find_row_maxima(shared)
    return np.where(inverse_sizes > 0, parents, -1)


def find_row_maxima(scores: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's argmax and maximum over its stored entries; 0 and -inf if it has none."""
    rows = get_entry_rows(scores)
    maxima = np.full(scores.shape[0], -np.inf)
    np.maximum.at(maxima, rows, scores.data)
    is_maximum = scores.data == maxima[rows]
    columns = np.full(scores.shape[0], scores.shape[1])
    np.minimum.at(columns, rows[is_maximum], scores.indices[is_maximum].astype(np.int64))
    return np.where(np.isfinite(maxima), columns, 0), maxima
