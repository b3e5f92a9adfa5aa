"""Biclustering of a rectangular matrix with BYY-BMF."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import InputError
from ..job import Output, Snapshot
from .groups import build_groups, count_labels, find_row_maxima, get_entry_rows, renumber_labels
from .methods import byy_bmf
from .methods.dispatch import create_rng
from .schema import BiclusterSummary
from .settings import BiclusterSettings

MAX_ITERATIONS = 100
UNASSIGNED = -1
STAGE_TITLE = "Looking for biclusters"


class Labels(NamedTuple):
    """The bicluster label of each row and of each column."""

    rows: np.ndarray
    columns: np.ndarray


def find_biclusters(matrix: pd.DataFrame, settings: BiclusterSettings) -> Iterator[Snapshot]:
    """Yield the biclustering with the highest harmony so far, after each restart."""
    binary_matrix, missing_count = _binarise_matrix(matrix, settings.threshold)

    def build_output(labels: Labels) -> Output:
        harmony = compute_harmony(binary_matrix, labels)
        if settings.trim:
            labels = _trim_biclusters(binary_matrix, labels)
        labels = _rank_biclusters(labels)
        summary = _build_summary(binary_matrix, labels, harmony, missing_count)
        return summary, _build_tables(matrix, binary_matrix, labels)

    yield Snapshot.from_output(0.0, STAGE_TITLE, BiclusterSummary())
    for progress, best_labels in _iter_best_labels(binary_matrix, settings):
        yield Snapshot(progress, STAGE_TITLE, partial(build_output, best_labels))


def _iter_best_labels(
    matrix: sparse.csr_array, settings: BiclusterSettings
) -> Iterator[tuple[float, Labels]]:
    rng = create_rng(settings.seed, "bicluster")
    row_count, best_harmony = matrix.shape[0], -np.inf
    for restart in range(settings.restarts + 1):
        # Singleton rows initialise large sparse matrices better, and random labels noisy ones.
        labels = np.arange(row_count)
        if restart:
            labels = rng.integers(max(row_count // 4, 30), size=row_count)
        biclusters = _optimise_labels(matrix, renumber_labels(labels).astype(np.int64))
        if (harmony := compute_harmony(matrix, biclusters)) > best_harmony:
            best_labels, best_harmony = biclusters, harmony
        yield (restart + 1) / (settings.restarts + 1), best_labels


def _binarise_matrix(matrix: pd.DataFrame, threshold: float) -> tuple[sparse.csr_array, int]:
    """Return `matrix >= threshold` and the number of NaN cells, which count as absent."""
    if min(matrix.shape) < 2:
        raise InputError("Biclustering needs a table of at least two rows and two columns.")
    for axis, names in (("row", matrix.index), ("column", matrix.columns)):
        if len(duplicates := names[names.astype(str).duplicated()]):
            raise InputError(f"More than one {axis} is named '{duplicates[0]}'. Rename one.")
    for name, dtype in matrix.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise InputError(f"Column '{name}' holds text. Biclustering needs only numbers.")
    values = matrix.to_numpy(dtype=np.float64, na_value=np.nan)
    is_present = values >= threshold
    if is_present.all() or not is_present.any():
        raise InputError(
            f"{'Every' if is_present.any() else 'No'} value reaches the threshold of "
            f"{threshold:g}. Choose a threshold that separates the present from the absent."
        )
    return sparse.csr_array(is_present, dtype=np.float64), int(np.isnan(values).sum())


def compute_harmony(matrix: sparse.csr_array, biclusters: Labels) -> float:
    """Return log-likelihood plus log prior. Every row and column must be assigned."""
    sizes = [np.unique_counts(labels).counts for labels in biclusters]
    log_prior = sum(map(byy_bmf.compute_log_prior, sizes))
    return _count_cells(matrix, biclusters).compute_log_likelihood() + log_prior


def _optimise_labels(matrix: sparse.csr_array, rows: np.ndarray) -> Labels:
    """Alternately reassign columns and rows until convergence or `MAX_ITERATIONS`."""
    transpose, columns = matrix.T.tocsr(), np.full(matrix.shape[1], UNASSIGNED)
    coefficients = byy_bmf.INITIAL_COEFFICIENTS
    row_log_weights = column_log_weights = np.zeros(count_labels(rows))
    for _ in range(MAX_ITERATIONS):
        new_columns = _assign_rows(transpose, columns, rows, coefficients, column_log_weights)
        new_rows = _assign_rows(matrix, rows, new_columns, coefficients, row_log_weights)
        if np.array_equal(new_rows, rows) and np.array_equal(new_columns, columns):
            break
        labels = _select_biclusters(Labels(new_rows, new_columns), np.unique(new_rows))
        rows, columns = labels
        coefficients = _count_cells(matrix, labels).estimate_coefficients()
        row_log_weights = byy_bmf.compute_log_weights(_count_sizes(rows))
        column_log_weights = byy_bmf.compute_log_weights(_count_sizes(columns))
    return Labels(rows, _assign_rows(transpose, columns, rows, coefficients, column_log_weights))


def _assign_rows(
    matrix: sparse.csr_array,
    row_labels: np.ndarray,
    column_labels: np.ndarray,
    coefficients: byy_bmf.LikelihoodCoefficients,
    log_weights: np.ndarray,
) -> np.ndarray:
    """Return each row's best label given `column_labels`. Ties keep the label in `row_labels`."""
    sizes = _count_sizes(column_labels, len(log_weights))
    base_gains = np.where(sizes > 0, log_weights - coefficients.pair_penalty * sizes, -np.inf)
    assigned = np.flatnonzero(column_labels != UNASSIGNED)
    indicator = build_groups(assigned, column_labels[assigned], (len(column_labels), len(sizes)))
    scores = coefficients.edge_reward * (matrix @ indicator)
    current_scores = scores[np.arange(len(row_labels)), row_labels] + base_gains[row_labels]
    current_scores[row_labels == UNASSIGNED] = -np.inf
    scores.data += base_gains[scores.indices]
    best_labels, best_scores = find_row_maxima(scores)
    best_labels = np.where(best_scores >= base_gains.max(), best_labels, base_gains.argmax())
    is_optimal = current_scores + 1e-9 >= np.maximum(best_scores, base_gains.max())
    return np.where(is_optimal, row_labels, best_labels)


def _count_sizes(labels: np.ndarray, bicluster_count: int = 0) -> np.ndarray:
    return np.bincount(labels[labels != UNASSIGNED], minlength=bicluster_count)


def _select_biclusters(biclusters: Labels, selected: np.ndarray) -> Labels:
    """Relabel by index in `selected`; all other labels become `UNASSIGNED`."""
    return Labels(*(pd.Index(selected).get_indexer(pd.Index(labels)) for labels in biclusters))


def _mask_internal_cells(matrix: sparse.csr_array, biclusters: Labels) -> np.ndarray:
    """Return whether the row and column of each non-zero cell are in the same bicluster."""
    labels = biclusters.rows[get_entry_rows(matrix)]
    return (labels == biclusters.columns[matrix.indices]) & (labels != UNASSIGNED)


def _compute_shapes(biclusters: Labels) -> tuple[np.ndarray, np.ndarray]:
    count = max(map(count_labels, biclusters))
    return _count_sizes(biclusters.rows, count), _count_sizes(biclusters.columns, count)


def _count_cells(matrix: sparse.csr_array, biclusters: Labels) -> byy_bmf.PartitionCounts:
    heights, widths = _compute_shapes(biclusters)
    cell_count = matrix.shape[0] * matrix.shape[1]
    internal_count = int(_mask_internal_cells(matrix, biclusters).sum())
    return byy_bmf.PartitionCounts(matrix.nnz, cell_count, internal_count, int(heights @ widths))


def _trim_biclusters(matrix: sparse.csr_array, biclusters: Labels) -> Labels:
    """Unassign rows and columns whose log-likelihood gain is at most ln(bicluster count)."""
    reward, penalty = _count_cells(matrix, biclusters).estimate_coefficients()
    is_internal = _mask_internal_cells(matrix, biclusters)
    heights, widths = _compute_shapes(biclusters)

    def trim_axis(labels: np.ndarray, indices: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        internal_counts = np.bincount(indices[is_internal], minlength=len(labels))
        gains = reward * internal_counts - penalty * lengths[labels]
        return np.where(gains > np.log(len(lengths)), labels, UNASSIGNED)

    rows = trim_axis(biclusters.rows, get_entry_rows(matrix), widths)
    return Labels(rows, trim_axis(biclusters.columns, matrix.indices, heights))


def _rank_biclusters(biclusters: Labels) -> Labels:
    """Number the biclusters of at least 2 × 2 from 1 by descending area; 0 means unassigned."""
    heights, widths = _compute_shapes(biclusters)
    order = np.argsort(-heights * widths, kind="stable")
    rows, columns = _select_biclusters(biclusters, order[np.minimum(heights, widths)[order] >= 2])
    return Labels(rows + 1, columns + 1)


def _build_summary(
    matrix: sparse.csr_array, ranked_labels: Labels, harmony: float, missing_count: int
) -> BiclusterSummary:
    bicluster_count, (row_count, column_count) = int(ranked_labels.rows.max()), matrix.shape
    assigned_rows, assigned_columns = map(np.count_nonzero, ranked_labels)
    return BiclusterSummary(
        rows=row_count,
        columns=column_count,
        ones=matrix.nnz,
        missing=missing_count,
        biclusters=bicluster_count,
        harmony=harmony,
        verdict=f"Biclusters found: {bicluster_count:,}, holding {assigned_rows:,} of "
        f"{row_count:,} rows and {assigned_columns:,} of {column_count:,} columns. "
        "They are not tested against chance, and noise alone can give small ones.",
    )


def _build_tables(
    matrix: pd.DataFrame, binary_matrix: sparse.csr_array, ranked_labels: Labels
) -> dict[str, pd.DataFrame]:
    names = {"row": matrix.index.astype(str), "column": matrix.columns.astype(str)}
    axis_tables = []
    for (axis, axis_names), labels in zip(names.items(), ranked_labels, strict=True):
        table = pd.DataFrame({"bicluster": labels, "axis": axis, "name": axis_names})
        axis_tables.append(table.iloc[np.lexsort([labels, labels == 0])])
    rows, columns = (
        names["row"][get_entry_rows(binary_matrix)],
        names["column"][binary_matrix.indices],
    )
    cells = pd.DataFrame({"row": rows, "column": columns})
    return {"biclusters": pd.concat(axis_tables, ignore_index=True), "cells": cells}
