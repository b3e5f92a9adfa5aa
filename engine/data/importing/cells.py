"""Batches of table cells, and parsing of the numbers and names in them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..identifiers import NameIndex, is_date_like, strip_punctuation, to_string_series

WHITESPACE = " \t\xa0\u200b\u202f\x1a"
COMMENT_PREFIXES = ("#", "!")
SPREADSHEET_ERRORS = ("#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NV")
# Cells that are never a name, and missing-value markers that some organisms use as gene names.
EMPTY_NAMES = frozenset(("", "-", "--", "---", "–", ".", "?", "N/A", "n/a", *SPREADSHEET_ERRORS))
MISSING_WORDS = frozenset(("NA", "<NA>", "NaN", "nan", "NULL", "null", "None"))
# The lowercase markers of a missing number.
MISSING_VALUES = frozenset(map(str.lower, EMPTY_NAMES | MISSING_WORDS)) | {
    *("nd", "n.d.", "n.a.", "ns", "n.s.", "n. def.", "filtered", "-nan")
}
SUMMARY_LABELS = ("total", "totals", "sum", "grand total", "mean", "average")
TRUE_PATTERN = r"\+|true|yes|y|x|1(?:\.0)?"
NON_PROTEIN_PATTERN = (
    r"chemical|small ?molecule|drug|compound|metabolite|phenotype|stimulus|antibody|complex"
    r"|protein ?family|\w*rna|dna"
)
NEGATION_PATTERN = r"(?:does[ _])?not[ _|].+"
# The prefixes that search engines add to the ids of contaminants and decoys.
DECOY_PATTERN = r"^(?:CON__|REV__|(?:sp\|)?(?:contam|Cont|rev|[Rr]everse|DECOY|decoy|XXX|cRAP)_)"
INTEGER_PATTERN = r"\d+(?:\.0)?"
COMMA_GROUPED_PATTERN = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"
_POINT_GROUPED_PATTERN = r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?"
# [0-9] rather than \d, which also matches non-ASCII digits that Arrow cannot parse.
_FLOAT_PATTERN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TIMES_TEN_PATTERN = r" ?[×x*] ?10\^?(?=[-−])"
_LOCALISED_NUMBER = re.compile(
    r"\(\d+[.,]\d+\)|\d+[.,]\d+-|[<>≤≥]? ?[-+−–]?(?:[.,]?\d[\d.,'’ \xa0\u202f]*"
    rf"(?:(?:[eE]|{_TIMES_TEN_PATTERN})[-+−]?\d+)? ?%?|[Ii]nf(?:inity)?|∞)"
)
_NUMBER_SYMBOLS = str.maketrans({"−": "-", "–": "-", ",": ".", "∞": "inf"}) | dict.fromkeys(
    map(ord, "<>≤≥%'’ \xa0\u202f")
)
_FASTA_ID = re.compile(r"\b(?:sp|tr)\|([^|\s;,]+)[^\s;,]*(?: [^;]*)?")
# A comma before a single digit is part of a name, as in yeast's ADE5,7.
_MEMBER_SEPARATOR = re.compile(r"[;|/]|,(?!\d\b)|(?<=\d{11})[_:]|(?<=\w):(?=\d+\|)")
# Modified residues after a name: MCM2_S27, MCM2-pS27, P49736_S27_T39_M2. H2-T23 is a symbol.
_SITE_SUFFIX = re.compile(r"(\w{3})[-_:(]p?[STYK]\d[-_\dSTYKMpsty]*\)?$")
_COMPOUND_PATTERN = r"[;|/,\s\xa0\[(]|\d{11}[_:]|[-_:]p?[STYK]\d"
# Applied in order of reliability. A token that is a known name is not split further.
_TEXT_SEPARATORS = (r"[\n\t]+", r"\s+|;", r"\|", r",(?!\d\b)", r"[,/]")
_ROW_TYPE = pa.list_(pa.string())
_UNSPLITTABLE_NAME = r"[A-Za-z]{3}\d+,\d|#?[Nn]/[Aa]|(?:sp|tr)\|[^\s;,|]+(?:\|[^\s;,|]+)?"


class RowBatch:
    """Rows of text cells, of varying width, with their line numbers in the file."""

    def __init__(self, cells: pa.ListArray, line_numbers: np.ndarray) -> None:
        self.cells, self.line_numbers = cells, line_numbers

    def __len__(self) -> int:
        return len(self.line_numbers)

    def __getitem__(self, mask: np.ndarray) -> RowBatch:
        return self if mask.all() else self.take_rows(np.flatnonzero(mask))

    def take_rows(self, indices: np.ndarray) -> RowBatch:
        return RowBatch(self.cells.take(indices), self.line_numbers[indices])

    @cached_property
    def widths(self) -> np.ndarray:
        return np.diff(self.cells.offsets.to_numpy())

    def get_column(self, index: int) -> pd.Series:
        """Return column `index` with whitespace trimmed, and "" where a row is too short."""
        indices = pa.array(self.cells.offsets.to_numpy()[:-1] + index, mask=self.widths <= index)
        return _trim_cells(self.cells.values.take(indices).fill_null(""))

    def get_numbers(self, index: int, decimal: str) -> np.ndarray:
        return parse_numbers(self.get_column(index), decimal)

    def flatten_cells_from(self, index: int) -> tuple[np.ndarray, pd.Series]:
        """Return the row indices and values of the non-empty cells from column `index` on."""
        trailing = pc.list_slice(self.cells, index)
        cells = _trim_cells(trailing.flatten())
        is_filled = (cells != "").to_numpy()
        row_indices = trailing.value_parent_indices().to_numpy()
        return row_indices[is_filled], cells[is_filled].reset_index(drop=True)

    def join_cells_from(self, index: int) -> pd.Series:
        """Return each row's cells from column `index` on, joined with spaces."""
        return _trim_cells(pc.binary_join(pc.list_slice(self.cells, index), " "))

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the trimmed cells of each row."""
        for start in range(0, len(self), 200):
            chunk = self.take_rows(np.arange(start, min(start + 200, len(self))))
            for line, row in zip(chunk.line_numbers.tolist(), chunk.cells.to_pylist(), strict=True):
                yield line, [cell.strip(WHITESPACE) for cell in row]


class FrameBatch(RowBatch):
    """The rows of a DataFrame. Numeric columns are read from it directly, not parsed."""

    def __init__(self, frame: pd.DataFrame, line_numbers: np.ndarray) -> None:
        self.frame, self.line_numbers = frame, line_numbers

    @cached_property
    def cells(self) -> pa.ListArray:
        return pa.array(self.frame.astype("str").fillna("").to_numpy().tolist(), _ROW_TYPE)

    def take_rows(self, indices: np.ndarray) -> RowBatch:
        return FrameBatch(self.frame.iloc[indices], self.line_numbers[indices])

    def get_column(self, index: int) -> pd.Series:
        if index >= self.frame.shape[1]:
            return to_string_series([""] * len(self))
        return to_string_series(self.frame.iloc[:, index]).fillna("").str.strip(WHITESPACE)

    def get_numbers(self, index: int, decimal: str) -> np.ndarray:
        if index < self.frame.shape[1] and self.frame.dtypes.iloc[index].kind in "iuf":
            return self.frame.iloc[:, index].to_numpy(float, na_value=np.nan)
        return super().get_numbers(index, decimal)

    def flatten_cells_from(self, index: int) -> tuple[np.ndarray, pd.Series]:
        trailing = FrameBatch(self.frame.iloc[:, index:], self.line_numbers)
        return RowBatch.flatten_cells_from(trailing, 0)


def _trim_cells(cells: pa.Array) -> pd.Series:
    return pd.Series(pc.utf8_trim(cells, WHITESPACE), dtype="str")


def build_row_batch(rows: list[list[str]], line_numbers: Sequence[int]) -> RowBatch:
    return RowBatch(pa.array(rows, _ROW_TYPE), np.array(line_numbers, dtype=np.int64))


def is_comment(row: list[str]) -> bool:
    return row[0].startswith(COMMENT_PREFIXES) and row[0] not in SPREADSHEET_ERRORS


def split_lines(block: str) -> pa.Array:
    return pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()


def split_cells(cells: pd.Series, pattern: str) -> tuple[np.ndarray, pd.Series]:
    """Split `cells` on the regex `pattern`. Return each part's cell index, and the parts."""
    array = pa.chunked_array(pa.array(cells, pa.string())).combine_chunks()
    parts = RowBatch(pc.split_pattern_regex(array, pattern), np.arange(len(cells)))
    return parts.flatten_cells_from(0)


def is_number(cell: str) -> bool:
    return _LOCALISED_NUMBER.fullmatch(cell) is not None


def is_row_sequence(cells: list[str]) -> bool:
    """Return whether `cells` are consecutive integers starting at 0 or 1."""
    return any(cells == [str(start + offset) for offset in range(len(cells))] for start in (0, 1))


def parse_numbers(cells: pd.Series, decimal: str) -> np.ndarray:
    """Parse `cells`, whose decimal mark is `decimal` ("" if unknown). Other text gives NaN."""
    if decimal == ",":
        is_grouped = cells.str.fullmatch(_POINT_GROUPED_PATTERN)
        cells = cells.mask(is_grouped, cells.str.replace(".", "")).str.replace(",", ".")
    with suppress(pa.ArrowInvalid):
        return _cast_to_float(cells)
    is_plain = cells.str.fullmatch(_FLOAT_PATTERN).to_numpy()
    numbers = np.empty(len(cells))
    numbers[is_plain] = _cast_to_float(cells[is_plain])
    codes, others = pd.factorize(cells[~is_plain])
    numbers[~is_plain] = np.array([_parse_number(cell, decimal) for cell in others.tolist()])[codes]
    return numbers


def _cast_to_float(cells: pd.Series) -> np.ndarray:
    return pc.cast(pa.array(cells), pa.float64()).to_numpy(zero_copy_only=False)


def _parse_number(cell: str, decimal: str) -> float:
    """Parse a form such as "1,234.5", "0,5", "50%", "<0.001" (as 0.001) or "2×10-5"."""
    if re.fullmatch(COMMA_GROUPED_PATTERN, cell):
        return float(cell.replace(",", "")) if decimal else np.nan
    text = re.sub(_TIMES_TEN_PATTERN, "e", cell).translate(_NUMBER_SYMBOLS)
    text = re.sub(r"^\((\d+\.\d+)\)$|^(\d+\.\d+)-$", r"-\1\2", text)  # Accounting negatives.
    if not re.fullmatch(f"{_FLOAT_PATTERN}|[-+]?[Ii]nf(?:inity)?", text):
        return np.nan
    return float(text) / (100 if cell.endswith("%") else 1)


def split_group(cell: str) -> list[str]:
    """Return the names in a protein group (A;B, A///B) or a compound label (sp|P38398|BRCA1).

    Only the first word of each member is a name: the rest is a description or a list of synonyms.
    """
    members = _MEMBER_SEPARATOR.split(_FASTA_ID.sub(r"\1", cell))
    first_words = (words[0] for member in members if (words := member.split()))
    names = (strip_punctuation(_SITE_SUFFIX.sub(r"\1", word)) for word in first_words)
    return list(filter(None, names)) or [cell]


def split_groups(cells: pd.Series, known: NameIndex) -> tuple[np.ndarray, pd.Series]:
    """Return the cell index and the name of each member. A name in `known` is not split."""
    members = cells.reset_index(drop=True)
    groups = members[members.str.contains(_COMPOUND_PATTERN)]
    groups = groups[~(known.contains_names(groups) | is_date_like(groups))]
    if len(groups):
        split_members = pd.Series(map(split_group, groups.tolist()), groups.index).explode()
        members = pd.concat([members.drop(groups.index), split_members]).sort_index(kind="stable")
    return members.index.to_numpy(), to_string_series(members)


def split_members(cells: pd.Series, has_lists: bool) -> tuple[np.ndarray, pd.Series]:
    """Return the cell index and name of each complex member. Handles P1(2)|[P2,P3](1)."""
    if not has_lists:
        return split_cells(cells, r"\n")
    names = cells.str.replace(r"\(\d+\)|[\[\]\"]|'(?:,|$)|\B'", " ", regex=True)
    return split_cells(names, r"[|;,/\s]+")


def split_text(lines: list[str], known: NameIndex, allow_groups: bool) -> list[str]:
    """Split free text into names. With `allow_groups`, A;B and A///B each remain one entry."""
    tokens = lines
    for separator in map(re.compile, _TEXT_SEPARATORS):
        names = to_string_series(map(strip_punctuation, tokens))
        is_whole = known.contains_names(names) | is_date_like(names)
        is_whole |= names.str.fullmatch(_UNSPLITTABLE_NAME).to_numpy()
        is_whole |= allow_groups & names.str.fullmatch(r"[^\s,]+(?:;| ?/// ?)[^\s,]+").to_numpy()
        tokens = [
            part
            for token, keep_token in zip(tokens, is_whole, strict=True)
            for part in ([token] if keep_token else separator.split(token))
        ]
    is_known = known.contains_names(to_string_series(tokens))
    entries = (
        token if keep_token or is_number(token) else strip_punctuation(token)
        for token, keep_token in zip(tokens, is_known, strict=True)
    )
    return [entry for entry in entries if re.search(r"\w", entry)]
