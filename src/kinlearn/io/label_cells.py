"""Label columns as a target: one class per row, lists of names, or a 0/1 frame."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from kinlearn.core.errors import quote_some
from kinlearn.io.source import Source
from kinlearn.io.table import Table, name_key, spell

MAX_LABELS = 20_000
NO_SEPARATOR = "none"

SEPARATORS = ";|；、,，"  # in order of precedence
_ALSO_IN_NAMES = "、,，"
YES = {"1", "1.0", "yes", "y", "true", "t", "x", "✓", "○", "〇", "はい"}
NO = {"0", "0.0", "-1", "no", "n", "false", "f", "", "×", "いいえ"}


def is_indicator(cells: Collection[str]) -> bool:
    """Whether every cell is a way to write yes or no."""
    return {cell.lower() for cell in set(cells)} <= YES | NO


def read_indicators(source: Source, table: Table, names: list[str]) -> pd.DataFrame:
    """Read one yes-or-no column per label as a 0/1 frame."""
    columns = {}
    for name in names:
        codes, values = pd.factorize(np.array(table.strings(name), dtype=object))
        for code, value in enumerate(values):
            if not is_indicator([value]) or (not value and name in table.labels):  # ARFF's "?"
                cause = f"{value[:40]!r} in label column {name!r} is not 0, 1, yes or no."
                line = table.lines[np.argmax(codes == code)]
                raise source.error(f"{cause} Mend it, or choose others with --label.", line)
        columns[name] = np.array([value.lower() in YES for value in values], np.int8)[codes]
    return pd.DataFrame(columns)


def read_names(
    source: Source, table: Table, name: str, separator: str | None, known: Collection[str] = ()
) -> tuple[list[list[str]], str | None, bool]:
    """Read a column of label names; `known` are a model's labels, which are never split.

    Returns each row's names, the separator, and whether the cells were lists in brackets.
    """
    cells = table.strings(name)
    distinct = dict.fromkeys(cells)
    parsed = {cell: _list(cell) for cell in distinct if cell not in known}
    lists = {cell: row for cell, row in parsed.items() if row is not None}
    plain = [cell for cell in distinct if cell not in lists and cell not in known]
    if separator is None:
        separator = _choose_separator(plain, name, set(known))
    if separator == "?":
        example = next(cell for cell in plain if re.search(f"[{_ALSO_IN_NAMES}]", cell))
        raise source.error(
            f"{example[:60]!r} in column {name!r} could be one label or several. Pass "
            f"--label-separator with the separator, or --label-separator {NO_SEPARATOR}.",
            table.lines[cells.index(example)],
        )
    if _is_multi_hot(lists.values()):
        lists = {c: [str(n) for n, on in enumerate(row) if on == "1"] for c, row in lists.items()}
    rows = {cell: [cell] for cell in distinct} | lists
    rows |= {cell: _split(cell, separator) for cell in plain}
    if all(re.fullmatch(r"-?\d+(\.0)?", label) for row in rows.values() for label in row):
        # pandas writes whole numbers as 1.0 once a column has a gap
        rows = {cell: [label.removesuffix(".0") for label in row] for cell, row in rows.items()}
    if (count := len({label for row in rows.values() for label in row})) > MAX_LABELS:
        raise source.error(
            f"column {name!r} holds {count:,} different labels, past the limit of {MAX_LABELS:,}. "
            "Check --label and --label-separator, or drop the rarest labels."
        )
    rows = {cell: list(dict.fromkeys(row)) for cell, row in rows.items()}
    return [rows[cell].copy() for cell in cells], separator, bool(lists)


def as_classes(rows: list[list[str]]) -> np.ndarray:
    """Return one class per row; as integers if that is what they all are."""
    classes = np.array([row[0] for row in rows], dtype=object)
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in set(classes))
    return classes.astype(np.int64) if whole else classes


def note_lookalikes(values: Iterable[str], column: str) -> list[str]:
    """Point out values that are probably one name typed in two ways."""
    spellings = defaultdict(list)
    for value in dict.fromkeys(values):
        spellings[name_key(value).rstrip(".")].append(value)
    alike = [value for group in spellings.values() if len(group) > 1 for value in group]
    return [f"In {column!r}, {quote_some(alike, 6)} look alike but are kept apart."] * bool(alike)


def _list(cell: str) -> list[str] | None:
    """Return the items of a list as JSON, Python, NumPy or PostgreSQL prints it."""
    if cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return None
    gaps = r"""(?<=[^,\s]['"])\s+(?=['"])""" if re.search("['\"]", cell) else r"(?<=[\d.])\s+"
    for parse, text in ((json.loads, cell), (ast.literal_eval, re.sub(gaps, ",", cell))):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(items := parse(text), list | tuple | set):
                return [label for item in items if (label := spell(item).strip())]
    return _split(cell[1:-1], ",") if cell[0] == "{" or (cell[0] == "[" and "," in cell) else None


def _split(cell: str, separator: str | None) -> list[str]:
    parts = [cell] if separator in (None, NO_SEPARATOR) else cell.split(separator)
    return [part.strip() for part in parts if part.strip()]


def _choose_separator(cells: list[str], name: str, known: set[str]) -> str | None:
    """Return the separator, None if cells are whole names, or "?" if the file does not tell."""
    for separator in SEPARATORS:
        joined = [_split(cell, separator) for cell in cells if separator in cell]
        parts = [part for row in joined for part in row]
        if not parts or (known and known.isdisjoint(parts)):
            continue
        if known or separator not in _ALSO_IN_NAMES:
            return separator
        # Real labels come back in other company; the halves of "Food, drink" do not.
        cells_with = Counter(part for cell in cells for part in set(_split(cell, separator)))
        recurring = np.mean([cells_with[part] > 1 for part in parts])
        plural = name_key(name).endswith(("labels", "tags", "ies", "topics", "genres"))
        if recurring > (0 if plural else 0.5):
            return separator
        if recurring or plural:
            return "?"
    return None


def _is_multi_hot(rows: Collection[list[str]]) -> bool:
    """Tell [0, 1, 0] from a list of names: a name would not come twice."""
    same_length = len(set(map(len, rows))) == 1
    binary = all(set(row) <= {"0", "1"} for row in rows)
    return same_length and binary and any(len(row) > len(set(row)) for row in rows)
