"""Inference of a value column's type and direction, from its heading and its values."""

import re
from typing import NamedTuple

import numpy as np

from ...identifiers import to_string_series
from ..cells import COMMA_GROUPED_PATTERN, TRUE_PATTERN, parse_numbers
from ..schema import TEXT_TYPES, Direction
from .columns import ColumnSample
from .headings import VALUE_MEANINGS

_FLAG = re.compile(rf"(?i){TRUE_PATTERN}|false|no|n|0(?:\.0)?")
_MAX_GROUPS = 50
# Heading meanings that are not value types themselves: (value type, fixed direction).
_TYPE_BY_MEANING: dict[str, tuple[str, Direction | None]] = {
    "probability": ("score", "high"),
    "magnitude": ("number", "high"),
    "distance": ("score", "low"),
    "uncertainty": ("number", "low"),
}
_FIXED_DIRECTIONS: dict[str, Direction] = {
    "p-value": "low",
    "adjusted-p": "low",
    "rank": "low",
    "ratio": "high",
    "count": "high",
    "abundance": "high",
}


class ValueType(NamedTuple):
    name: str
    direction: Direction | None
    evidence: str


def is_flag_column(column: ColumnSample) -> bool:
    return all(map(_FLAG.fullmatch, {*column.values}))


def infer_value_type(column: ColumnSample, decimal: str, explicit_type: str = "") -> ValueType:
    """Return the first type that the heading names and the values allow, or `explicit_type`."""
    if explicit_type in TEXT_TYPES:
        return ValueType(explicit_type, None, "your choice")
    if column.has_meaning("cluster", "group") and not explicit_type:
        return ValueType("group", None, "its heading")
    if not (column.is_numeric or explicit_type):
        return _infer_text_type(column)
    if not decimal and column.compute_fraction(re.compile(COMMA_GROUPED_PATTERN).fullmatch):
        return ValueType("text", None, "its commas may mark decimals or thousands")
    numbers = parse_numbers(to_string_series(column.values), decimal)
    numbers = numbers[~np.isnan(numbers)]
    if explicit_type or not len(numbers):
        return _build_type(explicit_type or "number", numbers, "your choice" * bool(explicit_type))
    value_range = f"its values run from {numbers.min():g} to {numbers.max():g}"
    meanings = list(filter(column.has_meaning, VALUE_MEANINGS))
    for meaning in meanings:
        if _are_values_allowed(meaning, numbers):
            return _build_type(meaning, numbers, "its heading and its values")
    if column.has_meaning("p-value", "adjusted-p"):
        return ValueType("conflict", None, f"its heading says p-value, but {value_range}")
    if "ratio" in meanings:
        # A fold change with negative values is a logarithm, or a ratio whose sign marks inversion.
        name = "log-ratio" if (np.abs(numbers) < 1).any() else "score"
        return _build_type(name, numbers, f"its heading says ratio, and {value_range}")
    if column.content_type == "integer" and numbers.min() >= 0:
        return _build_type("count", numbers, "its values are whole numbers")
    if numbers.min() >= 0 and numbers.max() <= 1:
        return ValueType("number", None, f"{value_range}, as both p-values and scores do")
    return _build_type("number", numbers, value_range)


def _are_values_allowed(meaning: str, numbers: np.ndarray) -> bool:
    is_unit_range = numbers.min() >= 0 and numbers.max() <= 1
    match meaning:
        case "p-value" | "adjusted-p":
            return is_unit_range
        case "log-p":
            return not is_unit_range or len(numbers) < 10
        case "ratio" | "uncertainty" | "magnitude":
            return numbers.min() >= 0
        case "rank" | "count":
            return numbers.min() >= 0 and not (numbers[np.isfinite(numbers)] % 0.5).any()
        case "score" | "probability":
            # Values that span many orders of magnitude below 1 are distributed like p-values.
            return not (is_unit_range and np.mean((numbers > 0) & (numbers < 1e-4)) > 0.01)
    return True


def _build_type(meaning: str, numbers: np.ndarray, evidence: str) -> ValueType:
    """Return the type for `meaning`. Unless that fixes the direction, the values' signs do."""
    name, direction = _TYPE_BY_MEANING.get(meaning, (meaning, _FIXED_DIRECTIONS.get(meaning)))
    if direction is None:
        has_negative, has_positive = (numbers < 0).any(), (numbers > 0).any()
        direction = "high" if not has_negative else "both" if has_positive else "low"
    return ValueType(name, direction, evidence)


def _infer_text_type(column: ColumnSample) -> ValueType:
    if is_flag_column(column):
        return ValueType("flag", None, "its values are yes or no")
    if len({*column.values}) <= min(_MAX_GROUPS, len(column.values) // 2):
        return ValueType("group", None, "its few values repeat")
    return ValueType("text", None, "")
