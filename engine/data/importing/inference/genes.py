"""Inference of the column that names each row's gene, and of the columns that name it again."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from ....errors import InputError
from ...identifiers import NAMESPACES, to_string_series
from ..cells import split_groups
from .columns import ColumnSample
from .draft import SchemaDraft

# The choice is ambiguous if a column of other genes scores this fraction of the best score.
_AMBIGUITY_RATIO = 0.5
# Fractions of the rows where two columns both match. Above the first, the columns name the same
# genes. Above the second, one may replace the other; databases differ in a few rows of any table.
_MIN_SAME_GENES, _MIN_INTERCHANGEABLE = 0.8, 0.98
# Without other evidence, a smaller fraction of known names is taken as coincidence.
_MIN_MATCH_FRACTION = 0.2
_MAX_CHOICES = 8
_PREFIXED_ID = re.compile(r"[A-Za-z]+:\d")


def is_declared_entrez(column: ColumnSample) -> bool:
    """Return whether `column` holds integers that its heading or their prefix calls gene ids."""
    has_integers = column.namespace == "entrez" and column.content_type != "decimal"
    if not has_integers or _is_other_entity(column):
        return False
    return column.has_meaning("entrez") or column.compute_fraction(_PREFIXED_ID.match) > 0.9


def is_name_candidate(column: ColumnSample) -> bool:
    if column.content_type not in ("names", "integer", "counter") or _is_other_entity(column):
        return False
    return is_declared_entrez(column) if column.namespace == "entrez" else not column.is_numeric


def _is_other_entity(column: ColumnSample) -> bool:
    is_count = column.has_meaning("count") and not column.has_meaning("identifier")
    return is_count or column.has_meaning("cross-reference", "label")


def has_name_evidence(column: ColumnSample) -> bool:
    """Return whether the heading or the namespace of `column` indicates protein names."""
    return column.has_meaning("identifier") or column.namespace != "symbol"


def get_preference_key(column: ColumnSample) -> tuple:
    """Return a sort key: fewest missing cells first, then database ids before symbols."""
    missing_decile = round(10 * (1 - len(column.values) / len(column.cells)))
    is_bare_integer = column.namespace == "entrez" and not column.has_meaning("entrez")
    namespace_rank = NAMESPACES.index(column.namespace)
    return missing_decile, is_bare_integer, namespace_rank, len(column.unique_keys), column.heading


class GeneColumns:
    """A comparison of the columns of `draft` by the known proteins that their cells name."""

    def __init__(self, draft: SchemaDraft) -> None:
        self.draft = draft
        self.find_proteins = cache(self._find_proteins)

    def assign_primary_id(self, role: str = "gene") -> None:
        """Give `role` to the gene's most stable id, and "name" to its other names."""
        candidates = self._list_candidates()
        primary = self.draft.get_column(role) or self._select_primary(candidates, role)
        aliases = {column for column in candidates if self._is_alias(column, primary)}
        columns = sorted({primary, *aliases}, key=get_preference_key)
        if not self.draft.get_column(role):
            self.draft.assign(role, columns[:1], self._describe_evidence(columns[0]))
        self.draft.assign("name", columns, "it names the same genes")

    def assign_best_match(self) -> None:
        """Give "gene" to the column that names most proteins, and "name" to any that agrees."""
        candidates = self._list_candidates()
        if (primary := self.draft.get_column("gene")) is None:
            primary = self._select_best_match(candidates)
            self.draft.assign("gene", [primary], self._describe_evidence(primary))
        for column in candidates:
            if self._can_replace(column, primary):
                self.draft.assign("name", [column], "it agrees with the gene column")
            elif column.is_duplicate_of(primary):
                self.draft.assign("ignored", [column], "it repeats the gene column")

    def count_matches(self, column: ColumnSample) -> int:
        """Return the number of distinct proteins that the cells of `column` stand for."""
        return len({proteins[0] for proteins in self.find_proteins(column).values()})

    def compute_agreement(self, left: ColumnSample, right: ColumnSample) -> float:
        """Return the fraction of rows, of those where both match, that share a protein; or NaN."""
        first, second = self.find_proteins(left), self.find_proteins(right)
        agreements = [not {*first[row]}.isdisjoint(second[row]) for row in first.keys() & second]
        return float(np.mean(agreements)) if agreements else np.nan

    def _find_proteins(self, column: ColumnSample) -> dict[int, list[int]]:
        """Return the indices of the known proteins in each row that has any."""
        if (known := self.draft.known) is None:
            return {}
        rows, names = split_groups(to_string_series(column.present_cells), known)
        if column.strict_namespace == "entrez":
            names = names.str.removesuffix(".0")
        else:
            names = names.mask(names.str.isdigit(), "")
        indices = known.find_indices(names)
        proteins: dict[int, list[int]] = {}
        for row, index in zip(rows[indices >= 0], indices[indices >= 0], strict=True):
            proteins.setdefault(row, []).append(index)
        return proteins

    def _list_candidates(self) -> list[ColumnSample]:
        """Return the columns of names, and of integers that a heading or a column confirms."""
        candidates = list(filter(is_name_candidate, self.draft.unassigned))
        references = [*candidates, *self.draft.get_columns("gene", "symbol", "members")]
        return candidates + [
            column
            for column in self.draft.unassigned
            if column not in candidates and (column.has_meaning("identifier") or not column.name)
            if column.namespace == "entrez" and column.content_type in ("integer", "names")
            if any(self.compute_agreement(column, c) >= _MIN_SAME_GENES for c in references)
        ]

    def _list_bare_integers(self) -> list[ColumnSample]:
        """Return the unconfirmed integer columns that could be ids, preferring those that match."""
        columns = [
            column
            for column in self.draft.unassigned
            if column.content_type == "integer" and not is_name_candidate(column)
            if not (column.is_measurement or _is_other_entity(column))
            if not column.is_counter(self.draft.table.has_header)
        ]
        return list(filter(self.count_matches, columns)) or columns

    def _select_primary(self, candidates: list[ColumnSample], role: str) -> ColumnSample:
        if matching := list(filter(self._has_plausible_matches, candidates)):
            return self._select_best(matching, self.count_matches, role)
        names = [c for c in candidates if has_name_evidence(c) or not c.is_categorical]
        integers = self._list_bare_integers()
        if names and not any(map(self.count_matches, integers)):
            id_columns = [column for column in names if column.has_meaning("identifier")]
            return self._select_best(id_columns or names, lambda c: len(c.unique_keys), role)
        # Counts also match a network of Entrez ids, so matches cannot rank integer columns.
        if len(choices := [*names, *integers] or candidates) == 1:
            return choices[0]
        raise self._build_question(choices, role)

    def _select_best_match(self, candidates: list[ColumnSample]) -> ColumnSample:
        id_columns = [column for column in candidates if column.has_meaning("identifier")]
        has_preys = any(column.has_meaning("prey") for column in candidates)
        # R makes row names unique by appending digits, which may give another gene's symbol.
        preferred = [
            column
            for column in candidates
            if not (column.has_meaning("synonyms") or (has_preys and column.has_meaning("bait")))
            if column in id_columns or not any(map(column.is_duplicate_of, id_columns))
        ]
        candidates = preferred or candidates
        evident = [c for c in candidates if has_name_evidence(c) and not c.is_categorical]
        matching = list(filter(self._has_plausible_matches, candidates))
        if not matching and (others := list(filter(self._is_mostly_known, self.draft.unassigned))):
            # Only a column headed as something else matches, such as a label or an ortholog.
            if len(others) > 1 or (evident and not others[0].has_meaning("synonyms")):
                raise self._build_question([*others, *evident], "gene")
            return others[0]
        if evident and all(column.is_categorical for column in matching):
            # Only a bait or a condition matches, if anything. The result says why genes do not.
            return min(evident, key=lambda c: (c not in id_columns, get_preference_key(c)))
        primary = self._select_primary(candidates, "gene")
        if primary not in candidates and self.draft.table.has_header:
            raise self._build_question([primary], "gene")
        # Among equivalent columns, one without groups is the least ambiguous.
        equivalents = [
            column
            for column in matching
            if self.count_matches(column) >= 0.9 * self.count_matches(primary)
            if self.compute_agreement(column, primary) >= _MIN_SAME_GENES
        ]
        return min(equivalents, key=self._rank_equivalent, default=primary)

    def _rank_equivalent(self, column: ColumnSample) -> tuple:
        group_fraction = np.mean([len({*row}) > 1 for row in self.find_proteins(column).values()])
        return round(group_fraction, 1), -self.count_matches(column), get_preference_key(column)

    def _select_best(
        self, columns: list[ColumnSample], score: Callable[[ColumnSample], int], role: str
    ) -> ColumnSample:
        best, *others = sorted(columns, key=lambda c: (-score(c), get_preference_key(c)))
        ties = [c for c in others if score(c) >= _AMBIGUITY_RATIO * score(best)]
        ties = [column for column in ties if not self._is_same_gene(column, best)]
        id_columns = [column for column in (best, *ties) if column.has_meaning("identifier")]
        if ties and len(id_columns) != 1:
            raise self._build_question(sorted([best, *ties], key=lambda c: c.index), role)
        return id_columns[0] if ties else best

    def _has_plausible_matches(self, column: ColumnSample) -> bool:
        count = self.count_matches(column)
        is_frequent = count >= _MIN_MATCH_FRACTION * len(column.unique_keys)
        return count > 0 and (is_frequent or has_name_evidence(column))

    def _is_mostly_known(self, column: ColumnSample) -> bool:
        is_text = column.namespace != "entrez" and not (column.is_numeric or column.is_categorical)
        return is_text and 2 * self.count_matches(column) > len(column.unique_keys)

    def _is_same_gene(self, left: ColumnSample, right: ColumnSample) -> bool:
        if not np.isnan(agreement := self.compute_agreement(left, right)):
            return agreement >= _MIN_SAME_GENES
        return self._is_alias(left, right) or self._is_alias(right, left)

    def _is_alias(self, column: ColumnSample, primary: ColumnSample) -> bool:
        if self.compute_agreement(column, primary) < _MIN_SAME_GENES:
            return False
        if column.is_duplicate_of(primary):
            return True
        if has_name_evidence(column):
            return column.is_determinant_of(primary) or primary.is_determinant_of(column)
        is_other_text = column.heading and not self.count_matches(column)
        may_be_alias = not is_other_text and primary.namespace != "symbol"
        return may_be_alias and column.is_one_to_one(primary)

    def _can_replace(self, column: ColumnSample, primary: ColumnSample) -> bool:
        """Return whether `column` may name the rows that `primary` does not match."""
        if column.has_meaning("synonyms", "bait") or column.is_categorical > primary.is_categorical:
            return False
        if np.isnan(agreement := self.compute_agreement(column, primary)):
            return has_name_evidence(column) and self._is_alias(column, primary)
        is_distinct = has_name_evidence(column) or primary.namespace != "symbol"
        return is_distinct and agreement >= _MIN_INTERCHANGEABLE

    def _describe_evidence(self, column: ColumnSample) -> str:
        if count := len(self.find_proteins(column)):
            return f"{count:,} of {len(column.cells):,} sampled rows name a known protein"
        return "its heading" if column.has_meaning("identifier") else "its values"

    def _build_question(self, choices: list[ColumnSample], role: str) -> InputError:
        # R's row names may be Entrez ids, or row numbers with gaps left by filtering.
        integers = [c for c in self.draft.unassigned if c.content_type == "integer"]
        if not (choices := choices or [c for c in integers if not c.is_measurement]):
            return InputError(
                f"{self.draft.name} has no column of gene or protein names. Row numbers, counts "
                "and scores are not taken for names: add a column of names, or head the ids "
                "'Entrez'."
            )
        question = "Which column names the genes or proteins?"
        if all(column.is_numeric for column in choices):
            question += " Whole numbers would be read as Entrez ids."
        assignments = ({column: role} for column in choices[:_MAX_CHOICES])
        return self.draft.build_role_question(question, assignments)
