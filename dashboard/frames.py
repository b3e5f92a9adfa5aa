"""The `/frame` protocol: apply UI events and return the changed component properties."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..engine.errors import InputError, format_error
from ..engine.settings import Settings
from .components.diffing import PropDiffer
from .pages.shell import PAGES, render_shell
from .state.actions import ensure_subject_run
from .state.messages import EVENTS, Message
from .state.request_context import RequestContext, Services


class FrameRequest(Settings):
    """`prop_hashes` and `revision` are those of the client's previous frame."""

    query_string: str
    events: Sequence[Message] = ()
    prop_hashes: Mapping[str, str] = {}
    revision: str | None = None
    include_deferred: bool = False


def build_frame(services: Services, request: FrameRequest) -> dict[str, Any]:
    """Apply the request's events, and return the response body. Render only if it can differ."""
    context = RequestContext.from_query_string(services, request.query_string)
    context = apply_events(context, request.events)
    records = PAGES[context.state.page][1].get_progress(context)
    is_ready = services.runner.is_ready
    frame = {
        "query_string": context.query_string,
        "revision": f"{is_ready} {[progress.revision for progress in records]}",
        "is_busy": any(progress.is_active for progress in records),
        "is_ready": is_ready,
    }
    if request.events or request.include_deferred or frame["revision"] != request.revision:
        differ = PropDiffer(request.prop_hashes, request.include_deferred)
        differ.diff_component(render_shell(context))
        frame |= {"changes": list(differ.changes.items()), "prop_hashes": differ.prop_hashes}
    return frame | {"notice": " ".join(dict.fromkeys(context.notices))}


def apply_events(context: RequestContext, events: Sequence[Message]) -> RequestContext:
    """Apply `events` in order.

    If one raises, keep the previous state and skip later events that are not pure, since a run or
    an import may depend on the failed event.
    """
    has_failed = False
    for event in events:
        if has_failed and not EVENTS.is_pure(event.name):
            continue
        try:
            context = context.replace_state(EVENTS.dispatch(context, event) or context.state)
        except Exception as error:
            context.notices.append(format_error(error))
            has_failed = True
    try:
        return ensure_subject_run(context)
    except InputError as error:
        context.notices.append(str(error))
    return context
