"""A file of row pairs that are known to be similar or dissimilar."""

from collections import Counter
from os import PathLike

import numpy as np

from kinlearn.core.errors import InputError, quote_some
from kinlearn.data.label_cells import NO, YES
from kinlearn.io.dataset import Dataset
from kinlearn.io.formats import read_whole
from kinlearn.io.source import FileOptions

_SIMILAR = dict.fromkeys([*YES, "similar", "same"], True)
_SIMILAR |= dict.fromkeys([*(NO - {""}), "dissimilar", "different"], False)


def read_pairs(path: str | PathLike[str], data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the similar and the dissimilar pairs, as positions in `data`.

    The file has three columns: two rows, by id or else by number from 1, and yes or no.
    """
    names = data.ids or list(map(str, data.rows))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Pairs need a different id on each row; {quote_some(repeated)} repeats.")
    table, _ = read_whole(path, FileOptions(), ["similar"])
    table = table.take(table.filled())
    if len(table.names) != 3 or table.names[2].lower() in _SIMILAR.keys() - {"similar", "same"}:
        raise table.error("expected a header and three columns, such as: first, second, similar.")

    def look_up(column: str, meanings: dict, expected: str) -> np.ndarray:
        cells = table.strings(column)
        values = [meanings.get(cell, meanings.get(cell.lower())) for cell in cells]
        if None in values:
            row = values.index(None)
            raise table.error(f"{cells[row]!r} is not {expected}.", row)
        return np.array(values)

    places = {name: place for place, name in enumerate(names)}
    row = "an id in the data" if data.ids else f"a row number from 1 to {len(names)} (or pass --id)"
    pairs = np.column_stack([look_up(column, places, row) for column in table.names[:2]])
    similar = look_up(table.names[2], _SIMILAR, "yes or no")
    return pairs[similar], pairs[~similar]
