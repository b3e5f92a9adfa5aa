"""Readers for BioGRID tab2/tab3 and PSI-MITAB 2.5 to 2.8 (IntAct, MINT, DIP, BioGRID, HIPPIE)."""

from functools import partial

import numpy as np
import pandas as pd

from ... import identifiers
from ...identifiers import ID_RANK, SYNONYM_RANK, normalise_ids
from ..cells import RowBatch, parse_numbers, split_cells
from ..organisms import OrganismFilter
from ..table import TableReader
from .edge_list import EdgeListBuilder, NetworkFile, extract_pubmed_ids

# BioGRID classifies these systems as physical, but one of the partners is an RNA.
_RNA_SYSTEMS = ("affinity capture-rna", "protein-rna")
# Human, mouse and rat: their "systematic" names are clone names that other sources do not use.
_MAMMAL_TAXA = r"(?:9606|10090|10116)\b"
_NON_PROTEIN_ID = r"(?i)^(?:chebi|chembl|rnacentral|complex portal)"
_NON_PROTEIN_TYPE = r"(?i)small molecule|nucleic acid|[rd]na\b|complex|polysaccharide"
_GENE_TYPE = r"(?i)MI:0250|\(gene\)"
_GENETIC_TYPE = r"(?i)genetic|synthetic|suppress|epista|phenotypic|dosage|MI:237[678]"
_SYMBOL_PATTERNS = (
    r':"?([^|":]+)"?\(gene name\)',
    r"entrez gene/locuslink:([A-Za-z][^|(]*)(?:\||$)",
)
# Matches the MIscore or an unprefixed number. Author scores are not comparable between studies.
_SCORE_PATTERN = r"(?:miscore:|^)(\d[\d.,]*(?:e[-+]?\d+)?)(?:[|(]|$)"


def read_biogrid(table: TableReader) -> NetworkFile:
    """Read a BioGRID network. Scores are ignored, as they are not comparable between studies."""
    edges, organisms, read_cells = EdgeListBuilder(table), OrganismFilter(table), table.read_cells
    for rows in organisms.iter_batches(check_truncation=True):
        has_rna = read_cells(rows, "method").str.lower().isin(_RNA_SYSTEMS)
        rows = table.drop_rows(rows, has_rna, "interactions of a protein with an RNA")
        rows = _filter_by_type(table, rows, read_cells(rows, "filter").str.lower() == "genetic")
        rows = organisms.filter_rows(rows, *(_read_biogrid_taxa(table, rows, s) for s in "ab"))
        first, second = (_read_biogrid_partner(edges, rows, side) for side in "ab")
        evidence = read_cells(rows, "method"), extract_pubmed_ids(read_cells(rows, "pubmed"))
        edges.add_edges(first, second, evidence=evidence)
    return _build_network_file(edges, "BioGRID")


def _filter_by_type(table: TableReader, rows: RowBatch, is_genetic: pd.Series) -> RowBatch:
    kind = table.options.interactions
    is_excluded = (is_genetic != (kind == "genetic")) & (kind != "all")
    return table.drop_rows(rows, is_excluded, f"interactions that are not {kind} (--interactions)")


def _build_network_file(edges: EdgeListBuilder, source_name: str) -> NetworkFile:
    kind = edges.table.options.interactions
    if kind == "all":
        return edges.build_network_file(f"{source_name} physical and genetic interactions")
    return edges.build_network_file(f"{source_name} {kind} interactions", kind)


def _read_biogrid_taxa(table: TableReader, rows: RowBatch, side: str) -> pd.Series:
    return table.read_cells(rows, f"organismidinteractor{side}", f"organisminteractor{side}")


def _read_biogrid_partner(edges: EdgeListBuilder, rows: RowBatch, side: str) -> pd.Series:
    """Record the aliases of `side` and return its ids: the systematic name, or else the symbol."""

    def read_field(name: str) -> pd.Series:
        return edges.table.read_cells(rows, f"{name}interactor{side}")

    symbols, loci = read_field("officialsymbol"), read_field("systematicname")
    is_mammal = _read_biogrid_taxa(edges.table, rows, side).str.match(_MAMMAL_TAXA)
    ids = symbols.where(loci.isin(["", "-"]) | is_mammal, loci)
    edges.aliases.add_genes(ids, symbols)
    other_ids = read_field("entrezgene") + "|" + read_field("swissprotaccessions")
    edges.aliases.add_lists(ids, other_ids, r"\|", ID_RANK)
    edges.aliases.add_lists(ids, read_field("synonyms"), r"\|", SYNONYM_RANK)
    return ids


def read_mitab(table: TableReader) -> NetworkFile:
    edges, organisms, read_cells = EdgeListBuilder(table), OrganismFilter(table), table.read_cells
    for rows in organisms.iter_batches(check_truncation=True):
        is_negative = read_cells(rows, "negative").str.lower() == "true"
        rows = table.drop_rows(rows, is_negative, "negative results (shown not to interact)")
        rows = _filter_by_type(table, rows, _is_genetic(table, rows))
        is_non_protein = _is_non_protein(table, rows, "A") | _is_non_protein(table, rows, "B")
        rows = table.drop_rows(rows, is_non_protein, "non-protein partners")
        rows = organisms.filter_rows(rows, *(read_cells(rows, f"organism {s}") for s in "AB"))
        first, second = (_read_mitab_partner(edges, rows, side) for side in "AB")
        cells = _extract_first_group(read_cells(rows, "confidence"), _SCORE_PATTERN)
        is_invalid = ~np.isfinite(scores := parse_numbers(cells, ""))
        table.reject_invalid_numbers(cells[is_invalid], rows.line_numbers[is_invalid])
        methods = read_cells(rows, "method")
        methods = methods.str.replace(r'[^|(]*\("?([^|]*?)"?\)(\||$)', r"\1\2", regex=True)
        evidence = methods.str.strip("-"), extract_pubmed_ids(read_cells(rows, "publications"))
        edges.add_edges(first, second, scores, evidence=evidence)
    return _build_network_file(edges, "curated")


def _is_genetic(table: TableReader, rows: RowBatch) -> pd.Series:
    return table.read_cells(rows, "interaction type").str.contains(_GENETIC_TYPE)


def _is_non_protein(table: TableReader, rows: RowBatch, side: str) -> pd.Series:
    """Flag non-protein partners. Type "gene" means DNA, except in a genetic interaction."""
    ids, types = (table.read_cells(rows, f"{name} {side}").str for name in ("id", "molecule"))
    is_dna = types.contains(_GENE_TYPE) & ~_is_genetic(table, rows)
    return ids.contains(_NON_PROTEIN_ID) | is_dna | types.contains(_NON_PROTEIN_TYPE)


def _read_mitab_partner(edges: EdgeListBuilder, rows: RowBatch, side: str) -> pd.Series:
    """Record the aliases of `side` and return its ids: the UniProt accession, else the first id."""
    read_cells = partial(edges.table.read_cells, rows)
    cells, others, aliases = (read_cells(f"{n} {side}") for n in ("id", "other ids", "aliases"))
    accessions = _extract_first_group(cells, r'uniprotkb:"?([^|"(]+)')
    first_ids = _extract_field_values(cells.str.replace(r"\|.*", "", regex=True))
    ids = accessions.where(accessions != "", first_ids)
    # HIPPIE has extra, non-standard columns for gene symbols.
    symbols = read_cells(f"genenameinteractor{side.lower()}")
    all_names = cells + "|" + others + "|" + aliases
    genes = pd.DataFrame({"id": ids, "names": all_names, "symbol": symbols}).drop_duplicates()
    owners, symbols = normalise_ids(genes["id"]), genes["symbol"]
    for pattern in _SYMBOL_PATTERNS:
        symbols = symbols.where(symbols != "", _extract_first_group(genes["names"], pattern))
    edges.aliases.add_genes(owners, symbols)
    indices, fields = split_cells(genes["names"], r"\|")
    owners, names = owners.iloc[indices], normalise_ids(_extract_field_values(fields))
    is_id = identifiers.is_in_namespaces(names, *identifiers.UNAMBIGUOUS_NAMESPACES)
    is_id = is_id | fields.str.fullmatch(r"(?i)entrez[^:]*:\d+").to_numpy()
    is_id &= ~fields.str.contains("gene name", regex=False).to_numpy()
    edges.aliases.add_names(owners[is_id], names[is_id], ID_RANK)
    edges.aliases.add_names(owners, names, SYNONYM_RANK)
    return ids


def _extract_field_values(fields: pd.Series) -> pd.Series:
    """Extract `value` from fields of the form db:"value"(remark)."""
    return fields.str.replace(r'^[^:]*:|\([^()]*\)$|"', "", regex=True)


def _extract_first_group(cells: pd.Series, pattern: str) -> pd.Series:
    """Return group 1 of the first match of `pattern` in each cell, or "" if there is none."""
    return cells.str.replace(f"(?i)^(?:.*?{pattern})?.*$", r"\1", regex=True)
