"""Sparse linear algebra: precision matrices, conjugate gradients and spectrum estimation."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from .kernels import PrecisionMatrix, dot_columns, multiply_adjacency

Operator = Callable[[np.ndarray], np.ndarray]

MAX_EXACT_SIZE = 400
PROBE_COUNT = 32
LANCZOS_STEPS = 40
MAX_CG_ITERATIONS = 200


def pack_precision(
    edges: sparse.csr_array,
    diagonal: np.ndarray | float = 1.0,
    component: np.ndarray | int = 0,
    component_weight: np.ndarray | float = 0.0,
) -> PrecisionMatrix:
    """Convert `edges` for the kernels, which need rows zero-padded to a multiple of four."""
    size, degree = edges.shape[0], np.diff(edges.indptr)
    indptr = np.concatenate([[0], np.cumsum(-(-degree // 4) * 4)])
    padded_indices = np.arange(edges.nnz) + np.repeat(indptr[:-1] - edges.indptr[:-1], degree)
    neighbours, weights = np.zeros(indptr[-1], np.uint32), np.zeros(indptr[-1], np.float32)
    neighbours[padded_indices], weights[padded_indices] = edges.indices, edges.data
    return PrecisionMatrix(
        diagonal=np.full(size, diagonal, np.float32),
        indptr=indptr.astype(np.int64),
        neighbours=neighbours,
        weights=weights,
        component=np.full(size, component, np.uint32),
        component_weight=np.full(size, component_weight, np.float32),
    )


def scale_symmetric(adjacency: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """Return diag(factors)·adjacency·diag(factors)."""
    weights = adjacency.data * factors[adjacency.indices]
    weights *= np.repeat(factors, np.diff(adjacency.indptr))
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), adjacency.shape)


def normalise_adjacency(adjacency: sparse.csr_array, offset: float = 0.0) -> sparse.csr_array:
    """Return W = D^−½·A·D^−½, with `offset` added to every weighted degree in D."""
    strength = adjacency.sum(axis=1) + offset
    return scale_symmetric(adjacency, np.where(strength > 0, strength, 1.0) ** -0.5)


def build_identity_precision(size: int) -> PrecisionMatrix:
    return pack_precision(sparse.csr_array((size, size)))


def build_laplacian_precision(adjacency: sparse.csr_array) -> PrecisionMatrix:
    """Return the Laplacian, made non-singular: an n-protein component's mean has variance τ²/n."""
    _, component = connected_components(adjacency, directed=False)
    component_weight = 1 / np.bincount(component)[component]
    diagonal = adjacency.sum(axis=1) + component_weight
    return pack_precision(adjacency, diagonal, component, component_weight)


def build_hub_weighted_precision(adjacency: sparse.csr_array) -> tuple[PrecisionMatrix, float]:
    """Return β_max·B and β_max = 1/λ_max(B), for B = D^½·A·D^½. The coupling is then β/β_max."""
    matrix = scale_symmetric(adjacency, np.sqrt(adjacency.sum(axis=1)))
    max_eigenvalue = eigsh(matrix, k=1, which="LA", v0=np.ones(matrix.shape[0]), tol=1e-8)[0][0]
    return pack_precision(matrix / max_eigenvalue), float(1 / max_eigenvalue)


def solve_conjugate_gradient(
    matvec: Operator, rhs: np.ndarray, precondition: Operator, tolerance: float
) -> np.ndarray:
    """Solve for all columns of `rhs` at once (SciPy takes one), to relative `tolerance`."""
    solution, residual = np.zeros_like(rhs), rhs.copy()
    direction = precondition(residual)
    squared_norm = dot_columns(residual, direction)
    threshold = squared_norm * tolerance**2
    for _ in range(MAX_CG_ITERATIONS):
        if (squared_norm <= threshold).all():
            break
        product = matvec(direction)
        active_norm = squared_norm * (squared_norm > threshold)
        step = _divide_or_zero(active_norm, dot_columns(direction, product))
        solution += step * direction
        residual -= step * product
        preconditioned = precondition(residual)
        previous_norm, squared_norm = squared_norm, dot_columns(residual, preconditioned)
        direction = preconditioned + _divide_or_zero(squared_norm, previous_norm) * direction
    return solution


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    zeros = np.zeros_like(numerator)
    return np.divide(numerator, denominator, out=zeros, where=denominator > 0).astype(np.float32)


class Spectrum(NamedTuple):
    """Eigenvalues or quadrature nodes, with their multiplicities in `weights`."""

    values: np.ndarray
    weights: np.ndarray


def estimate_spectrum(operator: Operator, size: int) -> Spectrum:
    """Return the spectrum of a symmetric `operator`, by stochastic Lanczos quadrature if large."""
    if size <= MAX_EXACT_SIZE:
        matrix = operator(np.eye(size, dtype=np.float32)).astype(float)
        return Spectrum(np.linalg.eigvalsh(matrix), np.ones(size))
    diagonals, off_diagonals = _run_lanczos(operator, size)
    rules = list(map(eigh_tridiagonal, diagonals.T, off_diagonals[:-1].T, strict=True))
    weights = np.concatenate([vectors[0] ** 2 for _, vectors in rules]) * size / PROBE_COUNT
    return Spectrum(np.concatenate([nodes for nodes, _ in rules]), weights)


def _run_lanczos(operator: Operator, size: int) -> tuple[np.ndarray, np.ndarray]:
    signs = np.random.default_rng(0).choice([-1, 1], (size, PROBE_COUNT))
    vector = (signs / np.sqrt(size)).astype(np.float32)
    previous_vector = np.zeros_like(vector)
    diagonals, off_diagonals = np.zeros((2, LANCZOS_STEPS, PROBE_COUNT), np.float32)
    for step in range(LANCZOS_STEPS):
        next_vector = operator(vector) - off_diagonals[step - 1] * previous_vector
        diagonals[step] = dot_columns(next_vector, vector)
        next_vector -= diagonals[step] * vector
        off_diagonals[step] = np.sqrt(dot_columns(next_vector, next_vector))
        previous_vector, vector = vector, next_vector / np.maximum(off_diagonals[step], 1e-20)
    return diagonals.astype(float), off_diagonals.astype(float)


def estimate_log_determinants(precision: PrecisionMatrix, couplings: np.ndarray) -> np.ndarray:
    """Return log|I − c·C| for each c in `couplings`.

    The first two terms of the series dominate the estimator's variance, so they are exact.
    """
    size = len(precision.diagonal)
    values, weights = estimate_spectrum(partial(multiply_adjacency, precision), size)
    terms = np.outer(couplings, np.clip(values, -1, 1))
    remainder = (np.log1p(-terms) + terms + terms**2 / 2) @ weights
    return remainder - couplings**2 * np.square(precision.weights, dtype=float).sum() / 2
