"""Inference of an edge table's partner, alias, filter and score columns."""

import re
from itertools import combinations, permutations, product

from ....errors import InputError
from ..cells import EMPTY_NAMES, MISSING_WORDS, NEGATION_PATTERN
from . import headings
from .columns import ColumnSample
from .draft import SchemaDraft, TableSample
from .genes import (
    GeneColumns,
    get_preference_key,
    has_name_evidence,
    is_declared_entrez,
    is_name_candidate,
)
from .values import is_flag_column

Pair = tuple[ColumnSample, ColumnSample]
# Matches Cytoscape's edge names, such as "MCM2 (pp) MCM3".
EDGE_NAME = re.compile(r"^(.+?) \([^()]*\) (.+)$")
_ENDPOINT_ROLES, _ALIAS_ROLES = ("first", "second"), ("first-name", "second-name")
_ROLES = (*_ENDPOINT_ROLES, "score", *_ALIAS_ROLES, "pair", "method", "pubmed", "filter")
_MAX_COMPARED_COLUMNS = 24
_MAX_CHOICES = 10
_HINT = "Give a table with one interaction a row: two proteins and, if you have one, a score."


def infer_edge_table(draft: SchemaDraft) -> None:
    draft.allow_roles(*_ROLES)
    _reject_matrix(draft)
    _apply_protein_columns(draft)
    draft.assign("filter", filter(_is_edge_filter, draft.unassigned), "it marks rows to leave out")
    if not draft.get_columns(*_ENDPOINT_ROLES) and not find_pairs_by_heading(draft.unassigned):
        draft.assign_first("pair", has_edge_names, "its values")
    if not draft.get_column("pair"):
        _infer_partners(draft)
    endpoints = draft.get_columns(*_ENDPOINT_ROLES)
    has_baits = len(endpoints) == 2 and _is_bait_column(draft.table, *endpoints)
    is_pull_down = draft.options.pull_down
    draft.settings["is_pull_down"] = has_baits if is_pull_down is None else is_pull_down
    if draft.known is None:
        draft.settings["missing_names"] = EMPTY_NAMES | _find_missing_words(draft, endpoints)
    for role in ("pubmed", "method"):
        draft.assign_first(role, lambda column, role=role: column.has_meaning(role))  # type: ignore[misc]
    _infer_score(draft, has_spectral_counts=has_baits and not draft.table.has_header)


def has_edge_names(column: ColumnSample) -> bool:
    return column.compute_fraction(EDGE_NAME.match) == 1 and not column.has_meaning("description")


def find_pairs_by_heading(columns: list[ColumnSample]) -> list[Pair]:
    """Return the column pairs with complementary headings, such as bait/prey or gene1/gene2."""
    endpoints = [
        column
        for column in columns
        if headings.find_endpoints(column.heading)
        and column.content_type not in ("empty", "decimal", "terms")
    ]
    priorities = {
        (left, right): priority
        for left, right in permutations(endpoints[:_MAX_COMPARED_COLUMNS], 2)
        if (priority := headings.get_pair_priority(left.heading, right.heading)) is not None
        if left.is_numeric == right.is_numeric or min(len(left.heading), len(right.heading)) > 1
        if _may_be_partners(left, right) and not (priority and right.is_categorical)
    }
    pairs = [pair for pair, priority in priorities.items() if priority == min(priorities.values())]
    pairs = [pair for pair in pairs if _have_common_namespace(*pair)] or pairs
    return [pair for pair in pairs if headings.have_same_stem(*(c.heading for c in pair))] or pairs


def find_candidate_pairs(table: TableSample, columns: list[ColumnSample]) -> list[Pair]:
    """Return candidate partner pairs by heading, else by shared names, else by namespace."""
    if pairs := find_pairs_by_heading(columns):
        return pairs
    if len(table.columns) == 4 and _is_bait_column(table, *table.columns[1:3]):
        return [(table.columns[1], table.columns[2])]
    columns = [c for c in columns if 2 * sum(map(bool, c.cells)) > table.row_count]
    columns = [column for column in columns if not column.has_meaning("synonyms")]
    texts = [column for column in columns if is_name_candidate(column) and not column.is_numeric]
    integers = [column for column in columns if _may_hold_ids(column, table.has_header)]
    if table.has_header and texts:
        integers = list(filter(is_declared_entrez, integers))
    text_pairs, integer_pairs = (
        [pair for pair in _list_pairs(group) if _have_common_namespace(*pair)]
        for group in (texts, integers)
    )
    if overlapping := [pair for pair in text_pairs if pair[0].unique_keys & pair[1].unique_keys]:
        # Two categorical columns also overlap, so keep pairs with many more distinct names too.
        max_count = max(map(_count_names, overlapping))
        return overlapping + [pair for pair in text_pairs if _count_names(pair) > 3 * max_count]
    if text_pairs or integer_pairs:
        min_count = _count_names(text_pairs[0]) if text_pairs else -1
        return text_pairs + [pair for pair in integer_pairs if _count_names(pair) > min_count]
    # Columns classed as labels or empty may still be partners: NA and TRUE can be gene names.
    words = [column for column in columns if column.content_type in ("names", "labels", "empty")]
    words = [column for column in words if not column.has_meaning("label")]
    numbers = [c for c in columns if c.content_type in ("counter", "integer") and not texts]
    return _list_pairs(texts if len(texts) > 1 else words if len(words) > 1 else numbers)


def _infer_partners(draft: SchemaDraft) -> None:
    """Assign the roles "first" and "second", and each partner's alias columns."""
    first, second = map(draft.get_column, _ENDPOINT_ROLES)
    pairs = [(first, second)] if first and second else _complete_pairs(draft, first, second)
    primary = min(pairs, key=lambda p: (max(map(get_preference_key, p)), p[0].index, p[1].index))
    if not all(pair == primary or _align_pair(pair, primary) for pair in pairs):
        raise _build_question(draft, pairs)
    candidates = find_candidate_pairs(draft.table, draft.unassigned)
    alias_pairs = [_align_pair(pair, primary) for pair in candidates]
    sides = [
        [primary[side], *_list_aliases(draft, primary, side, {p[side] for p in alias_pairs if p})]
        for side in (0, 1)
    ]
    endpoints = primary
    if not (first or second):
        # SAINT gives the bait's symbol, but both the accession and the symbol of the prey.
        combined = product(sides[0], sides[1])
        endpoints = next((pair for pair in combined if _have_common_namespace(*pair)), primary)
        if _is_bait_column(draft.table, endpoints[1], endpoints[0]):
            endpoints, sides = endpoints[::-1], sides[::-1]
    evidence = "its heading" if find_pairs_by_heading(list(primary)) else "its values"
    for role, column in zip(_ENDPOINT_ROLES, endpoints, strict=True):
        draft.assign(role, [column], evidence)
    compute_agreement = GeneColumns(draft).compute_agreement
    for role, endpoint, columns in zip(_ALIAS_ROLES, endpoints, sides, strict=True):
        for column in columns:
            is_bare_integer = column.namespace == "entrez" and not is_declared_entrez(column)
            if not is_bare_integer or compute_agreement(column, endpoint) > 0.8:
                draft.assign(role, [column], "it names the same proteins")
            else:
                draft.assign("ignored", [column], "nothing says that its numbers are gene ids")


def _is_edge_filter(column: ColumnSample) -> bool:
    """Return whether `column` marks decoys, negated relations or partners that are not proteins."""
    if column.has_meaning("exclusion"):
        return is_flag_column(column)
    if column.has_meaning("molecule-type"):
        return "protein" in map(str.lower, column.values)
    is_relation = column.has_meaning("qualifier", "label")
    return is_relation and any(re.fullmatch(NEGATION_PATTERN, c.lower()) for c in {*column.values})


def _find_missing_words(draft: SchemaDraft, endpoints: list[ColumnSample]) -> set[str]:
    """Return the `MISSING_WORDS` that the file uses for missing values, and so not for genes.

    Such a word occurs outside the `endpoints`, or is unquoted where R has quoted all text.
    """
    others = [column for column in draft.table.columns if column not in endpoints]
    words = {word for column in others for word in MISSING_WORDS.intersection(column.cells)}
    if (text := draft.source.leading_text).startswith('"') and '"NA"' not in text:
        words.add("NA")
    return words - draft.gene_names


def _may_be_partners(left: ColumnSample, right: ColumnSample) -> bool:
    """Exclude two conditions, and two ids of one protein: From/To, never Protein A/Protein B."""
    if len(left.cells) < 3 or all(c.has_meaning("numbered-partner") for c in (left, right)):
        return True
    if len(left.unique_keys) == len(right.unique_keys) == 1:
        return False
    return _have_common_namespace(left, right) or not _are_aliases(left, right)


def _is_bait_column(table: TableSample, bait: ColumnSample, prey: ColumnSample) -> bool:
    """Detect a bait column by heading or, as in SAINT input, by a run column that determines it."""
    if table.has_header:
        return bait.has_meaning("bait")
    return any(
        len(bait.unique_keys) < len(run.unique_keys) <= table.row_count / 3
        and run.is_determinant_of(bait)
        and not run.is_determinant_of(prey)
        for run in table.columns
        if run.content_type == "names" and run is not prey and not prey.is_numeric
    )


def _apply_protein_columns(draft: SchemaDraft) -> None:
    keys = draft.options.protein_columns
    if keys and not draft.get_columns(*_ENDPOINT_ROLES):
        columns = list(filter(None, map(draft.table.find_column, keys)))
        if not len(keys) == len(set(columns)) == 2:
            raise _build_question(draft, find_candidate_pairs(draft.table, draft.unassigned))
        for role, column in zip(_ENDPOINT_ROLES, columns, strict=True):
            draft.assign(role, [column], "your choice")


def _complete_pairs(
    draft: SchemaDraft, first: ColumnSample | None, second: ColumnSample | None
) -> list[Pair]:
    """Return the candidate pairs, which include `first` or `second` if the user chose one."""
    fixed = first or second
    pairs = find_candidate_pairs(draft.table, [*draft.unassigned, *filter(None, [fixed])])
    if fixed:
        others = [c for pair in pairs if fixed in pair for c in pair if c is not fixed]
        others = others or [c for c in draft.unassigned if c.content_type != "decimal"]
        pairs = [(fixed, column) if first else (column, fixed) for column in others]
    if not pairs:
        raise _build_question(draft, pairs)
    return pairs


def _may_hold_ids(column: ColumnSample, has_header: bool) -> bool:
    if column.content_type != "integer" or column.is_counter(has_header):
        return column.is_numeric and is_declared_entrez(column)
    is_binary = column.unique_keys <= {"0", "1"} and len(column.values) > 2
    return not (is_binary or column.is_measurement or column.has_meaning("cross-reference"))


def _list_pairs(columns: list[ColumnSample]) -> list[Pair]:
    columns = sorted(columns, key=lambda column: column.index)[:_MAX_COMPARED_COLUMNS]
    return [pair for pair in combinations(columns, 2) if not _are_aliases(*pair)]


def _have_common_namespace(left: ColumnSample, right: ColumnSample) -> bool:
    """Return whether the namespaces of `left` and `right` overlap in a third of sampled cells."""
    common_count = (left.namespaces & right.namespaces).total()
    return 3 * common_count >= min(left.namespaces.total(), right.namespaces.total()) > 0


def _are_aliases(left: ColumnSample, right: ColumnSample) -> bool:
    """Return whether each row has two names of one protein, such as an accession and a symbol."""
    if left.is_duplicate_of(right) and any(map(all, zip(left.keys, right.keys, strict=True))):
        return len(left.cells) > 2
    if left.unique_keys & right.unique_keys or not left.is_one_to_one(right):
        return False
    has_name_headings = left.has_meaning("identifier") and right.has_meaning("identifier")
    return has_name_headings or not (left.namespaces & right.namespaces or len(left.cells) < 3)


def _count_names(pair: Pair) -> int:
    return len(pair[0].unique_keys | pair[1].unique_keys)


def _align_pair(pair: Pair, primary: Pair) -> Pair | None:
    """Return `pair` in the order of `primary` if it names the same proteins, else None."""
    for left, right in (pair, pair[::-1]):
        if left.is_duplicate_of(primary[0]) and right.is_duplicate_of(primary[1]):
            return left, right
        stacks = (ColumnSample(0, "", a.cells + b.cells) for a, b in ((left, right), primary))
        smaller, larger = sorted(stacks, key=lambda column: len(column.unique_keys))
        is_headed = headings.get_pair_priority(left.heading, right.heading) is not None
        differs = left.namespace != primary[0].namespace and right.namespace != primary[1].namespace
        has_similar_size = 2 * len(smaller.unique_keys) > len(larger.unique_keys)
        if (is_headed or differs) and has_similar_size and larger.is_determinant_of(smaller):
            return left, right
    return None


def _list_aliases(
    draft: SchemaDraft, primary: Pair, side: int, paired: set[ColumnSample]
) -> list[ColumnSample]:
    """Return the other names of `primary[side]`, including those that `paired` lists."""
    endpoint, opposite = primary[side], primary[1 - side]

    def is_alias(column: ColumnSample) -> bool:
        if column.is_duplicate_of(endpoint):
            return True
        if column.unique_keys & endpoint.unique_keys or not has_name_evidence(column):
            return False
        sides = headings.find_endpoints(column.heading) & headings.find_endpoints(endpoint.heading)
        is_specific = bool(sides) or not opposite.is_determinant_of(column)
        return is_specific and column.is_one_to_one(endpoint)

    columns = [column for column in draft.unassigned if column not in primary]
    return [c for c in columns if c in paired or (is_name_candidate(c) and is_alias(c))]


def _build_question(draft: SchemaDraft, pairs: list[Pair]) -> InputError:
    if not pairs and sum(map(is_name_candidate, draft.table.columns)) > 1:
        return InputError(
            f"{draft.name} is not a network: each row names one protein, in several ways, as a "
            f"list of hits or a table of names does. {_HINT}"
        )
    if not pairs:
        return InputError(f"{draft.name} does not have two columns of protein names. {_HINT}")
    question, pairs = "Which two columns hold the interacting proteins?", pairs[:_MAX_CHOICES]
    if draft.options.columns:
        return draft.build_role_question(question, ({a: "first", b: "second"} for a, b in pairs))
    get_key = draft.table.get_key
    choices = {f"{get_key(a)},{get_key(b)}": f"{a.title} and {b.title}" for a, b in pairs}
    return draft.build_question(question, "protein_columns", choices)


def _reject_matrix(draft: SchemaDraft) -> None:
    columns = draft.table.columns
    labels = {column.name for column in columns[1:] if column.is_numeric}
    if columns and len(labels.intersection(columns[0].values)) > 1:
        raise InputError(f"{draft.name} is a matrix of proteins against proteins. {_HINT}")


def _infer_score(draft: SchemaDraft, has_spectral_counts: bool) -> None:
    options, table, key = draft.options, draft.table, draft.options.weight_column
    is_unused = options.weight_scale == "ignore" and options.score_cutoff is None
    if draft.get_column("score") or is_unused or key == "none":
        return
    if key is not None and (chosen := table.find_column(key)) and chosen in draft.unassigned:
        return draft.assign("score", [chosen], "your choice")
    # Spectral counts are no confidence, so they are used only if the user says how.
    allows_counts = not has_spectral_counts or options.weight_scale is not None
    columns = [column for column in draft.unassigned if _may_be_score(column, table, allows_counts)]
    scores = [column for column in columns if column.has_meaning("main-score")]
    if len(columns) == 1 and (not columns[0].heading or columns[0].has_meaning("edge-score")):
        scores = columns
    if key is None and (not columns or len(scores) == 1):
        return draft.assign("score", scores, "no other column could be the score")
    prefix = "" if key is None else f"There is no column of scores '{key}'. "
    choices = {table.get_key(column): column.title.strip("'") for column in columns}
    raise draft.build_question(
        f"{prefix}Which column says how confident an interaction is?",
        "weight_column",
        {"none": "count every interaction the same"} | choices,
    )


def _may_be_score(column: ColumnSample, table: TableSample, allows_counts: bool) -> bool:
    if not column.is_numeric or column.index >= table.width:
        return column.has_meaning("main-score")
    if column.content_type == "decimal" or column.has_meaning("edge-score"):
        return True
    is_id = column.has_meaning("cross-reference", "record-id")
    return allows_counts and not (is_id or column.is_counter(table.has_header))
