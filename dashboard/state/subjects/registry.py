"""The subjects, keyed by `UIState.subject`. Of two that share a run slot, the first owns it."""

from . import hit_list, protein, pull_down, term

SUBJECTS = {
    "term": term.SUBJECT,
    "protein": protein.SUBJECT,
    "list": hit_list.SUBJECT,
    "pull-down": pull_down.SUBJECT,
}
