"""A file read for a trained model: its columns found by name and typed as in training."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from kinlearn.io.dataset import (
    Dataset,
    Names,
    Reading,
    add_target,
    as_list,
    assemble,
    missing_labels,
)
from kinlearn.io.formats import PLAIN_TEXT_HINT, read_tables, read_whole
from kinlearn.io.numbers import NumberReader
from kinlearn.io.roles import ColumnFinder, find_labels
from kinlearn.io.source import FileOptions, Source, open_source
from kinlearn.io.table import LABEL_NAMES, Table, name_key


def read_for_model(
    path: str | PathLike[str],
    model: Any,
    reading: Reading,
    options: FileOptions,
    id: str | None = None,
) -> Iterator[Dataset]:
    """Yield a file's rows in chunks, without labels, typed as the model's training rows were."""
    with open_source(path, options) as source:
        chunks = read_tables(source, _expected(model, reading, as_list(id)))
        first = next(chunks)
        match = _Match(source, first, first, model, reading, id)
        done = 0
        for table in chain([first], chunks):
            yield match.dataset(table, done)
            done += len(table.lines)


def read_labelled(
    path: str | PathLike[str],
    model: Any,
    reading: Reading,
    options: FileOptions,
    label: Names = None,
) -> Dataset:
    """Read a whole file as `read_for_model` does, with its labels, to score the model on it."""
    asked = as_list(label)
    source, first, table = read_whole(path, options, _expected(model, reading, asked))
    finder = ColumnFinder(source, table)
    known = [str(name) for name in model.classes_]
    stored = reading.labels or (known if model.labels_.form_ == "frame" else [])
    if asked:
        labels = finder.require(asked, "for --label")
    elif any(map(finder.find, stored)) and (len(stored) > 1 or not table.labels):
        labels = finder.require(stored, "among the model's labels")
        labels += [name for name in table.labels if name not in labels and len(labels) > 1]
    else:
        features = [finder.find(name) or "" for name in model.columns_.names_]
        labels = find_labels(source, table, features)
    if not labels:
        raise missing_labels(source.name, table.names)
    data = _Match(source, first, table, model, replace(reading, labels=labels)).dataset(table, 0)
    data = add_target(source, table, data, known, model.labels_.multilabel_)
    if isinstance(data.y, pd.DataFrame):
        data.y = data.y.rename(columns={finder.find(name): name for name in known})
    return data


def _expected(model: Any, reading: Reading, asked: list[str]) -> list[str]:
    return [*model.columns_.names_, *reading.labels, *reading.unused, *asked]


class _Match:
    """Which of a file's columns feeds each of a model's, settled once for all chunks."""

    def __init__(
        self,
        source: Source,
        first: Table,
        table: Table,
        model: Any,
        reading: Reading,
        id: str | None = None,
    ):
        self.source, self.reading, encoder = source, reading, model.columns_
        self.kinds = dict(zip(encoder.names_, encoder.kinds_, strict=True))
        places = encoder.places("category")
        self.categories = {
            encoder.names_[p]: c for p, c in zip(places, encoder.categories_, strict=True)
        }
        self.padded = source.found["format"] == "libsvm" and not encoder.named_
        finder = ColumnFinder(source, table)
        self.id = finder.require([id], "for --id")[0] if id else finder.find(reading.id or "\0")
        one_text = encoder.kinds_ == ["text"]
        nameless = source.found["format"] == "text" or not encoder.named_
        if one_text and nameless and (text := finder.find("text")):
            names = [text]
        elif encoder.named_:
            hint = PLAIN_TEXT_HINT if one_text and source.found["format"] == "csv" else ""
            names = finder.require(self.kinds, "that the model needs", hint)
        elif self.padded:
            names = [f"x{reading.first_index + place}" for place in range(len(self.kinds))]
        else:
            names = self._by_position(table)
        self.names = dict(zip(self.kinds, names, strict=True))
        self.numbers = NumberReader(source, first, names)

    def _by_position(self, table: Table) -> list[str]:
        spare = {*self.reading.labels, *self.reading.unused, *table.labels, self.id}
        rest = [n for n in table.names if n not in spare and name_key(n) not in LABEL_NAMES]
        for names in (rest, [*table.matrix_places]):
            if len(names) == len(self.kinds):
                return names
        raise self.source.error(
            f"found {len(rest)} columns, but the model was trained on {len(self.kinds)} without "
            "names, and needs the same ones in the same order."
        )

    def dataset(self, table: Table, rows_before: int) -> Dataset:
        if self.padded:  # indices that training never met are dropped
            if self.reading.first_index and 0 in table.matrix.indices:
                raise self.source.error("indices start at 0, but the model's started at 1.")
            matrix = table.matrix.copy()
            matrix.resize(len(table.lines), self.reading.first_index + len(self.names))
            table = replace(table, matrix=matrix)
        advice = "It held numbers in training; mend the cell or leave it empty."
        columns = {
            name: self.numbers.read(table, found, advice) if number else table.strings(found)
            for name, found in self.names.items()
            if not (number := self.kinds[name] == "number") or found not in table.matrix_places
        }
        for name, known in self.categories.items():  # "NORTH" is the "north" of training
            spellings = {name_key(value): value for value in known}
            new: dict[str, str] = {
                c: spellings.get(name_key(c), c) for c in set(columns[name]) - set(known)
            }
            columns[name] = [new.get(cell, cell) for cell in columns[name]]
        X = assemble(self.source, table, self.names, columns)
        rows = rows_before + 1 + np.arange(len(table.lines))
        ids = table.strings(self.id) if self.id else None
        return Dataset(
            X, None, self.kinds, rows, replace(self.reading, id=self.id), self.source.found, ids
        )
