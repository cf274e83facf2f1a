"""The one source of folds: stratified or by time, with related rows together, in any row order."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kinlearn.core.errors import InputError
from kinlearn.core.shortlists import Matrix
from kinlearn.data.copies import hash_values

N_FOLDS = 5


class Folds(NamedTuple):
    """Which rows are held out together."""

    numbers: np.ndarray  # each row's fold: 0, 1, ...
    units: np.ndarray  # a group, or a row with its copies, is one unit and lies in one fold
    n_scored: int  # only so many folds may give held-out scores; by time, fold 0, the latest rows

    def take(self, rows: np.ndarray) -> "Folds":
        """Return the folds of some rows."""
        return Folds(self.numbers[rows], self.units[rows], self.n_scored)

    def splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the held-out rows of each scored fold."""
        for held in (self.numbers == number for number in range(self.n_scored)):
            if held.any() and not held.all():
                yield np.flatnonzero(~held), np.flatnonzero(held)


def content_order(prints: np.ndarray, Y: Matrix, *others: Any) -> np.ndarray:
    """Return a shuffle of the rows that their content alone decides, whatever order they came in.

    `prints` are the rows' fingerprints, and `others` more columns, such as groups, or None.
    """
    rng, (rows, labels) = np.random.default_rng(0), Y.nonzero()
    keys = [np.bincount(rows, rng.random((Y.shape[1],))[labels], Y.shape[0]), prints]
    keys = [hash_values(np.asarray(c).astype(str)) for c in others if c is not None] + keys
    return np.lexsort(keys)[rng.permutation(Y.shape[0])]


def deal_folds(
    Y: Matrix,
    units: np.ndarray,
    rng: np.random.Generator,
    times: np.ndarray | None = None,
    n_folds: int = N_FOLDS,
) -> Folds:
    """Spread every label evenly over the folds, or with `times` cut them from latest to earliest.

    Units are sorted by their rarest label and dealt out in turn, so there are fewer folds if
    there are fewer units. By time, a unit counts as of its earliest row.
    """
    sizes = np.bincount(units)
    if times is not None:
        first = pd.Series(times).groupby(units).transform("min")
        later = (len(units) - first.rank(method="max").to_numpy()).astype(np.intp)
        numbers = np.unique(later * n_folds // len(units), return_inverse=True)[1]
        if not numbers.any():
            raise InputError("Too few rows are earlier than the others to validate by time.")
        return Folds(numbers, units, 1)
    rarity = _rarest_labels(Y)
    strata = np.full(len(sizes), rarity.max())
    np.minimum.at(strata, units, rarity)
    order = np.lexsort((rng.random(len(sizes)), -sizes, strata))
    numbers = np.empty(len(sizes), dtype=np.intp)
    numbers[order] = np.arange(len(sizes)) % n_folds
    return Folds(numbers[units], units, min(n_folds, len(sizes)))


def sample_rows(Y: Matrix, size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `size` rows evenly along the rarest labels, so that every label keeps its share."""
    if Y.shape[0] <= size:
        return np.arange(Y.shape[0])
    order = np.lexsort((rng.random(Y.shape[0]), _rarest_labels(Y)))
    return np.sort(order[np.linspace(0, Y.shape[0] - 1, size).astype(int)])


def group_codes(groups: np.ndarray) -> np.ndarray:
    """Number the groups from 0. A row without a group, or with an empty one, stands alone."""
    codes, names = pd.factorize(groups)
    alone = (codes < 0) | np.array([name == "" for name in names] + [True])[codes]
    return pd.factorize(np.where(alone, -1 - np.arange(len(codes)), codes))[0]


def _rarest_labels(Y: Matrix) -> np.ndarray:
    """Return the rank of each row's rarest label; rows without one come last."""
    ranks, (rows, labels) = np.argsort(np.argsort(Y.sum(axis=0), kind="stable")), Y.nonzero()
    rarest = np.full(Y.shape[0], Y.shape[1])
    np.minimum.at(rarest, rows, ranks[labels])
    return rarest
