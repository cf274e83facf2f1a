"""The values in one file's cells, read the same way however the file is cut into chunks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kinlearn.core.errors import require_choice
from kinlearn.data import dates, numbers
from kinlearn.data.table import TEXT, Table, spell

_HOW_TO_SETTLE = {
    "number": "could have decimals or thousands. Pass --decimal , or --decimal .",
    "date": "could have the day or the month first. Pass --date-order dmy or --date-order mdy.",
}


@dataclass
class CellReader:
    """Reads numbers and dates. A cell such as 1,234 or 01/02/2024 needs a convention.

    It comes from the first of these that tells: the caller, other cells of the column, other
    columns, the training table. If none does, the cell is an error.
    """

    decimal: str | None = None
    date_order: str | None = None
    trained: dict[str, str] = field(default_factory=dict)  # by column
    conventions: dict[str, str] = field(default_factory=dict)  # by column: what this file shows
    _relied_on: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("--decimal", self.decimal or ".", numbers.MARKS)
        require_choice("--date-order", self.date_order or "dmy", dates.ORDERS)

    def survey(self, table: Table, kind: str, names: Iterable[str]) -> None:
        """Take the conventions that these columns of numbers, or of dates, prove."""
        prove = numbers.proven_marks if kind == "number" else dates.proven_orders
        given = self.decimal if kind == "number" else self.date_order
        proofs = {name: {given} if given else prove(table.column(name)) for name in names}
        shared = set().union(*proofs.values())
        for name, own in proofs.items():
            if len(found := own or shared) == 1 and (own or name not in self.conventions):
                self.conventions[name] = convention = next(iter(found))
                if self._relied_on.get(name, convention) != convention:
                    raise table.error(f"earlier cells of column {name!r} {_HOW_TO_SETTLE[kind]}", 0)

    def numbers(self, table: Table, name: str, percent_points: bool = False) -> np.ndarray:
        """Return a column's numbers: NaN where one is missing, infinity for any other cell."""
        column, mark = table.column(name), self._convention(name)
        usual = mark or ("" if table.notation == "continental" else ".")
        written = column.type == TEXT
        if (usual or not written) and (found := numbers.plain_numbers(column, usual)) is not None:
            return found

        def read(cell: str) -> float | None:
            values = numbers.readings(cell.replace("%", "") if percent_points else cell)
            if len(set(values.values())) < 2:
                return next(iter(values.values()), np.inf)
            if "." in cell and usual == ".":
                return values["."]
            # Where numbers have types, 1.234 may have been one, whatever the other cells show.
            if not mark or ("." in cell and table.notation == "typed" and not self.decimal):
                return None
            self._relied_on[name] = mark
            return values[mark]

        return self._each_distinct(table, name, "number", lambda cells: list(map(read, cells)))

    def days(self, table: Table, name: str) -> np.ndarray:
        """Return a column's dates as days since 1970: NaN if missing, infinity for other cells."""
        column = table.column(name)
        if dates.is_dated(column):
            return dates.typed_days(column)
        order = self._convention(name)

        def read(cells: list[str]) -> list[float | None]:
            both = [dates.written_days(pd.Series(cells, dtype=object), o) for o in dates.ORDERS]
            days = both[order == "mdy"]
            if len(undated := np.flatnonzero(np.isnan(days))):
                values = np.array([numbers.readings(cells[at]).get(".", np.inf) for at in undated])
                days[undated] = dates.numbered_days(values)
            unsure = np.abs(both[0] - both[1]) > 0
            if order and unsure.any():
                self._relied_on[name] = order
            return np.where(unsure & (order is None), None, days).tolist()  # type: ignore[call-overload]

        return self._each_distinct(table, name, "date", read)

    def _convention(self, name: str) -> str | None:
        return self.conventions.get(name) or self.trained.get(name)

    def _each_distinct(
        self, table: Table, name: str, kind: str, read: Callable[[list[str]], list[float | None]]
    ) -> np.ndarray:
        column = table.column(name)
        if column.type != TEXT:
            column = pa.array(table.spelled(name), TEXT)
        distinct = pc.unique(column)
        places, cells = (
            np.asarray(pc.index_in(column, distinct)),
            list(map(spell, distinct.to_pylist())),
        )
        values = read(cells)
        if None in values:
            place = values.index(None)
            cause = f"{cells[place]!r} in column {name!r} {_HOW_TO_SETTLE[kind]}"
            raise table.error(cause, np.argmax(places == place))
        return np.array(values, dtype=float)[places]


def require_values(
    table: Table, name: str, values: np.ndarray, kind: str, advice: str
) -> np.ndarray:
    """Return a column's `values`, unless one stands for a cell that is no number or date."""
    if len(bad := np.flatnonzero(np.isinf(values))):
        cell = spell(table.column(name)[int(bad[0])].as_py()).strip()[:40]
        what = "finite number" if kind == "number" else kind
        if table.origin and len(bad) == bad[-1] + 1 <= 3 < len(table):
            advice = "Mend it; if the row is a second header or holds units, delete it."
        raise table.error(f"{cell!r} in column {name!r} is not a {what}. {advice}", bad[0])
    return values
