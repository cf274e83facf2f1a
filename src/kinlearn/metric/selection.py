"""Comparing metrics by their 3-NN error on held-out rows."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse

from kinlearn.core.errors import require_choice
from kinlearn.data.folds import Folds
from kinlearn.metric.factors import project
from kinlearn.metric.neighbors import NeighborIndex, vote

Name = TypeVar("Name")

# No further fold is used once this many rows are held out, unless there are fewer groups than that.
_ENOUGH_ROWS = 590
_MAX_HELD_OUT, _MAX_REFERENCES = 2000, 15_000  # per fold
_SKEW = 4  # classes are skewed if the largest is this many times the smallest
_MIN_CLASS_ROWS = 10  # a smaller class is weighted as if it had this many, or it would decide alone


class HeldOut:
    """Folds of the training rows, and the errors that metrics make on them.

    Attributes
    ----------
    folds : list of (training rows, held-out rows)
        Empty if no split leaves two classes to learn from.
    rows : ndarray
        The held-out rows, fold after fold.
    """

    def __init__(self, Y: np.ndarray, folds: Folds, scoring: str) -> None:
        self.folds: list[tuple[np.ndarray, np.ndarray]] = []
        self.rows = np.empty(0, dtype=int)
        enough = _ENOUGH_ROWS if len(np.unique(folds.units)) > _ENOUGH_ROWS else np.inf
        for train, test in folds.splits():
            train, test = train[:_MAX_REFERENCES], test[:_MAX_HELD_OUT]
            if len(self.rows) < enough and (Y[train] != Y[train[:1]]).any():
                self.folds.append((train, test))
                self.rows = np.append(self.rows, test)
        self._weights = row_weights(Y, scoring)[self.rows]
        self._weights /= self._weights.sum()
        self._true, self._labels = Y[self.rows], sparse.csr_array(Y)

    def neighbors(
        self, rows: np.ndarray, factors: Sequence[np.ndarray], k: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the held-out rows, their distances to their k nearest training rows, and those.

        `factors` holds one metric for each fold.
        """
        k, distances, found = min(k, *(len(train) for train, _ in self.folds)), [], []
        for (train, test), factor in zip(self.folds, factors, strict=True):
            index = NeighborIndex(project(rows[train], factor))
            lengths, places = index.query(project(rows[test], factor), k)
            distances.append(lengths)
            found.append(train[places])
        return self.rows, np.vstack(distances), np.vstack(found)

    def losses(self, rows: np.ndarray, factors: Sequence[np.ndarray]) -> np.ndarray:
        """Return 1 - F1 of each held-out row's 3-NN labels: for classes, 1 if it is wrong."""
        found = self.neighbors(rows, factors, 3)[2]
        tie_break = 1 - 1e-3 * np.arange(found.shape[1])
        votes = vote(found, np.broadcast_to(tie_break, found.shape), self._labels)
        predicted = (votes == votes.max(axis=1, keepdims=True)) | (votes > 0.5)
        hits = (self._true & predicted).sum(axis=1)
        return 1 - 2 * hits / (self._true.sum(axis=1) + predicted.sum(axis=1))

    def error(self, losses: np.ndarray) -> float:
        """Return the weighted mean of `losses`."""
        return float(self._weights @ losses)

    def choose(self, losses: dict[Name, np.ndarray], default: Name) -> Name:
        """Return the candidate of least error if it beats `default` by over a standard error."""
        best = min(losses, key=lambda name: self.error(losses[name]))
        gains = losses[default] - losses[best]
        gain = self.error(gains)
        # The margin denies a win by one row, which is just about one standard error.
        return best if gain > 1.05 * np.linalg.norm(self._weights * (gains - gain)) else default


def class_weights(Y: np.ndarray, scoring: str) -> np.ndarray:
    """Weigh each class so that the mean error is 1 - accuracy, or 1 - balanced accuracy."""
    require_choice("scoring", scoring, ("auto", "accuracy", "balanced_accuracy"))
    counts = Y.sum(axis=0)
    sizes = np.maximum(counts, _MIN_CLASS_ROWS)
    skewed = sizes.max() >= _SKEW * sizes.min()
    wanted = scoring == "balanced_accuracy" or (scoring == "auto" and skewed)
    return sizes.min() / sizes if wanted and counts.sum() == len(Y) else np.ones(len(counts))


def row_weights(Y: np.ndarray, scoring: str) -> np.ndarray:
    """Return the weight of each row's class; rows with several labels all weigh the same."""
    return class_weights(Y, scoring)[Y.argmax(axis=1)]
