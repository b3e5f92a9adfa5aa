from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cofunction
from cofunction import InputError
from cofunction.engine.runs.results import decode_result, encode_result
from cofunction.engine.subjects.jobs import PROTEIN_JOB
from cofunction.engine.subjects.protein_profile import collapse_predicted_terms
from tests.subjects.conftest import get_process_id, list_module_proteins


def test_unannotated_member_is_assigned_module_process_and_complex(planted_dataset):
    result = cofunction.protein(planted_dataset, "m2p11")
    assert result.settings["protein"] == "M2P11"
    functions = result.tables["functions"].set_index("name")
    assert not functions["known"].any()
    assert (
        result.typed_summary.best.id
        == functions.loc["broad 0", "representative"]
        == get_process_id(2)
    )
    assert (
        "“process 2”" in result.typed_summary.verdict
        and "M2P" in functions.loc["process 2", "reason"]
    )
    assert set(result.tables["partners"]["symbol"].head(11)) == set(list_module_proteins(2)[:11])
    assert result.tables["complexes"]["kind"].tolist() == ["network complex"]
    assert set(result.tables["members"]["symbol"]) == set(list_module_proteins(2))


def test_first_snapshot_contains_partners_and_known_functions(planted_dataset):
    first_result = next(
        PROTEIN_JOB.run(planted_dataset, PROTEIN_JOB.settings(protein="M2P0"))
    ).result
    assert (
        first_result.typed_summary.verdict is None
        and first_result.typed_summary.partners == len(first_result.tables["partners"])
    )
    known_functions = first_result.tables["functions"].set_index("name")
    assert known_functions["known"].all() and set(known_functions["representative"]) == {
        get_process_id(2)
    }
    assert known_functions["folded"].to_dict() == {
        "process 2": 2,
        "broad 0": 0,
        "biological_process": 0,
    }


@pytest.mark.parametrize(("settings", "partner_count"), [({}, 1), ({"min_weight": 0.25}, 0)])
def test_verdict_is_uninformative_for_low_degree_protein(planted_dataset, settings, partner_count):
    summary = cofunction.protein(planted_dataset, "LONER", **settings).typed_summary
    assert (summary.partners, summary.informative, summary.best) == (partner_count, False, None)
    assert "knows too little" in summary.verdict


def test_negated_term_and_descendants_are_not_predicted(planted_dataset):
    annotations = planted_dataset.annotations
    negated_annotation = annotations.rows.head(1).assign(
        protein=planted_dataset.network.proteins.get_loc("M2P11"),
        term=planted_dataset.ontology.resolve_term("broad 0"),
        negated=True,
    )
    rows = pd.concat([annotations.rows, negated_annotation], ignore_index=True)
    result = cofunction.protein(
        replace(planted_dataset, annotations=replace(annotations, rows=rows)), "M2P11"
    )
    assert not {"broad 0", "process 2"} & set(result.tables["functions"]["name"])


@pytest.mark.parametrize(
    ("child_probability", "expected_representatives"), [(0.3, [1, 1, 2]), (0.1, [0, 0, 2])]
)
def test_child_represents_parent_only_above_probability_ratio(
    planted_dataset, child_probability, expected_representatives
):
    terms = np.array(
        [
            planted_dataset.ontology.resolve_term(name)
            for name in ("broad 0", "process 1", "process 9")
        ]
    )
    representatives = collapse_predicted_terms(
        planted_dataset.annotations, terms, np.array([0.4, child_probability, 0.05])
    )
    assert representatives.tolist() == expected_representatives


def test_each_layer_has_weight_column_and_can_be_excluded(tmp_path):
    (tmp_path / "binding.tsv").write_text("source\ttarget\tweight\nA\tB\t0.5\nA\tC\t0.6\n")
    (tmp_path / "screen.tsv").write_text("source\ttarget\tweight\nA\tB\t0.4\nA\tD\t0.2\n")
    dataset = cofunction.load([tmp_path / "binding.tsv", tmp_path / "screen.tsv"])
    result = cofunction.protein(dataset, "A")
    table, columns = result.tables["partners"], result.typed_summary.layer_columns
    assert table["symbol"].tolist() == ["B", "C", "D"]
    assert table[["weight", *columns]].to_numpy() == pytest.approx(
        np.array([[0.7, 0.5, 0.4], [0.6, 0.6, 0], [0.2, 0, 0.2]])
    )
    first_layer, second_layer = columns.values()
    assert table["evidence"].tolist() == [
        f"{first_layer}; {second_layer}",
        first_layer,
        second_layer,
    ]
    assert "no annotations" in result.typed_summary.verdict
    assert (
        cofunction.protein(dataset, "A", without_layers=[first_layer]).typed_summary.partners == 2
    )


def test_insufficient_annotations_do_not_raise():
    edges = pd.DataFrame({"source": ["A", "B"], "target": ["B", "C"]})
    dataset = cofunction.load(edges, annotations={"A": ["GO:0006281"], "B": ["GO:0006281"]})
    assert "knows too little" in cofunction.protein(dataset, "C").typed_summary.verdict


def test_stored_result_matches_schema(planted_dataset):
    decoded_result = decode_result(encode_result(cofunction.protein(planted_dataset, "M2P0")))
    assert "known member of “machine 2”" in decoded_result.typed_summary.verdict
    for name, table in decoded_result.tables.items():
        assert set(table) - set(decoded_result.typed_summary.layer_columns) == set(
            PROTEIN_JOB.tables[name].columns
        )


@pytest.mark.parametrize(("name", "message"), [("p53", "TP53"), ("NOSUCH", "no protein “NOSUCH”")])
def test_synonym_or_unknown_name_raises(sample, name, message):
    with pytest.raises(InputError, match=message):
        cofunction.protein(sample, name)
