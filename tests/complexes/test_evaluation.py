import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats

from cofunction.engine.complexes.annotation import find_enriched_terms
from cofunction.engine.complexes.evaluation import AgreementScores, KnownComplexes, evaluate_groups
from tests.complexes.factories import build_test_groups

REFERENCE_GROUPS = build_test_groups([[0, 1, 2, 3], [3, 4, 5], [6, 7, 8]], 11)
PREDICTED_MEMBERS = [[0, 1, 2], [3, 4, 5, 6], [7, 9, 10]]


def test_metrics_match_the_test_vector():
    expected = (0.7, 0.777778, 0.737865, 0.666667, 0.537037, 0.666667)
    assert evaluate_groups(
        build_test_groups(PREDICTED_MEMBERS, 11), REFERENCE_GROUPS
    ) == pytest.approx(expected, abs=1e-6)


def test_pairs_and_duplicates_are_ignored():
    padded_groups = build_test_groups([*PREDICTED_MEMBERS, [0, 1, 2], [7, 8]], 11)
    assert evaluate_groups(padded_groups, REFERENCE_GROUPS) == evaluate_groups(
        build_test_groups(PREDICTED_MEMBERS, 11), REFERENCE_GROUPS
    )
    assert evaluate_groups(build_test_groups([[7, 8]], 11), REFERENCE_GROUPS) == AgreementScores()


def test_mmr_equals_a_dense_assignment():
    rng = np.random.default_rng(0)
    predicted, reference = (
        [set(rng.choice(60, rng.integers(4, 9), replace=False)) for _ in range(group_count)]
        for group_count in (25, 40)
    )
    overlap = np.array(
        [
            [
                len(predicted_set & reference_set) ** 2 / len(predicted_set) / len(reference_set)
                for predicted_set in predicted
            ]
            for reference_set in reference
        ]
    )
    expected = overlap[optimize.linear_sum_assignment(overlap, maximize=True)].sum() / 40
    assert evaluate_groups(
        build_test_groups(predicted, 60), build_test_groups(reference, 60)
    ).mmr == pytest.approx(expected)


def test_find_matches_returns_best_match_and_discoveries():
    members = {"Wider": "ABCXYZ", "Core": "ABCX", "Large": "EFGHIJKL", "Absent": "YZ"}
    pairs = [(name, protein) for name, proteins in members.items() for protein in proteins]
    table = pd.DataFrame(pairs, columns=["complex", "protein"])
    reference = KnownComplexes.from_table(pd.Index(list("ABCDEFGHIJKLMNOP")), table)
    matches = reference.find_matches(build_test_groups([[0, 1, 2, 3], [4, 5, 12], [6, 13, 14]], 16))
    assert matches.names.tolist() == ["Core", "Large", None]
    assert matches.scores == pytest.approx([9 / 12, 4 / 24, np.nan], nan_ok=True)
    assert np.flatnonzero(matches.is_discovery).tolist() == [3]


def test_enrichment_equals_scipy_on_the_annotated_background():
    rng = np.random.default_rng(0)
    annotation_matrix = rng.random((300, 60)) < 0.05
    annotation_matrix[:12, :6] |= rng.random((12, 6)) < 0.7
    annotation_matrix[20:26, 9] = True
    annotation_matrix[10:12] = annotation_matrix[200:] = False
    member_sets = [list(range(12)), list(range(20, 28)), [200, 201, 202]]
    table = find_enriched_terms(
        build_test_groups(member_sets, 300), sparse.csr_array(annotation_matrix)
    )
    in_background, term_sizes = annotation_matrix.any(axis=1), annotation_matrix.sum(axis=0)
    assert set(table["group"]) == {0, 1} and term_sizes.min() >= 2
    for group, rows in table.groupby("group"):
        counts, sample_size = (
            annotation_matrix[member_sets[group]].sum(axis=0),
            in_background[member_sets[group]].sum(),
        )
        p_values = stats.hypergeom.sf(counts - 1, in_background.sum(), term_sizes, sample_size)
        q_values = stats.false_discovery_control(np.where(counts >= 2, p_values, 1))
        assert set(rows["term"]) == set(np.flatnonzero(q_values <= 0.05))
        assert rows["p_value"].tolist() == pytest.approx(p_values[rows["term"]], rel=1e-8, abs=0)
        assert rows["q_value"].tolist() == pytest.approx(q_values[rows["term"]], rel=1e-8, abs=0)
