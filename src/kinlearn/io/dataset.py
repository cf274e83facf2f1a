"""A file as features and labels, with what each column holds worked out from its cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kinlearn.core.errors import InputError, quote_some
from kinlearn.io import label_cells
from kinlearn.io.formats import read_whole
from kinlearn.io.numbers import NumberReader
from kinlearn.io.roles import ColumnFinder, find_labels, read_column
from kinlearn.io.source import FileOptions, Source
from kinlearn.io.table import LABEL_NAMES, Table, name_key, spell

Names = str | Sequence[str] | None

_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合計|総計|計", re.IGNORECASE)


@dataclass
class Reading:
    """How a training file was read. A model file keeps it, so that later files need no flags."""

    labels: list[str] = field(default_factory=list)
    label_separator: str | None = None
    id: str | None = None
    unused: list[str] = field(default_factory=list)
    first_index: int = 1  # of LIBSVM's features
    row_names: list[Any] | None = None  # of the training rows, if not 1, 2, 3, ...


@dataclass
class Dataset:
    """The rows of a file.

    Attributes
    ----------
    X : data frame, or a matrix for formats whose columns have no names
    y : array of classes, lists of label names or a 0/1 frame; None if there is no label column
    kinds : dict
        "number", "category" or "text" for each column of a frame `X`.
    rows : ndarray
        Each row's number among the file's rows of data, from 1.
    ids, groups : list of str, or None
        The cells of the `id` and `group` columns.
    reading : Reading
        The label columns, their separator, and the columns that were not used.
    found : dict
        What was worked out about the file: its format, encoding, separator and so on.
    notes : list of str
        What was left out or looks doubtful.
    """

    X: Any
    y: Any
    kinds: dict[str, str]
    rows: np.ndarray
    reading: Reading
    found: dict[str, str]
    ids: list[str] | None = None
    groups: list[str] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def text_columns(self) -> list[str]:
        """The columns of free text, as the estimators' `text_columns` takes them."""
        return [name for name, kind in self.kinds.items() if kind == "text"]

    def take(self, places: np.ndarray) -> "Dataset":
        """Return some of the rows of a data set that has no `y` yet."""
        frame = isinstance(self.X, pd.DataFrame)
        X = self.X.iloc[places].reset_index(drop=True) if frame else self.X[places]
        ids, groups = (cells and [cells[p] for p in places] for cells in (self.ids, self.groups))
        return replace(self, X=X, rows=self.rows[places], ids=ids, groups=groups)

    def pieces(self, size: int) -> Iterator["Dataset"]:
        """Yield `size` rows at a time, as `take` does."""
        return map(
            self.take, np.split(np.arange(len(self.rows)), range(size, len(self.rows), size))
        )


def read_dataset(
    path: str | PathLike[str],
    label: Names = None,
    text: Names = None,
    ignore: Names = None,
    *,
    category: Names = None,
    number: Names = None,
    id: str | None = None,
    group: str | None = None,
    labelled: bool = True,
    **file_options: Any,
) -> Dataset:
    """Read a file of labelled rows.

    Parameters
    ----------
    path : str or path
        CSV, TSV, xlsx, JSON, JSON Lines, Parquet, ARFF, LIBSVM, NumPy or fastText, gzipped or
        not; "-" is standard input.
    label : str or list of str, optional
        The label column, or one yes-or-no column per label. By default, the column called
        "label", "labels", "tags" or "class".
    text, category, number : str or list of str, optional
        Columns to use as free text, categories or numbers, whatever they seem to hold.
    ignore : str or list of str, optional
        Columns to leave out. Row numbers and identifiers are left out without being named.
    id, group : str, optional
        The columns that name each row, and the group of related rows it belongs to.
    labelled : bool, default=True
        If False, the label columns are set aside unread and `y` is None.
    **file_options
        `input_format`, `encoding`, `separator`, `decimal`, `header_line`, `sheet` and
        `label_separator`, for a file that is ambiguous.

    Returns
    -------
    Dataset
    """
    given = {"label": label, "text": text, "category": category, "number": number}
    given |= {"ignore": ignore, "id": id, "group": group}
    asked = {role: as_list(names) for role, names in given.items()}
    source, first, table = read_whole(path, FileOptions(**file_options), chain(*asked.values()))
    finder = ColumnFinder(source, table)
    roles = {role: finder.require(names, f"for --{role}") for role, names in asked.items()}
    kinds = {name: kind for kind in ("number", "category", "text") for name in roles[kind]}
    if twice := set(roles["label"]) & {*kinds, *roles["ignore"]}:
        raise source.error(f"column {quote_some(twice)} is named both as a label and as not one.")
    labels = roles["label"] or find_labels(source, table, [*chain(*roles.values())])
    reading = Reading(list(dict.fromkeys(labels)), id=next(iter(roles["id"]), None))
    reading.unused = roles["ignore"] + roles["id"] + roles["group"]
    data = Dataset(None, None, {}, 1 + np.arange(len(table.lines)), reading, source.found)
    _add_features(source, first, table, data, dict.fromkeys(table.categories, "category") | kinds)
    data.ids, data.groups = (
        table.strings(roles[role][0]) if roles[role] else None for role in ("id", "group")
    )
    return add_target(source, table, data) if labels and labelled else data


def _add_features(
    source: Source, first: Table, table: Table, data: Dataset, kinds: dict[str, str]
) -> None:
    """Set `data.X` from the columns that have no other use; `kinds` are those already known."""
    taken = {*data.reading.labels, *data.reading.unused}
    names = [name for name in table.names if name not in taken]
    numbers, columns = NumberReader(source, first, names), {}
    for name in (name for name in names if name in table.cells or name in kinds):
        kind, values = read_column(table, name, numbers, kinds.get(name))
        if values is None:
            data.reading.unused.append(name)
            data.notes.append(f"Left out column {name!r}, which {kind}.")
            continue
        data.kinds[name], columns[name] = kind, values
        if kind == "category":
            data.notes += label_cells.note_lookalikes(values, name)
    names = [name for name in names if name in columns or name in table.matrix_places]
    if source.found["format"] == "libsvm":
        data.reading.first_index = int(0 not in table.matrix.indices)
        names = names[data.reading.first_index :]
    if not names:
        raise source.error(" ".join(["no column is left to learn from.", *data.notes]))
    data.X = assemble(source, table, {name: name for name in names}, columns)
    if isinstance(data.X, pd.DataFrame):
        data.kinds = {name: data.kinds.get(name, "number") for name in names}


def missing_labels(name: str, columns: Iterable[str]) -> InputError:
    """Return the error for a file in which no label column was found."""
    return InputError(
        f"{name}: no column is called {', '.join(LABEL_NAMES[:-1])} or {LABEL_NAMES[-1]}. "
        f"Name the labels with --label; the columns are {quote_some(columns, 12)}."
    )


def as_list(names: Names) -> list[str]:
    """Return no name, one name or several as a list."""
    return [names] if isinstance(names, str) else list(names or ())


def assemble(source: Source, table: Table, names: dict[str, str], columns: dict[str, Any]) -> Any:
    """Return X from typed `columns` and the table's matrix; `names` maps X's to the file's."""
    places = {name: table.matrix_places[names[name]] for name in names if name not in columns}
    if places:
        matrix = table.matrix[:, list(places.values())]
        if np.isinf(matrix.data if sparse.issparse(matrix) else matrix).any():
            raise source.error("a value is infinite. Mend it, or mark it as missing.")
        if table.matrix_names is None and not columns:
            return matrix
        by_column = matrix.tocsc() if sparse.issparse(matrix) else matrix
        columns = columns | {name: _column(by_column, n) for n, name in enumerate(places)}
    return pd.DataFrame({name: columns[name] for name in names})


def _column(matrix: Any, place: int) -> Any:
    if not sparse.issparse(matrix):
        return matrix[:, place]
    values, stored = np.zeros(matrix.shape[0]), slice(*matrix.indptr[place : place + 2])
    values[matrix.indices[stored]] = matrix.data[stored]
    return pd.arrays.SparseArray(values, fill_value=0.0)


def add_target(
    source: Source,
    table: Table,
    data: Dataset,
    known: Sequence[str] = (),
    multilabel: bool | None = None,
) -> Dataset:
    """Set `data.y`. `known` and `multilabel` describe the model that the rows are to test."""
    names = data.reading.labels
    if len(names) > 1 and any(
        label_cells.is_indicator(cells) and any(cells) for cells in map(table.strings, names)
    ):
        data.y = label_cells.read_indicators(source, table, names)
        return data
    separator, trained = source.options.label_separator or None, data.reading.label_separator
    if not separator and multilabel is False:
        separator = label_cells.NO_SEPARATOR
    elif not separator and trained and trained not in label_cells.SEPARATORS:
        separator = trained  # the usual ones are found afresh, as this file may use another
    read = [label_cells.read_names(source, table, name, separator, set(known)) for name in names]
    rows, data.reading.label_separator, bracketed = read[0]
    for more, _, _ in read[1:]:  # tag1, tag2, ... each hold a name
        rows = [list(dict.fromkeys(row + other)) for row, other in zip(rows, more, strict=True)]
    data.notes += label_cells.note_lookalikes(chain.from_iterable(rows), names[0])
    counts = np.array([len(row) for row in rows])
    if multilabel is None:  # even if no row has several labels, two of these hints mean lists
        plural, gaps = name_key(names[0]) in ("labels", "tags"), not counts.all()
        multilabel = len(names) > 1 or plural + bracketed + gaps >= 2
    if not counts.any():
        raise source.error(f"no row has a label in column {quote_some(names)}.")
    several = multilabel or counts.max() > 1
    used = np.ones(len(rows), dtype=bool) if several else counts > 0
    if _TOTAL.fullmatch(spell(table.column(table.names[0])[-1].as_py())) and not counts[-1]:
        used[-1] = False
    kept = np.flatnonzero(used)
    if len(kept) < len(rows):
        left_out, line = len(rows) - len(kept), table.lines[np.argmin(used)]
        data.notes.append(f"Left out rows without a label: {left_out:,}, first on line {line}.")
        data, rows = data.take(kept), [rows[row] for row in kept]
    if not (several or known) and len({row[0] for row in rows}) > max(20, 0.9 * len(rows)):
        cause = (
            f"nearly every row has its own value in column {names[0]!r}, so those are no classes."
        )
        raise source.error(f"{cause} Choose another with --label.")
    data.y = rows if several else label_cells.as_classes(rows)
    return data
