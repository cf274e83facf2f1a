"""Fitting a schema: what each column of a training table holds, and how it is written."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.parallel import run_parallel
from kinlearn.data import kinds as kinds_of
from kinlearn.data.cells import CellReader, require_values
from kinlearn.data.frames import as_table
from kinlearn.data.schema import Reading, Rows, Schema, gather_rows
from kinlearn.data.table import TEXT, Table
from kinlearn.data.vectors import spread_vectors

MAX_CATEGORIES = 1000  # per column; rarer values are treated like ones never seen


def fit_schema(
    table: Table,
    kinds: Mapping[str, str],
    cells: CellReader | None = None,
    *,
    may_be_text: bool = True,
    skip: Iterable[str] = (),
) -> Rows:
    """Work out what each column holds, unless `kinds` says, and return the typed rows."""
    cells, skip = cells or CellReader(), set(skip)
    table = spread_vectors(table, [n for n in table.cells if n not in skip and n not in kinds])
    names = [name for name in table.names if name not in skip]
    chosen = {name: kinds.get(name, "number") for name in names}
    likely = {
        name: kinds.get(name) or kinds_of.likely_kind(table, name)
        for name in names
        if name in table.cells or chosen[name] != "number"
    }
    values = {}
    for kind, read in (("number", cells.numbers), ("date", cells.days)):
        own = [name for name in likely if likely[name] == kind]
        cells.survey(table, kind, own)
        jobs = None if len(table) > 20_000 else 1
        for name, found in zip(
            own, run_parallel(read, [(table, n) for n in own], jobs, local=True), strict=True
        ):
            if name in kinds or kinds_of.confirm(table, name, kind, found):
                values[name] = require_values(table, name, found, kind, kinds_of.ADVICE)
                chosen[name] = kind
    for name in likely.keys() - values.keys():
        chosen[name] = kinds.get(name) or kinds_of.written_kind(table, name, may_be_text)
    reading = Reading(conventions={n: c for n, c in cells.conventions.items() if n in values})
    for name in [name for name in values if chosen[name] == "number"]:
        if _in_percent_points(table, name, values[name]):
            reading.percent_points.append(name)
            values[name] = cells.numbers(table, name, percent_points=True)
    schema = Schema(names, list(chosen.values()), table.named, {}, reading)
    rows = gather_rows(schema, table, dict(zip(names, names, strict=True)), values)
    schema.categories = {
        name: _common_values(rows.cells[name]) for name in schema.of_kind("category")
    }
    return rows


def fit_rows(X: Any, text_columns: Iterable[str] | None) -> Rows:
    """Return what Python gave to `fit` as typed rows, with a schema fitted to them."""
    if isinstance(X, Rows):
        return X
    table = as_table(X)
    wanted = [text_columns] if isinstance(text_columns, str) else list(text_columns or ())
    if absent := [name for name in wanted if name not in table.names]:
        raise InputError(f"There is no text column {quote_some(absent)}.")
    return fit_schema(table, dict.fromkeys(wanted, "text"), may_be_text=text_columns is None)


def _in_percent_points(table: Table, name: str, values: np.ndarray) -> bool:
    """Whether a column's cells without a percent sign are mostly past 1, so that 12% means 12."""
    column = table.column(name)
    if np.count_nonzero(np.abs(values) > 1) < 1:
        return False
    if column.type == TEXT and pc.any(signed := pc.ends_with(column, "%").fill_null(False)).as_py():
        values = values[~np.asarray(signed)]
    elif not re.search("(?i)%|pct|percent", name):
        return False
    return bool(2 * np.count_nonzero(np.abs(values) > 1) > np.count_nonzero(~np.isnan(values)))


def _common_values(cells: list[str]) -> list[str]:
    counts = sorted(Counter(cells).items(), key=lambda pair: (-pair[1], pair[0]))
    least = min(2, counts[0][1])  # a value seen once can only be memorised
    return sorted(value for value, count in counts[:MAX_CATEGORIES] if count >= least)
