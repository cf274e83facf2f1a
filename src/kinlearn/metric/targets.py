"""Classes or label sets, as the metric learners see them."""

import numpy as np

from kinlearn.core.errors import InputError


def read_target(Y: np.ndarray) -> np.ndarray:
    """Return the rows x labels matrix with the rarest label first and a label in every row."""
    if not (Y[:1] != Y).any():
        raise InputError("Learning a distance needs at least two classes; the rows have one class.")
    Y = mark_unlabelled(Y)
    counts = Y.sum(axis=0)
    return Y.take(np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :], axis=1)


def mark_unlabelled(Y: np.ndarray) -> np.ndarray:
    """Append a column that is true for the rows without a label."""
    return np.column_stack([Y, ~Y.any(axis=1)])


def memberships(Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the class and the row of each true cell, sorted by class.

    This is the overlap rule: a row with several labels is a member of each of their classes.
    """
    classes, rows = np.nonzero(Y.T)
    return classes, rows


def findable_labels(Y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return which labels lie in several folds. No other can be found out of fold."""
    return np.sum([Y[folds == fold].any(axis=0) for fold in np.unique(folds)], axis=0) > 1
