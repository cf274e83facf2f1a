"""Whether a column's cells are whole names, or combinations of a smaller set of names."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from kinlearn.data.table import name_key

NO_SEPARATOR = "none"
LISTING = ";|；"  # seldom part of a name
COMMAS = "、,，"

_MOST_CANDIDATES = 8
_RARE_SHARE = 0.05
_FEWEST_TO_GLUE = 3  # different cells


class Choice(NamedTuple):
    """A separator, or None for whole names. If it is not `sure`, both readings fit."""

    separator: str | None
    sure: bool = True


def split(cell: str, separator: str | None) -> list[str]:
    """Return the names in a cell."""
    parts = [cell] if separator in (None, NO_SEPARATOR) else cell.split(separator)
    return [part.strip() for part in parts if part.strip()]


def split_all(
    cells: Collection[str], separator: str | None, known: Collection[str]
) -> dict[str, list[str]]:
    """Return each cell's names. A comma stays in a name whose two halves never come apart."""
    rows = {cell: split(cell, separator) for cell in cells}
    if separator is None or separator not in tuple(COMMAS):
        return rows
    pieces = Counter(chain(*rows.values()))
    pairs = Counter(pair for row in rows.values() for pair in pairwise(row))
    glued = {
        (a, b)
        for (a, b), count in pairs.items()
        if pieces[a] == pieces[b] == count >= _FEWEST_TO_GLUE and a not in known
    }
    glued |= {pair for name in known for pair in pairwise(split(name, separator))}
    for cell in (cell for cell, row in rows.items() if not glued.isdisjoint(pairwise(row))):
        names, *rest = cell.split(separator)
        for before, piece in zip([names, *rest], rest, strict=False):
            names += (separator if (before.strip(), piece.strip()) in glued else "\0") + piece
        rows[cell] = split(names, "\0")
    return rows


def is_plural(header: str) -> bool:
    """Whether a column's name promises several labels a row."""
    return name_key(header).endswith(("labels", "tags", "ies", "topics", "genres"))


def choose_separator(cells: Mapping[str, int], header: str, known: Collection[str]) -> Choice:
    """Decide from how often each cell occurs; `known` are a model's labels, if there is one."""
    runs = Counter(run.strip(" ") or " " for cell in cells for run in re.findall(r"\b\W+\b", cell))
    found = [
        run for run, _ in runs.most_common(_MOST_CANDIDATES) if run not in (*LISTING, *COMMAS, " ")
    ]
    longer = [run for run in found if run[0] in LISTING + COMMAS]  # such as SharePoint's ;#
    for separator in dict.fromkeys([*longer, *LISTING, *COMMAS, *found, " and ", "_", " "]):
        rows = {cell: split(cell, separator) for cell in cells if separator in cell}
        if separator not in tuple(LISTING):
            rows = {cell: row for cell, row in rows.items() if len(row) > 1}
        if known and rows:
            hits = [part in known for row in rows.values() for part in row]
            if np.mean(hits) > (0 if separator in (*LISTING, *COMMAS) else 0.7):
                return Choice(separator)
        elif rows and (verdict := _judge(rows, cells, separator, is_plural(header))) is not None:
            return Choice(separator, verdict)
    return Choice(None)


def _judge(
    joined: dict[str, list[str]], cells: Mapping[str, int], separator: str, plural: bool
) -> bool | None:
    """Return True to split, False to ask, and None to leave the cells whole."""
    parts = [part for row in joined.values() for part in row]
    if not parts:
        return None
    # Real labels come back, alone and in other company; the halves of "Food, drink" do not.
    company = Counter(part for cell in cells for part in set(joined.get(cell, [cell])))
    alone = np.mean([part in cells for part in parts])
    recurring = np.mean([company[part] > 1 for part in parts])
    # In "Portland, OR" and "1,5" each place has names of its own, and none is ever alone.
    firsts, later = {row[0] for row in joined.values()}, {p for r in joined.values() for p in r[1:]}
    compound = not alone and firsts.isdisjoint(later)
    uniform = len(joined) == len(cells) and len(set(map(len, joined.values()))) == 1
    decimals = all(re.fullmatch(r"-?\d+([.,]\d+)?", cell) for cell in cells)
    if separator in tuple(LISTING):
        stray = sum(cells[cell] for cell in joined) < _RARE_SHARE * sum(cells.values())
        return bool((recurring > 0.5 and not (compound and not plural)) or (plural and not stray))
    if separator in tuple(COMMAS):
        if uniform and (compound or decimals) and not plural:
            return None
        if recurring > (0 if plural else 0.5) and (plural or not (compound or decimals)):
            return True
        return False if recurring or plural else None
    if len(cells) <= len(company) or (decimals and separator == "."):
        return None
    if alone >= 0.8:
        return len(cells) >= 1.5 * len(company) and len(company) > 2
    return False if len(cells) >= 2 * len(company) and not (compound or uniform) else None
