"""The schema: fitted once on the training table, saved in the model, and passed by every row."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import even_chunks, row_chunks, run_parallel
from kinlearn.core.state import Stateful
from kinlearn.data.cells import CellReader, require_values
from kinlearn.data.frames import as_table, as_texts, is_frame, row_index
from kinlearn.data.table import LABEL_NAMES, Table, name_key
from kinlearn.data.vectors import spread_for

PLAIN_TEXT_HINT = "For one text per line and no header, pass --input-format text."


@dataclass
class Reading(Stateful):
    """How a training file was read. The model keeps it, so that later files need no flags."""

    _tag = "reading"

    labels: list[str] = field(default_factory=list)
    label_separator: str | None = None
    id: str | None = None
    unused: list[str] = field(default_factory=list)
    first_index: int | None = None  # of LIBSVM's features
    indices: np.ndarray | None = None  # those in use, if they are few among millions
    row_names: list[Any] | None = None  # of the training rows, if not 1, 2, 3, ...
    conventions: dict[str, str] = field(default_factory=dict)  # decimal marks and date orders
    percent_points: list[str] = field(default_factory=list)  # columns in which 12% is 12
    file: str | None = None  # its name, without the folder


@dataclass
class Schema(Stateful):
    """The columns that a model reads.

    Attributes
    ----------
    names : list of str
        "x0", "x1", ... for an array, which is not `named`.
    kinds : list of {"number", "date", "category", "text"}
    categories : dict of list
        The known spellings of each category column.
    """

    _tag = "schema"

    names: list[str]
    kinds: list[str]
    named: bool
    categories: dict[str, list[str]]
    reading: Reading

    def of_kind(self, kind: str) -> list[str]:
        """Return the names of the columns of one kind."""
        return self._by_kind.get(kind, [])

    def read(self, X: Any) -> "Rows":
        """Return rows in any form as typed values. Columns are matched by name, in any order."""
        if isinstance(X, Rows):
            return X
        if self.kinds == ["text"] and not is_frame(X):
            texts = as_texts(X)
            return Rows(self, np.empty((len(texts), 0)), {self.names[0]: texts}, row_index(X))
        if not is_frame(X) and self._by_kind.keys() != {"number"}:
            X = pd.DataFrame(X)
        rows = RowReader(self).read(as_table(X))
        rows.index = row_index(X)
        return rows

    def category_codes(self, name: str, cells: Iterable[str]) -> np.ndarray:
        """Return each cell's place among the column's categories, or -1.

        An unknown spelling is the known one that differs only in case, spacing or leading zeros.
        """
        exact, loose = self._category_places[name]
        codes, values = pd.factorize(np.asarray(cells, dtype=object))
        places = [exact.get(value, loose.get(_category_key(value), -1)) for value in values]
        return np.array(places, dtype=int)[codes]

    @cached_property
    def _by_kind(self) -> dict[str, list[str]]:
        by_kind: dict[str, list[str]] = {}
        for name, kind in zip(self.names, self.kinds, strict=True):
            by_kind.setdefault(kind, []).append(name)
        return by_kind

    @cached_property
    def _category_places(self) -> dict[str, tuple[dict[str, int], dict[str, int]]]:
        return {
            name: (
                {value: place for place, value in enumerate(known)},
                {_category_key(value): place for place, value in enumerate(known)},
            )
            for name, known in self.categories.items()
        }


@dataclass
class Rows:
    """Rows that have passed a schema."""

    schema: Schema
    numbers: Any  # rows x number columns, dense or CSR, with NaN for an empty cell
    cells: dict[str, Any]  # the other columns: days since 1970 for dates, or else lists of str
    index: pd.Index | None = None
    cache: dict[str, Any] = field(default_factory=dict)  # what one stage works out for a later one

    def __len__(self) -> int:
        return self.numbers.shape[0]

    def take(self, places: np.ndarray | slice) -> "Rows":
        """Return the rows at these positions."""
        cells = {
            name: [cells[at] for at in places.tolist()]
            if isinstance(cells, list) and not isinstance(places, slice)
            else cells[places]
            for name, cells in self.cells.items()
        }
        index = None if self.index is None else self.index[places]
        return Rows(self.schema, self.numbers[places], cells, index)

    def batches(self, size: int) -> Iterator["Rows"]:
        """Yield `size` rows at a time."""
        if len(self) <= size:
            yield self
        else:
            yield from map(self.take, row_chunks(len(self), size))

    def map_parts(
        self,
        function: Callable[["Rows"], np.ndarray],
        size: int,
        n_jobs: int | None = None,
        title: str | None = None,
    ) -> np.ndarray:
        """Stack what `function` makes of parts of up to `size` rows, and keep what it caches."""
        if len(self) <= size:
            return function(self)
        parts = list(map(self.take, even_chunks(len(self), size)))
        found = run_parallel(function, zip(parts), n_jobs, title, local=True)
        self.cache |= {k: np.concatenate([part.cache[k] for part in parts]) for k in parts[0].cache}
        return np.vstack(found)

    def to_frame(self) -> Any:
        """Return a pandas frame whose types say the kinds, or a matrix if columns have no names."""
        schema, names = self.schema, self.schema.of_kind("number")
        if not (schema.named or self.cells):
            return self.numbers
        if sparse.issparse(self.numbers):
            by_column = self.numbers.tocsc()
            frame = pd.DataFrame({n: _sparse_column(by_column, at) for at, n in enumerate(names)})
        else:
            frame = pd.DataFrame(self.numbers, columns=names, copy=False)
        if not self.cells:
            return frame
        columns = {name: self.cells[name] for name in schema.of_kind("text")}
        columns |= {name: pd.Categorical(self.cells[name]) for name in schema.of_kind("category")}
        for name in schema.of_kind("date"):
            columns[name] = np.round(self.cells[name] * 86_400e3).astype("datetime64[ms]")
        return pd.concat([frame, pd.DataFrame(columns)], axis=1)[schema.names]


class RowReader:
    """Reads the chunks of one file, or one frame, by a schema."""

    def __init__(
        self, schema: Schema, cells: CellReader | None = None, first_index: int | None = None
    ) -> None:
        self.schema, self.cells = schema, cells or CellReader()
        self.first_index = schema.reading.first_index if first_index is None else first_index
        self.found: dict[str, str] = {}  # the table's name for each of the schema's columns

    def read(self, table: Table) -> Rows:
        """Return a chunk's typed rows."""
        schema, reading = self.schema, self.schema.reading
        if (
            not schema.named
            and table.matrix is not None
            and (matrix := self._by_index(table)) is not None
        ):
            return Rows(schema, matrix, {})
        table = spread_for(table, schema.names) if table.cells else table
        if not self.found:
            self.found = dict(zip(schema.names, self._match(table), strict=True))
            self.cells.trained = {
                self.found[n]: c for n, c in reading.conventions.items() if n in self.found
            }
        values = {}
        for kind in ("number", "date"):
            written = [n for n in schema.of_kind(kind) if self.found[n] not in table.matrix_places]
            self.cells.survey(table, kind, [self.found[name] for name in written])
            advice = f"It held {kind}s in training; mend the cell or leave it empty."
            for name in written:
                found = self.found[name]
                if kind == "number":
                    read = self.cells.numbers(table, found, name in reading.percent_points)
                else:
                    read = self.cells.days(table, found)
                values[name] = require_values(table, found, read, kind, advice)
        return gather_rows(schema, table, self.found, values)

    def _match(self, table: Table) -> list[str]:
        schema = self.schema
        if schema.kinds == ["text"] and not (schema.named and table.named) and table.find("text"):
            return [str(table.find("text"))]
        if schema.named and table.named:
            found = {name: table.find(name) for name in schema.names}
            if missing := [name for name in found if found[name] is None]:
                lines = schema.kinds == ["text"] and table.unit == "line"
                raise table.lacks(missing, "that the model needs", PLAIN_TEXT_HINT * lines)
            return list(map(str, found.values()))
        spare = {*schema.reading.labels, *schema.reading.unused, *table.labels, *table.index}
        rest = [n for n in table.names if n not in spare and name_key(n) not in LABEL_NAMES]
        for names in (table.names, rest, [*table.matrix_places])[bool(table.origin) :]:
            if len(names) == len(schema.names):
                return names
        if table.origin is None:  # scikit-learn's words
            raise InputError(
                f"X has {len(table.names)} features, but kinlearn is expecting "
                f"{len(schema.names)} features as input."
            )
        raise table.error(
            f"found {len(rest)} columns, but the model was trained on {len(schema.names)}. "
            "Without names, it needs the same ones in the same order."
        )

    def _by_index(self, table: Table) -> Any:
        """Return the numbers of a matrix whose columns need no matching by name, or None."""
        matrix, width, indices = table.matrix, len(self.schema.names), self.schema.reading.indices
        if table.notation != "indexed":
            if indices is not None and matrix.shape[1] > width and sparse.issparse(matrix):
                return pick_columns(matrix, indices - (self.first_index or 0))
            whole = matrix.shape[1] == width and not (table.cells or table.named)
            return _finite(table, matrix, self.schema.names) if whole else None
        zero = (matrix.indices == 0).any()
        if self.first_index is None and (zero or matrix.shape[1] == width + 1):
            self.first_index = int(not zero)
        if self.first_index is None:
            raise table.error(
                "its indices could start at 0 or at 1. Pass --first-index 0 or --first-index 1."
            )
        if zero and self.first_index:
            raise table.error("indices start at 0 here, and not at 1. Pass --first-index 0.")
        if indices is None:
            return pick_columns(matrix, self.first_index + np.arange(width))
        return pick_columns(
            matrix, indices + self.first_index - (self.schema.reading.first_index or 0)
        )


def drop_columns(rows: Rows, names: Iterable[str]) -> Rows:
    """Return the rows without some columns, under a schema that does not ask for them."""
    old, names = rows.schema, list(names)
    kinds = {n: kind for n, kind in zip(old.names, old.kinds, strict=True) if n not in names}
    categories = {name: known for name, known in old.categories.items() if name in kinds}
    reading = replace(old.reading, unused=[*old.reading.unused, *names])
    schema = Schema(list(kinds), list(kinds.values()), old.named, categories, reading)
    kept = [place for place, name in enumerate(old.of_kind("number")) if name in kinds]
    numbers = rows.numbers if len(kept) == rows.numbers.shape[1] else rows.numbers[:, kept]
    return Rows(schema, numbers, {n: cells for n, cells in rows.cells.items() if n in kinds})


def pick_columns(matrix: sparse.csr_array, indices: np.ndarray) -> sparse.csr_array:
    """Return the columns at sorted `indices`, at a cost that ignores the matrix's width."""
    places = np.searchsorted(indices, matrix.indices).clip(max=len(indices) - 1)
    kept = indices[places] == matrix.indices
    starts = np.r_[0, kept.cumsum()][matrix.indptr].astype(matrix.indptr.dtype)
    parts = matrix.data[kept], places[kept].astype(starts.dtype), starts
    return sparse.csr_array(parts, shape=(matrix.shape[0], len(indices)))


def gather_rows(
    schema: Schema, table: Table, found: dict[str, str], values: dict[str, np.ndarray]
) -> Rows:
    """Return the rows, given the `values` of the numbers and dates that had to be read."""
    names = schema.of_kind("number")
    places = [table.matrix_places[found[name]] for name in names if name not in values]
    if len(places) == len(names) > 0:
        whole = places == list(range(table.matrix.shape[1]))
        numbers = _finite(table, table.matrix if whole else table.matrix[:, places], names)
    else:
        numbers = np.empty((len(table), len(names)), order="F")
        for place, name in enumerate(names):
            numbers[:, place] = values.pop(name) if name in values else table.column(found[name])
    cells: dict[str, Any] = {
        name: values[name] if name in values else CellReader().days(table, found[name])
        for name in schema.of_kind("date")
    }
    cells |= {name: table.strings(found[name]) for name in schema.of_kind("category")}
    read = table.strings if table.origin else table.spelled  # passages point into a frame's texts
    return Rows(
        schema, numbers, cells | {name: read(found[name]) for name in schema.of_kind("text")}
    )


def _finite(table: Table, matrix: Any, names: list[str]) -> Any:
    if np.isinf(matrix.data if sparse.issparse(matrix) else matrix).any():
        rows, columns = (abs(matrix) == np.inf).nonzero()
        cause = f"column {names[columns[0]]!r} contains infinity. Mend it, or leave it empty."
        raise table.error(cause, rows[0])
    return matrix


def _category_key(value: str) -> str:
    number = re.fullmatch(r"0*(\d+)(\.0+)?", value)  # a spreadsheet saves 007 as 7
    return number[1] if number else name_key(value).rstrip(".")


def _sparse_column(matrix: sparse.csc_array, place: int) -> pd.arrays.SparseArray:
    values, stored = np.zeros(matrix.shape[0]), slice(*matrix.indptr[place : place + 2])
    values[matrix.indices[stored]] = matrix.data[stored]
    return pd.arrays.SparseArray(values, fill_value=0.0)
