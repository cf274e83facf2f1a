"""Cells to numbers, however a spreadsheet wrote them, without guessing at 1,234."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinlearn.data.dates import typed_days
from kinlearn.data.table import TEXT

MARKS = (".", ",")
SPREADSHEET_ERROR = re.compile(r"(?i)#(n/a|(div/0|name|null|num|ref|value|spill|calc)[!?])")

_MISSING = {"na", "n/a", "n.a.", "n.d.", "nan", "nat", "<na>", "null", "none", "unknown", "missing"}
_MISSING |= {"", *"?-–—."}
_TRUTH = {"true": 1.0, "false": 0.0}
_UNSURE = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_CURRENCY = r"(?:(?:us|r)?\$|[¢-¥฿₠-⃀円元]|usd|eur|gbp|inr|jpy|chf|rs\.?|kr\.?|zł)"
_AROUND = re.compile(rf"^[<>≤≥]=? ?| ?{_CURRENCY} ?| ?%$")  # "<5" counts as its bound
_DOLLARS = re.compile(r"[-(]?[$£¥₹][\d,]+,\d{3}\)?")  # $1,200 has no decimals
_DURATION = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")


def _written_with(point: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+,\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:\d+|{grouped})(?:[{point}]\d*)?|[{point}]\d+)(?:e[-+]?\d+)?")


_PATTERNS = {".": _written_with(".", ","), ",": _written_with(",", ".")}


def readings(cell: str) -> dict[str, float]:
    """Return a cell's value under each decimal mark with which it makes sense; NaN if missing."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip().lower()
    if text in _MISSING or text in _TRUTH or SPREADSHEET_ERROR.fullmatch(text):
        return dict.fromkeys(MARKS, _TRUTH.get(text, np.nan))
    if duration := _DURATION.fullmatch(text):  # in days, as spreadsheets and frames keep them
        parts = [float(part or 0) for part in duration.groups()]
        return dict.fromkeys(MARKS, float(np.dot(parts, [86400, 3600, 60, 1])) / 86400)
    scale, marks = 100 if text.endswith("%") else 1, "." if _DOLLARS.fullmatch(text) else MARKS
    text = _AROUND.sub("", text)
    if negative := re.fullmatch(r"\((.+)\)|(.+)-", text):  # as accountants write them
        text = f"-{negative[1] or negative[2]}"
    return {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", text).replace(mark, ".")) / scale
        for mark in marks
        if _PATTERNS[mark].fullmatch(text)
    }


def plain_numbers(column: pa.Array, mark: str = ".") -> np.ndarray | None:
    """Convert typed or plain numbers at compiled speed; return None if there is any other cell."""
    if pa.types.is_temporal(column.type):
        return typed_days(column)
    if column.type == TEXT and mark == ",":
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    with suppress(pa.ArrowException):
        return np.asarray(pc.cast(column, pa.float64(), safe=False))
    if column.type == TEXT:
        column = pc.ascii_trim_whitespace(column)
        missing = pc.is_in(pc.ascii_lower(column), pa.array(sorted(_MISSING), TEXT))
        with suppress(pa.ArrowException):
            return np.asarray(pc.cast(pc.if_else(missing, None, column), pa.float64()))
    return None


def proven_marks(column: pa.Array) -> set[str]:
    """Return the decimal marks that some cell proves, as 0,5 and 1,234.5 do and 1,234 does not."""
    for part in (column[:1000], column[1000:]) if column.type == TEXT else ():
        marked = part.filter(pc.match_substring_regex(part, r"\d[.,]|[.,]\d"))
        marked = marked.filter(pc.invert(pc.match_substring_regex(marked, _UNSURE)))
        found = map(readings, pc.unique(marked[:5000])[:50].to_pylist())
        if marks := {mark for reading in found if len(reading) == 1 for mark in reading}:
            return marks
    return set()


def mostly_numbers(column: pa.Array) -> bool:
    """Tell from a sample whether at least half of a column's filled cells are numbers."""
    sample = column.take(np.arange(0, len(column), 1 + len(column) // 200))
    if (cast := plain_numbers(sample)) is not None and (
        column.type != TEXT or not np.isnan(cast).all()
    ):
        return True
    if column.type != TEXT:
        return False
    if cast is not None:  # the sample missed the few filled cells
        sample = pc.unique(column)[:200]
    found = [readings(cell or "") for cell in sample.to_pylist()]
    filled = [bool(r) for r in found if not any(map(np.isnan, r.values()))]
    return 2 * sum(filled) >= len(filled)
