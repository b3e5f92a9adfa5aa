"""The ranked protein table: predictions joined with complexes and list membership."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from ...engine.caching import weak_lru_cache
from ...engine.schema import ColumnSchema
from ..figures.display_table import DisplayTable
from ..figures.formatting import label_best_complexes
from .view_model import ViewModel

NOT_ANALYSED_LABEL = "not analysed"
JOINED_COLUMNS = {
    "in_complex": ColumnSchema(
        "Complex",
        f"The protein's best complex by the method shown; “{NOT_ANALYSED_LABEL}” if the search did "
        "not cover the protein.",
    ),
    "listed": ColumnSchema("In list", "Whether the protein is in the list that you pasted."),
    "description": ColumnSchema("Description", "What the imported name files say of the protein."),
}
NOTE_COLUMN = ColumnSchema(
    "Note",
    "Whether the protein is uncharacterised or a dubious gene, the annotation file holds the call "
    "already under an unused evidence code, or it rests on curated or text-mined edges alone.",
)
_WARNING_LABELS = {"literature_only": "literature only", "dubious": "dubious ORF"}
_SEARCH_COLUMNS = ("protein", "symbol", "reason", "in_complex", "description")


class RowFilter(NamedTuple):
    title: str
    predicate: Callable[[pd.DataFrame], pd.Series]


def _is_unannotated(rows: pd.DataFrame) -> pd.Series:
    return rows["status"].isin(["unannotated", "unknown"])


ROW_FILTERS = {
    "new": RowFilter("Not yet annotated", _is_unannotated),
    "novel": RowFilter("Not on file", lambda rows: _is_unannotated(rows) & (rows["on_file"] == "")),
    "unknown": RowFilter("Uncharacterised", lambda rows: rows["status"] == "unknown"),
    "outside": RowFilter("Outside the parent", lambda rows: rows["scope"] == "outside"),
    "listed": RowFilter("Your proteins", lambda rows: rows["listed"]),
    "all": RowFilter("All", lambda rows: rows["protein"].notna()),
}


@weak_lru_cache(1)
def build_ranked_table(view: ViewModel) -> DisplayTable | None:
    result = view.get_result("predict")
    if result is None or "predictions" not in result.tables:
        return None
    table = DisplayTable.from_result(result, "predictions")
    proteins = table.rows["protein"]
    positions = view.dataset.network.proteins.get_indexer(pd.Index(proteins))
    rows = table.rows.assign(
        in_complex=build_complex_labels(view, proteins),
        listed=proteins.isin(view.protein_list.proteins),
        description=view.dataset.proteins["description"].array[positions],
    )
    return table.replace_rows(rows, **JOINED_COLUMNS)


def select_probability_column(predictions: pd.DataFrame) -> str:
    """Return the ranking column. Release 0.1.0 had no lift, and ranked by held-out score."""
    return "probability" if predictions["lift"].notna().any() else "heldout_probability"


def format_notes(rows: pd.DataFrame) -> pd.Series:
    """Return the comma-separated caveats of each prediction in `rows`."""
    codes = rows["on_file"].fillna("")
    notes = [rows["status"].map({"unknown": "uncharacterised"}).fillna("").astype("str")]
    notes.append(("on file as " + codes).where(codes != "", ""))
    for name, label in _WARNING_LABELS.items():
        notes.append(rows[name].map({True: label}).fillna("").astype("str"))
    note_texts = [", ".join(filter(None, parts)) for parts in zip(*notes, strict=True)]
    return pd.Series(note_texts, rows.index, dtype="str")


def get_row_filter_name(view: ViewModel) -> str:
    return view.state.table_key if view.state.table_key in ROW_FILTERS else "new"


def filter_ranked_table(view: ViewModel, table: DisplayTable) -> DisplayTable:
    """Apply the text search to all of `table` if one is set; otherwise apply the row filter."""
    if view.state.search_text.strip():
        return table.search_rows(view.state.search_text, *_SEARCH_COLUMNS)
    row_filter = ROW_FILTERS[get_row_filter_name(view)]
    return table.replace_rows(table.rows[row_filter.predicate(table.rows)])


def build_complex_labels(view: ViewModel, proteins: pd.Series) -> pd.Series:
    """Return each protein's best complex by the current method, or NA if its run is stale."""
    method = view.state.method
    if view.get_table(method, "members") is None or view.is_stale(method):
        return pd.Series(None, proteins.index, dtype="str")
    labels = proteins.map(label_best_complexes(view.get_result(method), method)).astype("str")
    is_analysed = proteins.isin(find_analysed_proteins(view, method))
    return labels.mask(labels.isna() & ~is_analysed, NOT_ANALYSED_LABEL)


def find_analysed_proteins(view: ViewModel, method: str) -> pd.Index:
    indices = view.dataset.select_protein_indices(view.displayed_runs[method].typed_settings)
    return view.dataset.network.proteins[indices]
