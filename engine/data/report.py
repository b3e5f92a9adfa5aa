"""The import report: counts of the rows and names read, merged, renamed and dropped."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, get_args

import pandas as pd

Outcome = Literal["read", "merged", "renamed", "ambiguous", "dropped", "note", "warning"]
MAX_ENTRY_ITEMS = 50_000


@dataclass
class ReportEntry:
    """One report line. `count` is None for a plain message; `items` lists the counted values.

    `flow` marks the row counts that must balance: per file, the "in" counts sum to the "out"
    counts (rows kept, plus rows removed for each reason).
    """

    file: str
    outcome: Outcome
    text: str
    count: int | None = None
    items: list[str] = field(default_factory=list)
    flow: Literal["in", "out", ""] = ""

    def format_examples(self) -> str:
        ellipsis = ", …" * (len(self.items) > 3)
        return f": {format_examples(self.items)}{ellipsis}" if self.items else ""


@dataclass
class ImportReport:
    entries: list[ReportEntry] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        """The warning entries, each formatted as "file: text"."""
        warnings = (entry for entry in self.entries if entry.outcome == "warning")
        return [f"{entry.file}: {entry.text}" for entry in warnings]

    def count_unaccounted_rows(self) -> dict[str, int]:
        """Return the "in" minus "out" row count of each file for which it is not zero."""
        balance: Counter[str] = Counter()
        for entry in self.entries:
            balance[entry.file] += (entry.count or 0) * {"in": 1, "out": -1, "": 0}[entry.flow]
        return {file: row_count for file, row_count in balance.items() if row_count}

    def create_file_report(self, file: str) -> FileReport:
        return FileReport(self, file)

    def group_by_file(self) -> dict[str, list[tuple[int, ReportEntry]]]:
        """Return each file's (index in `entries`, entry) pairs, sorted by outcome."""
        groups: dict[str, list] = {entry.file: [] for entry in self.entries}
        for outcome in get_args(Outcome):
            for index, entry in enumerate(self.entries):
                if entry.outcome == outcome:
                    groups[entry.file].append((index, entry))
        return groups

    def lists(self) -> pd.DataFrame:
        """Return one row per item of every entry, with columns file, outcome, reason and item."""
        rows = [
            (entry.file, entry.outcome, entry.text, item)
            for entry in self.entries
            for item in entry.items
        ]
        return pd.DataFrame(rows, columns=["file", "outcome", "reason", "item"])


@dataclass(frozen=True)
class FileReport:
    """A writer that appends the entries of one `file` to `report`."""

    report: ImportReport
    file: str

    def add_count(
        self, outcome: Outcome, text: str, increment: int, items: Iterable[str] = ()
    ) -> None:
        """Add `increment` and `items` to the entry with this `text`; repeated calls accumulate."""
        if increment:
            entry = self._get_or_create_entry(outcome, text)
            entry.count = (entry.count or 0) + int(increment)
            entry.items.extend(islice(items, MAX_ENTRY_ITEMS - len(entry.items)))

    def record_input_rows(self, text: str, count: int) -> None:
        if count:
            self.add_count("read", text, count)
            self._get_or_create_entry("read", text).flow = "in"

    def record_output_rows(
        self, outcome: Outcome, text: str, count: int, items: Iterable[str] = ()
    ) -> None:
        if count:
            self.add_count(outcome, text, count, items)
            self._get_or_create_entry(outcome, text).flow = "out"

    def record_items(self, outcome: Outcome, text: str, items: Iterable[str]) -> None:
        item_list = list(items)
        self.add_count(outcome, text, len(item_list), item_list)

    def add_note(self, text: str) -> None:
        self._get_or_create_entry("note", text)

    def add_warning(self, text: str) -> None:
        self._get_or_create_entry("warning", text)

    def _get_or_create_entry(self, outcome: Outcome, text: str) -> ReportEntry:
        for entry in self.report.entries:
            if (entry.file, entry.outcome, entry.text) == (self.file, outcome, text):
                return entry
        self.report.entries.append(ReportEntry(self.file, outcome, text))
        return self.report.entries[-1]


def format_examples(names: Iterable[str], limit: int = 3) -> str:
    return ", ".join(name[:40] for name in islice(names, limit))
