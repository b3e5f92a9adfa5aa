"""Typed messages from the browser: UI events and export requests.

A decorator registers a handler under an explicit name. Its keyword-only parameters define a
pydantic model of the payload. A page calls the decorated symbol to build a `Message`, which the
browser sends back: `render_button("Open", open_protein(protein="P1"))`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Concatenate, NamedTuple

from pydantic import create_model

from ...engine.errors import InputError
from ...engine.settings import Settings


class Message(NamedTuple):
    name: str
    payload: dict[str, Any]


@dataclass(frozen=True)
class MessageType[**P]:
    """`dispatch` runs `handler` with a request context and a validated payload.

    If `is_pure`, `handler` takes a `ViewModel` and has no side effects.
    """

    name: str
    handler: Callable[..., Any]
    dispatch: Callable[..., Any]
    payload_model: type[Settings]
    is_pure: bool

    def __call__(self, *_: P.args, **payload: P.kwargs) -> Message:
        return Message(self.name, payload)


@dataclass(frozen=True)
class MessageRegistry:
    """Message types by name. `noun` describes them in error messages."""

    noun: str
    types: dict[str, MessageType] = field(default_factory=dict)

    def register[**P](
        self, name: str, *, is_pure: bool = False, wrap: Callable | None = None
    ) -> Callable[[Callable[Concatenate[Any, P], Any]], MessageType[P]]:
        """Return a decorator. `wrap` adapts a handler that does not take a request context."""

        def decorate(handler: Callable[Concatenate[Any, P], Any]) -> MessageType[P]:
            if name in self.types:
                raise ValueError(f"{self.noun} {name!r} is already registered")
            dispatch = wrap(handler) if wrap else handler
            model = _build_payload_model(name, handler)
            self.types[name] = MessageType(name, handler, dispatch, model, is_pure)
            return self.types[name]

        return decorate

    def is_pure(self, name: str) -> bool:
        return name in self.types and self.types[name].is_pure

    def dispatch(self, context: Any, message: Message) -> Any:
        """Run the handler of `message`. Raise InputError if its name or payload is invalid."""
        if (message_type := self.types.get(message.name)) is None:
            raise InputError(f"Unknown {self.noun} {message.name!r}. Reload the page.")
        try:
            payload = message_type.payload_model.validate_values(**message.payload)
        except InputError as error:
            raise InputError(f"Invalid {self.noun} {message.name!r}. {error}") from None
        argument = context.view_model if message_type.is_pure else context
        return message_type.dispatch(argument, **dict(payload))


def _build_payload_model(name: str, handler: Callable) -> type[Settings]:
    """Return a model of `handler`'s keyword-only parameters. It validates its own `**kwargs`."""
    parameters = inspect.signature(handler).parameters.values()
    fields: dict[str, Any] = {
        item.name: (item.annotation, ... if item.default is item.empty else item.default)
        for item in parameters
        if item.kind is item.KEYWORD_ONLY
    }
    extra = "allow" if any(item.kind is item.VAR_KEYWORD for item in parameters) else "forbid"
    return create_model(name, __base__=Settings, __cls_kwargs__={"extra": extra}, **fields)


# A handler returns the next `UIState`, or None for no change. An InputError becomes a notice.
EVENTS = MessageRegistry("event")
# A handler returns a file name and its content. assets/actions.js requires the prefix "export_".
EXPORTS = MessageRegistry("export")
