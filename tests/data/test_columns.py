"""Tests of column role inference, which raises `AmbiguityError` if the evidence is insufficient."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cofunction.engine.data.importing.options import AmbiguityError
from cofunction.engine.data.importing.protein_lists import read_protein_list
from cofunction.engine.errors import InputError
from tests.data.files import (
    ALIAS_TABLE,
    EDGES,
    GENES,
    SYMBOLS,
    build_network_text,
    find_report_entry,
    format_rows,
    get_annotation_pairs,
    get_edge_weights,
    get_symbol_edges,
    import_dataset,
    parse_edges,
    write_file,
)

TERM_1, TERM_2 = "GO:0000001", "GO:0000002"
NETWORK = build_network_text(0)
COLUMN_HEADERS = ["Gene", "Entrez", "UniProt", "Ensembl"]
SEEDED_SETTINGS = settings(max_examples=25, derandomize=True)


@st.composite
def draw_table_with_extra_columns(draw, columns, alternative_id_columns):
    """Draw a table of `columns` plus optional row numbers, numeric and id columns, shuffled."""
    row_count = len(columns[0]) - 1
    start = draw(st.integers(0, 1))
    counts = st.sampled_from([1, 2, 3, 5, 7, 12, 60])
    numbers = draw(
        st.lists(
            draw(st.sampled_from([counts, counts.map("1.{}".format)])),
            min_size=row_count,
            max_size=row_count,
        )
    )
    extra_column_groups = [
        [[draw(st.sampled_from(["", "rank", "id"])), *range(start, start + row_count)]],
        [[draw(st.sampled_from(["spectra", "x7", "sample"])), *numbers]],
        alternative_id_columns,
    ]
    extra_columns = [
        column
        for column_group in extra_column_groups
        if draw(st.booleans())
        for column in column_group
    ]
    rows = list(zip(*draw(st.permutations([*columns, *extra_columns])), strict=True))
    return format_rows(rows if draw(st.booleans()) else rows[1:], draw(st.sampled_from("\t,")))


NAMESPACE_PAIRS = st.permutations(range(4)).map(lambda namespaces: namespaces[:2])


def build_name_column(namespace, genes, suffix=""):
    return [COLUMN_HEADERS[namespace] + suffix, *(GENES[gene][namespace] for gene in genes)]


@SEEDED_SETTINGS
@given(NAMESPACE_PAIRS, st.data())
def test_extra_columns_do_not_change_network(directory, small_dataset, namespaces, data):
    sides = list(zip(zip(*EDGES, strict=True), [" A", " B"], strict=True))
    endpoint_columns, alternative_columns = (
        [build_name_column(namespace, *side) for side in sides] for namespace in namespaces
    )
    content = data.draw(draw_table_with_extra_columns(endpoint_columns, alternative_columns))
    with contextlib.suppress(AmbiguityError):
        dataset = import_dataset(
            directory, network=content, base=small_dataset, weight_column="none"
        )
        assert len(dataset.network) == 6
        assert (dataset.layers[1].network.adjacency != small_dataset.network.adjacency).nnz == 0


@SEEDED_SETTINGS
@given(NAMESPACE_PAIRS, st.data())
def test_extra_columns_do_not_change_annotations(directory, small_dataset, namespaces, data):
    genes, terms = [0, 1, 3, 4], [TERM_1, TERM_1, TERM_2, TERM_2]
    content = data.draw(
        draw_table_with_extra_columns(
            [build_name_column(namespaces[0], genes), ["GO", *terms]],
            [build_name_column(namespaces[1], genes)],
        )
    )
    with contextlib.suppress(AmbiguityError):
        expected = {(GENES[gene][1], term) for gene, term in zip(genes, terms, strict=True)}
        assert (
            get_annotation_pairs(import_dataset(directory, annotations=content, base=small_dataset))
            == expected
        )


@SEEDED_SETTINGS
@given(NAMESPACE_PAIRS, st.data())
def test_extra_columns_do_not_change_complex_members(directory, small_dataset, namespaces, data):
    genes, groups = range(6), ["Complex", *["Complex one"] * 3, *["Complex two"] * 3]
    content = data.draw(
        draw_table_with_extra_columns(
            [groups, build_name_column(namespaces[0], genes)],
            [build_name_column(namespaces[1], genes)],
        )
    )
    with contextlib.suppress(AmbiguityError):
        known_complexes = import_dataset(
            directory, known_complexes=content, base=small_dataset
        ).known_complexes
        member_lists = sorted(
            members.tolist() for _, members in known_complexes.groupby("complex")["protein"]
        )
        assert member_lists == [["5", "3", "60"], ["7", "2", "12"]]


@SEEDED_SETTINGS
@given(NAMESPACE_PAIRS, st.data())
def test_extra_columns_do_not_change_symbols(directory, namespaces, data):
    namespace, other_namespace = (namespace or 2 for namespace in namespaces)
    columns = [build_name_column(namespace, range(6)), ["Symbol", *SYMBOLS]]
    content = data.draw(
        draw_table_with_extra_columns(columns, [build_name_column(other_namespace, range(6))])
    )
    with contextlib.suppress(AmbiguityError):
        proteins = import_dataset(
            directory, network=build_network_text(namespace), aliases=content
        ).proteins
        symbol_by_id = dict(zip(proteins["protein"], proteins["symbol"], strict=True))
        assert symbol_by_id == {gene[namespace]: gene[0] for gene in GENES}


@settings(max_examples=100, derandomize=True)
@given(NAMESPACE_PAIRS, st.data())
def test_extra_columns_do_not_change_protein_list(small_dataset, namespaces, data):
    genes = [0, 2, 3, 5]
    protein_list = read_protein_list(
        data.draw(
            draw_table_with_extra_columns(
                [build_name_column(namespaces[0], genes)], [build_name_column(namespaces[1], genes)]
            )
        ),
        small_dataset,
    )
    assert isinstance(protein_list.error, AmbiguityError) or protein_list.proteins == (
        "7",
        "12",
        "5",
        "60",
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        # Columns: run, bait, prey and count.
        (
            format_rows(
                (f"{bait}_{n}", bait, prey, 4)
                for bait in "AB"
                for n in "12"
                for prey in "ABCD"
                if prey != bait
            ),
            "A-B A-C A-D B-C B-D",
        ),
        (
            "Bait\tPrey\tPreyGene\nAA\tP12345\tBB\nAA\tP22345\tCC\nBB\tP22345\tCC\n",
            "AA-BB AA-CC BB-CC",
        ),
        ("x1,AA,pp,TRUE,BB\nx2,BB,pd,TRUE,CC\nx3,CC,pp,FALSE,AA\n", "AA-BB BB-CC AA-CC"),
        ('"interaction","name"\n"pp","A (pp) B"\n"pp","B (interacts with) C"\n', "A-B B-C"),
        (
            "6222\tENSG00000215472\t1.0\n996\t6222\t1.0\n996\t570\t1.0\n57\t570\t1.0\n",
            "6222-ENSG00000215472 996-6222 996-570 57-570",
        ),
        ("IP,Gene name,Score\nAA,BB,.5\nAA,CC,.7\nDD,CC,.9\n", "AA-BB AA-CC DD-CC"),
        ("protein1,protein2,source\nAA,BB,Ours\nCC,DD,Theirs\n", "AA-BB CC-DD"),
        ("GeneA,GeneB,SymbolA,SymbolB\n10,20,AA,BB\n10,30,AA,CC\n", "AA-BB AA-CC"),
        ("a,b\nP12345-2,ENSG00000000001.4\nP12345,ENSG00000000001.5\n", "P12345-ENSG00000000001"),
        ("Bait,Prey\nAA,BB;BBP1\nAA,BB\nCC,sp|P12345|DD_HUMAN\n", "AA-BB CC-P12345"),
    ],
)
def test_partner_columns_are_inferred(directory, content, expected):
    assert get_symbol_edges(import_dataset(directory, network=content)) == parse_edges(expected)


def test_three_integer_columns_are_ambiguous(directory):
    content = "7157 672 3\n7157 675 672\n580 672 9\n"
    with pytest.raises(AmbiguityError) as exc_info:
        import_dataset(directory, network=content)
    assert list(exc_info.value.choices) == ["1,2", "1,3", "2,3"]
    dataset = import_dataset(directory, network=content, columns="1:first,2:second,3:ignored")
    assert len(get_edge_weights(dataset)) == 3


def test_hit_list_is_rejected_as_network(directory):
    with pytest.raises(InputError, match="not a network"):
        import_dataset(
            directory,
            network="accession,gene,p\n"
            + format_rows(((gene[2], gene[0], 0.1) for gene in GENES), ","),
        )


def test_weight_choices_include_none_for_wide_tables(directory):
    content = format_rows(
        [["a", "b", *(f"s{n}" for n in range(600))], ["A", "B", *[0.5] * 599, 0.25]]
    )
    with pytest.raises(AmbiguityError, match='"none"'):
        import_dataset(directory, network=content)
    assert get_edge_weights(import_dataset(directory, network=content, weight_column="s599")) == {
        ("A", "B"): 0.25
    }


def test_numeric_sif_relation_is_read_as_score(directory):
    path = write_file(directory, "scored.sif", "Our scored screen\nA\t0.5\tB\tC\nB\t0.25\tC\n")
    assert list(get_edge_weights(import_dataset(directory, network=path)).values()) == [
        0.5,
        0.5,
        0.25,
    ]


@pytest.mark.parametrize(
    "content",
    [
        f"go_id,name,symbol\n{TERM_1},repair,RAD51\n{TERM_2},break repair,ATM\n",
        f"Tags\tSeqName\tGO IDs\n[A, B]\tRAD51\tP:{TERM_1}\n[A, B]\tATM\tP:{TERM_2}\n",
        f"Symbol\tGO term\tWith/From\nRAD51\t{TERM_1}\t{TERM_2}\nATM\t{TERM_2}\tRAD52\n",
        f"gene\tterm\tmeaning\nRAD51\t{TERM_1}\tNot the same as {TERM_2}.\n"
        f"ATM\t{TERM_2}\tSee also {TERM_1}.\n",
        "(species=Ours)(type=Process)\nRAD51 = 0000001\nATM = 0000002\n",
        "gene\tGO\nRAD51\t1\nATM\t2\n",
        f"Entry\tGene Names\tGO\nP10345\tRAD51 RECA\trepair [{TERM_1}]\n"
        f"P15345\tATM\tx [{TERM_2}]\n",
        format_rows([("RAD52", "a" * 32, 7, "Pfam", "PF00001", "-")] * 30)
        + format_rows([("RAD51", "b" * 32, 8, "Pfam", "PF00002", TERM_1)])
        + format_rows([("ATM", "c" * 32, 9, "Pfam", "PF00003", f"{TERM_2}(InterPro)")]),
        f"term\tgenes\n{TERM_1}\tRAD51, NONE1\n{TERM_2}\tATM, NONE2\n",
    ],
)
def test_gene_and_term_columns_are_inferred(directory, content):
    dataset = import_dataset(directory, network=NETWORK, annotations=content)
    assert get_annotation_pairs(dataset) == {("RAD51", TERM_1), ("ATM", TERM_2)}


def test_two_different_gene_columns_are_ambiguous(directory):
    content = f"RAD51\tRAD52\t{TERM_1}\nATM\tBRCA2\t{TERM_2}\n"
    with pytest.raises(AmbiguityError, match="FILE::columns") as exc_info:
        import_dataset(directory, network=NETWORK, annotations=content)
    assert (exc_info.value.role, list(exc_info.value.choices)) == (
        "annotations",
        ["1:gene", "2:gene"],
    )
    dataset = import_dataset(
        directory, network=NETWORK, annotations=f"{directory}/annotations.txt::columns=2:gene"
    )
    assert get_annotation_pairs(dataset) == {("RAD52", TERM_1), ("BRCA2", TERM_2)}


@pytest.mark.parametrize(
    "content",
    [
        "S000000001\tORF\tVerified\tYAL001C\tTFC3\tchromosome 1\tA subunit of something\n"
        "S000000002\tORF\tVerified\tYAL002W\tVPS8\tchromosome 1\tA part of something else\n",
        "Entry\tEntry name\tGene names (primary)\tLocus\n"
        "P12345\tTFC3_YEAST\tTFC3\tYAL001C\nP22345\tVPS8_YEAST\tVPS8\tYAL002W\n",
        "Gene stable ID,Gene Names\nYAL001C,TFC3 FUN24\nYAL002W,VPS8\n",
    ],
)
def test_symbol_column_is_inferred(directory, content):
    dataset = import_dataset(directory, network="YAL001C YAL002W\n", aliases=content)
    assert dataset.proteins["symbol"].tolist() == ["TFC3", "VPS8"]


@pytest.mark.parametrize(
    "content",
    [
        ",complex,gene_names\n"
        + format_rows(((n, n // 3, symbol) for n, symbol in enumerate(SYMBOLS)), ","),
        "__mclCluster,name,selected\n"
        + format_rows(((n // 3, symbol, "false") for n, symbol in enumerate(SYMBOLS)), ","),
        'Cluster,Members - ids,Members\nOne,"P1,P2,P3","RAD51,RAD52,XRCC2"\n'
        'Two,"P4,P5,P6","BRCA2,PALB2,ATM"\n',
        "ID,Confidence,genenames\nC1,1,RAD51 RAD52 XRCC2\nC2,2,BRCA2 PALB2 ATM\n",
        "First\tRAD51;RAD52;XRCC2\nSecond\tBRCA2;PALB2;ATM\n",
        "ComplexName\tOrganism\tsubunits(Gene name)\nOne\tHuman\tRAD51;RAD52;XRCC2\n"
        "Two\tHuman\tBRCA2;PALB2;ATM\nThree\tMouse\tRad51;Atm;Brca2\n",
    ],
)
def test_complex_table_columns_are_inferred(directory, content):
    known_complexes = import_dataset(
        directory, network=NETWORK, known_complexes=content
    ).known_complexes
    groups = [
        members.tolist() for _, members in known_complexes.groupby("complex", sort=False)["protein"]
    ]
    assert groups == [SYMBOLS[:3], SYMBOLS[3:]]


def test_unknown_complex_table_layout_is_rejected(directory):
    content = "gene\tfold\tnote\n" + format_rows((symbol, 1.5, "seen twice") for symbol in SYMBOLS)
    with pytest.raises(InputError, match="which complex"):
        import_dataset(directory, network=NETWORK, known_complexes=content)


def test_isoform_in_complex_maps_to_its_protein(directory):
    content = "Complex ac\tRecommended name\tExpanded participant list\n"
    content += "CPX-1\tA pair\tP10345-2(1)|P11345-PRO_01(2)|CHEBI:5(0)\n"
    dataset = import_dataset(
        directory, network=NETWORK, aliases=ALIAS_TABLE, known_complexes=content
    )
    assert dataset.known_complexes["protein"].tolist() == ["RAD51", "RAD52"]
    assert find_report_entry(dataset, "isoforms").count == 2


@pytest.mark.parametrize(
    ("columns", "message_pattern"),
    [("9:first", "no column '9'"), ("1:gene", "cannot be 'gene'"), ("1:score,2:score", "Only one")],
)
def test_invalid_column_roles_are_rejected(directory, columns, message_pattern):
    with pytest.raises(InputError, match=message_pattern):
        import_dataset(directory, network=NETWORK, columns=columns)


def test_header_option_overrides_detection(directory):
    assert get_symbol_edges(
        import_dataset(directory, network="foo bar\nA B\n", header=True)
    ) == parse_edges("A-B")
    assert len(import_dataset(directory, network="gene1 gene2\nA B\n", header=False).network) == 4


def test_only_identifier_columns_become_aliases(directory):
    content = "GeneID\tSymbol\tmap_location\n" + format_rows(
        (gene[1], gene[0], f"q1.{gene[1]}") for gene in GENES
    )
    dataset = import_dataset(directory, network=build_network_text(1), aliases=content)
    assert dataset.match_names(["ATM", "q1.60"])["outcome"].tolist() == ["symbol", "lost"]
