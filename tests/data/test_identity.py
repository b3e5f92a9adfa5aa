"""Tests of name precedence (id, then symbol, then synonym) and of unique display symbols."""

import pytest

from cofunction.engine.data.importing.options import AmbiguityError
from tests.data.files import (
    build_gaf,
    build_gaf_row,
    find_report_entry,
    format_rows,
    get_annotation_pairs,
    import_dataset,
)

TERM_1, TERM_2, TERM_3 = "GO:0000001", "GO:0000002", "GO:0000003"
ALIAS_HEADER = "#string_protein_id\talias\tsource\n"


def get_symbols_by_id(dataset):
    return dict(zip(dataset.proteins["protein"], dataset.proteins["symbol"], strict=True))


def test_synonym_does_not_rename_protein_unless_accepted(directory):
    files = {
        "network": "NEF\tCUL5\nTCEB1\tCUL5\n",
        "aliases": "id\tsymbol\tsynonyms\n6285\tS100B\tNEF\n6921\tELOC\tTCEB1\n8065\tCUL5\t\n",
        "annotations": build_gaf(("S100B", TERM_1), ("ELOC", TERM_2), ("CUL5", TERM_3)),
    }
    default_dataset = import_dataset(directory, **files)
    assert get_symbols_by_id(default_dataset) == {name: name for name in ("CUL5", "NEF", "TCEB1")}
    assert get_annotation_pairs(default_dataset) == {("CUL5", TERM_3)}
    assert find_report_entry(default_dataset, "synonym alone").items == [
        "S100B → NEF by NEF",
        "ELOC → TCEB1 by TCEB1",
    ]
    dataset_with_synonyms = import_dataset(directory, **files, accept_synonyms="TCEB1")
    assert get_symbols_by_id(dataset_with_synonyms) == {
        "CUL5": "CUL5",
        "NEF": "NEF",
        "TCEB1": "ELOC",
    }
    assert get_annotation_pairs(dataset_with_synonyms) == {("CUL5", TERM_3), ("TCEB1", TERM_2)}


def test_no_break_space_separates_symbol_from_synonyms(directory):
    names = "Entry\tGene Names\nP49736\tMCM2\xa0BM28\nP25205\tMCM3 HCC5\n"
    dataset = import_dataset(directory, network="P49736 P25205\n", aliases=names)
    assert get_symbols_by_id(dataset) == {"P49736": "MCM2", "P25205": "MCM3"}


def build_pull_down_table(*baits):
    return "Bait\tPrey\n" + format_rows((bait, prey) for bait in baits for prey in ("CDK9", "CUL5"))


@pytest.mark.parametrize("has_base", [False, True])
def test_viral_bait_is_not_merged_with_host_protein_of_same_name(directory, has_base):
    files = {
        "annotations": build_gaf(
            ("TAT", TERM_1), ("CDK9", TERM_2), build_gaf_row("CUL5", TERM_3, synonyms="VIF")
        )
    }
    if has_base:
        files = {"base": import_dataset(directory, network="TAT CDK9\nCDK9 CUL5\n", **files)}

    def import_baits(network, **options):
        dataset = import_dataset(directory, network=network, **files, **options)
        return set(dataset.network.proteins[dataset.layers[-1].pull_down["bait"]]), dataset

    viral_table = build_pull_down_table("GAG", "POL", "VIF", "VPR", "TAT")
    baits, dataset = import_baits(viral_table)
    assert baits == {"GAG", "POL", "VIF", "VPR", "TAT (bait)"}
    assert "TAT (bait)" not in dict(get_annotation_pairs(dataset))
    assert any("another organism" in warning for warning in dataset.report.warnings)
    assert {"TAT (bait)", "VIF (bait)"} <= import_baits(viral_table, accept_synonyms="all")[0]
    assert "TAT" in import_baits(viral_table, accept_synonyms="TAT")[0]
    assert (
        "TAT"
        in import_baits(build_pull_down_table("TAT", "GFP", "TAT_R57A", "TAT_K3A", "GFP-TAT"))[0]
    )


def test_synonym_only_overlap_raises_ambiguity_error(directory):
    files = {
        "network": "X Y\n",
        "annotations": build_gaf(build_gaf_row("G1", TERM_1, synonyms="X")),
    }
    with pytest.raises(AmbiguityError, match="--accept-synonyms"):
        import_dataset(directory, **files)
    assert get_annotation_pairs(import_dataset(directory, **files, accept_synonyms="all")) == {
        ("X", TERM_1)
    }


def test_paralogs_use_organism_database_symbols(directory):
    rows = [
        (f"4932.{orf}", name, source)
        for orf, sgd_name in (("YBR118W", "TEF2"), ("YPR080W", "TEF1"))
        for name, source in (
            ("TEF1", "UniProt_GN_Name"),
            ("TEF2", "UniProt_GN_Name"),
            ("P02994", "UniProt_AC"),
            (sgd_name, "SGD_NAME"),
        )
    ]
    annotations = build_gaf(build_gaf_row("P02994", TERM_1, symbol="TEF1"))
    dataset = import_dataset(
        directory,
        network="YBR118W YPR080W\n",
        aliases=ALIAS_HEADER + format_rows(rows),
        annotations=annotations,
    )
    assert get_symbols_by_id(dataset) == {"YBR118W": "TEF2", "YPR080W": "TEF1"}
    assert dataset.match_names(["TEF2", "P02994"])["outcome"].tolist() == ["symbol", "ambiguous"]
    assert get_annotation_pairs(dataset) == {("YPR080W", TERM_1)}


def test_exact_id_takes_precedence_over_shared_symbol(directory):
    aliases = [
        ("3702.A", "AT1G56650", "Ensembl_gene"),
        ("3702.B", "AT3G16500", "Ensembl_gene"),
        ("3702.C", "PAP1", "UniProt_GN_Name"),
    ]
    loci = {"AT1G56650": TERM_1, "AT3G16500": TERM_2, "AT5G00001": TERM_3}
    annotations = build_gaf(
        *(build_gaf_row(locus, term, symbol="PAP1") for locus, term in loci.items())
    )
    dataset = import_dataset(
        directory,
        network="A B\nB C\n",
        aliases=ALIAS_HEADER + format_rows(aliases),
        annotations=annotations,
    )
    assert get_annotation_pairs(dataset) == {("A", TERM_1), ("B", TERM_2)}
    assert get_symbols_by_id(dataset) == {name: f"PAP1 ({name})" for name in "ABC"}
    assert dataset.match_names(["PAP1", "PAP1 (B)"])["protein"].tolist() == ["", "B"]


def test_symbol_shared_by_two_genes_is_not_joined(directory):
    rows = [build_gaf_row(locus, TERM_1, symbol="PAP1") for locus in ("AT1G56650", "AT3G16500")]
    dataset = import_dataset(
        directory, network="PAP1 X\n", annotations=build_gaf(*rows, ("X", TERM_2))
    )
    assert get_annotation_pairs(dataset) == {("X", TERM_2)}


def test_match_case_distinguishes_fly_genes(directory):
    rows = (
        build_gaf_row("FBgn0000463", TERM_1, symbol="Dl"),
        build_gaf_row("FBgn0260632", TERM_2, symbol="dl"),
    )
    dataset = import_dataset(
        directory, network="Dl dl\n", annotations=build_gaf(*rows), match_case=True
    )
    assert get_annotation_pairs(dataset) == {("Dl", TERM_1), ("dl", TERM_2)}


def test_numeric_rgd_ids_are_not_matched_as_entrez_ids(directory):
    rows = [
        ["RGD", *build_gaf_row(number, term, symbol=symbol)[1:]]
        for number, term, symbol in (("7", TERM_1, "Aa"), ("9", TERM_2, "Bb"))
    ]
    dataset = import_dataset(
        directory, network="7 8\n", aliases="id,symbol\n7,Bb\n8,Cc\n", annotations=build_gaf(*rows)
    )
    assert get_annotation_pairs(dataset) == {("7", TERM_2)}


def test_bait_symbol_and_prey_accession_are_merged(directory):
    network = "Bait\tPrey\nAA\tP22345\nAA\tP32345\nBB\tP12345\nBB\tP32345\n"
    names = "Entry\tGene\nP12345\tAA\nP22345\tBB\nP32345\tCC\n"
    dataset = import_dataset(directory, network=network, aliases=names)
    assert get_symbols_by_id(dataset) == {"P12345": "AA", "P22345": "BB", "P32345": "CC"}
    assert dataset.network.edge_count == 3


def test_two_accessions_of_one_gene_are_not_merged(directory):
    names = "Entry\tGene\nP12345\tAA\nP22345\tAA\nP32345\tCC\n"
    dataset = import_dataset(directory, network="P12345 P32345\nP22345 P32345\n", aliases=names)
    assert list(get_symbols_by_id(dataset).values()) == ["AA (P12345)", "AA (P22345)", "CC"]


def test_id_is_not_attached_through_an_accepted_synonym(directory):
    dataset = import_dataset(
        directory,
        network="1 2\n",
        aliases="Entrez\tSymbol\tSynonyms\n1\tCNRIP1\tCRIP1\n2\tMCM2\t\n",
        annotations=build_gaf(
            build_gaf_row("P50238", TERM_1, symbol="CRIP1"),
            build_gaf_row("P49736", TERM_1, symbol="MCM2"),
        ),
        accept_synonyms="all",
    )
    assert dataset.match_names(["P50238", "P49736"])["protein"].tolist() == ["", "2"]
