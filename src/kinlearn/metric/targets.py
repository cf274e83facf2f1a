"""Classes or label sets, as the metric learners see them."""

from typing import Any

import numpy as np

from kinlearn.core.errors import InputError
from kinlearn.core.labels import LabelCodec
from kinlearn.core.splits import group_codes


def read_target(y: Any, n_rows: int) -> np.ndarray:
    """Return a boolean rows x labels matrix, the rarest label first, with a label in every row."""
    Y = LabelCodec().fit_encode(y)
    if len(Y) != n_rows:
        raise InputError(f"X has {n_rows} rows, but the target has {len(Y)}.")
    if not (Y[:1] != Y).any():
        raise InputError("Learning a distance needs at least two classes; the rows have one class.")
    Y = mark_unlabelled(Y)
    counts = Y.sum(axis=0)
    return Y.take(np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :], axis=1)


def read_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Number the groups from 0; without groups, each row is its own."""
    codes = group_codes(groups, n_rows)
    if not codes.any():
        raise InputError("All rows are in one group, so none can be held out.")
    return codes


def mark_unlabelled(Y: np.ndarray) -> np.ndarray:
    """Append a column that is true for the rows without a label."""
    return np.column_stack([Y, ~Y.any(axis=1)])


def memberships(Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the class and the row of each true cell, sorted by class.

    This is the overlap rule: a row with several labels is a member of each of their classes.
    """
    classes, rows = np.nonzero(Y.T)
    return classes, rows


def sample_rows(Y: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `size` rows evenly along the rarest labels, so that every class keeps its share."""
    if len(Y) <= size:
        return np.arange(len(Y))
    order = np.lexsort((rng.random(len(Y)), Y.argmax(axis=1)))
    return np.sort(order[np.linspace(0, len(Y) - 1, size).astype(int)])
