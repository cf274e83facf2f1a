"""Cutting a file's rows into chunks of bounded size."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from kinlearn.io.source import BLOCK_CHARACTERS, Source

CHUNK_ROWS = 8192

Row = TypeVar("Row")


def batches(
    source: Source, numbered: Iterable[tuple[int, Row]]
) -> Iterator[tuple[np.ndarray, list[Row]]]:
    """Group (line, row) pairs into chunks that are bounded in rows and in characters."""
    lines: list[int] = []
    rows: list[Row] = []
    start = source.characters
    for line, row in numbered:
        lines.append(line)
        rows.append(row)
        if len(rows) == CHUNK_ROWS or source.characters - start > BLOCK_CHARACTERS:
            yield np.array(lines), rows
            lines, rows, start = [], [], source.characters
    if rows:
        yield np.array(lines), rows
