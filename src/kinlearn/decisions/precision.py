"""From which confidence a row's answer can be promised to be wholly right at some rate."""

from typing import Self

import numpy as np
from scipy.special import betaincinv, nbdtrik

from kinlearn.core.errors import InputError
from kinlearn.core.shortlists import same_rows
from kinlearn.core.state import Stateful
from kinlearn.data.labels import commonest_answer

RISK = 0.25  # of one bound, before the two allowances below
FLATTERY = 2  # mistakes; about so many are hidden by tuning the mix and the rules on these rows
_OVERRUN = 2  # a bound must hold this many square roots of the rows further down too
_RUNGS = 200
_OWN_DOUBT = 5  # an answered row is at most this many times as doubtful as the target allows


def confidence(P: np.ndarray, chosen: np.ndarray, exclusive: bool) -> np.ndarray:
    """Return the probability that each row's answer is wholly right."""
    return (P * chosen).sum(axis=1) if exclusive else np.where(chosen, P, 1 - P).prod(axis=1)


class PrecisionRecord(Stateful):
    """Lower confidence bounds on how often held-out answers were wholly right.

    If most rows have one answer, it gets a ladder of its own, so that it cannot cover for the
    others; and it must err at most half as often as always giving it would.

    Attributes
    ----------
    majority_ : ndarray of shape (n_labels,) or None
        That answer.
    ladders_ : list of ndarray of shape (2, n_rungs)
        Cut-offs in confidence, and the bound for the rows that reach each; last for `majority_`.
    floor_ : float
        The least precision that `majority_` is held to.
    """

    _tag = "precision"
    _saved = ("majority_", "ladders_", "floor_")

    def fit(
        self, true: np.ndarray, chosen: np.ndarray, sureness: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Learn from held-out rows, whose `weights` add up to the number of independent ones."""
        self.majority_, self.floor_ = None, 0.0
        if true.shape[0] and (share := same_rows(true, commonest_answer(true)).mean()) > 0.5:
            self.majority_, self.floor_ = commonest_answer(true), float(1 + share) / 2
        right, strata = same_rows(true, chosen), self._strata(chosen)
        self.ladders_ = [
            _ladder(sureness[rows], right[rows], weights[rows])
            for rows in (strata == number for number in range(1 + (self.majority_ is not None)))
        ]
        return self

    def cutoffs(self, min_precision: float) -> np.ndarray:
        """Return each ladder's lowest confidence that keeps the promise; infinity if none does."""
        if not 0 < min_precision <= 1:
            raise InputError(f"min_precision must be above 0 and at most 1; got {min_precision}.")
        targets = min_precision, max(min_precision, self.floor_)
        return np.array([_cutoff(*pair) for pair in zip(self.ladders_, targets, strict=False)])

    def too_doubtful(
        self, chosen: np.ndarray, sureness: np.ndarray, min_precision: float
    ) -> np.ndarray:
        """Return which answers cannot be promised."""
        return sureness < self.cutoffs(min_precision)[self._strata(chosen)]

    @property
    def best_(self) -> float:
        """The highest precision that can be promised for any rows."""
        tops = [ladder[1].max(initial=0) for ladder in self.ladders_]
        return float(max(tops[0], *(top * (top >= self.floor_) for top in tops[1:]), 0))

    def _strata(self, chosen: np.ndarray) -> np.ndarray:
        if self.majority_ is None:
            return np.zeros(chosen.shape[0], dtype=int)
        return same_rows(chosen, self.majority_).astype(int)


def lowest_cutoff(
    sureness: np.ndarray, right: np.ndarray, weights: np.ndarray, target: float
) -> float:
    """Return the lowest confidence from which these held-out answers keep a promise."""
    return _cutoff(_ladder(sureness, right, weights), target)


def rows_to_promise(min_precision: float) -> float:
    """Return how many answers in a row must be right to promise a precision."""
    if min_precision >= 1:
        return np.inf
    return float(np.ceil(nbdtrik(1 - RISK, FLATTERY + 1, 1 - min_precision) + 1))


def _cutoff(ladder: np.ndarray, target: float) -> float:
    cuts, bounds = ladder
    return max(cuts[bounds >= target].min(initial=np.inf), 1 - _OWN_DOUBT * (1 - target))


def _ladder(sureness: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return cut-offs, and a Clopper-Pearson bound for the rows at or above each.

    The lowest cut-off that passes tends to end a lucky run, which the overrun guards against.
    """
    order = np.argsort(sureness)
    cuts = np.unique(sureness[order][:: 1 + len(order) // _RUNGS])
    reached = len(order) - np.searchsorted(sureness[order], cuts)
    further = (reached + _OVERRUN * np.sqrt(reached)).astype(int).clip(max=len(order))
    hits, misses = (np.r_[0, (weights * kind)[order][::-1].cumsum()] for kind in (right, ~right))
    return np.stack([cuts, np.minimum(*(_bound(hits[n], misses[n]) for n in (reached, further)))])


def _bound(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    return betaincinv(hits + 1e-9, misses + FLATTERY + 1, RISK)
