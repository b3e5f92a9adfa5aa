import pandas as pd
import pytest
import xlsxwriter

import cofunction
from cofunction.commands.analyses import _read_protein_names
from cofunction.engine.data.identifiers import format_unmatched_note
from cofunction.engine.data.importing.options import ImportOptions, parse_data_file
from cofunction.engine.data.importing.protein_lists import read_list_text, read_protein_list
from cofunction.engine.errors import InputError
from tests.data.files import import_dataset, write_file


@pytest.mark.parametrize(
    "text",
    [
        "RAD51\t2.60\nXRCC2\t1.5\nATM\t3.2",
        "RAD51 2\nXRCC2 5\nATM 3",
        "RAD51 2.5 XRCC2 3 ATM 5",
        "1. RAD51\n2. XRCC2\n3. ATM",
        "1\nRAD51\n2\nXRCC2\n3\nATM",
        '"","x"\n"1","RAD51"\n"2","XRCC2"\n"3","ATM"',
        "gene;fold\r\nRAD51;2,60\r\nXRCC2;1,5\r\nATM;3,2\r\n",
        "Gene name\nrad51\nXrcc2\nATM",
        "RAD51.\nXRCC2*\n(ATM)",
        "['RAD51', 'XRCC2',\n 'ATM']",
        'c("RAD51", "XRCC2",\n  "ATM")',
        "“RAD51”, ‘XRCC2’ and ATM",
        "RAD51, XRCC2\nATM, NOTHING",
        "RAD51;XRCC2;ATM",
        "sp|P10345|RAD51_HUMAN\nP12345-2\nENSG00000000005.7",
        "RAD51;RAD52\nXRCC2\nATM",
        "7\n12\n60",
        "7.0, 12.0, 60.0",
        "Entrez\tspectra\n7\t2\n12\t5\n60\t3",
        "RAD51\tbinds BRCA2 and DNA\nXRCC2\ta paralog\nATM\ta kinase",
        "Entrez\tspectra\n7\t2\t0\n12\t5\t1\n60\t3\t2",
        "RAD51\tup\nXRCC2\tdown\nATM\tup",
    ],
)
def test_pasted_text_formats_give_the_same_proteins(small_dataset, text):
    protein_list = read_protein_list(text, small_dataset)
    assert (protein_list.error, protein_list.proteins) == (None, ("7", "12", "60"))


def test_a_rank_is_kept_as_a_value_and_row_numbers_are_not(small_dataset):
    protein_list = read_protein_list(",gene,rank\n1,RAD51,1\n2,XRCC2,2\n3,ATM,3\n", small_dataset)
    assert protein_list.values.to_dict("list") == {"rank": [1, 2, 3]}


def test_every_name_has_an_outcome(directory):
    names = "id\tsymbol\tsynonyms\nY1\tADE5,7\tOLD\nY2\tIMP2'\tBOTH\nY3\tNA\tBOTH\nY4\tIMP2\t\n"
    dataset = import_dataset(
        directory, network="Y1 Y2\nY3 Y4\n", aliases=names, accept_synonyms="NA"
    )
    protein_list = read_protein_list(
        "ade5,7, imp2'; NA\nold both\t1-Oct\r\nY2,Y3 nothing 2.5", dataset
    )
    assert protein_list.matches[["input", "protein", "outcome"]].to_numpy().tolist() == [
        ["ade5,7", "Y1", "symbol"],
        ["imp2'", "Y2", "symbol"],
        ["NA", "Y3", "symbol"],
        ["old", "", "synonym"],
        ["both", "", "ambiguous"],
        ["1-Oct", "", "date"],
        ["Y2", "Y2", "id"],
        ["Y3", "Y3", "id"],
        ["nothing", "", "lost"],
        ["2.5", "", "number"],
    ]
    quoted_matches = read_protein_list("ARG5,6 N/A 'IMP2','IMP2''", dataset).matches
    assert quoted_matches["input"].tolist() == ["ARG5,6", "N/A", "IMP2", "IMP2'"]


@pytest.mark.parametrize("accepted_synonyms", ["all", "oldatm"])
def test_a_synonym_is_offered_and_then_accepted(small_dataset, accepted_synonyms):
    default_list = read_protein_list("RAD51\nOLDATM", small_dataset)
    assert (default_list.proteins, default_list.offers) == (("7",), {"OLDATM": "ATM"})
    assert "OLDATM (a synonym of ATM)" in format_unmatched_note(default_list.matches, "members")
    accepted_list = read_protein_list(
        "RAD51\nOLDATM", small_dataset, ImportOptions(accept_synonyms=accepted_synonyms)
    )
    assert (accepted_list.proteins, accepted_list.matches["outcome"][1]) == (("7", "60"), "renamed")


def test_value_columns_stay_aligned_with_rows(small_dataset):
    protein_list = read_protein_list(
        ",gene,fold,note\n0,RAD51,2.5,a\n1,NONE,NA,b\n2,RAD51,-1,c\n", small_dataset
    )
    assert protein_list.matches["protein"].tolist() == ["7", "", "7"]
    assert protein_list.values.fillna(0).to_dict("list") == {"fold": [2.5, 0, -1], "note": [*"abc"]}
    assert [column.role for column in protein_list.schema.columns] == [
        "ignored",
        "gene",
        "value",
        "value",
    ]


@pytest.mark.parametrize("text", ["7 2\n12 5\n60 3", "Mus1 2\nMus2 5\nMus3 3"])
def test_counts_matching_entrez_ids_are_ambiguous(small_dataset, text):
    ambiguous_list = read_protein_list(text, small_dataset)
    assert (ambiguous_list.proteins, len(ambiguous_list.error.choices)) == ((), 2)
    options = ImportOptions(**ambiguous_list.schema.build_edit(1, "gene"))
    assert read_protein_list(text, small_dataset, options).proteins == ("2", "5", "3")


def test_worksheet_and_its_text_give_the_same_list(directory, small_dataset):
    with xlsxwriter.Workbook(directory / "hits.xlsx") as workbook:
        for name, gene in (("Up", "ATM"), ("Down", "RAD51")):
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, ["Gene", "Fold"])
            sheet.write_row(1, 0, [gene, 2.5])
    file = parse_data_file(f"{directory}/hits.xlsx::sheet=Down")
    assert (
        read_protein_list(file, small_dataset).proteins
        == read_protein_list(read_list_text(file), small_dataset).proteins
        == ("7",)
    )


def test_api_accepts_file_dataframe_and_index(directory, small_dataset):
    table = pd.DataFrame({"fold": [2.6, 1.5]}, index=["RAD51", "OLDATM"])
    for source in (write_file(directory, "hits.csv", table.to_csv()), table, table.index):
        assert cofunction.read_list(small_dataset, source, accept_synonyms="all").proteins == (
            "7",
            "60",
        )


def test_command_line_drops_numbers_from_list(directory, small_dataset):
    file = parse_data_file(write_file(directory, "hits.txt", "RAD51 2 ATM 5 NOTHING 3\n"))
    assert _read_protein_names(file, small_dataset, {}) == ("7", "60", "NOTHING")


def test_protein_search_matches_prefixes_and_synonyms(small_dataset):
    assert small_dataset.suggest_proteins("oldat")["symbol"].tolist() == ["ATM"]
    assert small_dataset.suggest_proteins("rad")["symbol"].tolist() == ["RAD51", "RAD52"]
    assert small_dataset.suggest_proteins("P10345-2")["symbol"].tolist() == ["RAD51"]
    assert small_dataset.suggest_proteins(" ").empty
    assert small_dataset.proteins["symbol"][small_dataset.find_protein("atm")] == "ATM"
    with pytest.raises(InputError, match="Did you mean ATM"):
        small_dataset.find_protein("OLDATM")


def test_search_for_p53_suggests_tp53(sample):
    assert sample.suggest_proteins("p53")["symbol"][0] == "TP53"
