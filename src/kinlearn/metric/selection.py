"""Comparing metrics by their 3-NN error on held-out rows."""

from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.errors import require_choice
from kinlearn.core.splits import assign_folds, group_codes
from kinlearn.metric.neighbors import NeighborIndex, vote

_FOLDS = 5
_ENOUGH_ROWS = 800  # no further fold is used once this many rows have been held out
_MAX_HELD_OUT, _MAX_REFERENCES = 2000, 15_000  # per fold
_SKEW = 4  # classes are skewed if the largest is this many times the smallest
_MIN_CLASS_ROWS = 10  # a smaller class is weighted as if it had this many, or it would decide alone


class HeldOut:
    """Folds of the training rows, and the errors that metrics make on them.

    Attributes
    ----------
    folds : list of (training rows, held-out rows)
        Empty if no split leaves two classes to learn from.
    weights : ndarray
        The weight of each held-out row, fold after fold; they sum to 1.
    """

    def __init__(self, Y: np.ndarray, groups: Any, scoring: str, rng: np.random.Generator) -> None:
        numbers = assign_folds(Y, _FOLDS, group_codes(groups, len(Y)), rng)
        self.folds: list[tuple[np.ndarray, np.ndarray]] = []
        held = np.empty(0, dtype=int)
        for number in range(numbers.max() + 1):
            train, test = (
                rng.permutation(np.flatnonzero(side))
                for side in (numbers != number, numbers == number)
            )
            train, test = train[:_MAX_REFERENCES], test[:_MAX_HELD_OUT]
            if len(held) < _ENOUGH_ROWS and (Y[train] != Y[train[:1]]).any():
                self.folds.append((train, test))
                held = np.append(held, test)
        self.weights = row_weights(Y, scoring)[held]
        self.weights /= self.weights.sum()
        self._Y, self._labels = Y, sparse.csr_array(Y)
        self._multilabel = self._labels.nnz > len(Y)

    def losses(self, rows: np.ndarray, factor: np.ndarray, fold: int) -> np.ndarray:
        """Return 1 - F1 of each held-out row's predicted labels: for classes, 1 if it is wrong."""
        train, test = self.folds[fold]
        index = NeighborIndex(rows[train] @ factor.T)
        distances, found = index.query(rows[test] @ factor.T, min(3, len(train)))
        tie_break = 1 - 1e-3 * np.arange(found.shape[1])
        votes = vote(train[found], np.broadcast_to(tie_break, distances.shape), self._labels)
        predicted = (votes == votes.max(axis=1, keepdims=True)) | (votes > 0.5)
        true = self._Y[test]
        return 1 - 2 * (true & predicted).sum(axis=1) / (true.sum(axis=1) + predicted.sum(axis=1))


def row_weights(Y: np.ndarray, scoring: str) -> np.ndarray:
    """Weigh rows so that their mean error is 1 - accuracy, or 1 - balanced accuracy."""
    require_choice("scoring", scoring, ("auto", "accuracy", "balanced_accuracy"))
    counts = Y.sum(axis=0)
    sizes = np.maximum(counts, _MIN_CLASS_ROWS)
    skewed = counts.sum() == len(Y) and sizes.max() >= _SKEW * sizes[counts > 0].min()
    if scoring == "balanced_accuracy" or (scoring == "auto" and skewed):
        return 1 / sizes[Y.argmax(axis=1)]
    return np.ones(len(Y))
