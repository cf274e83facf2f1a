"""Formats that hold one record per row: JSON, JSON Lines, Parquet and fastText's lines."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from kinlearn.core.errors import quote_some
from kinlearn.core.memory import require_memory
from kinlearn.io.source import Source
from kinlearn.io.table import CHUNK_ROWS, LABEL_NAMES, Table, batches, name_key, to_strings

MAX_NESTING = 50
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_BETWEEN_RECORDS = re.compile(r"[\s,]*")


def read_json(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read JSON Lines, a list of objects, or an object that holds such a list."""
    spellings: dict[str, str] = {}
    names: dict[str, None] = {}
    for lines, records in batches(source, _json_records(source)):
        rows = [_flatten(source, line, record) for line, record in zip(lines, records, strict=True)]
        for row in rows:
            if not row.keys() <= names.keys():
                _unify_keys(row, spellings)
                names.update(dict.fromkeys(row))
        cells = {}
        for name in names:
            cells |= _columns(name.strip(), [row.get(name) for row in rows])
        yield Table(cells, lines)


def read_parquet(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read Parquet a batch at a time."""
    from pyarrow import parquet

    done = 0
    try:
        for batch in parquet.ParquetFile(source.binary()).iter_batches(CHUNK_ROWS):
            table, cells = pa.table(batch).flatten(), {}
            for name, column in zip(table.column_names, table.columns, strict=True):
                numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
                name = name.strip()
                cells |= {name: column} if numeric else _columns(name, column.to_pylist())
            yield Table(cells, done + 1 + np.arange(len(table)))
            done += len(table)
    except pa.ArrowException as error:
        raise source.error(f"this is not a readable Parquet file ({error}).") from None


def read_fasttext(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read one text per line, with its labels written as ``__label__name``."""
    numbered = ((source.line, text) for text in source.lines() if text.strip())
    for lines, texts in batches(source, numbered):
        cells = {
            "text": to_strings(FASTTEXT_LABEL.sub("", text) for text in texts),
            "label": to_strings(FASTTEXT_LABEL.findall(text) for text in texts),
        }
        yield Table(cells, lines)


def _json_records(source: Source) -> Iterator[tuple[int, Any]]:
    per_line = re.match(r"\s*\{.*\}[ \t]*\n\s*\{", source.start)
    line = 1
    try:
        if per_line:
            for text in source.lines():
                line = source.line
                if text.strip():
                    yield line, json.loads(text)
        else:
            yield from _json_document(source)
    except json.JSONDecodeError as error:
        cause = f"this is not valid JSON ({error.msg.lower()}). Mend it, or pass --input-format."
        raise source.error(cause, line if per_line else error.lineno) from None
    except (RecursionError, ValueError) as error:
        if type(error) not in (RecursionError, ValueError):
            raise
        raise source.error("a value is nested too deeply or is too long to read.", line) from None


def _json_document(source: Source) -> Iterator[tuple[int, Any]]:
    """Decode the records one by one, so that each has its line."""
    text = "".join(source.lines()).rstrip()
    require_memory(8 * len(text), "Save the file as JSON Lines.")
    listed = text.lstrip().startswith("[") and text.endswith("]")
    place, end = (text.index("[") + 1, len(text) - 1) if listed else (0, len(text))
    decode, line, counted = json.JSONDecoder().raw_decode, 1, 0
    while (place := _BETWEEN_RECORDS.match(text, place).end()) < end:  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, place), place
        record, place = decode(text, place)
        alone = not listed and place == end and not text[:counted].strip()
        yield from ((line, row) for row in (_unwrap(source, record) if alone else [record]))


def _unwrap(source: Source, document: Any) -> list[Any]:
    """Return the rows in a document of one object: a list under some key, or the object itself."""
    if not isinstance(document, dict):
        return [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    tables = [key for key, value in lists.items() if isinstance(value[0], dict)]
    if len(tables) > 1:
        raise source.error(f"the rows could be under {quote_some(tables)}. Keep one list a file.")
    if tables:
        return lists[tables[0]]
    if len(lists) == len(document) > 1 and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if document and all(isinstance(value, dict) for value in document.values()):
        raise source.error("expected a list of rows; with pandas, save with orient='records'.")
    return [document]


def _flatten(source: Source, line: int, record: Any, depth: int = 0) -> dict[str, Any]:
    """Name the values in nested objects "outer.inner"."""
    if isinstance(record, str) and not depth:
        return {"text": record}
    if not isinstance(record, dict):
        raise source.error('expected an object such as {"text": "..."} for each row.', line)
    if depth > MAX_NESTING:
        raise source.error(f"objects are nested past the limit of {MAX_NESTING} levels.", line)
    for key in [key for key, value in record.items() if isinstance(value, dict)]:
        inner = _flatten(source, line, record.pop(key), depth + 1)
        record |= {f"{key}.{name}": value for name, value in inner.items()}
    return record


def _unify_keys(row: dict[str, Any], spellings: dict[str, str]) -> None:
    """Move a value under "Text" to "text" if earlier rows spelled it so."""
    for name in list(row):
        first = spellings.setdefault(name_key(name), name)
        if first not in row:
            row[first] = row.pop(name)


def _columns(name: str, values: list[Any]) -> dict[str, pa.Array]:
    """Return one column of strings, or one column of numbers per entry of a vector."""
    first = next((value for value in values if value is not None), None)
    vector = isinstance(first, list) and any(isinstance(entry, float) for entry in first)
    if vector and name_key(name) not in LABEL_NAMES:
        try:
            gap = [np.nan] * len(first or ())
            matrix = np.array([gap if value is None else value for value in values], dtype=float)
            return {f"{name}[{place}]": pa.array(column) for place, column in enumerate(matrix.T)}
        except (ValueError, TypeError):
            pass  # lists of different lengths are no vectors
    return {name: to_strings(values)}
