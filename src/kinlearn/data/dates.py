"""Cells to days since 1970, without guessing at 01/02/2024. A time with a zone counts in UTC."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kinlearn.data.table import TEXT

ORDERS = ("dmy", "mdy")

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:,?[ T]+\d\d?:\d\d.{0,24})?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
)
_YEAR_LAST = r"^\s*(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d\d(?:\d\d)?)\b"
_EXCEL_1970 = 25569  # the serial number of 1970-01-01


def is_dated(column: pa.Array) -> bool:
    """Whether a column's type is one of dates."""
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def looks_like_date(cell: str) -> bool:
    """Whether a cell is a date in one of the usual spellings, with or without a time."""
    return bool(_DATE.fullmatch(cell.strip()))


def typed_days(column: pa.Array) -> np.ndarray:
    """Return typed dates as days since 1970, and typed times and durations as days."""
    if pa.types.is_time(column.type):
        ticks = column.cast(pa.time64("us"), safe=False)
    else:
        ticks = column.cast(
            pa.timestamp("us") if is_dated(column) else pa.duration("us"), safe=False
        )
    return np.asarray(ticks.cast(pa.int64()).cast(pa.float64(), safe=False)) / 86_400e6


def numbered_days(numbers: np.ndarray) -> np.ndarray:
    """Read numbers as years, Excel's serial dates, 20240131, or Unix seconds or milliseconds."""
    days = np.where(numbers < 1e11, numbers / 86_400, numbers / 86_400e3)
    days = np.where(numbers < 1e5, numbers - _EXCEL_1970, days)
    for low, high, form in ((1000, 3000, "%Y"), (1e7, 3e7, "%Y%m%d")):
        if (these := (low <= numbers) & (numbers < high)).any():
            days[these] = _days(pd.Series(numbers[these].astype(int).astype(str)), form)
    return days


def proven_orders(column: pa.Array) -> set[str]:
    """Return the orders of day and month that some cell proves, as 31/01/2024 and 1.2.2024 do."""
    if column.type != TEXT:
        return set()
    found = pc.extract_regex(pc.unique(column), _YEAR_LAST).drop_null()
    first, second = (np.asarray(found.field(part).cast(pa.int8())) for part in ("first", "second"))
    dotted = np.asarray(pc.equal(found.field("mark"), ".")) & (second <= 12)
    return {
        order
        for order, proof in zip(ORDERS, ((first > 12) | dotted, second > 12), strict=True)
        if proof.any()
    }


def written_days(cells: pd.Series, order: str) -> np.ndarray:
    """Return the days of written dates, NaN for any other cell."""
    cells = cells.str.strip()
    days = _days(cells.where(cells.str.match(r"\d{4}\D")), "ISO8601")
    rest = np.isnan(days) & cells.map(looks_like_date).to_numpy(bool)
    if rest.any():
        swapped = r"\g<second>/\g<first>/\g<year>" if order == "dmy" else r"\g<0>"
        american = cells[rest].map(lambda cell: re.sub(_YEAR_LAST, swapped, cell))
        days[rest] = _days(
            american.str.replace("[年月]", "/", regex=True).str.replace("日", ""), "mixed"
        )
    return days


def _days(cells: pd.Series, form: str) -> np.ndarray:
    moments = pd.to_datetime(cells, format=form, utc=True, errors="coerce")
    return typed_days(pa.array(moments, from_pandas=True)).copy()
