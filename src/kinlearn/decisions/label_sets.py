"""The exact-match rule's preference for sets of labels that often come together."""

import numpy as np
from scipy.special import logit

from kinlearn.data.labels import answer_keys

_MOST_SETS = 300
_SET_SMOOTHING = 2.0  # imaginary rows that pull a set's bonus towards zero


def prefer_common_sets(
    P: np.ndarray, chosen: np.ndarray, sets: np.ndarray, bonuses: np.ndarray
) -> np.ndarray:
    """Replace each answer by a common set, if that has more merit with its bonus."""
    if not len(sets):
        return chosen
    logits = logit(P)
    merits = logits @ sets.T + bonuses[:-1]
    own = (logits * chosen).sum(axis=1) + bonuses[-1]
    keep = (own > merits.max(axis=1)) & (_set_numbers(sets, chosen) == len(sets))
    return np.where(keep[:, None], chosen, sets[merits.argmax(axis=1)])


def common_sets(Y: np.ndarray) -> np.ndarray:
    """Return the label sets that occur more than once, commonest first."""
    _, firsts, counts = np.unique(answer_keys(Y), return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_SETS]
    return Y[firsts[order[counts[order] > 1]]]


def _set_numbers(sets: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Each row's place in `sets`, or len(sets) if it is not there."""
    places = {key: place for place, key in enumerate(answer_keys(sets).tolist())}
    return np.array([places.get(key, len(sets)) for key in answer_keys(Y).tolist()])


def set_bonuses(
    sets: np.ndarray, P: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fit a bonus per set, and a last one for all other sets, by iterative scaling."""
    chances = np.exp(logit(P) @ sets.T + np.log1p(-P).sum(axis=1, keepdims=True))
    chances = np.c_[chances, (1 - chances.sum(axis=1)).clip(1e-9)]
    observed = np.bincount(_set_numbers(sets, truth), weights, len(sets) + 1)
    factors = np.ones(len(sets) + 1)
    for _ in range(10):
        expected = (weights / (chances @ factors)) @ chances
        factors = (observed + _SET_SMOOTHING) / (expected + _SET_SMOOTHING)
    return np.log(factors)
