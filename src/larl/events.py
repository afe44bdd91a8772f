"""The event stream of a run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

logger = logging.getLogger("larl")
WARNING_KINDS = frozenset({"warning", "model_outage"})


@dataclass(frozen=True)
class Event:
    """One occurrence in a run. `data` is JSON-serializable."""

    kind: str
    step: int
    message: str
    data: dict[str, Any] = field(default_factory=dict)


class Notify(Protocol):
    def __call__(self, kind: str, message: str, /, **data: Any) -> None: ...


def ignore_event(kind: str, message: str, /, **data: Any) -> None:
    """A `Notify` that discards the event."""


@dataclass
class EventLog:
    """A `Notify` that adds the step to each event, stores it, logs it and calls `listener`."""

    get_step: Callable[[], int]
    listener: Callable[[Event], None] | None = None
    events: list[Event] = field(default_factory=list)

    def __call__(self, kind: str, message: str, /, **data: Any) -> None:
        event = Event(kind, self.get_step(), message, data)
        self.events.append(event)
        is_unhandled_warning = kind in WARNING_KINDS and self.listener is None
        level = logging.WARNING if is_unhandled_warning else logging.INFO
        logger.log(level, "step %d: %s", event.step, message)
        if self.listener is not None:
            self.listener(event)
