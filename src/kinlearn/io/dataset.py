"""A training file as features and labels, with what each column holds worked out from its cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from kinlearn.core.errors import InputError, quote_some
from kinlearn.data import screening
from kinlearn.data.cells import CellReader, require_values
from kinlearn.data.frames import as_table
from kinlearn.data.inference import fit_schema
from kinlearn.data.kinds import KINDS, likely_kind
from kinlearn.data.label_columns import find_labels, label_columns, verdict_column
from kinlearn.data.schema import Reading, Rows, drop_columns, pick_columns
from kinlearn.data.table import LABEL_NAMES, MOST_NAMED_INDICES, Table, join_tables, name_key
from kinlearn.data.target import read_target
from kinlearn.io.formats import read_whole
from kinlearn.io.source import FileOptions

Names = str | Sequence[str] | None
Paths = str | PathLike[str] | Sequence[str | PathLike[str]]

SUGGESTION_COLUMN = "suggested labels"  # marks a sheet from `suggest`, where a blank is no answer


@dataclass
class Dataset:
    """The rows of a file.

    Attributes
    ----------
    X : data frame, or a matrix for formats whose columns have no names
    y : array of classes, lists of label names or a 0/1 frame; None if there is no label column
    kinds : dict
        "number", "date", "category" or "text" for each column of a frame `X`.
    rows : ndarray
        Each row's number among the file's rows of data, from 1.
    ids, groups : list of str, or None
        The cells of the `id` and `group` columns.
    times, weights : ndarray, or None
        The values of the `time` column, and the weights that an ARFF file gives its rows.
    reading : Reading
        The label columns, their separator, the columns that were not used, and how numbers and
        dates are written.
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
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    places: Table | None = None  # the rows without their cells
    name: str = "the data"
    chosen: list[str] = field(default_factory=list)  # the columns whose kind the caller gave

    @property
    def text_columns(self) -> list[str]:
        """The columns of free text, as the estimators' `text_columns` takes them."""
        return [name for name, kind in self.kinds.items() if kind == "text"]

    @property
    def lines(self) -> np.ndarray:
        """The line, or the row of the sheet, at which each row starts."""
        return self.rows if self.places is None else self.places.lines

    def where(self, position: int) -> str:
        """Return where a row is, as in "line 7" or, among several files, "b.csv, line 7"."""
        return f"row {self.rows[position]}" if self.places is None else self.places.where(position)

    def typed_rows(self) -> Rows:
        """Return `X` under a schema that remembers how the file was read."""
        table = as_table(self.X)
        kinds = {name: kind for name, kind in self.kinds.items() if name in table.cells}
        rows = fit_schema(table, kinds)
        rows.schema.reading = replace(self.reading)
        return rows


def read_dataset(
    path: Paths,
    label: Names = None,
    text: Names = None,
    ignore: Names = None,
    *,
    category: Names = None,
    number: Names = None,
    date: Names = None,
    id: str | None = None,
    group: str | None = None,
    time: str | None = None,
    labelled: bool = True,
    **file_options: Any,
) -> Dataset:
    """Read a file of labelled rows.

    Parameters
    ----------
    path : str or path, or a list of them
        CSV, TSV, a workbook, JSON, JSON Lines, Parquet, ARFF, LIBSVM, NumPy or fastText, packed or
        not, or a folder; "-" is standard input. Several files are read as one.
    label : str or list of str, optional
        The label column or a dotted path into it, or one yes-or-no column per label. By default,
        the column called "label", "labels", "tags" or "class".
    text, category, number, date : str or list of str, optional
        Columns to use as that kind, whatever they seem to hold.
    ignore : str or list of str, optional
        Columns to leave out. Row numbers and identifiers are left out without being named.
    id, group, time : str, optional
        The columns that name each row, the group of related rows it belongs to, and its time.
    labelled : bool, default=True
        If False, the label columns are set aside unread and `y` is None.
    **file_options
        `input_format`, `encoding`, `separator`, `decimal`, `date_order`, `header_line`, `sheet`,
        `first_index`, `label_separator` and `blank`, for a file that is ambiguous.

    Returns
    -------
    Dataset
    """
    given = {"text": text, "category": category, "number": number, "date": date}
    given |= {"ignore": ignore, "id": id, "group": group, "time": time}
    asked, options = (
        {role: as_list(names) for role, names in given.items()},
        FileOptions(**file_options),
    )
    table, found = _read_files(
        path, options, [*chain(*asked.values()), *as_list(label)], as_list(label)
    )
    roles = {role: table.require(names, f"for --{role}") for role, names in asked.items()}
    kinds = {name: kind for kind in KINDS for name in roles[kind]}
    named = [*chain(*roles.values())]
    wanted = as_list(label) or find_labels(table, named)
    if wanted or not labelled:  # rows to predict keep their places, even empty ones
        table = table.take(table.filled())
    labels = label_columns(table, wanted, "for --label")
    if twice := set(labels.used) & {*kinds, *roles["ignore"]}:
        raise table.error(f"column {quote_some(twice)} is named both as a label and as not one.")
    data = Dataset(
        None, None, {}, 1 + np.arange(len(table)), Reading(), found, name=str(table.origin)
    )
    unused = [*roles["ignore"], *roles["id"], *roles["group"], *roles["time"]]
    unused = [name for name in unused if name not in kinds] + _bookkeeping(
        table, labels.used, named
    )
    separator = None
    if labels.names and labelled:
        target = read_target(table, labels, options.label_separator, options.blank)
        table, data.rows, separator = (
            table.take(target.kept),
            data.rows[target.kept],
            target.separator,
        )
        data.y, data.notes = target.y, target.notes

    cells = CellReader(options.decimal, options.date_order)
    skip, first_index, indices = [*labels.used, *unused], None, None
    features = table
    if table.notation == "indexed":
        features, first_index, indices = _from_first_index(table, options.first_index, skip)
        skip = list(table.cells)
    rows = fit_schema(features, kinds, cells, skip=skip)
    rows = _screen(rows, data, [name for name in rows.schema.names if name not in kinds], features)
    if not rows.schema.names:
        raise table.error(" ".join(["no column is left to learn from.", *data.notes]))
    data.X, data.chosen, data.places, data.weights = (
        rows.to_frame(),
        list(kinds),
        replace(table, cells={}, matrix=None),
        table.weights,
    )
    if isinstance(data.X, pd.DataFrame):
        data.kinds = dict(zip(rows.schema.names, rows.schema.kinds, strict=True))
    data.reading = replace(
        rows.schema.reading,
        labels=labels.names,
        label_separator=separator,
        id=next(iter(roles["id"]), None),
        unused=unused + rows.schema.reading.unused,
        first_index=first_index,
        indices=indices,
        file=" + ".join(Path(name).name for name in data.name.split(" + ")),
    )
    data.ids, data.groups = (
        table.strings(roles[r][0]) if roles[r] else None for r in ("id", "group")
    )
    data.times = _read_times(table, roles["time"][0], cells) if time else None
    found |= {"decimal mark": ","} if "," in data.reading.conventions.values() else {}
    del table, features
    pa.default_memory_pool().release_unused()
    return data


def missing_labels(name: str | None, columns: Iterable[str]) -> InputError:
    """Return the error for a file in which no label column was found."""
    return InputError(
        f"{name}: no column is called {', '.join(LABEL_NAMES[:-1])} or {LABEL_NAMES[-1]}. "
        f"Name the labels with --label; the columns are {quote_some(columns, 12)}. If those are "
        "a row of data, the header is missing: pass --header-line 0."
    )


def as_list(names: Names) -> list[str]:
    """Return no name, one name or several as a list."""
    return [names] if isinstance(names, str) else list(names or ())


def _read_files(
    paths: Paths, options: FileOptions, expected: list[str], label: list[str]
) -> tuple[Table, dict[str, str]]:
    """Read files as one table, with the first one's spelling of each column's name."""
    listed = [paths] if isinstance(paths, str | PathLike) else list(paths)
    read = [read_whole(path, options, expected) for path in listed]
    first, tables = read[0][0], []
    for table, _ in read:
        if table is not first:
            table = replace(table, cells={first.find(n) or n: c for n, c in table.cells.items()})
        if suggested := table.find(SUGGESTION_COLUMN):
            answers = label_columns(table, label or find_labels(table, [suggested]), "for --label")
            if answers.cells:
                table = table.take(
                    np.array(list(map(any, zip(*answers.cells.values(), strict=True))))
                )
        tables.append(table)
    if len(tables) > 1:
        shapes = {
            (t.matrix is None, t.notation == "indexed" or len(t.matrix_places)) for t in tables
        }
        columns = label_columns(first, label or find_labels(first, []), "for --label").names
        if len(shapes) > 1:
            raise InputError("The files do not have the same columns.")
        for table in tables[1:]:  # or its rows would pass for ones without a label
            label_columns(table, columns, f"as {first.origin} has")
    whole = replace(join_tables(tables))
    whole.origin = " + ".join(str(table.origin) for table in tables)
    if len(tables) > 1:
        sources = np.array([f"{table.origin}, {table.unit}" for table in tables], dtype=object)
        whole.sources = sources.repeat(list(map(len, tables)))
        whole.notation = "typed" if any(t.notation == "typed" for t in tables) else whole.notation
    if not len(whole):
        raise whole.error("no row has a label yet.")
    return whole, read[0][1]


def _bookkeeping(table: Table, labels: list[str], named: list[str]) -> list[str]:
    """Return the columns that a format or a tool added, and that describe no row."""
    found = [*table.index, verdict_column(table, labels)]
    if table.find(SUGGESTION_COLUMN):
        found += [name for name in table.cells if name_key(name).startswith("suggested ")]
    return [name for name in found if name and name not in (*labels, *named)]


def _from_first_index(
    table: Table, given: int | None, skip: list[str]
) -> tuple[Table, int, np.ndarray | None]:
    """Number LIBSVM's columns from its first index. Give their indices, if not all stay."""
    used, width = np.unique(table.matrix.indices), table.matrix.shape[1]
    first = int(0 not in used) if given is None else given
    if first and 0 in used:
        raise table.error("indices start at 0 here, and not at 1. Pass --first-index 0.")
    indices = used if width > max(MOST_NAMED_INDICES, 2 * len(used)) else np.arange(first, width)
    indices = np.setdiff1d(indices, [table.matrix_places.get(name, -1) for name in skip])
    if not len(indices):
        raise table.error("no column is left to learn from.")
    features = replace(table, matrix=pick_columns(table.matrix, indices), notation="plain")
    return features, first, indices if len(indices) < width - first else None


def _screen(rows: Rows, data: Dataset, names: list[str], table: Table) -> Rows:
    """Leave out those of these columns that cannot serve on new rows, and note why."""
    judged = set(names) - table.matrix_places.keys()
    reasons = dict(screening.useless_columns(rows, judged))
    if data.y is not None and judged - reasons.keys():
        leaks, notes = screening.leaking_columns(rows, data.y, judged - reasons.keys())
        reasons, data.notes = reasons | leaks, data.notes + notes
    rows = drop_columns(rows, reasons)
    data.notes += [f"Left out column {name!r}, which {why}." for name, why in reasons.items()]
    data.notes += screening.lookalike_categories(rows)
    return rows


def _read_times(table: Table, name: str, cells: CellReader) -> np.ndarray:
    kind = "number" if likely_kind(table, name) == "number" else "date"
    cells.survey(table, kind, [name])
    values = cells.numbers(table, name) if kind == "number" else cells.days(table, name)
    return require_values(
        table,
        name,
        np.where(np.isnan(values), np.inf, values),
        kind,
        "--time needs one in every row.",
    )
