import pytest
from hypothesis import given
from hypothesis import strategies as st

from cofunction.engine.errors import InputError
from tests.data.files import (
    FEW_EXAMPLES,
    LOCUS_NAMES,
    build_gaf,
    build_gaf_row,
    find_report_entry,
    format_rows,
    get_annotation_pairs,
    import_dataset,
    write_file,
)

TERM_1, TERM_2, TERM_3 = "GO:0000001", "GO:0000002", "GO:0000003"
COMPLEXES = st.lists(
    st.sets(LOCUS_NAMES, min_size=2, max_size=5).map(sorted), min_size=1, max_size=5
)


def test_annotations_join_by_id_symbol_or_synonym_ignoring_case(directory):
    content = build_gaf(
        build_gaf_row("S1", TERM_1, symbol="AAA"),
        build_gaf_row("S2", TERM_2, symbol="BBB"),
        build_gaf_row("S3", TERM_3, symbol="CCC", synonyms="OLD|YCR024C-A"),
        build_gaf_row("S4", TERM_1, symbol="DDD", synonyms="YCR024C"),
    )
    dataset = import_dataset(directory, network="S1 bbb\nbbb YCR024C-A\n", annotations=content)
    assert get_annotation_pairs(dataset) == {("S1", TERM_1), ("bbb", TERM_2), ("YCR024C-A", TERM_3)}
    assert list(dataset.proteins["symbol"]) == ["AAA", "CCC", "BBB"]
    assert find_report_entry(dataset, "not in the network").items == ["DDD"]


@pytest.mark.parametrize(
    "ambiguous_rows",
    [
        [build_gaf_row("G1", TERM_2, synonyms="X"), build_gaf_row("G2", TERM_3, synonyms="X")],
        [build_gaf_row("G1", TERM_2, synonyms="X|Y")],
        [build_gaf_row("G1", TERM_2, synonyms="X"), build_gaf_row("A", TERM_1, synonyms="X")],
    ],
)
def test_ambiguous_synonym_is_not_joined(directory, ambiguous_rows):
    dataset = import_dataset(
        directory, network="A X\nX Y\n", annotations=build_gaf(*ambiguous_rows, ("A", TERM_1))
    )
    assert get_annotation_pairs(dataset) == {("A", TERM_1)}
    assert find_report_entry(dataset, "name is shared").count


def test_symbol_takes_precedence_over_synonym(directory):
    content = build_gaf(
        build_gaf_row("G1", TERM_1, symbol="X"), build_gaf_row("G2", TERM_2, synonyms="X")
    )
    assert get_annotation_pairs(
        import_dataset(directory, network="X Y\n", annotations=content)
    ) == {("X", TERM_1)}


def test_entries_of_one_gene_are_merged(directory):
    content = build_gaf(
        build_gaf_row("P1", TERM_1, symbol="TP53"), build_gaf_row("P2", TERM_2, symbol="TP53")
    )
    dataset = import_dataset(directory, network="TP53 Y\n", annotations=content)
    assert get_annotation_pairs(dataset) == {("TP53", TERM_1), ("TP53", TERM_2)}


def test_low_overlap_message_shows_ids_from_both_files(directory):
    network = format_rows((f"ENSP{number}", f"ENSP{number + 1}") for number in range(20))
    rows = [(f"GENE{number}", TERM_1) for number in range(20)]
    with pytest.raises(InputError, match=r"ENSP0.*GENE0.*--aliases"):
        import_dataset(directory, network=network, annotations=build_gaf(*rows))
    (warning,) = import_dataset(
        directory, network=network, annotations=build_gaf(*rows, ("ENSP1", TERM_1))
    ).report.warnings
    assert "Only 1 of" in warning and "ENSP0" in warning and "GENE0" in warning


@FEW_EXAMPLES
@given(st.sets(LOCUS_NAMES, min_size=2, max_size=6).map(sorted), st.sampled_from(range(4)))
def test_alias_files_link_network_to_annotations(directory, ids, format_index):
    content = [
        "#string_protein_id\talias\tsource\n"
        + format_rows((f"4932.{n}", f"S{n}", "UniProt_GN_Name") for n in ids),
        "#string_protein_id\tpreferred_name\tprotein_size\tannotation\n"
        + format_rows((f"4932.{name}", f"S{name}", 9, '"Odd" protein') for name in ids),
        format_rows(((name, f"S{name}") for name in ids), ","),
        "Symbol;Gene ID\n" + format_rows(((f"S{name}", name) for name in ids), ";"),
    ][format_index]
    network = format_rows((ids[0], partner) for partner in ids[1:])
    dataset = import_dataset(
        directory, network=network, aliases=content, annotations=build_gaf((f"S{ids[1]}", TERM_1))
    )
    assert list(dataset.proteins["symbol"]) == [f"S{name}" for name in ids]
    assert get_annotation_pairs(dataset) == {(ids[1], TERM_1)}


COMPLEX_WRITERS = {
    "lines.txt": lambda groups: format_rows(groups, " ").lower(),
    "sized.txt": lambda groups: format_rows(
        (index, len(group), *group) for index, group in enumerate(groups)
    ),
    "named.txt": lambda groups: format_rows(("Same complex", *group) for group in groups),
    "sets.gmt": lambda groups: format_rows(
        (f"C{index}", "", *group) for index, group in enumerate(groups)
    ),
    "cyc2008.tab": lambda groups: (
        "ORF\tName\tComplex\n"
        + format_rows(
            (member, "x", f"C{index}") for index, group in enumerate(groups) for member in group
        )
    ),
    "portal.tsv": lambda groups: (
        "#Complex ac\tRecommended name\tExpanded participant list\n"
        + format_rows(
            ("CPX-1", "Same", f"[{','.join(group[1:])}](1)|{group[0]}(2)|CHEBI:1(0)")
            for group in groups
        )
    ),
}


@pytest.mark.parametrize("name", COMPLEX_WRITERS)
@FEW_EXAMPLES
@given(groups=COMPLEXES)
def test_reference_complex_formats_give_the_same_members(directory, name, groups):
    network = format_rows(("HUB", member) for group in groups for member in group)
    path = write_file(directory, name, COMPLEX_WRITERS[name](groups))
    known_complexes = import_dataset(
        directory, network=network, known_complexes=path
    ).known_complexes
    assert [
        sorted(members) for _, members in known_complexes.groupby("complex", sort=False)["protein"]
    ] == groups


def test_members_outside_the_network_keep_their_name(directory):
    known_complexes = import_dataset(
        directory, network="A B\n", known_complexes="a b other\n"
    ).known_complexes
    assert list(known_complexes["protein"]) == ["A", "B", "other"]


@pytest.mark.parametrize(
    "annotations",
    [
        "gene,term\n672.0,GO:0000002\n",
        "#tax_id\tGeneID\tGO_ID\tEvidence\tQualifier\n9606.0\t672.0\tGO:0000002\tIDA\t-\n",
    ],
)
def test_entrez_ids_formatted_as_floats_are_joined(directory, annotations):
    network, names = "672.0,580.0\n672.0,675.0\n", "id,symbol\n672.0,BRCA1\n580.0,BARD1\n"
    dataset = import_dataset(directory, network=network, aliases=names, annotations=annotations)
    assert get_annotation_pairs(dataset) == {("672", "GO:0000002")}
    assert dataset.proteins["symbol"].tolist() == ["BARD1", "BRCA1", "675"]


def test_non_identifier_alias_columns_are_ignored(directory):
    names = "id,status,symbol\nP1,reviewed,RAD51\nP2,merged,RAD52\n"
    dataset = import_dataset(directory, network="P1 P2\n", aliases=names)
    assert dataset.proteins["symbol"].tolist() == ["RAD51", "RAD52"]
    assert dataset.match_names(["merged"])["outcome"].tolist() == ["lost"]
