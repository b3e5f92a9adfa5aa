import json

import numpy as np
import pandas as pd
import pytest

from cofunction.engine.complexes.bicluster import find_biclusters
from cofunction.engine.complexes.settings import BiclusterSettings
from cofunction.engine.errors import InputError
from tests.complexes.factories import get_last_snapshot


def run_biclustering(matrix, **settings):
    return get_last_snapshot(find_biclusters(pd.DataFrame(matrix), BiclusterSettings(**settings)))


def get_bicluster_members(snapshot, axis):
    table = snapshot.tables["biclusters"].query("axis == @axis and bicluster > 0")
    return sorted(sorted(map(int, names)) for _, names in table.groupby("bicluster")["name"])


def test_biclusters_match_the_test_vector():
    snapshot = run_biclustering(
        [list(map(int, row)) for row in ("1100", "1100", "1000", "0011", "0111")], trim=False
    )
    assert get_bicluster_members(snapshot, "row") == [[0, 1, 2], [3, 4]]
    assert get_bicluster_members(snapshot, "column") == [[0, 1], [2, 3]]
    assert snapshot.summary.harmony == pytest.approx(-13.516814, abs=1e-6)
    assert len(snapshot.tables["cells"]) == 10


def test_noisy_blocks_are_recovered_and_unassigned_rows_sort_last():
    signal = np.pad(np.kron(np.eye(5), np.ones((10, 8))), ((20, 0), (10, 0)))
    snapshot = run_biclustering(signal + np.random.default_rng(0).normal(0, 0.2, signal.shape))
    assert get_bicluster_members(snapshot, "row") == [
        list(range(start, start + 10)) for start in range(20, 70, 10)
    ]
    labels = snapshot.tables["biclusters"].query("axis == 'row'")["bicluster"]
    assert labels.tolist() == [*np.repeat([1, 2, 3, 4, 5], 10), *[0] * 20]


@pytest.mark.parametrize("trim", [True, False])
@pytest.mark.parametrize("shape", [(2, 2), (2, 30), (30, 2), (20, 20)])
@pytest.mark.parametrize("density", [0, 0.3, 1])
def test_every_row_and_column_is_listed_once(shape, density, trim):
    matrix = np.random.default_rng(0).random(shape) < density
    matrix[0, :2] = True, False
    snapshot = run_biclustering(matrix, trim=trim, restarts=3)
    assert len(snapshot.tables["biclusters"].drop_duplicates(["axis", "name"])) == sum(shape)
    assert (
        json.loads(json.dumps(snapshot.summary.model_dump(), allow_nan=False))["ones"]
        == matrix.sum()
    )


def test_empty_cells_are_absent_and_counted():
    summary = run_biclustering([[1, np.nan], [0, 1]]).summary
    assert (summary.ones, summary.missing) == (2, 1)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0]], "at least two rows"),
        ([[0, 0], [0, 0]], "No value reaches"),
        ([[3, 4], [5, 6]], "Every value reaches"),
        ({"dose": [1, 0], "gene": ["a", "b"]}, "'gene' holds text"),
        (pd.DataFrame(np.eye(2), index=["TP53", "TP53"]), "row is named 'TP53'"),
    ],
)
def test_invalid_matrix_raises_input_error(matrix, message):
    with pytest.raises(InputError, match=message):
        run_biclustering(matrix)
