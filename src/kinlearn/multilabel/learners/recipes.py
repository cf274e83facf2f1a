"""SVMs in which each label leans on the features that go with it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.lanes import as_lanes, lane_bits, load, maximum, splat, store, zero_lanes
from kinlearn.core.products import fetch_ahead
from kinlearn.multilabel.learners.svm import fit_svms


class Recipe(NamedTuple):
    """How some SVMs are regularised."""

    cost: float
    balance: float  # a positive row costs (negatives / positives) ** balance times more
    smoothing: float  # imaginary rows that pull a feature's odds towards the label's own
    floor: float  # the emphasis of a feature that says nothing about the label
    against: bool  # whether a feature that speaks against the label is emphasised
    leaning: float = 1.0  # how much of its squared log odds a feature's emphasis gains


def fit_recipes(
    X: sparse.csr_array,
    Y: np.ndarray,
    weights: np.ndarray,
    recipes: Sequence[Recipe],
    seed: int,
    epochs: int,
    freedom: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return `fit_svms`' weights and intercepts, with one lane for each recipe and label.

    Rows that weigh nothing are left out. `freedom` multiplies each feature's emphasis.
    """
    each = Recipe(*np.array(recipes, dtype=np.float32).T.repeat(Y.shape[1], axis=1)[:, None])
    Y = np.tile(Y, len(recipes))
    positives = as_lanes(Y * weights[:, None])
    rates = (positives.sum(axis=0, keepdims=True) + 0.5) / (weights.sum() + 1)
    emphasis, totals = zero_lanes(X.shape[1]), np.zeros(X.shape[1], dtype=np.float32)
    _count(X.data, X.indices, X.indptr, positives, weights, emphasis, totals)
    del positives
    smoothing, least = as_lanes(np.array(each.smoothing), 1), as_lanes(np.equal(each.against, 0))
    _to_odds(emphasis, totals, rates, smoothing, least)
    np.log(emphasis, out=emphasis)
    _to_emphasis(emphasis, as_lanes(np.array(each.floor)), as_lanes(np.array(each.leaning)))
    if freedom is not None:
        emphasis *= freedom[:, None]
    costs = np.where(Y, each.cost * (1 / rates[:, : Y.shape[1]] - 1) ** each.balance, each.cost)
    costs *= weights[:, None]
    return fit_svms(X, Y, costs, emphasis, seed, epochs)


@kernel
def _count(
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    positives: np.ndarray,
    weights: np.ndarray,
    hits: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Sum the weights of the rows that have each feature: those with each label, and all."""
    for row, weight in enumerate(weights):
        own, entries = (
            load(positives, row),
            range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])),
        )
        if weight:
            for at in entries:
                totals[np.uint64(features[at])] += weight * np.float32(values[at] > 0)
        if lane_bits(own):
            for at in entries:
                fetch_ahead(features, at, hits, 0)
                if values[at] > 0:
                    store(hits, features[at], load(hits, features[at]) + own)


@kernel
def _to_odds(
    hits: np.ndarray,
    totals: np.ndarray,
    rates: np.ndarray,
    smoothing: np.ndarray,
    least: np.ndarray,
) -> None:
    rate, extra = load(rates, 0), load(smoothing, 0)
    for feature, total in enumerate(totals):
        # Rows with the feature, as if the label were on in all rows, and as if it were off in all.
        own = load(hits, feature)
        on, off = own / rate, maximum(splat(total) - own, splat(0)) / (splat(1) - rate)
        store(hits, feature, maximum((on + extra) / (off + extra), load(least, 0)))


@kernel
def _to_emphasis(log_odds: np.ndarray, floor: np.ndarray, leaning: np.ndarray) -> None:
    for feature in range(len(log_odds)):
        own = load(log_odds, feature)
        store(log_odds, feature, load(floor, 0) + load(leaning, 0) * own * own)
