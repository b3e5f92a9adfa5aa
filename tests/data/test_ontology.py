import gzip
from importlib.resources import files

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cofunction.engine.errors import InputError
from tests.data.files import FEW_EXAMPLES, OBO, import_dataset

LINKS = st.sets(
    st.tuples(
        st.integers(0, 9), st.integers(0, 9), st.sampled_from(["is_a", "part_of", "regulates"])
    )
)


def import_ontology(directory, text):
    return import_dataset(directory, network="A B\n", ontology=text).ontology


def build_obo(parents):
    """Return OBO text in which term i has the parent `parents[i]`, or no parent if that is None."""
    return "".join(
        f"[Term]\nid: GO:{term:07}\nname: term {term}\n"
        + (f"is_a: GO:{parent:07}\n\n" if parent is not None else "\n")
        for term, parent in enumerate(parents)
    )


@pytest.fixture(scope="module")
def ontology(directory):
    return import_ontology(directory, OBO)


@FEW_EXAMPLES
@given(LINKS, st.sampled_from(["\n", "\r\n"]))
def test_ancestors_match_networkx_and_cycles_are_rejected(directory, links, line_ending):
    graph, stanzas = nx.empty_graph(10, nx.DiGraph), []
    graph.add_edges_from(
        (child, parent) for child, parent, relation in links if relation != "regulates"
    )
    for term in range(10):
        stanzas += ["[Term]", f"id: T:{term}", f"name: term {term}"]
        stanzas += [
            f"{'is_a:' if relation == 'is_a' else f'relationship: {relation}'} T:{parent} ! text"
            for child, parent, relation in sorted(links)
            if child == term
        ]
    if any(len(cycle) > 1 for cycle in nx.simple_cycles(graph)):
        with pytest.raises(InputError, match=r"has a cycle: term \d"):
            import_ontology(directory, line_ending.join(stanzas))
        return
    ontology = import_ontology(directory, line_ending.join(stanzas))
    for term in range(10):
        assert set(ontology.get_ancestors(term)) == nx.descendants(graph, term)
        assert set(ontology.get_descendants(term)) == nx.ancestors(graph, term)
        assert set(ontology.get_parents(term)) == set(graph.successors(term)) - {term}
        assert set(ontology.get_children(term)) == set(graph.predecessors(term)) - {term}


def test_link_from_a_term_to_itself_is_ignored(directory):
    assert import_ontology(directory, build_obo([0, 0])).get_ancestors(1).tolist() == [0]


def test_excessive_depth_is_rejected(directory):
    assert len(import_ontology(directory, build_obo([None, *range(90)])).get_ancestors(90)) == 90
    with pytest.raises(InputError, match="over 100 terms deep"):
        import_ontology(directory, build_obo([None, *range(3000)]))


def test_links_between_aspects_are_ignored(directory):
    function_stanza = (
        "[Term]\nid: GO:0000007\nname: ligase activity\nnamespace: molecular_function\n"
        "relationship: part_of GO:0000001 ! repair\n\n"
    )
    ontology = import_ontology(directory, OBO.replace("[Term]", function_stanza + "[Term]", 1))
    assert len(ontology.get_ancestors(ontology.resolve_term("ligase activity"))) == 0
    assert len(ontology.get_ancestors(ontology.resolve_term("end joining"))) == 3


def test_bundled_ontology_is_imported_and_rejected_if_truncated(directory):
    compressed_data = (files("cofunction.sample_networks") / "go_newest.obo.gz").read_bytes()
    text = gzip.decompress(compressed_data).decode()
    ontology = import_ontology(directory, text)
    assert (ontology.release, len(ontology)) == ("2026-06-15", 38_245)
    for end in (len(text) // 2, text.index("[Term]", len(text) // 20)):
        with pytest.raises(InputError, match="cut off"):
            import_ontology(directory, text[:end])


def test_truncated_quoted_string_is_rejected_but_excerpt_is_imported(directory):
    with pytest.raises(InputError, match="cut off"):
        import_ontology(directory, build_obo([None, 0]) + 'def: "The process in wh')
    excerpt = build_obo([None, 0, 1, 70, 2]).partition("\n\n")[2]
    assert len(import_ontology(directory, excerpt)) == 4


def test_release_and_current_term_count_are_parsed(ontology):
    assert (ontology.release, len(ontology)) == ("2024-01-17", 6)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("GO:0000002", "break repair"),
        (" go_0000002 ", "break repair"),
        ("Break  Repair", "break repair"),
        ("GO:0000092", "break repair"),
        ("GO:0000090", "end joining"),
    ],
)
def test_resolve_term_accepts_ids_retired_ids_and_names(ontology, text, name):
    assert ontology.names[ontology.resolve_term(text)] == name


@pytest.mark.parametrize(
    ("text", "message_pattern"),
    [
        ("GO:0000093", r"obsolete.*Did you mean repair \(GO:0000001\)"),
        ("end joinning", "Did you mean end joining"),
        ("(", "no term"),
        ("", "no term"),
    ],
)
def test_an_unknown_term_gets_suggestions(ontology, text, message_pattern):
    with pytest.raises(InputError, match=message_pattern):
        ontology.resolve_term(text)


def test_search_ranks_exact_then_short_names(ontology):
    term_names = list(ontology.names[ontology.search_terms("REPAIR")])
    assert term_names == ["repair", "break repair", "regulation of repair"]
    assert list(ontology.names[ontology.search_terms("breaks mending")]) == ["break repair"]
    assert list(ontology.names[ontology.search_terms("0000092", limit=1)]) == ["break repair"]
