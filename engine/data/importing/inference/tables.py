"""Inference of the column roles in hit lists and in tables of terms, names and complexes."""

import re

import numpy as np

from ....errors import InputError
from ...identifiers import NameIndex, is_in, strip_punctuation, to_string_series
from ...vocabulary import EVIDENCE_CODES
from ..cells import INTEGER_PATTERN, is_number, is_row_sequence, split_members, split_text
from ..organisms import parse_taxa
from ..schema import Column
from . import dialect
from .columns import GO_ID, ColumnSample
from .draft import SchemaDraft, TableSample
from .genes import GeneColumns, get_preference_key, has_name_evidence, is_name_candidate
from .headings import is_heading
from .values import is_flag_column

_CODE_LITERAL = re.compile(r"\s*(?:\w+ *(?:=|<-) *)?(?:c\(|[\[{(]\s*['\"])")
_GO_ID_IN_PROSE = re.compile(r"(?i)[a-z]{2,} GO[:_]\d{7}|[a-z]_[a-z]+\(GO:")
# The pathway ids of KEGG, Reactome and WikiPathways.
_SET_ID = re.compile(r"(?:path:)[a-z]{2,4}\d{5}|(?:hsa|mmu|sce|map|ko)\d{5}|R-[A-Z]{3}-\d+|WP\d+")
_RELATION = re.compile(
    r"(?i)NOT(?:\b|_).*|enables|(?:involved|located|is.active).in|part.of|acts.up.*"
    r"|contributes.to|colocalizes.with"
)
_COMPLEX_NAME = re.compile(r"(?i)complex|cluster|module|^CPX")
# An organism is inferred only if it has this many times the network matches of any other.
_MIN_ORGANISM_RATIO = 3


def has_statistics(table: TableSample) -> bool:
    """Return whether `table` has the p-values, effects or abundances of an experiment."""
    meanings = ("p-value", "adjusted-p", "log-p", "log-ratio", "ratio", "abundance")
    return any(column.has_meaning(*meanings) and column.is_numeric for column in table.columns)


def reject_enrichment_results(draft: SchemaDraft) -> None:
    """Raise `InputError` if each row is a term with a p-value and a statistic or a gene list."""
    columns, row_count = draft.table.columns, draft.table.row_count
    if not any(column.has_meaning("p-value", "adjusted-p") for column in columns):
        return
    terms = find_term_columns(columns) or [c for c in columns if c.has_meaning("gene-set")]
    names = [c for c in columns if c.content_type == "names" and c not in terms]
    has_gene_rows = any(
        has_name_evidence(c) and c.list_fraction < 0.2 and 2 * len(c.unique_keys) > row_count > 2
        for c in filter(is_name_candidate, names)
    )
    if has_gene_rows or not any(len({*column.values}) == row_count for column in terms):
        return
    if any(c.has_meaning("set-statistic") for c in columns) or any(c.has_lists for c in names):
        raise InputError(
            f"{draft.name} is the result of an enrichment analysis, which holds only the terms "
            "and genes of one list. Give the annotations that it was made from, such as the "
            "organism's GAF, or the list of genes itself."
        )


def infer_list(draft: SchemaDraft) -> None:
    """Infer a hit list: a table with a gene column and values, or names in free text."""
    known = draft.known or NameIndex.build_empty()
    if not _is_table(draft, known):
        return _infer_free_text(draft, known)
    draft.extend_sample()
    draft.allow_roles("gene", "name", "value", "filter", "organism")
    if not draft.get_column("gene"):
        reject_enrichment_results(draft)
    filters = [c for c in draft.unassigned if c.has_meaning("exclusion") and is_flag_column(c)]
    draft.assign("filter", filters, "it marks rows to leave out")
    draft.assign_first("organism", lambda column: column.has_meaning("organism"))
    GeneColumns(draft).assign_best_match()
    _infer_taxon(draft, "gene")
    for column in draft.unassigned:
        is_counter = column.is_counter(draft.table.has_header) and not column.is_measurement
        draft.assign("value", [column] if column.values and not is_counter else [], "")


def _is_table(draft: SchemaDraft, known: NameIndex) -> bool:
    if draft.options.columns or draft.source.is_grid:
        return True
    text = draft.source.leading_text.strip()
    if "\n" not in text or _CODE_LITERAL.match(text) or not draft.table.columns:
        return False
    table, rows = draft.table, draft.records.values()
    if table.width < 2 or (draft.separator == " " and dialect.compute_modal_width(rows) < 2):
        return False

    def count_proteins(cells: list[str]) -> int:
        indices = known.find_indices(cell for cell in cells if not is_number(cell))
        return len(np.unique(indices[indices >= 0]))

    titles = [column.name for column in table.columns]
    if table.has_header and (any(map(is_heading, titles)) or not count_proteins(titles)):
        return True
    is_rectangular = 5 * sum(map(bool, table.columns[table.width - 1].cells)) >= 4 * table.row_count
    is_rectangular &= draft.separator == "\t" or len(table.columns) == table.width
    is_rectangular &= table.row_count >= len(rows) - 1 and not table.has_header
    if is_rectangular and any(c.is_numeric or c.content_type == "prose" for c in table.columns):
        return True
    # In a table, one column contains nearly all the proteins that occur in the text.
    names = split_text([cell for row in rows for cell in row if cell], known, allow_groups=False)
    max_count = max(count_proteins(column.cells) for column in table.columns[:12])
    return 0 < count_proteins(names) <= 1.2 * max_count


def _infer_free_text(draft: SchemaDraft, known: NameIndex) -> None:
    """Infer the header and the namespace of names that are not in a table."""
    numbered = enumerate(draft.source.leading_text.split("\n")[:1000], 1)
    lines = {n: line.strip() for n, line in numbered if line.strip(" \t,;") and line[:2] != "# "}
    first_line = next(iter(lines), 0)
    headings = list(filter(is_heading, re.split("[\t,;]", lines.get(first_line, ""))[:50]))
    if len(lines) == 1 and (known.find_indices(headings) < 0).sum() > 1:
        raise InputError(f"{draft.name} has a header, but no rows. Check that it was saved whole.")
    heading, has_header = strip_punctuation(lines.get(first_line, "")), draft.options.header
    if has_header is None:
        is_unknown = known.find_indices([heading])[0] < 0
        has_header = (is_heading(heading) or heading == "x") and is_unknown
    if has_header := bool(has_header and len(lines) > 1):
        del lines[first_line]
    # If most lines have a single name, a line such as MCM4;MCM4P1 is a protein group.
    has_groups = 2 * sum(not re.search(r"[\s;,]", line) for line in lines.values()) > len(lines)
    names = list(dict.fromkeys(split_text(list(lines.values()), known, has_groups)))
    integers = [name for name in names if re.fullmatch(INTEGER_PATTERN, name)]
    is_sequence = len(integers) > 2 and is_row_sequence(integers)
    is_entrez = len(integers) >= 0.9 * len(names) > 0 and not is_sequence
    namespace = "entrez" if is_entrez else "symbol"
    column = Column(0, heading * has_header, "gene", "it is a list of names", namespace=namespace)
    draft.settings |= {"separator": "", "start_line": first_line * has_header, "rows": ()}
    draft.settings |= {"has_header": has_header, "has_groups": has_groups, "columns": (column,)}
    draft.settings["choices"] = ()


def find_term_columns(columns: list[ColumnSample]) -> list[ColumnSample]:
    """Return the columns whose GO ids are annotations, excluding references in free text."""
    return [column for column in columns if _has_go_numbers(column) or _has_go_ids(column)]


def find_set_columns(table: TableSample) -> list[ColumnSample]:
    return [column for column in table.columns if column.compute_fraction(_SET_ID.fullmatch) > 0.9]


def _has_go_ids(column: ColumnSample) -> bool:
    if column.is_numeric or column.has_meaning("term-reference"):
        return False
    id_fraction = any(map(GO_ID.search, column.values)) and column.compute_fraction(GO_ID.search)
    return id_fraction > 2 * column.compute_fraction(_GO_ID_IN_PROSE.search)


def _has_go_numbers(column: ColumnSample) -> bool:
    """Return whether `column` has GO ids without "GO:", as from BiNGO, PANNZER or a spreadsheet."""
    if not column.is_numeric or not all(re.fullmatch(r"\d{1,7}", cell) for cell in column.values):
        return False
    is_zero_padded = all(len(cell) == 7 for cell in column.values) and min(column.values) < "1"
    return is_zero_padded or column.has_meaning("go-id")


def infer_term_table(draft: SchemaDraft) -> None:
    draft.allow_roles("gene", "term", "name", "evidence", "qualifier", "organism")
    terms = draft.get_columns("term") or _infer_term_columns(draft)
    for column in terms:
        is_set = column in find_set_columns(draft.table)
        namespace = "set" if is_set else "go-number" if _has_go_numbers(column) else "go"
        draft.update_column(column, namespace=namespace)
    draft.assign_first("evidence", _has_evidence_codes, "its values")
    draft.assign_first("qualifier", lambda column: column.has_meaning("qualifier"))
    draft.assign_first(
        "qualifier", lambda c: c.compute_fraction(_RELATION.fullmatch) > 0.5, "its values"
    )
    draft.assign_first("organism", lambda column: column.has_meaning("taxon"))
    gene = _infer_gene_column(draft)
    # Distinguish one term with its genes from a protein group with its terms.
    has_term_rows = len(terms) == 1 and len({*terms[0].values}) == draft.table.row_count
    if gene.has_lists and has_term_rows and all(len(GO_ID.findall(c)) < 2 for c in terms[0].values):
        draft.update_column(gene, content="members")


def _has_evidence_codes(column: ColumnSample) -> bool:
    fraction = column.compute_fraction(lambda cell: cell.upper() in (*EVIDENCE_CODES, "ND"))
    return fraction > (0 if column.has_meaning("evidence") else 0.5)


def _infer_gene_column(draft: SchemaDraft) -> ColumnSample:
    GeneColumns(draft).assign_primary_id()
    (gene,) = draft.get_columns("gene")
    if gene.has_meaning("symbol-first"):
        draft.update_column(gene, content="symbol-first")
    return gene


def _infer_term_columns(draft: SchemaDraft) -> list[ColumnSample]:
    columns = find_term_columns(draft.unassigned) or find_set_columns(draft.table)[:1]
    if not columns:
        raise InputError(
            f"{draft.name} has no column of GO ids, such as GO:0006281. Term names alone cannot "
            "be read: export the ids too."
        )
    if not draft.table.has_header and columns[-1].index - columns[0].index >= len(columns):
        question = "Which column holds the terms that the genes are annotated to?"
        raise draft.build_role_question(question, ({column: "term"} for column in columns))
    draft.assign("term", columns, "its values")
    return columns


def infer_name_table(draft: SchemaDraft) -> None:
    draft.allow_roles("gene", "symbol", "name", "synonyms", "description")
    if draft.table.width < 2:
        raise InputError(f"{draft.name} needs two columns: protein ids, and their names.")
    synonyms = [c for c in draft.unassigned if c.has_meaning("synonyms")]
    draft.assign("synonyms", synonyms, "its heading")
    text_columns = [c for c in draft.unassigned if c.content_type == "prose"]
    text_columns = [column for column in text_columns if not column.has_meaning("cross-reference")]
    draft.assign_first("description", lambda c: c in text_columns and c.has_meaning("description"))
    longest = max(text_columns, key=lambda column: sum(map(len, column.values)), default=None)
    draft.assign_first("description", lambda column: column is longest, "its values")
    names = list(filter(_is_gene_name_column, draft.unassigned))
    symbols = [column for column in names if column.namespace == "symbol"]

    def rate_symbols(column: ColumnSample) -> tuple:
        meanings = map(column.has_meaning, ("symbol", "gene-name", "name", "gene"))
        # In a table with two name columns, the symbols usually follow the ids.
        return *meanings, len(names) == 2 and column is names[1], len(column.unique_keys)

    # One column must remain for the ids.
    if symbols and len(names) + len(draft.get_columns("gene")) > 1:
        best = max(symbols, key=rate_symbols)
        draft.assign_first("symbol", lambda column: column is best, "its heading or its position")
    _infer_gene_column(draft)


def _is_gene_name_column(column: ColumnSample) -> bool:
    if column.content_type not in ("names", "integer") or column.has_meaning("cross-reference"):
        return False
    is_diverse = 10 * len(column.unique_keys) > len(column.values) and len(column.unique_keys) > 1
    is_plausible = (is_diverse and not column.has_meaning("label")) or len(column.cells) == 1
    return is_plausible or column.has_meaning("identifier")


def has_complex_columns(table: TableSample) -> bool:
    """Return whether `table` has complex and member columns, or (name, member list) rows."""
    name_column = _find_complex_column(table)
    others = [column for column in table.columns if column is not name_column]
    lists = _find_member_lists(others)
    if name_column is not None:
        has_members = any(is_name_candidate(c) or c.content_type == "integer" for c in others)
        if not has_statistics(table):
            return bool(lists) or has_members
        has_genes = any(c.has_meaning("identifier") and c not in lists for c in others)
        return any(column.has_meaning("members") or not has_genes for column in lists)
    if table.has_header:
        return any(column.has_meaning("members") for column in lists)
    return len(table.columns) == 2 and lists == table.columns[1:]


def _find_complex_column(table: TableSample) -> ColumnSample | None:
    """Find the complex column by heading or, without a header, by its repeated values."""
    for meaning in ("complex-name", "complex", "cluster", "complex-id"):
        if columns := [c for c in table.columns if c.has_meaning(meaning) and c.values]:
            return columns[0]
    if table.has_header or not all(all(column.cells) for column in table.columns):
        return None
    groups = [c for c in table.columns if 1 < len(c.unique_keys) <= table.row_count / 2]
    columns = [column for column in groups if column.compute_fraction(_COMPLEX_NAME.search) > 0.5]
    content_types = [column.content_type for column in table.columns]
    if not columns and len(content_types) == 2 and "names" in content_types:
        columns = [column for column in groups if column.content_type in ("integer", "prose")]
    return columns[0] if len(columns) == 1 else None


def _find_member_lists(columns: list[ColumnSample]) -> list[ColumnSample]:
    """Return the columns whose cells each list several proteins."""
    lists = [
        column
        for column in columns
        if column.has_lists and not column.has_meaning("not-members", "cross-reference")
        if column.content_type == "names" or (column.is_numeric and column.has_meaning("members"))
    ]
    return [column for column in lists if column.has_meaning("members")] or lists


def infer_complex_table(draft: SchemaDraft) -> None:
    draft.allow_roles("complex", "members", "organism")
    name_column = _find_complex_column(draft.table)
    draft.assign_first("complex", lambda column: column is name_column, "its heading or values")
    draft.assign_first("organism", lambda column: column.has_meaning("organism"))
    members = draft.get_column("members") or _infer_member_column(draft)
    if members.has_lists:
        draft.update_column(members, content="members")
        draft.assign_first("complex", _has_unique_labels, "its values")
    elif not draft.get_column("complex"):
        groups = [c for c in draft.unassigned if c.values and len(c.unique_keys) < len(c.values)]
        if not groups:
            raise InputError(f"{draft.name} has no column that says which complex is meant.")
        question = "Which column says which complex a protein is in?"
        raise draft.build_role_question(question, ({column: "complex"} for column in groups[:8]))
    _infer_taxon(draft, "members")


def _has_unique_labels(column: ColumnSample) -> bool:
    is_list = column.content_type == "names" and column.has_lists
    is_unique = len({*column.values}) == len(column.cells)
    return is_unique and not is_list and column.content_type != "decimal"


def _infer_member_column(draft: SchemaDraft) -> ColumnSample:
    columns, name = _find_member_lists(draft.unassigned), draft.get_column("complex")
    # A table with one row per member may also have list columns, such as synonyms or methods.
    has_member_rows = name and 3 * len(name.unique_keys) < 2 * len(name.values)
    if not columns or (has_member_rows and not columns[0].has_meaning("members")):
        GeneColumns(draft).assign_primary_id("members")
        columns = draft.get_columns("members", "name")
        for column in columns:
            del draft.assigned[column.index]

    def rank_column(column: ColumnSample) -> tuple:
        _, names = split_members(to_string_series(column.cells), column.has_lists)
        indices = (draft.known or NameIndex.build_empty()).find_indices(names.unique())
        is_partial = not column.has_meaning("all-members")
        return -(indices >= 0).sum(), is_partial, get_preference_key(column)

    best = min(columns, key=rank_column)
    draft.assign("members", [best], "it names most of the network's proteins")
    return best


def _infer_taxon(draft: SchemaDraft, role: str) -> None:
    """Select the taxon whose names in `role` are best known, case-sensitively (Mcm2 is mouse)."""
    organism, members = draft.get_column("organism"), draft.get_column(role)
    if organism is None or members is None or draft.options.taxon:
        return
    if (known := draft.known) is None:
        draft.settings["taxon"] = "all"
        return
    taxa = parse_taxa(to_string_series(organism.cells))
    rows, names = split_members(to_string_series(members.cells), members.has_lists)
    is_known = is_in(names, known.table["name"])
    counts = names[is_known].groupby(taxa.to_numpy()[rows[is_known]]).nunique().nlargest(2)
    is_clear = len(counts) and counts.iloc[0] >= _MIN_ORGANISM_RATIO * counts.iloc[1:].sum()
    draft.settings["taxon"] = (counts.index[0] or None) if is_clear else None
