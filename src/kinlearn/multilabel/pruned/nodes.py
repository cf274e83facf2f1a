"""One node's linear models: which of its children a row belongs to, given that it got here."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.products import large_entries
from kinlearn.multilabel.learners.recipes import Recipe, fit_recipes

_EPOCHS = 3
_NEVER = -9.0  # the score of a child without rows


class NodeRecipe(NamedTuple):
    """How one tree's nodes are fitted."""

    svms: Recipe
    negligible: float  # a weight that moves a score by less, for a typical value, is not stored


# The first suits noisy labels, and the second clean ones.
RECIPES = (
    NodeRecipe(Recipe(0.08, 0, 3, 1, False, leaning=1.0), 0.005),
    NodeRecipe(Recipe(1.0, 0, 3, 1, False, leaning=0.2), 0.01),
)


class Level(NamedTuple):
    """What the nodes of one level learn from."""

    X: sparse.csr_array
    weights: np.ndarray
    members: sparse.csr_array  # children x rows
    is_root: bool  # the root learns from every row, and any other node from its children's


def fit_nodes(
    level: Level, starts: np.ndarray, recipe: NodeRecipe, seed: int
) -> tuple[np.ndarray, ...]:
    """Fit the nodes whose children lie between `starts`.

    Returns the weights, the feature and the child of each, and the children's intercepts.
    """
    X, members = level.X, level.members
    slots, parts = np.full(X.shape[1], -1, dtype=np.int32), []
    least = recipe.negligible / np.sqrt(np.mean(np.r_[X.data[:100_000], 1] ** 2))
    for start, stop in pairwise(starts.tolist()):
        bounds, n_children = members.indptr[start : stop + 1], stop - start
        own = members.indices[bounds[0] : bounds[-1]]
        rows, places = np.arange(X.shape[0]), own
        local, features = X, np.arange(X.shape[1], dtype=np.int32)
        if not level.is_root:
            rows, places = np.unique(own, return_inverse=True)
            local, features = _compact(X[rows], slots)
        Y = np.zeros((len(rows), n_children), dtype=bool)
        Y[places, np.arange(n_children).repeat(np.diff(bounds))] = True
        found, offsets = fit_recipes(local, Y, level.weights[rows], [recipe.svms], seed, _EPOCHS)
        values, kept, children = large_entries(found, least)
        intercepts = np.where(Y.any(axis=0), offsets, _NEVER)
        parts.append((values, features[kept], start + children, intercepts))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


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
