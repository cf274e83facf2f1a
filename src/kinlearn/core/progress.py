"""Progress reports. The library never prints; a caller such as the command line may listen."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, int, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting(listener: Listener) -> Iterator[None]:
    """Call ``listener(title, done, total)`` as work advances; a step ends with done == total."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Iterable[Item], title: str | None, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, reporting each one. Without a title nothing is reported."""
    listener = _listener.get()
    if listener is None or title is None:
        yield from items
        return
    if total is None and isinstance(items, Sized):
        total = len(items)
    done = 0
    try:
        listener(title, done, total)
        for item in items:
            yield item
            done += 1
            listener(title, done, total)
    finally:
        listener(title, done, done)
