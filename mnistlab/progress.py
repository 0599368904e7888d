"""Progress of long work. The core counts; a terminal or a page decides how to show it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]
"""Called, on the thread that began the work, with what is being done and the share done: None at the end."""

INTERVAL = 0.15

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_current: ContextVar["_Step | None"] = ContextVar("step", default=None)


class _Abandoned(Exception):
    """Stops worker threads once the step they served has ended."""


class _Step:
    def __init__(self, label: str, total: int) -> None:
        self.label, self.total, self.done, self.ended = label, total, 0, False
        self.thread = threading.get_ident()
        self.shown_at, self.was_shown = time.monotonic(), False


@contextmanager
def reporting(listener: Listener) -> Iterator[None]:
    """Send the progress of everything done in the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def step(label: str, total: int) -> Iterator[None]:
    """Begin work of `total` units, which `advance` counts."""
    begun = _Step(label, total)
    outer = _current.get()
    _current.set(begun)
    try:
        yield
    finally:
        begun.ended = True
        _current.set(outer)
        if begun.was_shown and (listener := _listener.get()):
            listener(label, None)


def advance(units: int = 0) -> None:
    """Count finished units of the current step, from any thread."""
    current = _current.get()
    if current is None:
        return
    if current.ended:
        raise _Abandoned
    current.done += units
    listener, now = _listener.get(), time.monotonic()
    if listener and current.thread == threading.get_ident() and now - current.shown_at > INTERVAL:
        current.shown_at, current.was_shown = now, True
        listener(current.label, min(current.done / max(current.total, 1), 1.0))


def silence() -> None:
    """Report nothing from this context: a worker thread cannot draw on a page."""
    _listener.set(None)
