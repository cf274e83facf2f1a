"""Rows unlike any in training: empty, in another language, on another subject or out of range."""

from typing import Self

import numpy as np

from kinlearn.core.state import Stateful
from kinlearn.data.schema import Rows
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.training import Training

_ODD_WORDS, _ODD_SUBJECT = 0.01, 0.02  # the shares of training rows that each test would stop
_RARE = 0.02  # an unusual cell that more training rows had than this is normal after all


class Familiarity(Stateful):
    """How like the training texts a text must be.

    Attributes
    ----------
    least_known_ : dict
        By text column, the share of its words that must be known.
    subjects_ : ndarray of shape (n_subjects, n_dimensions) or None
        The mean direction of each label's sentence vectors, and of those without a label.
    least_likeness_ : float
        The cosine that a text must have with one of those.
    """

    _tag = "familiarity"
    _saved = ("least_known_", "subjects_", "least_likeness_")

    def fit(self, training: Training, vectors: np.ndarray | None) -> Self:
        """Set each limit where it stops only a few training rows, had they been left out."""
        columns = training.columns
        texts = zip(
            columns.schema_.of_kind("text"), columns.vectorizers_, training.texts, strict=True
        )
        self.least_known_ = {
            name: float(np.quantile(vectorizer.held_out_shares(cells), _ODD_WORDS, method="lower"))
            for name, vectorizer, cells in texts
        }
        self.subjects_, self.least_likeness_ = None, 0.0
        if vectors is not None and not training.scant:
            members = np.c_[training.Y, ~training.Y.any(axis=1)]
            likeness = [
                _likeness(vectors[held], _directions(vectors[rest], members[rest]))
                for rest, held in training.folds.splits()
            ]
            self.subjects_ = _directions(vectors, members)
            self.least_likeness_ = float(np.quantile(np.concatenate(likeness), _ODD_SUBJECT))
        return self

    def strange_texts(self, columns: ColumnEncoder, rows: Rows) -> np.ndarray:
        """Return which rows have a text with too few known words, or far from every subject."""
        strange = np.zeros(len(rows), dtype=bool)
        for name, least in self.least_known_.items():
            filled = np.fromiter(map(bool, rows.cells[name]), bool, len(rows))
            strange |= filled & (columns.known(rows, name) < least)
        if self.subjects_ is not None:
            strange |= _likeness(rows.cache["vectors"], self.subjects_) < self.least_likeness_
        return strange


def unfamiliar(columns: ColumnEncoder, familiarity: Familiarity | None, rows: Rows) -> np.ndarray:
    """Return which rows are unlike the training rows; the model must have scored them already."""
    strange = (
        np.zeros(len(rows), dtype=bool)
        if familiarity is None
        else familiarity.strange_texts(columns, rows)
    )
    empty = np.zeros(len(rows), dtype=int)
    for (name, what), found in columns.unusual(rows).items():
        if what == "foreign":
            found = found & (columns.known(rows, name) == 0)
            empty += found
        else:
            empty += found & (what == "absent")
        if columns.usual_ is not None and columns.usual_.get((name, what), 0) < _RARE:
            strange |= found
    return strange | (empty == len(columns.names_))


def _directions(vectors: np.ndarray, members: np.ndarray) -> np.ndarray:
    sums = members.T.astype(np.float32) @ vectors
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)


def _likeness(vectors: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    return (vectors @ subjects.T).max(axis=1)
