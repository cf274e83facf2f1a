"""What each column is for: finding columns by name, and telling features from identifiers."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kinlearn.core.errors import quote_some
from kinlearn.features.columns import looks_like_text
from kinlearn.io.label_cells import is_indicator
from kinlearn.io.numbers import NumberReader, could_be_numbers
from kinlearn.io.source import Source
from kinlearn.io.table import LABEL_NAMES, Table, name_key

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z]I[dD]$|[^\x00-\x7f](ID|番号)$")
_COUNTER_NAME = re.compile(r"index|idx|key|row( ?(id|no|num|number))?|no\.?|nr\.?|#|index level 0")
_DATE = re.compile(
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[./ -](\d\d?|[A-Z][a-z]{2})[./ -]\d{4})([ T]\d\d?:\d\d.{0,20})?"
)
_MEASURED_VALUES = 10  # more different numbers than this are measurements, not codes
_STRAY_SHARE = 0.05  # a column of numbers with no more words than this has typing mistakes


class ColumnFinder:
    """Finds a file's columns by name, exactly or else without regard to case and spacing."""

    def __init__(self, source: Source, table: Table):
        self._source, self.names = source, table.names
        self._exact = set(self.names)
        self._by_key = defaultdict(list)
        for name in table.cells if table.matrix_names is None else self.names:
            self._by_key[name_key(name)].append(name)

    def find(self, name: str) -> str | None:
        """Return the file's spelling of a name, or None if it has no such column."""
        found = [name] if name in self._exact else self._by_key.get(name_key(name), [])
        if len(found) > 1:
            raise self._source.error(f"{name!r} could be column {quote_some(found)}. Rename one.")
        return found[0] if found else None

    def require(self, names: Iterable[str], purpose: str, hint: str = "") -> list[str]:
        """Return the file's spelling of each name; "tag_*" stands for all that start so."""
        found, missing = [], []
        for name in names:
            if match := self.find(name):
                found.append(match)
            elif "*" in name and (hits := [n for n in self.names if fnmatchcase(n, name)]):
                found += hits
            else:
                missing.append(name)
        if missing:
            raise self._source.error(
                f"there is no column {quote_some(missing)} {purpose}. "
                f"The columns are {quote_some(self.names, 12)}. {hint}".rstrip()
            )
        return found


def find_labels(source: Source, table: Table, taken: Sequence[str]) -> list[str]:
    """Return the label columns of a file for which none were named; none if nothing tells."""
    if table.labels:
        return [name for name in table.labels if name not in taken]
    free = [name for name in table.cells if name not in taken]
    named = [name for name in free if name_key(name) in LABEL_NAMES]
    if len(named) > 1:
        raise source.error(f"the labels could be in {quote_some(named)}. Pick with --label.")
    if named:
        return named
    # One text beside yes-or-no columns can hardly mean anything else.
    free = [name for name in free if not _is_identifier_name(name)]
    flags = [name for name in free if is_indicator(table.strings(name)[:200])]
    rest = [name for name in free if name not in flags]
    texts = all(looks_like_text(name, pd.Series(table.strings(name))) for name in rest)
    return flags if len(flags) > 1 and texts and (rest or taken) else []


def read_column(
    table: Table, name: str, numbers: NumberReader, kind: str | None
) -> tuple[str, np.ndarray | list[str] | None]:
    """Return a column's kind and values, or why it is no feature and None."""
    advice = "Mend it, or pass --category or --ignore for the column."
    if kind:
        return kind, numbers.read(table, name, advice) if kind == "number" else table.strings(name)
    column = table.column(name)
    written = pa.types.is_large_string(column.type)
    if not (written and (name_key(name) == "text" or _has_codes(column))) and could_be_numbers(
        column
    ):
        values, bad = numbers.attempt(table, name)
        filled = values[~np.isnan(values)]
        if not len(filled):
            return "is empty", None
        if _is_identifier(name, filled) or _numbers_the_rows(values):
            return "identifies rows (--number keeps it)", None
        if _numbers_groups(values):
            return "numbers groups of rows (--group uses it so, --number keeps it)", None
        if not len(bad):
            return "number", values
        stray = len(bad) <= max(1, _STRAY_SHARE * len(filled)) and len(bad) < len(filled) / 2
        words = len(set(column.take(bad).to_pylist()))
        if stray or (words <= 3 and len(np.unique(filled)) > _MEASURED_VALUES):
            numbers.read(table, name, advice)  # raises, with the line
    cells = table.strings(name)
    present = [cell for cell in cells if cell]
    if not present:
        return "is empty", None
    if all(_DATE.fullmatch(cell) for cell in present):
        return "holds dates", None
    if _is_identifier(name, present):
        return "identifies rows (--category keeps it)", None
    if _has_units(present):
        numbers.read(table, name, advice)
    if looks_like_text(name, pd.Series(cells)):
        return "text", cells
    if len(set(present)) == len(present) >= 20:
        return "never repeats a value (--text keeps it)", None
    if len(set(cells)) == 1:
        return "holds a single value", None
    return "category", cells


def _numbers_groups(values: np.ndarray) -> bool:
    """Whether a column counts up through the file in runs, as the number of a batch does."""
    counts = values[0] in (0, 1) and values[-1] > 20 and np.isfinite(values).all()
    return bool(counts and np.isin(np.diff(values), (0, 1)).all())


def _has_codes(column: pa.Array) -> bool:
    """Whether some cell is digits with a leading zero: 007 is a name, and not 7."""
    padded = column.filter(pc.starts_with(column, "0"))
    return bool(pc.any(pc.match_substring_regex(padded, r"^0\d+$")).as_py())


def _has_units(cells: list[str]) -> bool:
    """Whether many different numbers are all followed by one word, as in "5 kg"."""
    first = re.fullmatch(r"-?[\d.,]+( ?[^\W\d]{1,4}|°[CF])", cells[0])
    if not first or len(set(cells)) <= _MEASURED_VALUES:
        return False
    return all(re.fullmatch(rf"-?[\d.,]+{first[1]}", cell) for cell in cells)


def _is_identifier_name(name: str) -> bool:
    return bool(_ID_NAME.search(name)) or name.startswith("Unnamed: ") or not name


def _is_identifier(name: str, values: np.ndarray | list[str]) -> bool:
    if _is_identifier_name(name):
        return len(set(values)) > 2 or len(set(values)) == len(values)
    return bool(_COUNTER_NAME.fullmatch(name_key(name))) and len(set(values)) == len(values)


def _numbers_the_rows(values: np.ndarray) -> bool:
    """Whether a column holds consecutive whole numbers, each once: from 0 or 1, or very many."""
    low = values.min()
    if len(values) < (10 if low in (0, 1) else 100) or values.max() - low != len(values) - 1:
        return False
    return bool((np.diff(np.sort(values)) == 1).all())
