"""Reading the data and the models that commands are given, and saying what was read."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kinlearn.cli.console import count, say
from kinlearn.cli.options import ColumnFlags, DecisionFlags, FileFlags
from kinlearn.core.errors import InputError, quote_some
from kinlearn.io.dataset import Dataset, Reading, missing_labels, read_dataset
from kinlearn.io.matching import read_labelled
from kinlearn.io.source import FileOptions
from kinlearn.storage.model_file import load_with_reading

_KIND_NOUNS = {
    "text": ("text", None),
    "number": ("number", None),
    "category": ("category", "categories"),
}


def read_training_data(
    path: str, columns: ColumnFlags, file: FileFlags, labelled: bool = True
) -> Dataset:
    """Read a file to learn from, and describe it."""
    data = read_dataset(path, **asdict(columns), labelled=labelled, **asdict(file))
    if labelled and data.y is None:
        raise missing_labels(path, data.kinds or [f"x0 to x{data.X.shape[1] - 1}"])
    say(f"Read {count(len(data.rows), 'row')} from {path} ({_describe_file(data)}).")
    if labelled:
        say(f"  Labels: {_describe_labels(data)}.")
    say(f"  Features: {_describe_features(data)}.")
    for note in data.notes:
        say(f"  {note}")
    return data


def read_test_data(
    path: str, model: Any, reading: Reading, file: FileFlags, label: list[str] | None = None
) -> Dataset:
    """Read a labelled file to score `model` on."""
    data = read_labelled(path, model, reading, FileOptions(**asdict(file)), label)
    for note in data.notes:
        say(note)
    return data


def load_model(path: Path, method: str, jobs: int | None = None) -> tuple[Any, Reading]:
    """Load a model that must have `method`, to run on `jobs` cores."""
    model, reading = load_with_reading(path)
    if not hasattr(model, method):
        if not hasattr(model, "predict_matrix"):
            raise InputError(f"{path} holds a distance but no labels; use `kinlearn transform`.")
        raise InputError(f"{path} holds no distance; train with --method auto-metric for one.")
    model.n_jobs = jobs
    return model, reading


def decision_settings(model: Any, decision: DecisionFlags) -> dict[str, Any]:
    """Return the decision flags that were given, as arguments for `model.predict_matrix`."""
    given = {name: value for name, value in asdict(decision).items() if value is not None}
    if given and not hasattr(model, "decision_"):
        flag = next(iter(given)).replace("_", "-")
        raise InputError(f"--{flag} needs a model trained with --method branched.")
    return given


def _describe_file(data: Dataset) -> str:
    found = dict(data.found)
    if found.get("separator") == ",":
        del found["separator"]
    return ", ".join([found.pop("format"), *(f"{key} {value!r}" for key, value in found.items())])


def _describe_labels(data: Dataset) -> str:
    y, reading = data.y, data.reading
    columns = quote_some(reading.labels, 3)
    if isinstance(y, np.ndarray):
        return f"one of {count(len(set(y.tolist())), 'class', 'classes')} per row, in {columns}"
    if isinstance(y, pd.DataFrame):
        return f"{y.shape[1]:,} yes-or-no columns ({columns}), {y.sum(axis=1).mean():.2f} per row"
    names = Counter(name for row in y for name in row)
    split = f", split at {reading.label_separator!r}" if reading.label_separator else ""
    return f"{len(names):,} in {columns}{split}, {names.total() / len(y):.2f} per row"


def _describe_features(data: Dataset) -> str:
    parts = []
    for kind, nouns in _KIND_NOUNS.items():
        if names := [name for name in data.kinds if data.kinds[name] == kind]:
            parts.append(
                f"{count(len(names), *nouns)} ({quote_some(names, 3 if kind == 'number' else 8)})"
            )
    return "; ".join(parts) or count(data.X.shape[1], "number")
