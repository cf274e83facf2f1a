"""Messages and progress bars, on standard error; standard output is for results."""

import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kinlearn.core.progress import reporting
from kinlearn.core.writing import printable


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    print(printable(message), file=sys.stderr, flush=True)


def show(text: str) -> None:
    """Print a result."""
    print(printable(text), flush=True)


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def as_table(rows: Sequence[Sequence[str]]) -> str:
    """Align cells in columns: the first to the left, the others to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]).rstrip())
    return "\n".join(lines)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the library's progress, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    tasks: dict[str, Any] = {}

    def update(title: str, done: int, total: int | None) -> None:
        if title not in tasks:
            tasks[title] = bars.add_task(title)
        bars.update(tasks[title], completed=done, total=total)
        if done == total:
            bars.remove_task(tasks.pop(title))

    with bars, reporting(update):
        yield


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
