"""GeneMANIA (Mostafavi et al. 2008): layer weighting followed by label propagation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import cg

NEAREST_PROTEIN_COUNT = 50


def normalise_adjacency(adjacency: sparse.csr_array) -> sparse.csr_array:
    strength = adjacency.sum(axis=1)
    scale = sparse.diags_array(np.where(strength > 0, strength, 1) ** -0.5)
    return (scale @ adjacency @ scale).tocsr()


def build_domain_layer(domains: pd.DataFrame, protein_count: int) -> sparse.csr_array:
    """Return the shared-domain network: cosines of profiles weighted by log(proteins / size).

    Each protein keeps its NEAREST_PROTEIN_COUNT most similar proteins.
    """
    columns, ids = pd.factorize(domains["domain"])
    entries = np.ones(len(domains), bool), (domains["protein"], columns)
    matrix = sparse.csr_array(entries, (protein_count, len(ids))).astype(float)
    profiles = matrix @ sparse.diags_array(np.log(protein_count / matrix.sum(axis=0)))
    profiles = sparse.diags_array(profiles.power(2).sum(axis=1).clip(1e-9) ** -0.5) @ profiles
    similarity = (profiles @ profiles.T).tocsr()
    similarity.setdiag(0)
    for values in np.split(similarity.data, similarity.indptr[1:-1]):
        values[np.argsort(-values, kind="stable")[NEAREST_PROTEIN_COUNT:]] = 0
    similarity.eliminate_zeros()
    return similarity.maximum(similarity.T)


def fit_layer_weights(
    layers: Sequence[sparse.csr_array], members: np.ndarray, non_members: np.ndarray
) -> np.ndarray:
    """Regress the label kernel on `layers`, over the protein pairs that include a member.

    The model has an intercept. Layers with a weight ≤ 0 are dropped and the fit is repeated.
    """
    member_count, non_member_count = len(members), len(non_members)
    member_fraction = member_count / (member_count + non_member_count)
    # Per pair type: column indices, pair count, multiplicity and regression target.
    pair_types = [
        (members, member_count * (member_count - 1), 1, (1 - member_fraction) ** 2),
        (non_members, member_count * non_member_count, 2, -member_fraction * (1 - member_fraction)),
    ]
    gram, right_hand_side = np.zeros((len(layers) + 1,) * 2), np.zeros(len(layers) + 1)
    for columns, pair_count, multiplicity, target in pair_types:
        design_matrix = sparse.vstack(
            [layer[members][:, columns].reshape(1, -1) for layer in layers]
        ).tocsr()
        sums = np.append(pair_count, design_matrix.sum(axis=1))
        gram += multiplicity * np.block(
            [[sums[None]], [sums[1:, None], (design_matrix @ design_matrix.T).toarray()]]
        )
        right_hand_side += multiplicity * target * sums
    active_indices = np.flatnonzero(gram.diagonal() > 0)
    while len(active_indices) > 1:
        coefficients = np.linalg.lstsq(
            gram[np.ix_(active_indices, active_indices)], right_hand_side[active_indices]
        )[0]
        if (coefficients[1:] > 0).all():
            return np.bincount(active_indices, coefficients, len(right_hand_side))[1:]
        active_indices = np.append(0, active_indices[1:][coefficients[1:] > 0])
    return np.ones(len(layers))


def compute_genemania_scores(
    adjacencies: Sequence[sparse.csr_array], members: np.ndarray, is_labelled: np.ndarray
) -> np.ndarray:
    """Score `members`, of shape (n_proteins, n_terms). Unlabelled proteins get the mean label."""
    layers, scores = list(map(normalise_adjacency, adjacencies)), []
    for is_member in members.T:
        weights = fit_layer_weights(
            layers, np.flatnonzero(is_member), np.flatnonzero(is_labelled & ~is_member)
        )
        combined_adjacency = normalise_adjacency(
            sum(weight * layer for weight, layer in zip(weights, layers, strict=True) if weight)
        )
        system_matrix = sparse.diags_array(1 + combined_adjacency.sum(axis=1)) - combined_adjacency
        labels = is_labelled * (is_member - is_member[is_labelled].mean())
        scores.append(cg(system_matrix, labels, rtol=1e-6)[0])
    return np.transpose(scores)
