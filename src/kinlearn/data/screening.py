"""Checks before training: is the target worth learning, and which columns should not be used?"""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.shortlists import Matrix, as_dense, same_rows
from kinlearn.data import identifiers
from kinlearn.data.label_cells import YES, is_indicator
from kinlearn.data.labels import LabelCodec, answer_codes
from kinlearn.data.schema import Rows
from kinlearn.data.table import name_key
from kinlearn.data.target import note_lookalikes

_FEWEST_ROWS = 20  # with fewer, a column can match the labels by chance
_COPIED_SHARE = 0.95
_SAMPLE_ROWS = 20_000


def check_target(labels: LabelCodec, Y: Matrix) -> list[str]:
    """Refuse labels that are the same on every row; return notes on those that never vary."""
    first, support = as_dense(Y[:1])[0], Y.sum(axis=0)
    if same_rows(Y, first).all():
        answer = quote_some(labels.classes_[first]) or "no label"
        raise InputError(
            f"Every row has the same answer, {answer}, so there is nothing to learn. "
            "Add rows with other labels, or pick a column with --label."
        )
    constant = {
        "every row": labels.classes_[support == Y.shape[0]],
        "no row": labels.classes_[support == 0],
    }
    return [
        f"These labels are on {where}, so nothing is learned of them: {quote_some(names)}."
        for where, names in constant.items()
        if len(names)
    ]


def useless_columns(rows: Rows, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield those of these columns that are empty, constant or identifiers, with the reason."""
    for name, kind, values in _columns(rows, names):
        filled = [c for c in values if c] if isinstance(values, list) else values[~np.isnan(values)]
        if not len(filled):
            yield name, "is empty"
        elif kind == "date":
            if len(values) > 1 and np.ptp(values) == 0:
                yield name, "holds a single date"
        elif identifiers.is_identifier(name, filled) or (
            kind == "number" and identifiers.numbers_rows(values)
        ):
            yield name, f"identifies rows (--{kind} keeps it)"
        elif kind == "category" and len(set(filled)) == len(filled) >= _FEWEST_ROWS:
            yield name, "never repeats a value (--text keeps it)"
        elif kind == "category" and len(set(values)) == 1:
            yield name, "holds a single value"


def leaking_columns(rows: Rows, y: Any, names: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """Return which of these columns give the labels away and why, and notes on doubtful ones."""
    labels = LabelCodec()
    Y = labels.fit_sparse(y)
    answers, leaks, notes = answer_codes(Y), {}, []
    if len(answers) < _FEWEST_ROWS or not answers.any():
        return {}, []
    places = np.random.default_rng(0).permutation(len(answers))[:_SAMPLE_ROWS]
    rows, Y, answers = rows.take(places), Y[places], answers[places]
    keys = [name_key(str(name)) for name in labels.classes_]
    by_label = Y.tocsc()
    having = np.split(by_label.indices.astype(np.intp), by_label.indptr[1:-1])
    marks = {own.tobytes(): place for place, own in enumerate(having)}
    indicators = {}
    for name, kind, values in _columns(rows, names):
        cells = _few_cells(values) if kind != "date" else None
        if cells is not None and is_indicator(cells[1]):
            on = np.array([cell.lower() in YES for cell in cells[1]])[cells[0]]
            if (place := marks.get(np.flatnonzero(on).tobytes())) is not None and on.any():
                indicators[name] = place
        if cells is not None and _repeats_names(*cells, Y, keys):
            leaks[name] = "repeats the labels"
        elif kind == "number" and identifiers.numbers_groups(
            values, answers, _other_numbers(rows, name)
        ):
            leaks[name] = "numbers groups of rows (--group uses it so, --number keeps it)"
        elif kind in ("number", "category") and _decides(values, answers):
            notes.append(name)
    every_label = len(set(indicators.values())) == len(keys) > 1
    for name, place in indicators.items():
        if every_label or f" {name_key(name).replace('.', ' ')}".endswith(f" {keys[place]}"):
            leaks[name] = "repeats a label's indicator"
    perfect = [name for name in dict.fromkeys(chain(notes, indicators)) if name not in leaks]
    advice = "If that is not known before a row is labelled, pass --ignore."
    return leaks, [
        f"Column {quote_some(perfect)} alone predicts a label perfectly. {advice}"
    ] * bool(perfect)


def lookalike_categories(rows: Rows) -> list[str]:
    """Return notes on categories that are probably one name typed in two ways."""
    names = rows.schema.of_kind("category")
    return [note for name in names for note in note_lookalikes(rows.cells[name], name)]


def _columns(rows: Rows, names: Collection[str]) -> Iterator[tuple[str, str, Any]]:
    places = {name: place for place, name in enumerate(rows.schema.of_kind("number"))}
    for name, kind in zip(rows.schema.names, rows.schema.kinds, strict=True):
        if name in names and (name in rows.cells or not sparse.issparse(rows.numbers)):
            yield (
                name,
                kind,
                rows.cells[name] if name in rows.cells else rows.numbers[:, places[name]],
            )


def _other_numbers(rows: Rows, name: str) -> np.ndarray:
    place = rows.schema.of_kind("number").index(name)
    return rows.numbers[
        :, [other for other in range(min(rows.numbers.shape[1], 30)) if other != place]
    ]


def _few_cells(values: Any) -> tuple[np.ndarray, list[str]] | None:
    """Return a column as codes and their spellings, unless it holds fractions."""
    if isinstance(values, np.ndarray) and (values % 1 > 0).any():
        return None
    codes, distinct = pd.factorize(
        np.asarray(values, dtype=getattr(values, "dtype", object)), use_na_sentinel=False
    )
    return codes, [
        c if isinstance(c, str) else "" if np.isnan(c) else str(int(c)) for c in distinct
    ]


def _repeats_names(codes: np.ndarray, cells: list[str], Y: Matrix, keys: list[str]) -> bool:
    """Whether nearly every cell is its row's label names and nothing else, however joined."""

    def words(text: str) -> list[str]:
        return sorted("".join(c if c.isalnum() else " " for c in name_key(text)).split())

    def share_of(rows: np.ndarray) -> float:
        names = (" ".join(keys[place] for place in Y[[row]].indices) for row in rows)
        pairs = zip(codes[rows], names, strict=True)
        return float(np.mean([words(cells[code][:1000]) == words(own) for code, own in pairs]))

    labelled = np.flatnonzero(Y.sum(axis=1))
    return share_of(labelled[:10]) > 0.5 and share_of(labelled[:500]) >= _COPIED_SHARE


def _decides(values: Any, answers: np.ndarray) -> bool:
    """Whether each category, or each stretch of numbers, has a single answer."""
    codes = pd.factorize(np.asarray(values), sort=True, use_na_sentinel=False)[0]
    pairs = np.sort(pd.unique(codes * (answers.max() + 1) + answers))
    if len(pairs) > codes.max() + 1 or answers.max() > len(answers) / 5:
        return False
    changes = np.count_nonzero(np.diff(pairs % (answers.max() + 1)))
    return len(pairs) <= len(answers) / 5 or (
        not isinstance(values, list) and changes <= answers.max()
    )
