"""Rows as every reader and every frame hands them over: cells not yet given a meaning."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.memory import require_memory

LABEL_NAMES = ("labels", "label", "tags", "class")
MOST_NAMED_INDICES = 100_000  # a name for each of millions would take gigabytes
TEXT = pa.large_string()


@dataclass
class Table:
    """Consecutive rows of a file or a frame.

    Attributes
    ----------
    cells : dict of name to Arrow array
        Strings, or typed values where the format has types.
    lines : ndarray
        Where each row starts in its file, counted in `unit`s; for a frame, its position.
    matrix : array or CSR matrix, optional
        More columns, all numbers, called `matrix_names` or else "x0", "x1", ...
    labels, categories, index : list of str
        The columns of labels, of categories and of row names, where the format declares them.
    weights : ndarray, optional
        Each row's weight, where the format has them.
    origin : str or None
        The file's name.
    notation : {"plain", "continental", "typed", "indexed"}
        How numbers come: written; written in a file that semicolons separate, where 1.234 may be
        a thousand; perhaps spelled out from typed values; or by index, in rows of no set width.
    """

    cells: dict[str, pa.Array]
    lines: np.ndarray
    matrix: Any = None
    matrix_names: list[str] | None = None
    labels: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    index: list[str] = field(default_factory=list)
    weights: np.ndarray | None = None
    origin: str | None = None
    unit: str = "row"
    notation: str = "plain"
    named: bool = True
    sources: np.ndarray | None = None  # each row's `origin` and `unit`, if files were joined

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def matrix_places(self) -> dict[str, int]:
        """The position of each matrix column."""
        width = 0 if self.matrix is None else self.matrix.shape[1]
        if self.notation == "indexed" and width > MOST_NAMED_INDICES:
            return {}
        names = self.matrix_names or (f"x{place}" for place in range(width))
        return {name: place for place, name in enumerate(names)}

    @property
    def names(self) -> list[str]:
        """Every column's name."""
        return [*self.cells, *self.matrix_places]

    def error(self, cause: str, row: Any = None) -> InputError:
        """Return the error for a fault in this table, or in the row at this position."""
        joined = row is not None and self.sources is not None
        return located_error(
            cause, None if joined else self.origin, None if row is None else self.where(row)
        )

    def where(self, row: Any) -> str:
        """Return where a row starts, as in "line 7"; among several files, "b.csv, line 7"."""
        return f"{self.unit if self.sources is None else self.sources[row]} {self.lines[row]}"

    def column(self, name: str) -> pa.Array:
        """Return one column; one that only other chunks of the file have is empty."""
        if name in self.cells:
            return self.cells[name]
        if name not in self.matrix_places:
            return pa.nulls(len(self), TEXT)
        values = self.matrix[:, [self.matrix_places[name]]]
        return pa.array((values.toarray() if sparse.issparse(values) else values).ravel())

    def spelled(self, name: str) -> list[str]:
        """Return a column as text, exactly as it was typed."""
        column = self.column(name)
        if column.type == TEXT:
            return column.fill_null("").to_numpy(zero_copy_only=False).tolist()
        return list(map(spell, column.to_pylist()))

    def strings(self, name: str) -> list[str]:
        """Return a column as text, without outer spaces and with accents in one spelling."""
        column = self.column(name)
        if column.type != TEXT or len(pc.unique(column[:1000])) > min(len(column), 1000) / 2:
            return list(map(_tidy, self.spelled(name)))
        distinct = pc.unique(column)  # labels and categories repeat, and can share their strings
        cells = np.array([_tidy(cell or "") for cell in distinct.to_pylist()], dtype=object)
        return cells[np.asarray(pc.index_in(column, distinct))].tolist()

    def find(self, name: str) -> str | None:
        """Return this table's spelling of a name, regardless of case and spacing, or None."""
        if name in self.cells or name in self.matrix_places:
            return name
        found = self._by_key.get(name_key(name), [])
        if len(found) > 1:
            raise self.error(f"{name!r} could be column {quote_some(found)}. Rename one.")
        return found[0] if found else None

    def require(self, names: Iterable[str], purpose: str) -> list[str]:
        """Return this table's spelling of each name; "tag_*" stands for all that start so."""
        found, missing = [], []
        for name in names:
            if (match := self.find(name)) is not None:
                found.append(match)
            elif "*" in name and (hits := [n for n in self.names if fnmatchcase(n, name)]):
                found += hits
            else:
                missing.append(name)
        if missing:
            raise self.lacks(missing, purpose)
        return found

    def lacks(self, names: Iterable[str], purpose: str, hint: str = "") -> InputError:
        """Return the error for columns that are not there."""
        columns = f"The columns are {quote_some(self.names, 12)}. {hint}".rstrip()
        return self.error(f"there is no column {quote_some(names)} {purpose}. {columns}")

    def filled(self) -> np.ndarray:
        """Return which rows hold anything."""
        filled = np.full(len(self), self.matrix is not None)
        for column in self.cells.values():
            if filled.all():
                break
            if column.type == TEXT:
                column = pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)
            filled |= column.is_valid().to_numpy(zero_copy_only=False)
        return filled

    def filled_length(self) -> int:
        """Return the number of rows down to the last one that holds anything."""
        return int(np.flatnonzero(self.filled()).max(initial=-1)) + 1

    def take(self, rows: np.ndarray | slice) -> "Table":
        """Return some of the rows: a slice, their positions, or a mask."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return replace(
            self,
            cells={
                name: column[rows] if isinstance(rows, slice) else column.take(rows)
                for name, column in self.cells.items()
            },
            lines=self.lines[rows],
            matrix=None if self.matrix is None else self.matrix[rows],
            weights=None if self.weights is None else self.weights[rows],
            sources=None if self.sources is None else self.sources[rows],
        )

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key = defaultdict(list)
        for name in self.cells if self.matrix_names is None else self.names:
            by_key[name_key(name)].append(name)
        return by_key


def located_error(cause: str, *places: str | None) -> InputError:
    """Return an error that says where its cause lies, as far as that is known."""
    where = ", ".join(filter(None, places))
    return InputError(f"{where}: {cause}" if where else cause[0].upper() + cause[1:])


def name_key(name: str) -> str:
    """Return a name without the differences of case, width and spacing."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def spell(value: Any) -> str:
    """Return a typed value as a CSV file would hold it, so that every format reads alike."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or value != value:
        return ""
    if isinstance(value, list | tuple | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def to_column(values: Sequence[Any]) -> pa.Array:
    """Return values as an Arrow array: of numbers or dates if they all are, and else of strings."""
    kinds = set(map(type, values)) - {type(None)}
    exact = int not in kinds or all(abs(v) < 2**53 for v in values if type(v) is int)
    if kinds and kinds <= {int, float} and exact:
        return pa.array(values, pa.float64(), from_pandas=True)
    if kinds == {date} or (kinds == {datetime} and not any(v and v.tzinfo for v in values)):
        return pa.array(values)
    texts = values if kinds == {str} else list(map(spell, values))
    try:
        return pa.array(texts, TEXT)
    except UnicodeError:  # JSON can hold half an emoji, left by cutting a text short
        return to_column([spell(text).encode(errors="replace") for text in texts])


def join_tables(chunks: Iterable[Table]) -> Table:
    """Join chunks of rows. A column that some chunks lack is empty there."""
    tables, size = [], 0
    for table in chunks:
        tables.append(table)
        size += sum(column.nbytes for column in table.cells.values())
        require_memory(2 * size, "The file is too large to hold; use fewer rows or columns.")
    if len(tables) == 1:
        return tables[0]
    cells = {}
    for name in dict.fromkeys(name for table in tables for name in table.cells):
        parts = [table.column(name) for table in tables]
        types = {part.type for part in parts if not _is_blank(part)} or {parts[0].type}
        kind = types.pop() if len(types) == 1 else TEXT
        for place, part in enumerate(parts):
            if part.type != kind:
                parts[place] = (
                    pa.array(part.to_pylist(), kind)
                    if _is_blank(part) and kind != TEXT
                    else pa.array(tables[place].spelled(name), TEXT)
                )
        pieces = [piece for part in parts for piece in getattr(part, "chunks", [part])]
        cells[name] = pa.chunked_array(pieces, kind)
    weights = [np.ones(len(t)) if t.weights is None else t.weights for t in tables]
    return replace(
        tables[0],
        cells=cells,
        lines=np.concatenate([table.lines for table in tables]),
        matrix=None if tables[0].matrix is None else _stack([t.matrix for t in tables]),
        weights=np.concatenate(weights) if any(t.weights is not None for t in tables) else None,
    )


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def _is_blank(column: pa.Array) -> bool:
    """Whether a column has no value from which its type could have been told."""
    values = pc.list_flatten(column) if pa.types.is_list(column.type) else column
    return values.null_count == len(values)


def _stack(matrices: Sequence[Any]) -> Any:
    if not sparse.issparse(matrices[0]):
        return np.vstack(matrices)
    width = max(matrix.shape[1] for matrix in matrices)
    for matrix in matrices:
        matrix.resize(matrix.shape[0], width)
    return sparse.vstack(matrices, format="csr")
