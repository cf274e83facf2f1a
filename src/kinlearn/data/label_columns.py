"""Where a table keeps its labels: named columns, their repeats and parts, or a dotted path."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kinlearn.core.errors import quote_some
from kinlearn.data import label_cells
from kinlearn.data.identifiers import is_identifier_name
from kinlearn.data.kinds import looks_like_text
from kinlearn.data.table import LABEL_NAMES, Table, name_key

_VERDICTS = {"accept", "reject", "ignore"}


class LabelColumns(NamedTuple):
    """The cells that some label names or paths stand for."""

    names: list[str]  # as a later file can be asked for them
    cells: dict[str, list[str]]
    used: list[str]  # the table's columns behind them


def find_labels(table: Table, taken: Collection[str]) -> list[str]:
    """Return the label columns of a file for which none were named; none if nothing tells."""
    if table.labels:
        return [name for name in table.labels if name not in taken]
    free = [name for name in table.cells if name not in taken]
    named = [name for name in free if name_key(name) in LABEL_NAMES]
    if len(named) > 1:
        raise table.error(f"the labels could be in {quote_some(named)}. Pick with --label.")
    parents = {name.partition(".")[0] for name in free}
    if len(named := named or [name for name in parents if name_key(name) in LABEL_NAMES]) == 1:
        return named
    # One text beside yes-or-no columns can hardly mean anything else.
    free = [name for name in free if not is_identifier_name(name)]
    head = table.take(slice(2000))
    flags = [name for name in free if label_cells.is_indicator(head.strings(name))]
    rest = [name for name in free if name not in flags]
    texts = [name for name in rest if looks_like_text(name, head.strings(name))]
    if len(flags) > 1 and texts == rest and (rest or taken):
        return flags
    if free != ["column 1", "column 2"]:
        return []
    fewer, more = sorted(free, key=lambda name: len(set(head.strings(name))))
    repeats = len(set(head.strings(fewer))) < 0.8 * len(head)
    return [fewer] if more in texts and repeats else []


def label_columns(table: Table, asked: Iterable[str], purpose: str) -> LabelColumns:
    """Resolve names, wildcards and dotted paths, and bring in each one's parts and repeats."""
    found = LabelColumns([], {}, [])
    for name in asked:
        own = table.find(name)
        prefix = name_key(f"{own or name}.")
        parts = [part for part in table.cells if name_key(part).startswith(prefix)]
        if own is not None:  # a repeat of the column, or what it holds in the rows it is empty in
            empty = ~filled(table.strings(own)) if parts else None
            parts = [
                part
                for part in parts
                if part[len(own) + 1 :].isdigit() or (empty | ~filled(table.strings(part))).all()
            ]
        if own is None and not parts and (path := _path_into(table, name)):
            found.cells[name], names = path[1], [name]
            found.used.append(path[0])
        elif own is None and not parts:
            names = parts = table.require([name], purpose)
        else:
            names = [own or name]
            keys = {name_key(part)[len(prefix) :]: part for part in parts}
            named = [keys[key] for key in label_cells.NAME_KEYS if key in keys][:1]
            found.used.extend(parts)  # an object's colour and id would give its name away
            parts = [*([] if own is None else [own]), *(named or parts)]
        found.names.extend(name for name in names if name not in found.names)
        found.cells.update({part: table.strings(part) for part in parts})
        found.used.extend(parts)
    return found


def verdict_column(table: Table, used: Collection[str]) -> str | None:
    """Return the column that says whether each row's label was accepted, as Prodigy writes it."""
    name = table.find("answer")
    return name if name and name not in used and set(table.strings(name)) <= _VERDICTS else None


def filled(cells: Sequence[str]) -> np.ndarray:
    """Return which cells are not blank."""
    return np.fromiter(map(bool, cells), bool, len(cells))


def _path_into(table: Table, name: str) -> tuple[str, list[str]] | None:
    """Return the column that a dotted path starts in, and the values at its end as JSON lists."""
    keys = name.split(".")
    for length in range(len(keys) - 1, 0, -1):
        if column := table.find(".".join(keys[:length])):
            parsed = map(label_cells.parse, table.strings(column))
            found = [label_cells.follow(cell, keys[length:]) for cell in parsed]
            if any(found):
                return column, [json.dumps(row, default=str) if row else "" for row in found]
    return None
