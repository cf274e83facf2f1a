"""CSV and TSV: find the separator and the header, then let Arrow read the rows below."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kinlearn.core.errors import InputError
from kinlearn.data.table import TEXT, Table
from kinlearn.io.headers import Numbered, find_header, name_columns
from kinlearn.io.source import MAX_LINE_CHARACTERS, Source

_QUOTED = r'"(?:[^"]++|"")*+"'


def read_csv(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read delimited text. `expected` holds the keys of column names that mark the header."""
    hint = re.match(r"sep=(.)\n", source.start)  # Excel's way to name the separator
    given = source.options.separator or (hint and hint[1])
    given = "\t" if given in ("tab", "\\t") else given
    if given and not (len(given) == 1 and given.isascii()):
        raise InputError(f"--separator must be one ASCII character or 'tab'; got {given!r}.")
    headers = {
        separator: find_header(
            source, islice(_sample(source, separator), bool(hint), None), expected
        )
        for separator in given or ",;\t|"
    }
    separator = max(headers, key=lambda candidate: headers[candidate][:3])
    if not (header := headers[separator]).rows:
        return
    source.line, source.found["separator"] = 1, separator  # so that errors speak of lines
    names, last_header_line = name_columns(source, header)
    source.line = 0
    # With one column there is nothing to separate, and unquoted commas are part of the text.
    separator = separator if len(names) > 1 else "\x1f"
    quoted = not _quotes_are_text(source.start, separator)
    for line, text in _whole_rows(source, separator, quoted, last_header_line):
        table = _parse(source, text, line, names, separator, quoted)
        yield _without_strays(source, table, header.rows[0][1])


def _sample(source: Source, separator: str) -> Iterator[Numbered]:
    quoting: Any = (
        csv.QUOTE_NONE if _quotes_are_text(source.start, separator) else csv.QUOTE_MINIMAL
    )
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    start, line = io.StringIO(source.start), 1
    reader = csv.reader(start, delimiter=separator, quoting=quoting, skipinitialspace=True)
    for row in reader:
        yield line, row
        line = reader.line_num + 1


def _well_quoted(separator: str) -> re.Pattern[str]:
    """Match text for as long as each cell that opens with a quotation mark closes with one."""
    edge = re.escape(separator) + "\n"
    return re.compile(rf'(?:[^"]++|(?<![^{edge}]){_QUOTED}(?=[{edge}])|(?<=[^{edge}])")*+')


def _quotes_are_text(start: str, separator: str) -> bool:
    """Tell a TSV file written without quoting: every line is a whole row, quoted wrongly or not."""
    if separator != "\t" or '"' not in start:
        return False
    lines = [f"{line}\n" for line in start.split("\n")[:-1] if line.strip()]
    whole_rows = len({line.count("\t") for line in lines}) == 1
    return whole_rows and not all(map(_well_quoted("\t").fullmatch, lines))


def _whole_rows(
    source: Source, separator: str, quoted: bool, skip: int
) -> Iterator[tuple[int, str]]:
    """Yield blocks that end between rows, each with its first line. Arrow lets bad quotes pass."""
    pattern, line, text = _well_quoted(separator), 1, ""
    edge = re.escape(separator) + " \n"
    spaced = re.compile(rf"(?<![^{re.escape(separator)}\n]) *+({_QUOTED}) *")
    for block in source.blocks():
        text += block
        while line <= skip and text:
            text, line = text[text.index("\n") + 1 :], line + 1
        if quoted and '"' in text:
            if " " in text and re.search(rf'"(?:(?<= ")(?<![^{edge}] ")|(?= [{edge}]))', text):
                text = spaced.sub(r"\1", text)
            if (end := pattern.match(text).end()) < len(text):  # type: ignore[union-attr]
                if re.match(_QUOTED, text[end:]) or len(text) - end > MAX_LINE_CHARACTERS:
                    break
                continue  # the cell goes on in the next block
        if text:
            yield line, text
        line, text = source.line + 1, ""
    if text:
        end = pattern.match(text).end()  # type: ignore[union-attr]
        cause = (
            f"a cell is longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
            if len(text) - end > MAX_LINE_CHARACTERS
            else "a quoted cell is not closed where it should be. Double each quotation mark "
            "inside a cell, or name the right separator with --separator."
        )
        raise source.error(cause, line + text.count("\n", 0, end))


def _parse(
    source: Source, text: str, line: int, names: list[str], separator: str, quoted: bool
) -> Table:
    misfits: list[arrow_csv.InvalidRow] = []

    def read(threads: bool) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(data := text.encode()),
            arrow_csv.ReadOptions(
                use_threads=threads,
                block_size=2**20 if threads else len(data) + 1,
                column_names=names,
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted and '"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=None if threads else lambda row: misfits.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
        )

    found = None
    with suppress(pa.ArrowInvalid):
        found = read(True)
    found = read(False) if found is None else found  # only one thread can number the rows
    heights = np.ones(len(found) + len(misfits), dtype=int)
    fitting = np.delete(np.arange(len(heights)), [row.number - 1 for row in misfits])
    if source.line - line + 1 > len(heights):
        for row in misfits:
            heights[row.number - 1] += row.text.count("\n")
        heights[fitting] += sum(np.asarray(pc.count_substring(c, "\n")) for c in found.columns)
    lines = line + heights.cumsum() - heights
    for row in misfits:
        if row.text.strip(f' \t"{separator}'):
            raise _misfit(source, row.actual_columns, len(names), lines[row.number - 1])
    table = Table(dict(zip(names, found.columns, strict=True)), lines[fitting])
    table.notation = "continental" if separator == ";" else "plain"
    if len(names) > 1 and not (filled := table.filled()).all():  # ",," is a row, but "" is none
        physical = text.split("\n")
        table = table.take(filled | [bool(physical[at - line]) for at in table.lines])
    return table


def _without_strays(source: Source, table: Table, header: list[str]) -> Table:
    """Drop repeats of the header, and refuse cells that strayed under trailing separators."""
    names = list(table.cells)
    width = len(names)
    while width > 1 and not header[width - 1].strip() and source.options.header_line != 0:
        column = table.cells[names[width - 1]]
        filled = np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        if filled.any() and filled.sum() <= max(1, len(filled) // 20) and len(filled) > 1:
            raise _misfit(source, width, width - 1, table.lines[filled.argmax()])
        if filled.any():
            break
        del table.cells[names[(width := width - 1)]]
    repeats = np.full(len(table), width > 1 and source.options.header_line != 0)
    for name, cell in zip(names[:width], header, strict=False):
        if repeats.any():
            repeats &= np.asarray(
                pc.equal(pc.utf8_trim_whitespace(table.cells[name]), cell.strip())
            )
    return table.take(~repeats)


def _misfit(source: Source, n_cells: int, width: int, line: int) -> InputError:
    return source.error(
        f"found {n_cells} cells, but the header has {width}. Put quotes around cells that hold "
        f"{source.found['separator']!r}, or pass --separator or --header-line.",
        line,
    )
