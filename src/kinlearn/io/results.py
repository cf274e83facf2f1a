"""Result rows as CSV that is safe in a spreadsheet and on a terminal, or as exact JSON Lines."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from gzip import GzipFile
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kinlearn.core.errors import InputError
from kinlearn.core.writing import printable, replacing

LIST_SEPARATOR = ";"
SCORE_DECIMALS = 6

# Where Excel's list separator is ";", a cell also begins after each ";" and line break.
_FORMULA_START = re.compile(
    r"(?:^|(?<=[;\n]))(?=[\s\"]*[-=+@＝＋－＠])(?![-+]?\d*\.?\d+([eE][-+]?\d+)?(;|\Z))"
)
_UNESCAPED_CONTROL = re.compile("[\x7f-\x9f]")

Columns = Mapping[str, Sequence[Any] | np.ndarray | pd.DataFrame]


def choose_format(given: str | None, output: Path | None) -> str:
    """Return "csv" or "jsonl": the one given, or else the one that the output's name implies."""
    suffixes = {suffix.lower() for suffix in output.suffixes[-2:]} if output else set()
    if not given and (other := suffixes & {".xlsx", ".xls", ".parquet", ".npy", ".npz", ".tsv"}):
        raise InputError(f"Results are written as .csv or .jsonl, not as {other.pop()}.")
    return given or ("jsonl" if suffixes & {".jsonl", ".ndjson", ".json"} else "csv")


def render(columns: Columns, form: str) -> tuple[str, str]:
    """Return the header and the rows. A column that is a frame of scores is an object in JSON."""
    if form == "jsonl":
        fields = [_json_fields(name, values) for name, values in columns.items()]
        text = "".join(f"{{{', '.join(row)}}}\n" for row in zip(*fields, strict=True))
        return "", text if text.isascii() else _UNESCAPED_CONTROL.sub(_json_escape, text)
    cells = [_csv_cells(values) for values in columns.values()]
    return _csv_text([map(_csv_cell, columns)]), _csv_text(zip(*cells, strict=True))


def write_results(parts: Iterable[tuple[str, str]], output: Path | None) -> None:
    """Write rendered parts under the first one's header, to a file or to standard output."""
    parts = iter(parts)
    header, rows = next(parts)
    with ExitStack() as stack:
        stream: Any = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if output and output.suffix.lower() == ".gz":
            stream = stack.enter_context(GzipFile("", "wb", 6, stream))
        if output and header:
            header = "\ufeff" + header  # without the mark, Excel does not read a file as UTF-8
        for text in chain([header, rows], (rows for _, rows in parts)):
            stream.write(text.encode())
            stream.flush()


def _json_fields(name: str, values: Any) -> list[str]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    if isinstance(values, pd.DataFrame):  # pandas' encoder is ten times faster at this
        text = values.to_json(
            orient="records", lines=True, double_precision=SCORE_DECIMALS, force_ascii=False
        )
        encoded = text.split("\n")[: len(values)]
    else:
        encoded = list(map(encode, values.tolist() if isinstance(values, np.ndarray) else values))
    key = encode(name)
    return [f"{key}: {value}" for value in encoded]


def _json_escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def _csv_cells(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.tolist()
    return list(map(_csv_cell, values))


def _csv_cell(value: Any) -> str:
    if isinstance(value, list):
        items = list(map(str, value))
        plain = not any(LIST_SEPARATOR in item for item in items)
        value = LIST_SEPARATOR.join(items) if plain else json.dumps(items, ensure_ascii=False)
    return _FORMULA_START.sub("'", printable(str(value)))


def _csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
