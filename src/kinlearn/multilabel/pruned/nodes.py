"""One node's linear models: which of its children a row belongs to, given that it got here."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.multilabel.learners.svm import fit_svms

_EPOCHS = 3
_SMOOTHING = 3  # imaginary rows that pull a feature's odds towards the child's own
_NEVER = -9.0  # the score of a child without rows


class Recipe(NamedTuple):
    """How one tree's SVMs are regularised."""

    cost: float
    leaning: float  # how much of its squared log odds for a child a feature's emphasis gains
    negligible: float  # a weight that moves a score by less, for a typical value, is not stored


# The first suits noisy labels, and the second clean ones.
RECIPES = (Recipe(0.08, 1.0, 0.005), Recipe(1.0, 0.2, 0.01))


class Level(NamedTuple):
    """What the nodes of one level learn from."""

    X: sparse.csr_array
    weights: np.ndarray
    members: sparse.csr_array  # children x rows
    is_root: bool  # the root learns from every row, and any other node from its children's


def fit_nodes(
    level: Level, starts: np.ndarray, recipe: Recipe, seed: int
) -> tuple[sparse.csr_array, np.ndarray]:
    """Fit the nodes whose children lie between `starts`.

    Returns children x features weights, and the children's intercepts.
    """
    X, members = level.X, level.members
    slots, blocks, intercepts = np.full(X.shape[1], -1, dtype=np.int32), [], []
    least = recipe.negligible / np.sqrt(np.mean(np.r_[X.data[:100_000], 1] ** 2))
    for start, stop in pairwise(starts):
        bounds, n_children = members.indptr[start : stop + 1], stop - start
        own = members.indices[bounds[0] : bounds[-1]]
        rows = np.arange(X.shape[0]) if level.is_root else np.unique(own)
        Y = np.zeros((len(rows), n_children), dtype=bool)
        Y[np.searchsorted(rows, own), np.arange(n_children).repeat(np.diff(bounds))] = True
        local, features = _compact(X[rows], slots)
        found, offsets = _solve(local, Y, level.weights[rows], recipe, seed)
        children, kept = np.nonzero((np.abs(found) >= least).T)
        firsts = np.searchsorted(children, np.arange(n_children + 1)).astype(np.int32)
        parts = found[kept, children], features[kept], firsts
        blocks.append(sparse.csr_array(parts, shape=(n_children, X.shape[1])))
        intercepts.append(np.where(Y.any(axis=0), offsets, _NEVER))
    return sparse.vstack(blocks, format="csr"), np.concatenate(intercepts)


def _solve(
    X: sparse.csr_array, Y: np.ndarray, weights: np.ndarray, recipe: Recipe, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit SVMs in which each child leans on the features that go with it."""
    emphasis = np.zeros((X.shape[1], Y.shape[1]), dtype=np.float32)
    totals, rates = np.zeros(X.shape[1], np.float32), (Y.sum(axis=0) + 0.5) / (len(Y) + 1)
    _emphasise(X.data, X.indices, X.indptr, Y, rates, recipe.leaning, totals, emphasis)
    costs = np.broadcast_to(np.float32(recipe.cost) * weights[:, None], Y.shape).copy()
    return fit_svms(X, Y, costs, emphasis, seed, _EPOCHS)


def _compact(X: sparse.csr_array, slots: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Return `X`, which is used up, with only the columns that it has entries in, and those."""
    features = np.empty(min(X.nnz, X.shape[1]), dtype=np.int32)
    features = features[: _renumber(X.indices, slots, features)]
    slots[features] = -1
    return sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], len(features))), features


@kernel
def _renumber(columns: np.ndarray, slots: np.ndarray, features: np.ndarray) -> int:
    count = 0
    for at in range(len(columns)):
        if slots[columns[at]] < 0:
            slots[columns[at]], features[count] = count, columns[at]
            count += 1
        columns[at] = slots[columns[at]]
    return count


@kernel
def _emphasise(
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    Y: np.ndarray,
    rates: np.ndarray,
    leaning: float,
    totals: np.ndarray,
    emphasis: np.ndarray,
) -> None:
    """Count each child's rows with each feature in `emphasis`, and then turn them into that."""
    for row in range(len(Y)):
        for at in range(indptr[row], indptr[row + 1]):
            totals[features[at]] += values[at] > 0
        for child in range(len(rates)):
            if Y[row, child]:
                for at in range(indptr[row], indptr[row + 1]):
                    emphasis[features[at], child] += values[at] > 0
    for feature in range(len(totals)):
        for child, rate in enumerate(rates):
            hits, emphasis[feature, child] = emphasis[feature, child], 1
            if hits > rate * totals[feature]:
                on, off = hits / rate, (totals[feature] - hits) / (1 - rate)
                odds = (on + _SMOOTHING) / (off + _SMOOTHING)
                emphasis[feature, child] += leaning * np.log(odds) ** 2
