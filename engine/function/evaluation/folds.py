"""Cross-validation folds, and their assignment to the sampler's chains."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...data.network import Network
from ..kernels import HIDDEN, jit_kernel
from ..linear_algebra import normalise_adjacency

NO_FOLD = -1
# Chains are vectorised, so a partial SIMD group is slower than a full one.
SIMD_WIDTH = 16
MIN_FULL_DATA_CHAINS = 4


def assign_folds(
    network: Network, labels: np.ndarray, fold_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each protein's fold, stratified by label and separating neighbours where possible.

    Holding out two close neighbours together would remove the strongest evidence for both.
    """
    edges = normalise_adjacency(network.adjacency)
    order = rng.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    return _assign_greedily(edges.indptr, edges.indices, edges.data, order, labels, fold_count)


@jit_kernel
def _assign_greedily(
    indptr: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    fold_count: int,
) -> np.ndarray:
    """Assign each protein in `order` to the least connected fold with capacity for its label."""
    folds = np.full(len(order), NO_FOLD)
    label_counts = np.zeros(HIDDEN + 1, np.int64)
    assigned_counts = np.zeros((HIDDEN + 1, fold_count), np.int64)
    for label in labels:
        label_counts[label] += 1
    for protein in order:
        label = labels[protein]
        cost = 1e-9 * assigned_counts[label]
        for edge in range(indptr[protein], indptr[protein + 1]):
            if folds[neighbours[edge]] != NO_FOLD:
                cost[folds[neighbours[edge]]] += weights[edge]
        best_fold = NO_FOLD
        for fold in range(fold_count):
            has_capacity = assigned_counts[label, fold] * fold_count + fold < label_counts[label]
            if has_capacity and (best_fold == NO_FOLD or cost[fold] < cost[best_fold]):
                best_fold = fold
        folds[protein] = best_fold
        assigned_counts[label, best_fold] += 1
    return folds


@dataclass(frozen=True)
class ChainLayout:
    """The fold that each chain holds out, or NO_FOLD. Chain i holds out fold i, for every fold."""

    protein_folds: np.ndarray
    heldout_fold: np.ndarray

    @classmethod
    def build_for_prediction(cls, folds: np.ndarray, fold_count: int) -> Self:
        """Allocate one chain per fold, followed by at least MIN_FULL_DATA_CHAINS on all labels."""
        chains = np.arange(_round_up_to_simd_width(fold_count + MIN_FULL_DATA_CHAINS))
        return cls(folds, np.where(chains < fold_count, chains, NO_FOLD))

    @classmethod
    def build_for_validation(cls, folds: np.ndarray, fold_count: int, replicates: int = 1) -> Self:
        """Allocate `replicates` chains per fold. Padding chains repeat folds."""
        chains = np.arange(_round_up_to_simd_width(fold_count * replicates))
        return cls(folds, chains % fold_count)

    @property
    def heldout_mask(self) -> np.ndarray:
        return self.protein_folds[:, None] == self.heldout_fold

    @property
    def full_data_chains(self) -> np.ndarray:
        return np.flatnonzero(self.heldout_fold == NO_FOLD)

    def mask_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return labels of shape (n_proteins, n_chains), with held-out entries set to HIDDEN."""
        return np.where(self.heldout_mask, HIDDEN, labels[:, None]).astype(np.int8)


def _round_up_to_simd_width(chain_count: int) -> int:
    return -(-chain_count // SIMD_WIDTH) * SIMD_WIDTH
