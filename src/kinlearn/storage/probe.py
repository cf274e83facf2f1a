"""A few made-up rows with their features, to notice a machine that computes them differently."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from kinlearn.data.schema import Rows
from kinlearn.features.columns import ColumnEncoder
from kinlearn.multilabel.model import BranchedModel

if TYPE_CHECKING:
    from kinlearn.storage.model_file import Model

_TEXTS = [
    "Why was I charged 1,204.50 for this? The report says that prices rose in 2024; it’s a café.",
    "当期の売上高は増加しました。Цены выросли. Größe شُكْرًا ราคาข้าว 😀",
]
_MOST_NUMBERS = 200
_TOLERANCE = 1e-4
_LEAST_COSINE = 0.98  # processors round an encoder's 8-bit arithmetic differently


def sample_rows(columns: ColumnEncoder) -> Rows:
    """Return two rows that fit a model and hold none of the user's text."""
    return _rows(columns, _sample(columns))


def make_probe(model: "Model") -> dict[str, Any]:
    """Return the sample rows, and what this machine makes of them."""
    sample = _sample(model.columns_)
    return sample | _compute(model, sample)


def passes_probe(model: "Model", probe: dict[str, Any]) -> bool:
    """Whether the hashes are exactly, and the features nearly, those of the machine that saved."""
    found = _compute(model, probe)
    if not all(map(np.array_equal, found["hashes"], probe["hashes"])):
        return False
    if (found["vectors"] * probe["vectors"]).sum(axis=1).min(initial=1) < _LEAST_COSINE:
        return False
    old, new = probe["features"], found["features"]
    return old.shape == new.shape and (abs(new - old) - _TOLERANCE * abs(old)).max() <= 1e-6


def _sample(columns: ColumnEncoder) -> dict[str, Any]:
    schema = columns.schema_
    width = min(len(schema.of_kind("number")), _MOST_NUMBERS)
    cells: dict[str, Any] = dict.fromkeys(schema.of_kind("text"), _TEXTS)
    cells |= dict.fromkeys(schema.of_kind("date"), np.array([19_000.25, np.nan]))
    cells |= {name: [known[0], known[-1]] for name, known in schema.categories.items()}
    return {
        "numbers": columns.medians_[:width] + np.array([[0.0], [1.0]]),
        "cells": cells,
        "texts": _TEXTS,
    }


def _rows(columns: ColumnEncoder, sample: dict[str, Any]) -> Rows:
    numbers = sparse.csr_array(sample["numbers"])
    numbers.resize(2, len(columns.schema_.of_kind("number")))
    return Rows(
        columns.schema_,
        numbers if numbers.shape[1] > _MOST_NUMBERS else numbers.toarray(),
        sample["cells"],
    )


def _compute(model: "Model", sample: dict[str, Any]) -> dict[str, Any]:
    columns = model.columns_
    rows, encoder = (
        _rows(columns, sample),
        model.encoder_ if isinstance(model, BranchedModel) else None,
    )
    texts = zip(columns.vectorizers_, columns.texts(rows), strict=True)
    return {
        "hashes": [vectorizer.rules_.find(cells).hashes for vectorizer, cells in texts],
        "vectors": encoder.vectors(sample["texts"]) if encoder else np.empty((0, 0)),
        "features": sparse.csr_array(columns.transform(rows)),
    }
