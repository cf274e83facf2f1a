"""Formats that hold one record per row: JSON, JSON Lines, Parquet and fastText's lines."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from kinlearn.core.errors import quote_some
from kinlearn.core.memory import require_memory
from kinlearn.data.frames import from_arrow, from_records
from kinlearn.data.table import Table, name_key, to_column
from kinlearn.io.chunks import CHUNK_ROWS, batches
from kinlearn.io.source import Source

MAX_NESTING = 50
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_NOT_RECORDS = "expected a list of rows; with pandas, save with orient='records'."
_DECODER = json.JSONDecoder()
_BETWEEN_RECORDS = re.compile(r"[\s,]*")


def read_json(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read JSON Lines, a list of objects, or an object that holds such a list."""
    spellings: dict[str, str] = {}
    per_line = re.match(r"\s*\{.*\}[ \t]*\n\s*\{", source.start)
    numbered = _json_lines(source) if per_line else _json_document(source, expected)
    for lines, records in batches(source, numbered):
        rows = [{"text": record} if isinstance(record, str) else record for record in records]
        for line, row in zip(lines, rows, strict=True):
            if not isinstance(row, dict):
                raise source.error('expected an object such as {"text": "..."} for each row.', line)
            _unify_keys(row, spellings)
        yield from_records(rows, lines)


def read_parquet(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read Parquet a batch at a time."""
    from pyarrow import parquet

    done = 0
    try:
        for batch in parquet.ParquetFile(source.binary()).iter_batches(CHUNK_ROWS):
            table = from_arrow(pa.table(batch))
            table.lines, done = table.lines + done + 1, done + len(table)
            yield table
    except pa.ArrowException as error:
        raise source.error(f"this is not a readable Parquet file ({error}).") from None


def read_fasttext(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read one text per line, with its labels written as ``__label__name``."""
    numbered = ((source.line, text) for text in source.lines())
    for lines, texts in batches(source, numbered):
        cells = {"text": to_column([FASTTEXT_LABEL.sub("", text) for text in texts])}
        if any(
            labels := [FASTTEXT_LABEL.findall(text) if text.strip() else None for text in texts]
        ):
            cells["label"] = to_column(labels)
        yield Table(cells, lines, named=False)


def _json_lines(source: Source) -> Iterator[tuple[int, Any]]:
    for text in source.lines():
        if text := text.strip():
            record, stop = _decode(source, text, 0, source.line)
            if text[stop:].strip(","):
                raise source.error("expected one JSON object on the line.", source.line)
            yield source.line, record


def _json_document(source: Source, expected: Collection[str]) -> Iterator[tuple[int, Any]]:
    """Decode the records one by one, so that each has its line."""
    text = "".join(source.blocks()).rstrip()
    require_memory(8 * len(text), "Save the file as JSON Lines.")
    listed = text.lstrip().startswith("[") and text.endswith("]")
    place, end = (text.index("[") + 1, len(text) - 1) if listed else (0, len(text))
    line, counted = 1, 0
    while (place := _BETWEEN_RECORDS.match(text, place).end()) < end:  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, place), place
        record, place = _decode(source, text, place, line)
        alone = not listed and place == end and not text[:counted].strip()
        for row in _unwrap(source, record, expected) if alone else [record]:
            yield line, row


def _decode(source: Source, text: str, start: int, line: int) -> tuple[Any, int]:
    """Return the value that begins at `start`, on `line`, and where it ends."""
    try:
        value, stop = _DECODER.raw_decode(text, start)
        brackets = text.count("[", start, stop) + text.count("{", start, stop)
        if brackets <= MAX_NESTING or _depth(value) <= MAX_NESTING:
            return value, stop
    except RecursionError:
        pass
    except ValueError as error:
        line += text.count("\n", start, getattr(error, "pos", start))
        cause = f"this is not valid JSON ({getattr(error, 'msg', error)})."
        raise source.error(f"{cause} Mend it, or pass --input-format.", line) from None
    raise source.error(f"values are nested past the limit of {MAX_NESTING} levels.", line)


def _depth(value: Any) -> int:
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _unwrap(source: Source, document: Any, expected: Collection[str]) -> list[Any]:
    """Return the rows in a document of one object: a list under some key, or the object itself."""
    if not isinstance(document, dict) or any(
        name_key(key) in expected and isinstance(value, str) for key, value in document.items()
    ):
        return [document]
    if document.keys() >= {"columns", "data"}:
        raise source.error(_NOT_RECORDS)
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    tables = [key for key, value in lists.items() if isinstance(value[0], dict)]
    if len(tables) > 1:
        raise source.error(f"the rows could be under {quote_some(tables)}. Keep one list a file.")
    if tables:
        return lists[tables[0]]
    if len(lists) == len(document) > 1 and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if document and all(isinstance(value, dict) for value in document.values()):
        raise source.error(_NOT_RECORDS)
    return [document]


def _unify_keys(row: dict[str, Any], spellings: dict[str, str]) -> None:
    """Move a value under "Text" to "text" if earlier rows spelled it so."""
    for name in list(row):
        if name not in spellings:
            spellings[name] = spellings.setdefault(f"\0{name_key(name)}", name)
        first = spellings[name]
        if first not in row:
            row[first] = row.pop(name)
