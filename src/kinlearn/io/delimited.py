"""CSV, TSV and workbooks: find the separator and the header, then read the rows below it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from kinlearn.core.errors import InputError, quote_some
from kinlearn.io.source import MAX_LINE_CHARACTERS, Source
from kinlearn.io.table import Table, batches, make_table, name_key, spell

_SAMPLE_ROWS = 60
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)

Numbered = tuple[int, list[str]]


class _Header(NamedTuple):
    """A candidate header; the better of two is the greater."""

    known_names: int
    rows_that_fit: int
    width: int
    line: int


def read_csv(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read delimited text. `expected` holds the keys of column names that mark the header."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    hint = re.match(r"sep=(.)\n", source.start)  # Excel's way to name the separator
    given = source.options.separator or (hint and hint[1])
    given = "\t" if given in ("tab", "\\t") else given
    if given and len(given) != 1:
        raise InputError(f"--separator must be one character or 'tab'; got {given!r}.")
    headers = {}
    for separator in given or ",;\t|":
        sample = csv.reader(io.StringIO(source.start), delimiter=separator, skipinitialspace=True)
        rows = _filled_rows(sample)
        headers[separator] = _find_header(source, islice(rows, bool(hint), None), expected)
    separator = max(headers, key=lambda candidate: headers[candidate][:3])
    header = headers[separator]
    source.found["separator"] = separator

    # With one column there is nothing to separate, and unquoted commas are part of the text.
    separator = separator if header.width > 1 else "\x1f"
    quoting: Any = csv.QUOTE_NONE if _quotes_are_text(source, separator) else csv.QUOTE_MINIMAL
    lines = source.lines()
    for _ in islice(lines, header.line - 1):
        pass
    if header.width == 1:
        lines = (line if line.strip() else "\n" for line in lines)
    reader = csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    yield from _tables(source, _numbered_rows(source, reader, header.width), expected)


def read_workbook(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read the chosen sheet, or the only one that holds the expected columns."""
    try:
        book = CalamineWorkbook.from_filelike(source.binary())
        wanted = source.options.sheet
        if wanted and wanted not in book.sheet_names:
            cause = f"there is no sheet {wanted!r}; it has {quote_some(book.sheet_names)}."
            raise source.error(cause)
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {name: _sheet_rows(book, name) for name in ([wanted] if wanted else visible)}
    except CalamineError as error:
        raise source.error(f"this is not a readable workbook ({error}).") from None

    def rows(name: str) -> Iterator[Numbered]:
        spelled = enumerate((list(map(spell, row)) for row in sheets[name]), 1)
        return ((line, row) for line, row in spelled if any(map(str.strip, row)))

    headers = {name: _find_header(source, rows(name), expected) for name in sheets}
    ranks = {name: (header.known_names, header.width > 1) for name, header in headers.items()}
    best = [name for name in ranks if ranks[name] == max(ranks.values()) and sheets[name]]
    if len(best) > 1:
        raise source.error(f"the data could be on sheet {quote_some(best)}. Pick with --sheet.")
    for name in best:
        source.found["sheet"] = name
        table = ((line, row) for line, row in rows(name) if line >= headers[name].line)
        yield from _tables(source, table, expected, rectangular=True)


def _sheet_rows(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:  # a cell merged downwards holds for each row
            if left == right < len(row):
                row[left] = rows[top][left]
    return rows


def _filled_rows(reader: Any) -> Iterator[Numbered]:
    line = 1
    for row in reader:
        if any(map(str.strip, row)):
            yield line, row
        line = reader.line_num + 1


def _find_header(source: Source, rows: Iterable[Numbered], expected: Collection[str]) -> _Header:
    """Pick the header among the rows down to the first full one: titles above it are shorter."""
    chosen = source.options.header_line or 0
    sample = list(islice(((line, row) for line, row in rows if line >= chosen), _SAMPLE_ROWS))
    if not sample:
        return _Header(0, 0, 0, max(chosen, 1))
    filled = [sum(bool(cell.strip()) for cell in row) for _, row in sample]
    usual = max(Counter(filled).items(), key=lambda pair: pair[::-1])[0]
    short = 0 if chosen else len(list(takewhile(lambda count: count < usual, filled)))
    if short and filled[short - 1] == usual - 1 > 1 and not sample[short - 1][1][0].strip():
        short -= 1  # pandas leaves the name of its index column empty

    def known(place: int) -> int:
        return len({name_key(cell) for cell in sample[place][1]}.intersection(expected))

    place = max(range(short + 1), key=lambda place: (known(place), place))
    line, row = sample[place]
    fitting = sum(len(other) == len(row) for _, other in sample[place:]) if len(row) > 1 else 0
    return _Header(known(place), fitting, len(row), line)


def _quotes_are_text(source: Source, separator: str) -> bool:
    """Tell a TSV file written without quoting, where a text may start with a quotation mark."""
    if separator != "\t":
        return False
    lines = [line for line in source.start.split("\n")[:-1] if line.strip()]
    with suppress(csv.Error):
        list(csv.reader(lines, delimiter="\t", strict=True))
        return False
    return len({line.count("\t") for line in lines}) == 1


def _numbered_rows(source: Source, reader: Any, width: int) -> Iterator[Numbered]:
    line = source.line + 1
    try:
        for row in reader:
            if any(map(str.strip, row)) or len(row) == width == 1:  # "" is an empty text
                yield line, row
            line = source.line + 1
    except csv.Error:
        raise source.error(
            "a quoted cell is not closed where it should be. Double each quotation mark inside a "
            "cell, or name the right separator with --separator.",
            line,
        ) from None


def _tables(
    source: Source, rows: Iterator[Numbered], expected: Collection[str], rectangular: bool = False
) -> Iterator[Table]:
    top = list(islice(rows, 2))
    if len(top) < 2:
        return
    (header_line, header), (_, first) = top
    names = [name.strip() for name in header]
    while not (rectangular or names[-1] or "".join(first[len(names) - 1 :]).strip()):
        names.pop()  # trailing separators; a cell that strays under one is then reported
    _check_names(source, names, header_line, expected)
    names = [name or f"Unnamed: {place}" for place, name in enumerate(names)]
    if header_line > 1:
        source.found["header line"] = str(header_line)
    width = len(names)
    # Files that were joined end to end repeat their header.
    body = (pair for pair in chain(top[1:], rows) if pair[1] != header or width == 1)
    for lines, chunk in batches(source, body):
        for line, row in zip(lines, chunk, strict=True):
            if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
                raise source.error(
                    f"found {len(row)} cells, but the header on line {header_line} has {width}. "
                    f"Put quotes around cells that hold {source.found['separator']!r}, or pass "
                    "--separator or --header-line.",
                    line,
                )
        cells = pa.array(chunk, pa.list_(pa.large_string()))
        columns = {name: pc.list_element(cells, place) for place, name in enumerate(names)}
        yield make_table(source, columns, lines, expected)


def _check_names(source: Source, names: list[str], line: int, expected: Collection[str]) -> None:
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    counted = numbers == [str(place) for place in range(len(numbers))]
    known = any(name_key(name) in expected for name in names)
    if 2 * len(numbers) > len(names) and not (counted or known or source.options.header_line):
        cause = "expected column names, but found numbers. Add a header, or pass --header-line."
        raise source.error(cause, line)
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        cause = f"more than one column is called {quote_some(repeated)}."
        raise source.error(f"{cause} Rename one, or pass --header-line.", line)
