"""Result rows as CSV that is safe in a spreadsheet and a terminal, JSON Lines, xlsx or Parquet."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import date, datetime
from gzip import GzipFile
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from kinlearn.core.errors import InputError
from kinlearn.core.writing import printable, replacing
from kinlearn.data.table import Table, join_tables, spell, to_column

LIST_SEPARATOR = ";"
SCORE_DECIMALS = 6

# Where Excel's list separator is ";", a cell also begins after each ";" and line break.
_FORMULA_START = re.compile(
    r"(?:^|(?<=[;\n]))(?=[\s\"]*[-=+@＝＋－＠])(?![-+]?\d*\.?\d+([eE][-+]?\d+)?(;|\Z))"
)
_UNESCAPED_CONTROL = re.compile("[\x7f-\x9f]")

_MANY_NUMBERS = 200
_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS, _MOST_CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_FORMS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
}

Columns = Mapping[str, Sequence[Any] | np.ndarray | pd.DataFrame | pa.Array]
Part = tuple[str, str] | Table  # a header and rows as text, or cells for a binary format


def choose_format(given: str | None, output: Path | None) -> str:
    """Return the format that was given, or else the one that the output's name implies."""
    suffix = Path(output.name.lower().removesuffix(".gz")).suffix if output else ""
    if not given and suffix in (".xls", ".ods", ".npy", ".npz", ".tsv"):
        raise InputError(
            f"Results are written as .csv, .jsonl, .xlsx or .parquet, not as {suffix}."
        )
    form = given or _FORMS.get(suffix, "csv")
    if form in ("xlsx", "parquet") and not output:
        raise InputError(f"--format {form} needs -o FILE.")
    return form


def render(columns: Columns, form: str) -> Part:
    """Return some rows in a format. With "prose", the last column is text under the others."""
    if form == "jsonl":
        return "", "".join(f"{line}\n" for line in json_lines(columns))
    if form == "prose":
        *names, _ = columns
        rows = zip(*columns.values(), strict=True)
        return "", "".join(
            f"{printable(', '.join(map('{} {}'.format, names, row)))}\n{row[-1]}\n" for row in rows
        )
    if form == "csv" and sum(map(_is_real, columns.values())) > _MANY_NUMBERS:
        return _csv_text([map(_csv_cell, columns)]), _wide_csv_text(columns)
    if form == "csv":
        cells = [_csv_cells(values) for values in columns.values()]
        return _csv_text([map(_csv_cell, columns)]), _csv_text(zip(*cells, strict=True))
    typed = {name: _arrow_column(values, form == "parquet") for name, values in columns.items()}
    return Table(typed, np.arange(len(next(iter(typed.values())))))


def json_lines(columns: Columns) -> list[str]:
    """Return one JSON object for each row. A frame of scores is an object in it."""
    fields = [_json_fields(name, values) for name, values in columns.items()]
    lines = (f"{{{', '.join(row)}}}" for row in zip(*fields, strict=True))
    return [
        line if line.isascii() else _UNESCAPED_CONTROL.sub(_json_escape, line) for line in lines
    ]


def write_results(parts: Iterable[Any], output: Path | None, form: str) -> None:
    """Write rendered parts under the first one's header, to a file or to standard output."""
    first = next(parts := iter(parts))
    with ExitStack() as stack:
        stream: Any = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if output and output.suffix.lower() == ".gz":
            stream = stack.enter_context(GzipFile("", "wb", 6, stream))
        if isinstance(first, Table):
            (_write_sheet if form == "xlsx" else _write_parquet)(
                join_tables([first, *parts]), stream
            )
            return
        header, rows = first
        if output and header:
            header = "\ufeff" + header  # without the mark, Excel does not read a file as UTF-8
        for text in chain([header, rows], (rows for _, rows in parts)):
            stream.write(text.encode(errors="replace"))
            stream.flush()


def _write_parquet(table: Table, stream: IO[bytes]) -> None:
    from pyarrow import parquet

    parquet.write_table(pa.table(table.cells), stream)


def _write_sheet(table: Table, stream: IO[bytes]) -> None:
    import xlsxwriter

    advice = "Write .csv or .parquet."
    if len(table) > _MOST_SHEET_ROWS or len(table.cells) > _MOST_SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {_MOST_SHEET_ROWS:,} rows of {_MOST_SHEET_COLUMNS:,} cells. {advice}"
        )
    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(stream, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        day, moment = (
            book.add_format({"num_format": f}) for f in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        rows = zip(*(column.to_pylist() for column in table.cells.values()), strict=True)
        for number, row in enumerate(chain([table.cells], rows)):
            for place, value in enumerate(row):
                if isinstance(value, date):
                    sheet.write_datetime(
                        number, place, value, moment if isinstance(value, datetime) else day
                    )
                elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
                    sheet.write(number, place, value)
                elif len(text := spell(value)) > _MOST_CELL_CHARACTERS:
                    raise InputError(
                        f"Row {number} has a text longer than a sheet's cell can hold. {advice}"
                    )
                elif text:
                    sheet.write_string(number, place, text)  # never a formula, a link or a number


def _arrow_column(values: Any, keep_lists: bool) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return pa.array(values)
    if len(values) and isinstance(values[0], list):
        if not keep_lists:
            return to_column([row[0] if len(row) == 1 else _join(row) for row in values])
        return pa.array(values, None if any(values) else pa.list_(pa.string()))
    return pa.array(values) if all(type(value) is int for value in values) else to_column(values)


def _values(values: Any) -> Sequence[Any]:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        whole = values.type == pa.float64()  # `to_column` holds 3 as 3.0
        return [
            int(v) if whole and v and v % 1 == 0 and abs(v) < 2**53 else v
            for v in values.to_pylist()
        ]
    return values.tolist() if isinstance(values, np.ndarray) else values


def _json_fields(name: str, values: Any) -> list[str]:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    if isinstance(values, pd.DataFrame):  # pandas' encoder is ten times faster at this
        text = values.to_json(
            orient="records", lines=True, double_precision=SCORE_DECIMALS, force_ascii=False
        )
        encoded = text.split("\n")[: len(values)]
    else:
        encoded = list(map(encode, _values(values)))
    key = encode(name)
    return [f"{key}: {value}" for value in encoded]


def _json_escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def _csv_cells(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.tolist()
    return list(map(_csv_cell, _values(values)))


def _csv_cell(value: Any) -> str:
    text = _join(value) if isinstance(value, list) else spell(value)
    return _FORMULA_START.sub("'", printable(text))


def _join(values: list[Any]) -> str:
    items = list(map(str, values))
    plain = not any(LIST_SEPARATOR in item for item in items)
    return LIST_SEPARATOR.join(items) if plain else json.dumps(items, ensure_ascii=False)


def _is_real(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind == "f"


def _wide_csv_text(columns: Columns) -> str:
    """Arrow spells numbers many times as fast, but puts quotes around every other cell."""
    cells = [
        own if _is_real(own) else to_column([*map(str, _csv_cells(own))])
        for own in columns.values()
    ]
    table, text = pa.table(cells, names=list(columns)), io.BytesIO()
    arrow_csv.write_csv(table, text, arrow_csv.WriteOptions(include_header=False))
    return text.getvalue().decode()


def _csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
