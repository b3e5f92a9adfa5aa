"""Normalisation and accumulation of the gene names in a file, and the reader of name tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ... import identifiers
from ...identifiers import ID_RANK, PRIMARY_RANK, SYMBOL_RANK, SYNONYM_RANK, normalise_ids
from .. import limits
from ..cells import MISSING_VALUES, RowBatch, split_cells, split_groups
from ..schema import Column
from ..table import TableReader

# Includes the no-break space, which separates names copied from web pages.
_NAME_SEPARATOR = "[|;\\s\xa0]+|, |///"
_SYNONYM_SEPARATOR = r"[|;]|, |///"


def normalise_names(names: pd.Series, table: TableReader, is_reported: bool = True) -> pd.Series:
    """Reduce protein groups, isoforms and versions to one protein id, and report each change."""
    codes, unique_names = pd.factorize(identifiers.strip_decimal_suffix(names))
    originals = pd.Series(unique_names, dtype="str")
    members = _select_members(originals, table.known_names)
    proteins = normalise_ids(members)
    if is_reported:
        changes = originals + " → " + proteins
        is_variant = identifiers.strip_database_prefix(members) != proteins
        groups, variants = changes[members != originals], changes[is_variant]
        record_items = table.report.record_items
        record_items("merged", "protein groups, taken as their first known member", groups)
        record_items("merged", "isoforms, chains and versions, taken as their protein", variants)
    return proteins.iloc[codes].set_axis(names.index)


def _select_members(names: pd.Series, known: identifiers.NameIndex | None) -> pd.Series:
    """Replace each group in `names` with its first member in `known`, or else its first member."""
    members = identifiers.extract_leading_protein(names)
    groups = names[names.str.contains(r"[;,|]|//") & ~names.str.fullmatch(r"\w\w\|[^;,]*")]
    if known is not None and len(groups):
        rows, parts = split_groups(groups, known)
        is_valid = ~parts.str.isdigit() | groups.str.match(r"\d").to_numpy()[rows]
        is_known = (known.find_indices(parts) >= 0) & is_valid.to_numpy()
        members.update(select_first_per_index(parts.set_axis(groups.index[rows])[is_known]))
    return members


@dataclass
class AliasTableBuilder:
    """An accumulator of names and labels, keyed by owner (the gene's id in the file).

    `names` and `labels` are cached, so access them only after the last addition.
    """

    file_name: str
    _names: list[pd.DataFrame] = field(default_factory=list)
    _labels: list[pd.DataFrame] = field(default_factory=list)

    def add_genes(
        self, owners: pd.Series, symbols: pd.Series | str = "", descriptions: pd.Series | str = ""
    ) -> None:
        labels = self.add_labels(owners, symbols, descriptions)
        self.add_names(labels["owner"], labels["owner"], PRIMARY_RANK)
        self.add_names(labels["owner"], labels["symbol"], SYMBOL_RANK)

    def add_labels(
        self, owners: pd.Series, symbols: pd.Series | str, descriptions: pd.Series | str
    ) -> pd.DataFrame:
        """Add display labels, which are not used for matching."""
        labels = pd.DataFrame({"owner": owners, "symbol": symbols, "description": descriptions})
        self._labels.append(labels[labels["owner"] != ""].drop_duplicates(["owner", "symbol"]))
        return self._labels[-1]

    def add_names(self, owners: pd.Series, names: pd.Series, rank: int) -> None:
        table = identifiers.build_name_table(owners, names, rank).drop_duplicates()
        self._names.append(table.assign(name=normalise_ids(table["name"])))
        limits.check_count(self.file_name, sum(map(len, self._names)), limits.MAX_RECORDS, "names")

    def add_lists(self, owners: pd.Series, lists: pd.Series, separator: str, rank: int) -> None:
        """Split and add `lists`. The first gene id in a list of synonyms is also added as an id.

        Later gene ids stay synonyms, since they belong to genes that were merged into the owner.
        """
        unique_rows = pd.DataFrame({"owner": owners, "names": lists}).drop_duplicates()
        rows, names = split_cells(unique_rows["names"], separator)
        owners = unique_rows["owner"].iloc[rows]
        self.add_names(owners, names, rank)
        if rank == SYNONYM_RANK:
            is_id = identifiers.is_in_namespaces(names, "locus", "curated", "ensembl")
            indices = np.flatnonzero(is_id)[np.unique(rows[is_id], return_index=True)[1]]
            self.add_names(owners.iloc[indices], names.iloc[indices], ID_RANK)

    def add_columns(
        self, owners: pd.Series, table: TableReader, rows: RowBatch, columns: Iterable[Column]
    ) -> None:
        """Add the aliases in `columns`: database ids, synonyms, or a symbol and its synonyms."""
        self.add_genes(owners)
        for column in columns:
            cells = table.read_names(rows, column)
            if column.namespace not in ("symbol", ""):
                ids = identifiers.strip_database_prefix(cells)
                self.add_lists(owners, ids, r"[|;,/\s]+", ID_RANK)
            elif "synonyms" in (column.role, column.content):
                self.add_lists(owners, cells, _SYNONYM_SEPARATOR, SYNONYM_RANK)
            else:
                self.add_genes(owners, extract_first_name(cells))
                self.add_lists(owners, cells, _NAME_SEPARATOR, SYNONYM_RANK)

    @cached_property
    def names(self) -> pd.DataFrame:
        """A table of owner, name and rank, with the best rank of each (owner, name) pair."""
        empty = identifiers.build_name_table(pd.Series([], dtype="str"), [], PRIMARY_RANK)
        names = pd.concat([empty, *self._names]).sort_values("rank", kind="stable")
        names = names[names["owner"] != ""].drop_duplicates(["owner", "name"])
        return _drop_placeholders(names, names["name"]).reset_index(drop=True)

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The first symbol and description of each owner, NaN where there is none."""
        empty = pd.DataFrame(columns=["owner", "symbol", "description"], dtype="str")
        labels = pd.concat([empty, *self._labels], ignore_index=True).set_index("owner")
        firsts = {
            column: select_first_per_index(values[~values.isin(["", "-"])].dropna())
            for column, values in labels.items()
        }
        return pd.DataFrame({key: _drop_placeholders(text, text) for key, text in firsts.items()})


def extract_first_name(cells: pd.Series) -> pd.Series:
    """Return the first name in each cell. UniProt lists the symbol first: "MCM2 BM28 CCNL1"."""
    return cells.str.replace(f"(?:{_NAME_SEPARATOR}).*", "", regex=True)


def select_first_per_index(values: pd.Series) -> pd.Series:
    return values[~values.index.duplicated()]


def _drop_placeholders[T: (pd.Series, pd.DataFrame)](rows: T, names: pd.Series) -> T:
    """Drop the rows whose name is a repeated missing-value marker, even in a standard format."""
    is_marker = names.str.lower().isin(MISSING_VALUES)
    return rows[~(is_marker & names.duplicated(keep=False))] if is_marker.any() else rows


def read_row_genes(table: TableReader, rows: RowBatch) -> pd.Series:
    """Return each row's cell in the gene column or, if that is missing, its first other name."""
    gene, *aliases = table.schema.get_columns("gene", "name")
    names = table.read_names(rows, gene)
    if gene.content == "symbol-first":
        names = extract_first_name(names)
    for column in aliases:
        names = names.where(names != "", extract_first_name(table.read_names(rows, column)))
    return names


def read_name_table(table: TableReader) -> AliasTableBuilder:
    """Read a table of ids with aliases, symbols, synonyms or descriptions."""
    aliases, schema = AliasTableBuilder(table.name), table.schema
    for rows in table.iter_batches():
        names = read_row_genes(table, rows)
        rows, names = table.drop_rows(rows, names == "", "rows without an id"), names[names != ""]
        table.report.record_output_rows("read", "rows of names", len(rows))
        owners = normalise_names(names.reset_index(drop=True), table)
        symbol = schema.get_column("symbol")
        symbols = extract_first_name(table.read_names(rows, symbol)) if symbol else ""
        aliases.add_genes(owners, symbols, table.read_cells(rows, "description"))
        columns = schema.get_columns("symbol", "gene", "name", "synonyms")
        aliases.add_columns(owners, table, rows, columns)
    return aliases
