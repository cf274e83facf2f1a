"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from kinlearn.core.errors import quote_some
from kinlearn.data.table import Table, spell, to_column
from kinlearn.io.headers import Numbered, find_header, name_columns
from kinlearn.io.source import Source

_MOST_EMPTY_CELLS = 5_000_000  # the library holds a sheet's whole rectangle, at 32 bytes a cell
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>\s*<(?!/)')


def read_workbook(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read the chosen sheet, or the only one that holds the expected columns."""
    for part in (
        name for name in source.members if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name)
    ):
        _require_compact(source, part)
    try:
        book = CalamineWorkbook.from_filelike(source.binary())
        wanted = source.options.sheet
        if wanted and wanted not in book.sheet_names:
            cause = f"there is no sheet {wanted!r}; it has {quote_some(book.sheet_names)}."
            raise source.error(cause)
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        merged = "mimetype" not in source.members  # the library cannot tell for OpenDocument
        sheets = {
            name: _sheet_rows(book, name, merged) for name in ([wanted] if wanted else visible)
        }
    except CalamineError as error:
        raise source.error(f"this is not a readable workbook ({error}).") from None

    def spelled(name: str) -> Iterator[Numbered]:
        return enumerate((list(map(spell, row)) for row in sheets[name]), 1)

    headers = {name: find_header(source, spelled(name), expected) for name in sheets}
    ranks = {name: (header.known_names, header.width > 1) for name, header in headers.items()}
    best = [name for name in ranks if ranks[name] == max(ranks.values()) and headers[name].rows]
    if len(best) > 1:
        raise source.error(f"the data could be on sheet {quote_some(best)}. Pick with --sheet.")
    for name in best:
        source.found["sheet"], top = name, sheets[name][headers[name].rows[0][0] - 1]
        names, start = name_columns(source, headers[name])
        body = [
            (n, row)
            for n, row in islice(enumerate(sheets[name], 1), start, None)
            if row != top or n == start + 1
        ]
        columns = zip(names, zip(*(row for _, row in body), strict=True), strict=False)
        cells = {
            name: to_column(values)
            for name, values in columns
            if not name.startswith("Unnamed: ") or any(value is not None for value in values)
        }
        yield Table(cells, np.array([line for line, _ in body]), notation="typed")


def _sheet_rows(book: CalamineWorkbook, name: str, merged: bool) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=merged)
    rows = [
        [cell.value if type(cell) is CellError else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    ]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merged else ():
        for row in rows[top + 1 : bottom + 1]:  # a cell merged downwards holds for each row
            if left == right < len(row):
                row[left] = rows[top][left]
    return rows


def _require_compact(source: Source, part: str) -> None:
    """Refuse a sheet that a stray cell stretches over millions of empty ones."""
    n_cells, lowest, rightmost = 0, (0, b""), (0, b"", b"")
    with zipfile.ZipFile(source.binary()).open(part) as sheet:
        while block := sheet.read(2**22):
            if cells := _FILLED_CELL.findall(block):
                n_cells, lowest = n_cells + len(cells), (int(cells[-1][1]), cells[-1][0])
                rightmost = max(rightmost, *((len(c), c, row) for c, row in dict(cells).items()))
    width = sum((letter - 64) * 26**place for place, letter in enumerate(rightmost[1][::-1]))
    if lowest[0] * width > max(_MOST_EMPTY_CELLS, 30 * n_cells):
        far = {f"{lowest[1].decode()}{lowest[0]}", (rightmost[1] + rightmost[2]).decode()}
        raise source.error(
            f"a sheet has {n_cells:,} filled cells, but reaches {' and '.join(sorted(far))}. "
            "Delete the stray cell, or save the table as CSV."
        )
