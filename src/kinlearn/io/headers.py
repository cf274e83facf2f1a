"""Finding the header of a sheet or of delimited text, below any titles."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from kinlearn.data import dates, numbers
from kinlearn.data.table import name_key
from kinlearn.io.source import Source

_SAMPLE_ROWS = 60
_MOST_SUBHEADERS = 3

Numbered = tuple[int, list[str]]


class Header(NamedTuple):
    """A candidate header; the better of two is the greater."""

    known_names: int
    rows_that_fit: int
    width: int
    rows: list[Numbered]  # it, and the first filled rows below it


def find_header(source: Source, rows: Iterable[Numbered], expected: Collection[str]) -> Header:
    """Pick the header among the rows down to the first full one: titles above it are shorter."""
    chosen = source.options.header_line
    filled_rows = ((n, row) for n, row in rows if n >= (chosen or 0) and "".join(row).strip())
    sample = list(islice(filled_rows, _SAMPLE_ROWS))
    if not sample:
        return Header(0, 0, 0, [])
    filled = [sum(bool(cell.strip()) for cell in row) for _, row in sample]
    usual = max(Counter(filled).items(), key=lambda pair: pair[::-1])[0]
    short = 0 if chosen is not None else len(list(takewhile(lambda count: count < usual, filled)))
    if short and filled[short - 1] == usual - 1 > 1 and not sample[short - 1][1][0].strip():
        short -= 1  # pandas leaves the name of its index column empty

    def known(place: int) -> int:
        return len({name_key(cell) for cell in sample[place][1]}.intersection(expected))

    place = max(range(short + 1), key=lambda place: (known(place), place))
    width = len(sample[place][1])
    fitting = sum(len(row) == width for _, row in sample[place:]) if width > 1 else 0
    return Header(known(place), fitting, width, sample[place:])


def name_columns(source: Source, header: Header) -> tuple[list[str], int]:
    """Return the columns' names, and the last line before the rows of data."""
    line, cells = header.rows[0]
    if source.options.header_line == 0:
        return [f"column {place}" for place in range(1, len(cells) + 1)], line - 1
    names = [cell.strip() for cell in cells]
    below = [[cell.strip() for cell in row] for _, row in header.rows[1:] if len(row) == len(names)]
    columns = list(zip(*below, strict=True))
    if not (header.known_names or source.options.header_line) and _is_data(names, columns):
        raise source.error(
            "the header is missing: this is a row of data. Pass --header-line 0 to call the "
            f"columns 'column 1' and so on, or --header-line {line} if these are their names.",
            line,
        )
    if line > 1:
        source.found["header line"] = str(line)
    if extra := _count_subheaders(names, columns):
        line = header.rows[extra][0]
        source.found["header ends on line"] = str(line)
    unique: dict[str, None] = {}
    for place, name in enumerate(names):  # as pandas does: "Labels", "Labels.1", ...
        name = name or f"Unnamed: {place}"
        repeats = (f"{name}.{count}" for count in range(1, len(names) + 1))
        unique[next(n for n in (name, *(repeats if name in unique else ())) if n not in unique)] = (
            None
        )
    return list(unique), line


def _is_value(cell: str) -> bool:
    found = numbers.readings(cell).values()
    return any(map(np.isfinite, found)) or dates.looks_like_date(cell)


def _is_data(names: list[str], columns: list[tuple[str, ...]]) -> bool:
    """Whether a first row is mostly numbers, or has a cell that its column repeats."""
    values = [name for name in names if _is_value(name)]
    if 2 * len(values) > len(names):
        return values != [str(place) for place in range(len(values))]
    joined = tuple(names) in zip(*columns, strict=True)  # files put end to end
    repeated = (name and name in cells for name, cells in zip(names, columns, strict=False))
    return len(names) > 1 and not joined and any(repeated)


def _count_subheaders(names: list[str], columns: list[tuple[str, ...]]) -> int:
    """Count the rows below the header that have words in all columns of numbers and dates."""
    typed = [
        (name, cells)
        for name, cells in zip(names, columns, strict=False)
        if len(cells) > 2 * _MOST_SUBHEADERS
        and all(map(_is_value, filter(None, cells[_MOST_SUBHEADERS:])))
        and cells[-1]
    ]

    def is_subheader(row: int) -> bool:
        words = [
            bool(cells[row]) and not numbers.readings(cells[row]) and not _is_value(cells[row])
            for _, cells in typed
        ]
        echo = any(name_key(name) in name_key(cells[row]) for name, cells in typed if len(name) > 2)
        # A survey leaves a question's further columns unnamed, and names its choices below.
        unnamed = [
            cells[row] for name, cells in zip(names[1:], columns[1:], strict=False) if not name
        ]
        blank = typed and not any(cells[row] for _, cells in typed)
        return bool(
            (all(words) and (len(words) > 1 or echo)) or (blank and unnamed and all(unnamed))
        )

    return len(list(takewhile(is_subheader, range(_MOST_SUBHEADERS))))
