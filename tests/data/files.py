"""Builders of small synthetic input files, and accessors for the imported data."""

import gzip

from hypothesis import settings
from hypothesis import strategies as st

from cofunction.engine.data.importing.loading import DataFiles, load_dataset

OBO = """format-version: 1.2
data-version: releases/2024-01-17

[Term]
id: GO:0008150
name: biological_process
namespace: biological_process

[Term]
id: GO:0000001
name: repair
namespace: biological_process
is_a: GO:0008150 ! biological_process

[Term]
id: GO:0000002
name: break repair
namespace: biological_process
alt_id: GO:0000092
synonym: "mending of \\"breaks\\"" EXACT []
is_a: GO:0000001 {source="x"} ! repair

[Term]
id: GO:0000003
name: end joining
namespace: biological_process
relationship: part_of GO:0000002 ! break repair

[Term]
id: GO:0000004
name: regulation of repair
namespace: biological_process
is_a: GO:0008150
relationship: regulates GO:0000001

[Term]
id: GO:0000005
name: nucleus
namespace: cellular_component

[Term]
id: GO:0000090
name: obsolete older joining
is_obsolete: true
replaced_by: GO:0000091

[Term]
id: GO:0000091
name: obsolete old joining
is_obsolete: true
replaced_by: GO:0000003

[Term]
id: GO:0000093
name: obsolete vague repair
is_obsolete: true
consider: GO:0000001

[Typedef]
id: part_of
name: part of
"""

# Each example runs a full import, so simple properties use a sixth of the default example count.
FEW_EXAMPLES = settings(max_examples=settings().max_examples // 6)
EDGE_CASE_NAMES = ["NA", "NULL", "nan", "ADE5,7", "IMP2'", "MF(ALPHA)1", "YCR024C-A", "Gαs", "TRUE"]
LOCUS_NAMES = st.from_regex(r"Y[A-P][LR][0-9]{3}[WC]", fullmatch=True)
WEIGHTS = st.integers(1, 999).map(lambda score: score / 1000)


def generate_edge_lists(names=LOCUS_NAMES):
    """Return a strategy for dicts from sorted pairs of distinct names to weights."""
    pairs = st.lists(names, min_size=2, max_size=2, unique_by=str.upper).map(sorted).map(tuple)
    return st.dictionaries(pairs, WEIGHTS, min_size=2, max_size=8)


def write_file(directory, name, content):
    data = content if isinstance(content, bytes) else content.encode()
    (directory / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return directory / name


def format_rows(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def build_gaf_row(gene, term, evidence="IDA", qualifier="", symbol=None, synonyms="", taxon=559292):
    leading_columns = ["DB", gene, symbol or gene, qualifier, term, "PMID:1", evidence, "", "P"]
    return [
        *leading_columns,
        f"about {gene}",
        synonyms,
        "protein",
        f"taxon:{taxon}",
        "20200102",
        "DB",
        "",
        "",
    ]


def build_gaf(*rows):
    return "!gaf-version: 2.2\n" + format_rows(
        build_gaf_row(*row) if isinstance(row, tuple) else row for row in rows
    )


def import_dataset(directory, base=None, **inputs):
    """Import `inputs`. A bytes or multi-line string value is first written to `directory`."""
    if "annotations" in inputs:
        inputs.setdefault("ontology", OBO)
    for role, value in inputs.items():
        if isinstance(value, bytes) or (isinstance(value, str) and "\n" in value):
            inputs[role] = write_file(directory, f"{role}.txt", value)
    dataset = load_dataset(DataFiles.validate_values(**inputs), base=base)
    # Invariant for every test: the report's row counts balance.
    assert dataset.report.count_unaccounted_rows() == {}
    return dataset


def get_edge_weights(dataset):
    names = dataset.network.proteins
    pairs = zip(*dataset.network.get_edges(), strict=True)
    return {
        (names[first], names[second]): round(float(weight), 6) for first, second, weight in pairs
    }


def get_symbol_edges(dataset):
    """Return the edges as sets of two symbols, independent of the file's id namespace."""
    symbols, (first, second, _) = dataset.proteins["symbol"], dataset.network.get_edges()
    return {frozenset(pair) for pair in zip(symbols[first], symbols[second], strict=True)}


def get_annotation_pairs(dataset):
    rows = dataset.annotations.rows
    proteins, terms = dataset.network.proteins[rows["protein"]], dataset.ontology.ids[rows["term"]]
    return set(zip(proteins, terms, strict=True))


def find_report_entry(dataset, substring):
    (entry,) = [entry for entry in dataset.report.entries if substring in entry.text]
    return entry


def parse_edges(text):
    """Parse `text` such as "A-B C-D" into the format of `get_symbol_edges`."""
    return {frozenset(pair.split("-")) for pair in text.split()}


# Six genes in four namespaces. The Entrez ids are small so that they collide with counts.
GENES = [
    (symbol, str(entrez), f"P{10 + index}345", f"ENSG{index:011d}")
    for index, (symbol, entrez) in enumerate(
        zip(["RAD51", "RAD52", "XRCC2", "BRCA2", "PALB2", "ATM"], [7, 2, 12, 5, 3, 60], strict=True)
    )
]
SYMBOLS = [gene[0] for gene in GENES]
EDGES = [(0, 1), (0, 2), (1, 2), (3, 4), (3, 5), (2, 3), (4, 5)]
ALIAS_TABLE = "Entrez\tSymbol\tUniProt\tEnsembl\tSynonyms\n" + format_rows(
    (entrez, symbol, uniprot, ensembl, f"OLD{symbol}") for symbol, entrez, uniprot, ensembl in GENES
)


def build_network_text(namespace_index):
    """Format `EDGES` by symbol (0), Entrez id (1), UniProt accession (2) or Ensembl id (3)."""
    return "gene1\tgene2\n" + format_rows(
        (GENES[a][namespace_index], GENES[b][namespace_index]) for a, b in EDGES
    )
