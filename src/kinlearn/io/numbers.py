"""Cells to numbers, however a spreadsheet wrote them, without guessing at 1,234."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinlearn.core.errors import require_choice
from kinlearn.io.source import Source
from kinlearn.io.table import Table

_MISSING = {
    "",
    "na",
    "n/a",
    "nan",
    "<na>",
    "null",
    "none",
    "unknown",
    "missing",
    "?",
    "-",
    "–",
    "—",
    ".",
}
_SPREADSHEET_ERROR = re.compile(r"#(n/a|[a-z]+(/0)?[!?])")
_TRUTH = {"true": 1.0, "false": 0.0}
_SAMPLE_ROWS = 1000


def _written_with(point: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+"
    return rf"[-+]?(?:(?:\d+|{grouped})(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d+)?"


_PATTERNS = {".": re.compile(_written_with(".", ",")), ",": re.compile(_written_with(",", "."))}


class NumberReader:
    """Reads one file's numbers. Its first rows decide the decimal mark for every chunk alike."""

    def __init__(self, source: Source, first: Table, names: Iterable[str]):
        self._source = source
        if given := source.options.decimal:
            require_choice("--decimal", given, _PATTERNS)
        columns = [first.cells[name][:_SAMPLE_ROWS] for name in names if name in first.cells]
        marks = {given} if given else set().union(*map(_decimal_marks, columns))
        self._mark = marks.pop() if len(marks) == 1 else None
        # 1.234 has a decimal point, unless the file is written the continental way.
        self._trusts_points = self._mark == "." or not (
            self._mark or source.found.get("separator") == ";"
        )
        # Only in delimited text is it sure that 1.234 was not a typed number.
        self._trusts_mark = bool(given) or source.found["format"] == "csv"
        if self._mark == ",":
            source.found["decimal mark"] = ","

    def read(self, table: Table, name: str, advice: str) -> np.ndarray:
        """Return a column's numbers, NaN where missing. Any other cell is an error."""
        values, bad = self.attempt(table, name)
        if len(bad):
            cell = table.strings(name)[bad[0]][:40]
            cause = f"{cell!r} in column {name!r} is not a finite number. {advice}"
            raise self._source.error(cause, table.lines[bad[0]])
        return values

    def attempt(self, table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a column's numbers, and the rows whose cells are not numbers."""
        column = table.column(name)
        typed = not pa.types.is_large_string(column.type)
        values = _cast(column) if typed or self._trusts_points else None
        if values is None:
            distinct = pc.unique(column)
            places = pc.index_in(column, distinct).to_numpy()
            parsed = np.empty(len(distinct))
            for place, cell in enumerate(distinct.to_pylist()):
                number = self._parse(cell or "", name)
                if number is None:
                    cause = f"{cell!r} in column {name!r} could have decimals or thousands."
                    line = table.lines[np.argmax(places == place)]
                    raise self._source.error(f"{cause} Pass --decimal , or --decimal .", line)
                parsed[place] = number
            values = parsed[places]
        return values, np.flatnonzero(np.isinf(values))

    def _parse(self, cell: str, name: str) -> float | None:
        """Return the value: NaN if missing, infinity if no number, None if ambiguous."""
        readings = _readings(cell, percent_is_unit=bool(re.search("(?i)%|pct|percent", name)))
        if len(set(readings.values())) < 2:
            return next(iter(readings.values()), np.inf)
        if "." in cell and self._trusts_points:
            return readings["."]
        return readings[self._mark] if self._mark and ("," in cell or self._trusts_mark) else None


def could_be_numbers(column: pa.Array) -> bool:
    """Tell from a sample whether most of a column's filled cells are numbers."""
    sample = column.take(np.arange(0, len(column), 1 + len(column) // 200))
    if _cast(sample) is not None:
        return True
    readings = [_readings(cell or "") for cell in sample.to_pylist()]
    filled = [bool(r) for r in readings if not any(map(np.isnan, r.values()))]
    return 2 * sum(filled) >= len(filled)


def _cast(column: pa.Array) -> np.ndarray | None:
    """Convert plain numbers at compiled speed, or return None if there is any other cell."""
    if pa.types.is_large_string(column.type):
        column = pc.if_else(pc.equal(column, ""), None, column)
    try:
        return np.asarray(pc.cast(column, pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None


def _readings(cell: str, percent_is_unit: bool = False) -> dict[str, float]:
    """Return a cell's value under each decimal mark with which it makes sense."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip().lower()
    if text in _MISSING or text in _TRUTH or _SPREADSHEET_ERROR.fullmatch(text):
        return dict.fromkeys(_PATTERNS, _TRUTH.get(text, np.nan))
    scale = 100 if text.endswith("%") and not percent_is_unit else 1
    marks = (
        "." if re.fullmatch(r"[-(]?[$£¥][\d,]+,\d{3}\)?", text) else ".,"
    )  # $1,200 has no decimals
    text = re.sub(r" ?[$€£¥] ?| ?%$", "", text)
    if negative := re.fullmatch(r"\((.+)\)|(.+)-", text):  # as accountants write them
        text = f"-{negative[1] or negative[2]}"
    return {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", text).replace(mark, ".")) / scale
        for mark, pattern in _PATTERNS.items()
        if mark in marks and pattern.fullmatch(text)
    }


def _decimal_marks(column: pa.Array) -> set[str]:
    """Return the marks that some cell proves, as 0,5 and 1,234.5 do and 1,234 does not."""
    if not pa.types.is_large_string(column.type):
        return set()
    marked = pc.unique(column.filter(pc.match_substring_regex(column, "[.,]")))
    if not len(marked) or not could_be_numbers(column):
        return set()
    unsure = pc.match_substring_regex(marked, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    readings = map(_readings, marked.filter(pc.invert(unsure))[:20].to_pylist())
    return {mark for reading in readings if len(reading) == 1 for mark in reading}
