import networkx as nx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cofunction.engine.data.importing.loading import build_dataset
from cofunction.engine.data.importing.options import AmbiguityError
from cofunction.engine.errors import InputError
from tests.data.files import (
    FEW_EXAMPLES,
    find_report_entry,
    format_rows,
    generate_edge_lists,
    get_edge_weights,
    import_dataset,
    write_file,
)

STRING_DETAILED_HEADER = (
    "protein1 protein2 coexpression experiments experiments_transferred textmining combined_score\n"
)
BIOGRID_HEADER = [
    "#BioGRID Interaction ID",
    *(
        f"{name} Interactor {side}"
        for name in ("Entrez Gene", "Systematic Name", "Official Symbol", "Organism ID")
        for side in "AB"
    ),
    "Experimental System Type",
]


def build_biogrid_row(first, second, kind="physical", taxa=(559292, 559292)):
    return [1, f"1{first}", f"1{second}", first, second, f"S{first}", f"S{second}", *taxa, kind]


def build_mitab_row(first, second, score="-", negative="false", kind="physical association"):
    row = ["-"] * 42
    row[:2], row[4] = (first, second), f"uniprotkb:G{first[-3:]}(gene name)"
    row[9:12] = ["taxid:9606(human)", "taxid:9606(human)", f'psi-mi:"MI:0915"({kind})']
    row[14], row[35] = score, negative
    return row


@FEW_EXAMPLES
@given(generate_edge_lists())
def test_string_download_merges_symmetric_pairs(directory, edges):
    rows = [
        (f"4932.{first}", f"4932.{second}", round(weight * 1000) % 850 + 150)
        for pair, weight in edges.items()
        for first, second in (pair, pair[::-1])
    ]
    dataset = import_dataset(
        directory, network="protein1 protein2 combined_score\n" + format_rows(rows, " ")
    )
    expected = {pair: (round(weight * 1000) % 850 + 150) / 1000 for pair, weight in edges.items()}
    assert get_edge_weights(dataset) == expected
    assert "restates" in find_report_entry(dataset, "text-mining").text


@FEW_EXAMPLES
@given(generate_edge_lists())
def test_string_web_export_provides_symbols(directory, edges):
    header = ["#node1", "node2", "node1_string_id", "node2_string_id", "combined_score"]
    rows = [(f"S{a}", f"S{b}", f"4932.{a}", f"4932.{b}", score) for (a, b), score in edges.items()]
    dataset = import_dataset(
        directory, network=format_rows([header, *rows, ["Total", "", "", "", 7.5]])
    )
    assert get_edge_weights(dataset) == edges
    assert (dataset.proteins["symbol"] == "S" + dataset.proteins["protein"]).all()


def test_channels_are_recombined_without_counting_the_prior_twice(directory):
    content = (
        STRING_DETAILED_HEADER + "4932.A 4932.B 0 500 300 900 960\n4932.B 4932.C 400 0 0 0 400\n"
    )
    content += "4932.C 4932.D 0 0 0 800 800\n"
    dataset = import_dataset(directory, network=content, channels="experiments,coexpression,fusion")
    assert dataset.edge_type.endswith("(coexpression, experiments)")
    # A-B is 1 - 0.5 * 0.7 / 0.959; B-C has one channel; C-D has only text mining and is dropped.
    assert get_edge_weights(dataset) == {("A", "B"): 0.635036, ("B", "C"): 0.4}
    with pytest.raises(InputError, match="It has coexpression, experiments, textmining"):
        import_dataset(directory, network=content, channels="fusion")


@pytest.mark.parametrize("option", [{"channels": "experiments"}, {"interactions": "genetic"}])
def test_inapplicable_option_is_rejected(directory, option):
    with pytest.raises(InputError, match="applies only to"):
        import_dataset(directory, network="A B\nB C\n", **option)


@FEW_EXAMPLES
@given(generate_edge_lists())
def test_biogrid_keeps_physical_rows(directory, edges):
    content = format_rows(
        [
            BIOGRID_HEADER,
            *(build_biogrid_row(*pair) for pair in edges),
            build_biogrid_row("P", "Q", "genetic"),
        ]
    )
    dataset = import_dataset(directory, network=content)
    assert get_edge_weights(dataset) == dict.fromkeys(edges, 1)
    protein = dataset.network.proteins[0]
    assert list(dataset.match_names([f"S{protein}", f"1{protein}"])["protein"]) == [protein] * 2
    assert get_edge_weights(import_dataset(directory, network=content, interactions="genetic")) == {
        ("P", "Q"): 1
    }


def test_multiple_taxa_are_ambiguous_and_yeast_taxon_ids_are_equivalent(directory):
    rows = [("A", "B", (559292, 4932)), ("B", "C", (4932, 9606)), ("C", "D", (9606, 9606))]
    content = format_rows(
        [BIOGRID_HEADER, *(build_biogrid_row(a, b, taxa=taxa) for a, b, taxa in rows)]
    )
    for taxon in (None, "10090"):
        with pytest.raises(AmbiguityError, match="--taxon") as exc_info:
            import_dataset(directory, network=content, taxon=taxon)
        assert set(exc_info.value.choices) == {"4932", "9606", "all"}
    assert get_edge_weights(import_dataset(directory, network=content, taxon=559292)) == {
        ("A", "B"): 1
    }
    assert get_edge_weights(import_dataset(directory, network=content, taxon="9606")) == {
        ("SC", "SD"): 1
    }
    assert len(get_edge_weights(import_dataset(directory, network=content, taxon="all"))) == 3


@FEW_EXAMPLES
@given(generate_edge_lists())
def test_mitab_keeps_positive_physical_protein_interactions(directory, edges):
    rows = [
        build_mitab_row(
            f"intact:EBI-1|uniprotkb:{a}", f"uniprotkb:{b}", f"author:high|intact-miscore:{score}"
        )
        for (a, b), score in edges.items()
    ]
    rows.append(build_mitab_row("uniprotkb:P1", "uniprotkb:P2", negative="true"))
    rows.append(build_mitab_row("uniprotkb:P1", 'chebi:"CHEBI:15422"'))
    rows.append(
        build_mitab_row("uniprotkb:P1", "uniprotkb:P3", kind="synthetic genetic interaction")
    )
    dataset = import_dataset(directory, network=format_rows(rows))
    assert get_edge_weights(dataset) == edges
    assert all(
        find_report_entry(dataset, reason).count == 1
        for reason in ("negative", "non-protein", "not phys")
    )
    first_protein = next(iter(edges))[0]
    assert dataset.match_names([first_protein])["symbol"][0] == f"G{first_protein[-3:]}"


@FEW_EXAMPLES
@given(generate_edge_lists())
def test_sif_rows_expand_to_edges(directory, edges):
    partners = {}
    for first, second in edges:
        partners.setdefault(first, []).append(second)
    rows = [[first, "binds", *targets] for first, targets in partners.items()]
    dataset = import_dataset(
        directory, network=write_file(directory, "net.sif", format_rows([*rows, ["LONE"]], " "))
    )
    assert get_edge_weights(dataset) == dict.fromkeys(edges, 1)
    assert find_report_entry(dataset, "without a partner").count == 1


@FEW_EXAMPLES
@given(generate_edge_lists())
def test_graphml_names_are_read_from_ids_or_attributes(directory, edges):
    graph = nx.Graph()
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in edges.items())
    for graph_variant in (graph, nx.convert_node_labels_to_integers(graph, label_attribute="name")):
        nx.write_graphml(graph_variant, directory / "net.graphml")
        assert (
            get_edge_weights(import_dataset(directory, network=directory / "net.graphml")) == edges
        )


def test_mitab_csv_is_not_split_on_pipes(directory):
    rows = [
        build_mitab_row("intact:EBI-1|" * n + f"uniprotkb:P{n}", "uniprotkb:P9") for n in (1, 2, 3)
    ]
    dataset = import_dataset(directory, network=format_rows(rows, ";"))
    assert set(get_edge_weights(dataset)) == {("P1", "P9"), ("P2", "P9"), ("P3", "P9")}


MITAB_HEADER = [
    "#ID(s) interactor A",
    "ID(s) interactor B",
    "Alt. ID(s) interactor A",
    "Alt. ID(s) interactor B",
    "Alias(es) interactor A",
    "Alias(es) interactor B",
    "Interaction detection method(s)",
    "Publication 1st author(s)",
    "Publication Identifier(s)",
    "Taxid interactor A",
    "Taxid interactor B",
    "Interaction type(s)",
    "Source database(s)",
    "Interaction identifier(s)",
    "Confidence value(s)",
]


@FEW_EXAMPLES
@given(st.permutations(range(15)))
@example([1, 0, *range(2, 15)])
@example([*range(9), 10, 9, 11, 12, 14, 13])
@example([13, *range(1, 13), 0, 14])
def test_reordered_mitab_is_read_by_header_or_rejected(directory, order):
    rows = [
        build_mitab_row("uniprotkb:P1", f"uniprotkb:P{n}", f"intact-miscore:0.{n}") for n in (2, 3)
    ]
    for number, row in enumerate(rows):
        row[6:9] = 'psi-mi:"MI:0018"(two hybrid)', "Smith et al. (2001)", "pubmed:1"
        row[12:14] = 'psi-mi:"MI:0469"(IntAct)', f"intact:EBI-{number}"
    header, *rows = ([row[index] for index in order] for row in (MITAB_HEADER, *rows))
    edges = {("P1", "P2"): 0.2, ("P1", "P3"): 0.3}
    assert (
        get_edge_weights(import_dataset(directory, network=format_rows([header, *rows]))) == edges
    )
    try:
        assert get_edge_weights(import_dataset(directory, network=format_rows(rows))) == edges
    except InputError as error:
        assert "not in the standard's order" in str(error) or "no usable" in str(error)


def test_biogrid_excludes_rna_rows_and_keeps_pubmed_ids(directory):
    systems = {"B": "Two-hybrid", "C": "Affinity Capture-RNA", "D": "Protein-RNA"}
    rows = [
        [*build_biogrid_row("A", second), system, "PUBMED:77"] for second, system in systems.items()
    ]
    header = [*BIOGRID_HEADER, "Experimental System", "Publication Source"]
    dataset = import_dataset(directory, network=format_rows([header, *rows]))
    assert (get_edge_weights(dataset), find_report_entry(dataset, "RNA").count) == (
        {("A", "B"): 1},
        2,
    )
    assert dataset.layers[0].evidence.to_numpy().tolist() == [[0, 1, "Two-hybrid", "77"]]


def test_mitab_handles_dosage_types_genes_isoforms_and_bare_scores(directory):
    rows = [build_mitab_row("uniprotkb:P12345-2", f"uniprotkb:P{n}2345", "0.5") for n in (2, 3, 4)]
    rows[1][11] = 'psi-mi:"MI:2376"(dosage rescue (sensu biogrid))'
    rows[1][20] = rows[2][21] = 'psi-mi:"MI:0250"(gene)'
    assert get_edge_weights(import_dataset(directory, network=format_rows(rows))) == {
        ("P12345", "P22345"): 0.5
    }
    genetic_dataset = import_dataset(directory, network=format_rows(rows), interactions="genetic")
    assert (list(get_edge_weights(genetic_dataset)), genetic_dataset.layers[0].kind) == (
        [("P12345", "P32345")],
        "genetic",
    )


def test_graphml_display_names_become_symbols_and_isolated_nodes_are_counted(directory):
    graph = nx.Graph([(1, 2)])
    graph.add_node(3)
    for node in graph:
        graph.nodes[node].update({"name": f"9606.ENSP{node:011d}", "display name": f"G{node}"})
    nx.write_graphml(graph, directory / "net.graphml")
    dataset = import_dataset(directory, network=directory / "net.graphml")
    assert dataset.proteins["symbol"].tolist() == ["G1", "G2"]
    assert (
        find_report_entry(dataset, "left without").count
        == find_report_entry(build_dataset(graph), "left without").count
        == 1
    )
