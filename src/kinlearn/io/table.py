"""Rows as every reader hands them over: cells not yet typed, with the lines they came from."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from kinlearn.core.memory import require_memory
from kinlearn.io.source import Source

CHUNK_ROWS = 8192
CHUNK_CHARACTERS = 4_000_000
LABEL_NAMES = ("labels", "label", "tags", "class")

_VECTOR = re.compile(r"\[[-+.,\deE\s]+\]")

Row = TypeVar("Row")


@dataclass
class Table:
    """Consecutive rows of a file.

    Attributes
    ----------
    cells : dict of name to Arrow array
        Strings, or numbers where the format guarantees them.
    lines : ndarray
        Where each row starts in the file.
    matrix : array or CSR matrix, optional
        More columns, all numbers, called `matrix_names` or else "x0", "x1", ...
    labels, categories : list of str
        The columns of labels and of categories, where the format declares them.
    """

    cells: dict[str, pa.Array]
    lines: np.ndarray
    matrix: Any = None
    matrix_names: list[str] | None = None
    labels: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)

    @cached_property
    def matrix_places(self) -> dict[str, int]:
        """The position of each matrix column."""
        width = 0 if self.matrix is None else self.matrix.shape[1]
        names = self.matrix_names or (f"x{place}" for place in range(width))
        return {name: place for place, name in enumerate(names)}

    @property
    def names(self) -> list[str]:
        """Every column's name."""
        return [*self.cells, *self.matrix_places]

    def column(self, name: str) -> pa.Array:
        """Return one column; one that only other chunks of the file have is empty."""
        if name in self.cells:
            return self.cells[name]
        if name not in self.matrix_places:
            return pa.nulls(len(self.lines), pa.large_string())
        values = self.matrix[:, [self.matrix_places[name]]]
        return pa.array((values.toarray() if sparse.issparse(values) else values).ravel())

    def strings(self, name: str) -> list[str]:
        """Return a column as text, without outer spaces and with accents in one spelling."""
        cells = self.column(name).to_pylist()
        return [unicodedata.normalize("NFC", spell(cell).strip()) for cell in cells]


def name_key(name: str) -> str:
    """Return a column name without the differences of case, width and spacing."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def spell(value: Any) -> str:
    """Return a typed value as a CSV file would hold it, so that every format reads alike."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def to_strings(values: Iterable[Any]) -> pa.Array:
    """Return values of any type as an Arrow array of strings."""
    texts = list(map(spell, values))
    try:
        return pa.array(texts, pa.large_string())
    except UnicodeError:  # JSON can hold half an emoji, left by cutting a text short
        return to_strings(text.encode(errors="replace") for text in texts)


def make_table(
    source: Source, columns: dict[str, Any], lines: np.ndarray, expected: Collection[str]
) -> Table:
    """Return lists or Arrow arrays as a table, with one column for each entry of a vector."""
    cells = {}
    for name, values in columns.items():
        name = name.strip().encode(errors="replace").decode()
        if name_key(name) in expected or (matrix := _vectors(source, name, values, lines)) is None:
            cells[name] = to_strings(values) if isinstance(values, list) else values
        else:
            cells |= {f"{name}[{place}]": pa.array(entry) for place, entry in enumerate(matrix.T)}
    return Table(cells, lines)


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
        if len(rows) == CHUNK_ROWS or source.characters - start > CHUNK_CHARACTERS:
            yield np.array(lines), rows
            lines, rows, start = [], [], source.characters
    if rows:
        yield np.array(lines), rows


def join_tables(chunks: Iterable[Table]) -> Table:
    """Join a file's chunks. A column that some chunks lack is empty there."""
    tables, size = [], 0
    for table in chunks:
        tables.append(table)
        size += sum(column.nbytes for column in table.cells.values())
        require_memory(3 * size, "The file is too large to hold; use fewer rows or columns.")
    if len(tables) == 1:
        return tables[0]
    parts = pa.concat_tables([pa.table(t.cells) for t in tables], promote_options="default")
    matrix = None if tables[0].matrix is None else _stack([t.matrix for t in tables])
    return replace(
        tables[0],
        cells=dict(zip(parts.column_names, parts.columns, strict=True)),
        lines=np.concatenate([table.lines for table in tables]),
        matrix=matrix,
    )


def _stack(matrices: Sequence[Any]) -> Any:
    if not sparse.issparse(matrices[0]):
        return np.vstack(matrices)
    width = max(matrix.shape[1] for matrix in matrices)
    for matrix in matrices:
        matrix.resize(matrix.shape[0], width)
    return sparse.vstack(matrices, format="csr")


def _vectors(source: Source, name: str, values: Any, lines: np.ndarray) -> np.ndarray | None:
    """Return a column of lists of decimals, such as embeddings, as a matrix; otherwise None."""
    sample = values[:100] if isinstance(values, list) else values[:100].to_pylist()
    first = next((spell(cell) for cell in sample if cell), "")
    if not (_VECTOR.fullmatch(first) and "." in first):
        return None
    matrix = np.full((len(lines), len(_entries(first))), np.nan)
    for row, cell in enumerate(values if isinstance(values, list) else values.to_pylist()):
        try:
            if cell:
                matrix[row] = np.array(_entries(cell), dtype=float).reshape(matrix.shape[1])
        except (ValueError, TypeError):
            cause = f"column {name!r} holds no list of {matrix.shape[1]} numbers, as it does above."
            raise source.error(f"{cause} Mend it, or pass --ignore.", lines[row]) from None
    return matrix


def _entries(cell: Any) -> Any:
    return cell.strip("[]").replace(",", " ").split() if isinstance(cell, str) else cell
