"""From probabilities to labels: one rule per measure, tuned on held-out rows."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.special import logit

from kinlearn.core.errors import InputError, require_choice
from kinlearn.core.scores import ratio
from kinlearn.core.state import Stateful
from kinlearn.data.labels import LabelCodec

MEASURES = ("micro_f1", "exact_match", "macro_f1")
_MOST_SETS = 300
_MOST_TUNING_ROWS = 20_000
_SET_SMOOTHING = 2.0  # imaginary rows that pull a set's bonus towards zero
_PRECISION_CUTS = np.r_[np.arange(0, 0.99, 0.005), 1 - np.geomspace(0.01, 1e-5, 20)]


class DecisionRules(Stateful):
    """Turns probabilities into labels.

    Attributes
    ----------
    cutoffs_ : dict of ndarray of shape (n_labels,)
        For each of `MEASURES`, the probability from which a label is given.
    sets_, bonuses_ : ndarray
        Common label sets, and the log of how much more often each occurs than it would if labels
        were independent. The exact-match rule prefers them accordingly.
    needs_label_ : bool
        Whether every training row had a label, so that every prediction gets one.
    precisions_ : ndarray
        Held-out precision at each of a ladder of cut-offs.
    """

    _tag = "decisions"
    _saved = ("cutoffs_", "sets_", "bonuses_", "needs_label_", "precisions_", "label_weights_")

    def __init__(self, optimize: str = "micro_f1", exclusive: bool = False) -> None:
        self.optimize = optimize
        self.exclusive = exclusive

    def fit(
        self,
        Y: np.ndarray,
        held_out: np.ndarray,
        P: np.ndarray,
        weights: np.ndarray,
        tune: bool = True,
        label_weights: np.ndarray | None = None,
    ) -> Self:
        """Tune on the probabilities `P` of the rows `held_out` of the training labels `Y`."""
        self.label_weights_ = label_weights
        self.needs_label_ = bool(Y.any(axis=1).all())
        step = 1 + len(held_out) // _MOST_TUNING_ROWS
        P, truth, weights = P[::step], Y[held_out[::step]], weights[held_out[::step]]
        self.precisions_ = _precision_ladder(P, truth, weights)
        self.cutoffs_ = {measure: np.full(Y.shape[1], 0.5) for measure in MEASURES}
        self.sets_, self.bonuses_ = Y[:0], np.zeros(1)
        if self.exclusive or not (tune and len(P)):
            return self

        # Scoring against the mean of truth and probability steadies a rule when rows are few.
        expected = (truth + P) / 2 * weights[:, None]
        row_weights = np.broadcast_to(weights[:, None], P.shape)
        likely = P > 0.01
        pooled = _best_f1(P[likely], expected[likely], row_weights[likely], expected.sum())
        each = [_best_f1(p, e, weights, e.sum()) for p, e in zip(P.T, expected.T, strict=True)]
        # With calibrated probabilities, the best cut-off for F1 is half the best F1. One label's
        # best F1 is a maximum over few rows and so too high, hence a little under half.
        self.cutoffs_["micro_f1"][:] = max(pooled / 2, 0.05)
        self.cutoffs_["macro_f1"][:] = (np.array(each) * 0.43).clip(0.04)
        self.sets_ = _common_sets(Y)
        self.bonuses_ = _set_bonuses(self.sets_, P, truth, weights)
        return self

    def cut_above(self, threshold: float, n_labels: int, needs_label: bool) -> Self:
        """Give every label whose probability passes `threshold`, and promise no precision."""
        self.label_weights_ = None
        self.needs_label_, self.precisions_ = needs_label, np.zeros(len(_PRECISION_CUTS))
        self.cutoffs_ = {m: np.full(n_labels, np.nextafter(threshold, 1)) for m in MEASURES}
        self.sets_, self.bonuses_ = np.zeros((0, n_labels), dtype=bool), np.zeros(1)
        return self

    def add_labels(self, n_new: int, order: np.ndarray) -> None:
        """Append labels with the usual cut-off, and then put all labels in this `order`."""
        self.cutoffs_ = {
            measure: np.pad(cutoffs, (0, n_new), "median")[order]
            for measure, cutoffs in self.cutoffs_.items()
        }
        self.sets_ = np.pad(self.sets_, ((0, 0), (0, n_new)))[:, order]

    def decide(
        self,
        P: np.ndarray,
        optimize: str | None = None,
        top_k: int | None = None,
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> np.ndarray:
        """Return the boolean rows x labels decisions; see `BranchedClassifier.predict`."""
        optimize = optimize or self.optimize
        require_choice("optimize", optimize, MEASURES)
        if top_k is not None or threshold is not None:
            chosen = _manual(P, top_k, threshold)
        elif self.exclusive:
            return _top(self._weighted(P), 1)
        else:
            P = self._weighted(P)
            chosen = self.cutoffs_[optimize] <= P
            if self.needs_label_:
                chosen = force_label(chosen, P)
            if optimize == "exact_match":
                chosen = self._prefer_common_sets(P, chosen)
        return chosen if min_precision is None else chosen & (self.cutoff_for(min_precision) <= P)

    def cutoff_for(self, min_precision: float) -> float:
        """Return the lowest probability from which labels were that precise on held-out rows."""
        if not 0 < min_precision <= 1:
            raise InputError(f"min_precision must be above 0 and at most 1; got {min_precision}.")
        return float(_PRECISION_CUTS[self.precisions_ >= min_precision].min(initial=np.inf))

    def needs_review(
        self, P: np.ndarray, min_precision: float, optimize: str | None = None
    ) -> np.ndarray:
        """Return which rows have a likely label that is too uncertain for `min_precision`."""
        return (self.decide(P, optimize) & (self.cutoff_for(min_precision) > P)).any(axis=1)

    def _weighted(self, P: np.ndarray) -> np.ndarray:
        """Return the probabilities if each label were `label_weights_` times as common."""
        if self.label_weights_ is None:
            return P
        raised = P * self.label_weights_
        return raised / (raised.sum(axis=1, keepdims=True) if self.exclusive else raised + 1 - P)

    def _prefer_common_sets(self, P: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        if not len(self.sets_):
            return chosen
        logits = logit(P)
        merits = logits @ self.sets_.T + self.bonuses_[:-1]
        best = merits.argmax(axis=1)
        own = (logits * chosen).sum(axis=1) + self.bonuses_[-1]
        keep = (own > merits.max(axis=1)) & (_set_numbers(self.sets_, chosen) == len(self.sets_))
        return np.where(keep[:, None], chosen, self.sets_[best])


def label_weights(class_weight: Any, labels: LabelCodec, Y: np.ndarray) -> np.ndarray | None:
    """Return what an estimator's `class_weight` means for each label."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        counts = Y.sum(axis=0).clip(1)
        return (len(Y) - counts).clip(1) / counts if labels.multilabel_ else len(Y) / counts
    if not isinstance(class_weight, dict) or not all(
        isinstance(weight, Real) and 0 < float(weight) < np.inf for weight in class_weight.values()
    ):
        raise InputError(
            f"class_weight must be 'balanced' or a dict of positive numbers; got {class_weight!r}."
        )
    weights = np.ones(Y.shape[1])
    weights[labels.places(class_weight)] = list(class_weight.values())
    return weights


def force_label(chosen: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Give each row that has no label its best one."""
    return chosen | (_top(scores, 1) & ~chosen.any(axis=1, keepdims=True))


def commonest_answer(Y: np.ndarray) -> np.ndarray:
    """Return the row of `Y` that occurs most often."""
    _, firsts, counts = np.unique(_keys(Y), return_index=True, return_counts=True)
    return Y[firsts[counts.argmax()]]


def _manual(P: np.ndarray, top_k: int | None, threshold: float | None) -> np.ndarray:
    if top_k is not None and (not isinstance(top_k, Integral) or top_k < 1):
        raise InputError(f"top_k must be a whole number from 1 up; got {top_k!r}.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"threshold must be between 0 and 1; got {threshold!r}.")
    return _top(P, top_k or P.shape[1]) & ((threshold or 0) <= P)


def _top(P: np.ndarray, k: int) -> np.ndarray:
    chosen = np.zeros(P.shape, dtype=bool)
    best = P.argmax(axis=1)[:, None] if k == 1 else np.argsort(-P, axis=1, kind="stable")[:, :k]
    np.put_along_axis(chosen, best, True, axis=1)
    return chosen


def _best_f1(P: np.ndarray, hits: np.ndarray, weights: np.ndarray, support: float) -> float:
    order = np.argsort(-P)
    return float((2 * hits[order].cumsum() / (support + weights[order].cumsum())).max(initial=0))


def _precision_ladder(P: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rungs = np.searchsorted(_PRECISION_CUTS, P.ravel(), side="right") - 1

    def from_the_top(counted: np.ndarray) -> np.ndarray:
        amounts = (counted * weights[:, None]).ravel()
        return np.bincount(rungs, amounts, len(_PRECISION_CUTS))[::-1].cumsum()[::-1]

    # One imaginary mistake keeps a lucky handful of rows from promising too much.
    return ratio(from_the_top(truth), from_the_top(np.ones_like(truth)) + 1)


def _keys(Y: np.ndarray) -> np.ndarray:
    packed = np.ascontiguousarray(np.packbits(Y, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def _common_sets(Y: np.ndarray) -> np.ndarray:
    _, firsts, counts = np.unique(_keys(Y), return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_SETS]
    return Y[firsts[order[counts[order] > 1]]]


def _set_numbers(sets: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Each row's place in `sets`, or len(sets) if it is not there."""
    places = {key: place for place, key in enumerate(_keys(sets).tolist())}
    return np.array([places.get(key, len(sets)) for key in _keys(Y).tolist()])


def _set_bonuses(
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
