"""Selection of the results of a `ViewModel` that may be exported."""

from collections.abc import Iterable

from ...engine.errors import InputError
from ...engine.formatting import join_words
from ...engine.job import Result
from ..state.view_model import ViewModel

NO_RESULTS_MESSAGE = "There is nothing to export yet. Run it first."


def require_finished(view: ViewModel, slot_names: Iterable[str]) -> None:
    """Raise `InputError` if a run in `slot_names` is active: partial results are never exported."""
    if view.is_active(*slot_names):
        raise InputError("That is still being computed. Export it once the run has finished.")


def get_finished_results(view: ViewModel, *slot_names: str) -> list[Result]:
    """Return the results in `slot_names`, including stale ones, for a single figure or table."""
    require_finished(view, slot_names)
    results = [result for slot_name in slot_names if (result := view.get_result(slot_name))]
    if not results:
        raise InputError(NO_RESULTS_MESSAGE)
    return results


def get_current_results(view: ViewModel) -> dict[str, Result]:
    """Return the results that are not stale, by slot name, for a file that combines several."""
    runs = {name: run for name, run in view.displayed_runs.items() if not run.is_stale}
    require_finished(view, runs)
    return {name: run.result for name, run in runs.items() if run.result}


def require_current_results(view: ViewModel) -> dict[str, Result]:
    if results := get_current_results(view):
        return results
    if view.is_stale(*view.displayed_runs):
        raise InputError(
            "The settings have changed since these runs. Run again, or go back to their settings, "
            "and then export."
        )
    raise InputError(NO_RESULTS_MESSAGE)


def format_stale_note(view: ViewModel) -> str:
    titles = [run.slot.title for name, run in view.displayed_runs.items() if view.is_stale(name)]
    return f"Left out, as made with other settings: {join_words(titles)}." if titles else ""
