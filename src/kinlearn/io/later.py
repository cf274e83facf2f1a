"""A later file, read by the schema of a trained model."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

import numpy as np

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import row_chunks
from kinlearn.data.cells import CellReader
from kinlearn.data.label_columns import LabelColumns, find_labels, label_columns
from kinlearn.data.labels import LabelCodec
from kinlearn.data.schema import RowReader, Rows, Schema
from kinlearn.data.separators import COMMAS, LISTING
from kinlearn.data.table import Table, join_tables, name_key
from kinlearn.data.target import read_target
from kinlearn.io import chunks
from kinlearn.io.dataset import Dataset, Names, as_list, missing_labels
from kinlearn.io.formats import read_tables, read_whole
from kinlearn.io.source import FileOptions, open_source


class Chunk(NamedTuple):
    """Consecutive rows of a file."""

    rows: Rows
    table: Table  # their cells as they were typed
    numbers: np.ndarray  # among the file's rows of data, from 1
    found: dict[str, str]  # what was worked out about the file


def read_chunks(
    path: str | PathLike[str], schema: Schema, options: FileOptions, size: int | None = None
) -> Iterator[Chunk]:
    """Yield a file's rows a few at a time. Empty ones count, unless nothing follows them."""
    reader, done = _reader(schema, options), 0
    with open_source(path, options) as source:
        waiting: list[Table] = []
        for table in read_tables(source, _expected(schema)):
            end = table.filled_length()
            if end:
                whole = join_tables([*waiting, table.take(slice(end))])
                rows, waiting = reader.read(whole), []
                for part in row_chunks(len(whole), size or chunks.CHUNK_ROWS):
                    places = np.arange(part.start, part.stop)
                    yield Chunk(
                        rows.take(places), whole.take(part), done + 1 + places, source.found
                    )
                done += len(whole)
            waiting += [table.take(slice(end, None))] if end < len(table) else []
        if not done:
            raise source.error("there are no rows of data.")


def read_labelled(
    path: str | PathLike[str],
    schema: Schema,
    labels: LabelCodec,
    options: FileOptions,
    label: Names = None,
) -> Dataset:
    """Read a whole file with its labels, to score a model on it. `X` holds typed rows."""
    table, found = read_whole(path, options, _expected(schema) + as_list(label))
    table = table.take(table.filled())
    known, reading = [str(name) for name in labels.classes_], schema.reading
    columns = _label_columns(
        table,
        schema,
        as_list(label),
        known if labels.form_ == "frame" else list(map(str, labels.columns_ or ())),
    )
    separator = options.label_separator
    if not separator and (reading.label_separator or ";") not in LISTING + COMMAS:
        separator = reading.label_separator  # the usual ones are found afresh: files differ in them
    target = read_target(
        table,
        columns,
        separator,
        options.blank,
        set(known),
        labels.multilabel_,
        bool(labels.columns_),
    )
    if labels.columns_ and len(columns.cells) == len(labels.columns_):
        spellings = {name_key(str(name)): name for name in labels.columns_}
        target.y = target.y.rename(columns=lambda name: spellings.get(name_key(name), name))
    numbers, table = 1 + np.flatnonzero(target.kept), table.take(target.kept)
    table.index = [*table.index, *columns.used]
    rows, id = _reader(schema, options).read(table), table.find(reading.id or "\0")
    data = Dataset(rows, target.y, {}, numbers, reading, found, table.strings(id) if id else None)
    data.notes, data.name = target.notes, str(table.origin)
    data.places = replace(table, cells={}, matrix=None)
    return data


def _reader(schema: Schema, options: FileOptions) -> RowReader:
    return RowReader(schema, CellReader(options.decimal, options.date_order), options.first_index)


def _expected(schema: Schema) -> list[str]:
    return [*schema.names[:10_000], *schema.reading.labels, *schema.reading.unused]


def _label_columns(
    table: Table, schema: Schema, asked: list[str], names: list[str]
) -> LabelColumns:
    """Find the labels where they were in training, or else as for a training file."""
    if asked:
        return label_columns(table, asked, "for --label")
    if (stored := schema.reading.labels or names) and (len(stored) > 1 or not table.labels):
        try:
            more = table.labels if len(stored) > 1 else []
            return label_columns(table, [*stored, *more], "among the model's labels")
        except InputError:
            if any(map(table.find, stored)):
                raise
    if not (found := find_labels(table, [table.find(name) or "" for name in schema.names])):
        raise missing_labels(table.origin, table.names)
    return label_columns(table, found, "")
