"""`ColumnSample`: the sampled cells of one column, and what they and its heading indicate."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ...identifiers import DATE_PATTERN, detect_namespace, normalise_ids, to_string_series
from ...vocabulary import EVIDENCE_CODES
from ..cells import INTEGER_PATTERN, MISSING_VALUES, is_number, is_row_sequence, split_group
from .headings import VALUE_MEANINGS, has_meaning, normalise_heading

ContentType = Literal["empty", "counter", "integer", "decimal", "terms", "labels", "prose", "names"]
GO_ID = re.compile(r"(?i)\bGO[:_]\d{7}\b")
SIF_RELATIONS = frozenset({"pp", "pd", "pr", "rc", "cr", "gl", "pm", "mp", "interacts"})
# Predicates are evaluated on about this many cells, taken at a regular stride.
_SUBSAMPLE_SIZE = 60
# A sample starts with at least this many consecutive rows, if the file has them.
CONSECUTIVE_ROWS = 100
_LABELS = SIF_RELATIONS | {
    *("true", "false", "yes", "no", "up", "down", "reviewed", "unreviewed", "physical", "genetic"),
    *map(str.lower, EVIDENCE_CODES),
}
_NON_NAME = re.compile(
    r"\W+|[a-f\d]{32,}|[A-Z]{25,}|[\d.|:]+\|[\d.|]*|(?:PF|SM|PS|IPR|PTHR|SSF|TIGR|cd)\d{5,6}\S*"
    rf"|(?:PMID|pubmed|ECO|MI|EC|G3DSA|taxon|https?):.*|(?i:{DATE_PATTERN.removeprefix('(?i)')})"
)
# Text that starts with a compound label, such as "sp|P38398|BRCA1 Breast cancer…", is a name.
_PROSE = re.compile(r"^(?!\S*\|)(?:(?:.*\s)?[A-Z]?[a-z]{3,},? \S|.*\S [(]?[a-z]{3,}\b)")
_LIST = re.compile(r"\w\W*[|;,/\s]\W*\w")


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """Sampled `cells` of a column. `name` is its heading; `gene_names` are not missing values."""

    index: int
    name: str
    cells: list[str]
    gene_names: frozenset[str] = frozenset()

    @cached_property
    def heading(self) -> str:
        return normalise_heading(self.name)

    @property
    def title(self) -> str:
        return f"'{self.name}'" if self.name else f"column {self.index + 1}"

    def has_meaning(self, *meanings: str) -> bool:
        """Return whether the heading has any of `meanings`, which `headings` defines."""
        return has_meaning(self.name, *meanings)

    @property
    def is_measurement(self) -> bool:
        return self.has_meaning("measurement", *VALUE_MEANINGS) and not self.has_meaning("entrez")

    @cached_property
    def present_cells(self) -> list[str]:
        """`cells`, with "" for each missing value."""
        return [
            cell if cell in self.gene_names or cell.lower() not in MISSING_VALUES else ""
            for cell in self.cells
        ]

    @cached_property
    def values(self) -> list[str]:
        return list(filter(None, self.present_cells))

    @cached_property
    def keys(self) -> list[str]:
        """The normalised uppercase protein name of each cell, or "" for a missing value."""
        names = normalise_ids(to_string_series(self.present_cells))
        return names.str.removesuffix(".0").str.upper().tolist()

    @cached_property
    def unique_keys(self) -> set[str]:
        return set(self.keys) - {""}

    @cached_property
    def namespaces(self) -> Counter[str]:
        """The number of subsampled cells whose first name is in each namespace."""
        names = to_string_series(split_group(cell[:300])[0] for cell in self._subsample)
        return Counter(map(detect_namespace, normalise_ids(names).tolist()))

    @property
    def namespace(self) -> str:
        return max(self.namespaces, key=self.namespaces.__getitem__, default="symbol")

    @cached_property
    def strict_namespace(self) -> str:
        """The namespace of 90% of all names in the cells, or "symbol" (any name) for a mixture."""
        names = to_string_series(name for cell in self._subsample for name in split_group(cell))
        counts = Counter(map(detect_namespace, normalise_ids(names).tolist()))
        is_dominant = counts[self.namespace] >= 0.9 * counts.total()
        return self.namespace if is_dominant or self.content_type == "integer" else "symbol"

    @property
    def is_numeric(self) -> bool:
        return self.content_type in ("counter", "integer", "decimal")

    @cached_property
    def has_lists(self) -> bool:
        return self.list_fraction > 0.5

    @property
    def list_fraction(self) -> float:
        return self.compute_fraction(_LIST.search)

    @property
    def is_categorical(self) -> bool:
        """Whether there are as few distinct values as in a category such as up/down."""
        return len(self.unique_keys) <= min(3, len(self.values) // 3)

    @cached_property
    def content_type(self) -> ContentType:
        if not self.values:
            return "empty"
        if self.compute_fraction(is_number) >= 2 / 3:
            if not all(re.fullmatch(INTEGER_PATTERN, c) or not is_number(c) for c in self.values):
                return "decimal"
            digits = [cell.removesuffix(".0") for cell in self.cells[:CONSECUTIVE_ROWS]]
            return "counter" if len(digits) > 2 and is_row_sequence(digits) else "integer"
        if self.compute_fraction(GO_ID.search) > 0.5:
            return "terms"
        if self.compute_fraction(lambda c: c.lower() in _LABELS or _NON_NAME.fullmatch(c)) > 0.9:
            return "labels"
        return "prose" if self.compute_fraction(_PROSE.match) > 0.3 else "names"

    def compute_fraction(self, predicate: Callable[[str], object]) -> float:
        """Return the fraction of the subsampled non-missing cells that satisfy `predicate`."""
        count = sum(bool(predicate(cell[:300])) for cell in self._subsample)
        return count / max(len(self._subsample), 1)

    def is_counter(self, has_header: bool) -> bool:
        """Return whether the column holds row numbers, possibly with gaps left by filtering."""
        has_gaps = has_header and self.content_type == "integer" and self.has_meaning("counter")
        return has_gaps or self.content_type == "counter"

    def is_determinant_of(self, other: ColumnSample) -> bool:
        """Return whether `other` depends functionally on this column, with 15% tolerance."""
        pairs = {pair for pair in zip(self.keys, other.keys, strict=True) if all(pair)}
        return 0 < len(pairs) <= 1.15 * len({key for key, _ in pairs})

    def is_one_to_one(self, other: ColumnSample) -> bool:
        return self.is_determinant_of(other) and other.is_determinant_of(self)

    def is_duplicate_of(self, other: ColumnSample) -> bool:
        """Return whether the keys are equal in most rows where both columns have one."""
        pairs = [pair for pair in zip(self.keys, other.keys, strict=True) if all(pair)]
        return 2 * sum(key == other_key for key, other_key in pairs) > len(pairs)

    @cached_property
    def _subsample(self) -> list[str]:
        return self.values[:: 1 + len(self.values) // _SUBSAMPLE_SIZE]
