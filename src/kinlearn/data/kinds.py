"""What each column of a training table holds: numbers, dates, categories or text."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinlearn.data import dates, numbers
from kinlearn.data.cells import require_values
from kinlearn.data.table import TEXT, Table, name_key

KINDS = ("number", "date", "category", "text")
ADVICE = 'Mend it, or pass --category or --ignore for the column (in a frame: astype("category")).'

_MEASURED_VALUES = 10  # more different numbers than this are measurements, not codes
_STRAY_SHARE = 0.05  # a column of numbers with no more words than this has typing mistakes
_PADDED_SHARE = 0.02  # fewer leading zeros than this are slips, and make no codes
_WITH_UNIT = re.compile(r"-?[\d.,]+ ?([^\W\d]{1,4}|°[CF])")


def likely_kind(table: Table, name: str) -> str | None:
    """Return "number" or "date" if most of a column's cells are such."""
    column = table.column(name)
    if name in table.categories or (column.type == TEXT and name_key(name) == "text"):
        return None
    if dates.is_dated(column):
        return "date"
    if numbers.mostly_numbers(column):
        return None if column.type == TEXT and _has_codes(column) else "number"
    cells = pc.unique(column)[:200].to_pylist() if column.type == TEXT else []
    filled = [cell for cell in cells if cell and not np.isnan(numbers.readings(cell).get(".", 0))]
    return "date" if sum(map(dates.looks_like_date, filled)) > 0.8 * len(filled) else None


def confirm(table: Table, name: str, kind: str, values: np.ndarray) -> bool:
    """Whether a column is of its likely `kind`. A few other cells among the values are an error."""
    bad, filled = np.isinf(values), ~np.isnan(values)
    if bad.any():
        stray = bad.sum() <= max(1, _STRAY_SHARE * filled.sum()) and bad.sum() < filled.sum() / 2
        words = len(set(table.column(name).filter(bad).to_pylist()))
        if stray or (words <= 3 and len(np.unique(values[filled])) > _MEASURED_VALUES):
            require_values(table, name, values, kind, ADVICE)
    return not bad.any()


def written_kind(table: Table, name: str, may_be_text: bool) -> str:
    """Return "text" or "category" for a column that holds no numbers or dates."""
    if name in table.categories:
        return "category"
    cells = table.spelled(name)
    if _has_units(cells):
        values = np.array([np.inf if cell.strip() else np.nan for cell in cells])
        require_values(table, name, values, "number", ADVICE)
    return "text" if may_be_text and looks_like_text(name, cells) else "category"


def looks_like_text(name: str, cells: Sequence[str]) -> bool:
    """Tell free text from categories: it is called "text", or is long, or varied and wordy."""
    values = [cell for cell in map(str.strip, cells) if cell]
    if name_key(name).rpartition(".")[2] == "text" or not values:
        return bool(values)
    varied = len(set(values)) > np.clip(len(values) / 5, 10, 5000)
    wordy = sum(" " in cell or (len(cell) > 5 and not cell.isascii()) for cell in values)
    long = sum(map(len, values)) > 60 * len(values) and (len(set(values)) > 1 or len(values) < 20)
    return bool((varied and wordy > len(values) / 2) or long)


def _has_codes(column: pa.Array) -> bool:
    """Whether a column is whole numbers with leading zeros: 007 is a name, and not 7."""
    if len(column) > 20_000:  # a share this large shows in a sample
        column = column.take(np.arange(0, len(column), len(column) // 5000))
    zeros = column.filter(pc.starts_with(column, "0"))
    padded = pc.sum(pc.match_substring_regex(zeros, r"^0\d+$")).as_py() or 0
    return padded >= _PADDED_SHARE * len(column) and not numbers.proven_marks(column)


def _has_units(cells: list[str]) -> bool:
    """Whether many different numbers are all followed by a unit, as in "5 kg"."""
    distinct, units = set(map(str.strip, cells)) - {""}, set()
    for cell in distinct:
        if not (found := _WITH_UNIT.fullmatch(cell)):
            return False
        units.add(found[1])
    return len(distinct) > _MEASURED_VALUES * len(units) and 0 < len(units) <= 3
