"""Text formatting shared by verdicts, methods paragraphs, figures and reports."""

from collections.abc import Sequence


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_value(value: object, float_format: str = "g") -> str:
    """Format a setting's value: "yes" or "no" for a boolean, and a sequence with commas."""
    if isinstance(value, list | tuple):
        return ", ".join(format_value(item, float_format) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return format(value, float_format) if isinstance(value, float) else str(value)


def join_words(words: Sequence[str], conjunction: str = "and") -> str:
    """Join `words` in the form "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
