"""A column of vectors, such as embeddings, as one column of numbers for each entry."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinlearn.data.table import TEXT, Table

_WRITTEN = r"^\s*(\[[-+.,\deE\s]+\])?\s*$"
_ENTRY = re.compile(r"(.*)\[(\d+)\]")


def spread_vectors(table: Table, names: list[str]) -> Table:
    """Spread out those of these columns that hold lists of decimals, or of one length."""
    widths = {}
    for name in names:
        if (lists := _lists(table.cells[name])) is not None:
            lengths = np.asarray(pc.list_value_length(lists).drop_null())
            entries = np.asarray(pc.list_flatten(lists))
            if len(entries) and (np.ptp(lengths) == 0 or (entries % 1 > 0).any()):
                widths[name] = int(lengths[np.bincount(lengths)[lengths].argmax()])
    return _spread(table, widths)


def spread_for(table: Table, wanted: list[str]) -> Table:
    """Spread out the columns that held the vectors behind `wanted` names such as "v[0]"."""
    widths = {}
    for entry in filter(None, map(_ENTRY.fullmatch, wanted)):
        if (name := table.find(entry[1])) in table.cells and table.find(entry[0]) is None:
            widths[str(name)] = int(entry[2]) + 1
    return _spread(table, widths)


def _spread(table: Table, widths: dict[str, int]) -> Table:
    cells = {}
    for name, column in table.cells.items():
        if name not in widths:
            cells[name] = column
            continue
        cause = f"column {name!r} holds no list of {widths[name]} numbers, as its other rows do."
        if (lists := _lists(column)) is None:
            raise table.error(cause)
        lengths = np.asarray(pc.list_value_length(lists).fill_null(-1))
        if (wrong := (lengths >= 0) & (lengths != widths[name])).any():
            raise table.error(f"{cause} Mend it, or pass --ignore.", wrong.argmax())
        matrix = np.full((widths[name], len(table)), np.nan)
        matrix[:, lengths >= 0] = np.asarray(pc.list_flatten(lists)).reshape(-1, widths[name]).T
        cells |= {f"{name}[{place}]": pa.array(entry) for place, entry in enumerate(matrix)}
    return replace(table, cells=cells) if widths else table


def _lists(column: pa.Array) -> pa.Array | None:
    """Return a column as lists of numbers, or None if it holds anything else."""
    if column.type == TEXT:
        for part in (column[:20], column):
            if pc.all(pc.match_substring_regex(part, _WRITTEN)).as_py() is False:
                return None
        inside = pc.utf8_trim(pc.replace_substring(column, ",", " "), "[] \t\n")
        column = pc.ascii_split_whitespace(pc.if_else(pc.equal(inside, ""), None, inside))
    elif not hasattr(column.type, "value_type") or pa.types.is_string(column.type.value_type):
        return None
    try:
        return column.cast(pa.large_list(pa.float64()))
    except pa.ArrowException:
        return None
