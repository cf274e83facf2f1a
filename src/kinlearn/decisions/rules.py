"""From probabilities to labels: one rule per measure, tuned on held-out rows."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse

from kinlearn.core.errors import InputError, require_choice
from kinlearn.core.shortlists import Matrix, Shortlists, as_dense, marks
from kinlearn.core.state import Stateful
from kinlearn.data.labels import LabelCodec
from kinlearn.decisions.label_sets import common_sets, prefer_common_sets, set_bonuses
from kinlearn.decisions.precision import PrecisionRecord, confidence

MEASURES = ("micro_f1", "exact_match", "macro_f1")
_MOST_TUNING_ROWS = 20_000
_RECALL_LEVELS = np.linspace(0, 1, 101)


class DecisionRules(Stateful):
    """Turns probabilities into labels; sparse probabilities give sparse decisions.

    Attributes
    ----------
    cutoffs_ : dict of ndarray of shape (n_labels,)
        For each of `MEASURES`, the probability from which a label is given.
    sets_, bonuses_ : ndarray
        Common label sets, and the log of how much more often each occurs than it would if labels
        were independent. The exact-match rule prefers them accordingly.
    needs_label_ : bool
        Whether every training row had a label, so that every prediction gets one.
    gains_ : ndarray of shape (n_labels,) or None
        With one class per row, the macro-F1 rule gives the class with the highest gain times its
        probability's lead over its cut-off.
    label_weights_ : ndarray of shape (n_labels,) or None
    records_ : dict of PrecisionRecord
        How often each rule's held-out answers were wholly right.
    recalls_ : ndarray of shape (101, n_labels) or None
        The percentiles of each label's probability on the held-out rows that have it.
    """

    _tag = "decisions"
    _saved = (
        *("cutoffs_", "sets_", "bonuses_", "needs_label_"),
        *("gains_", "label_weights_", "records_", "recalls_"),
    )

    def __init__(
        self, optimize: str = "micro_f1", exclusive: bool = False, targets: np.ndarray | None = None
    ) -> None:
        self.optimize = optimize
        self.exclusive = exclusive
        self.targets = targets  # for each label, its column, if each column has one class per row

    def fit(
        self,
        Y: Matrix,
        held_out: np.ndarray,
        P: Matrix,
        weights: np.ndarray,
        tune: bool = True,
        label_weights: np.ndarray | None = None,
        units: np.ndarray | None = None,
    ) -> Self:
        """Tune on the probabilities `P` of the rows `held_out` of the training labels `Y`.

        Rows of one of the `units`, such as copies, count as one piece of evidence.
        """
        self.label_weights_, self.needs_label_ = label_weights, bool(Y.sum(axis=1).all())
        step = 1 + len(held_out) // _MOST_TUNING_ROWS
        P, rows = P[::step], held_out[::step]
        truth, weights = Y[rows], weights[rows]
        self.cutoffs_ = {measure: np.full(Y.shape[1], 0.5) for measure in MEASURES}
        self.sets_, self.bonuses_ = as_dense(Y[:0]), np.zeros(1)
        self.gains_: np.ndarray | None = None
        listed = Shortlists.of(P)
        hits = listed.pick(truth)
        missed = truth.sum(axis=0) - listed.totals(hits).astype(int)  # off the shortlists
        if tune and len(rows):
            # Scoring against the mean of truth and probability steadies a rule when rows are few.
            expected = (hits + listed.values) / 2 * weights[:, None]
            support = listed.totals(expected) + missed
            if self.exclusive:
                rule = _macro_rule(listed, expected, support, weights)
                self.cutoffs_["macro_f1"], self.gains_ = rule
            else:
                self._tune_cutoffs(listed, expected, support, weights)
                if listed.dense:  # among thousands of labels, hardly a set comes twice
                    self.sets_ = common_sets(Y)
                    self.bonuses_ = set_bonuses(self.sets_, P, truth, weights)
        self.recalls_: Matrix | None = _recall_cutoffs(listed, hits, missed)
        evidence = evidence_of(weights, rows if units is None else units[rows])
        self.records_ = {}
        for measure in MEASURES:
            chosen = self.decide(P, measure)
            sureness = self.sureness(P, chosen)
            self.records_[measure] = PrecisionRecord().fit(truth, chosen, sureness, evidence)
        return self

    def add_labels(self, n_new: int, order: np.ndarray) -> None:
        """Append labels with the usual cut-off, and then put all labels in this `order`."""

        def widen(values: Any, mode: Any = "constant") -> Any:
            if values is None:
                return None
            return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, n_new)], mode)[..., order]

        self.cutoffs_ = {name: widen(cutoffs, "median") for name, cutoffs in self.cutoffs_.items()}
        self.gains_, self.label_weights_ = (
            widen(self.gains_, "median"),
            widen(self.label_weights_, "median"),
        )
        self.sets_, self.recalls_ = widen(self.sets_), widen(self.recalls_)
        for record in self.records_.values():
            record.majority_ = widen(record.majority_)

    def decide(
        self,
        P: Matrix,
        optimize: str | None = None,
        top_k: int | None = None,
        threshold: float | None = None,
    ) -> Matrix:
        """Return the boolean rows x labels decisions; see `Classifier.predict`."""
        optimize = optimize or self.optimize
        require_choice("optimize", optimize, MEASURES)
        if top_k is not None or threshold is not None:
            listed = Shortlists.of(P)
            return listed.matrix(_manual(listed, top_k, threshold))
        listed = Shortlists.of(self.weighted(P))
        P, cutoffs = listed.values, self.cutoffs_[optimize]
        if self.exclusive:
            if optimize == "macro_f1" and self.gains_ is not None:
                P = (P - cutoffs[listed.labels]) * self.gains_[listed.labels]
            return listed.matrix(_top(P, 1))
        if self.targets is not None:
            owners = (self.targets == target for target in np.unique(self.targets))
            return np.logical_or.reduce([_top(np.where(own, P, -1), 1) for own in owners])
        chosen = cutoffs[listed.labels] <= P
        if self.needs_label_:
            chosen = force_label(chosen, P)
        if optimize == "exact_match":
            chosen = prefer_common_sets(P, chosen, self.sets_, self.bonuses_)
        return listed.matrix(chosen)

    def sureness(self, P: Matrix, chosen: Matrix) -> np.ndarray:
        """Return the probability that each row's answer is wholly right."""
        listed = Shortlists.of(P)
        return confidence(listed.values, listed.pick(chosen), self.exclusive)

    def overrule(self, P: Matrix, chosen: Matrix, cutoffs: dict[int, float]) -> Matrix:
        """Give each of some labels, by position, exactly where it reaches a cut-off of its own."""
        listed, places = Shortlists.of(P), np.array(list(cutoffs))
        own, given = as_dense(P[:, places]), listed.pick(chosen)
        reached, free = own >= list(cutoffs.values()), ~np.isin(listed.labels, places)
        # These labels get columns of their own, since they may be off a row's shortlist.
        picks = np.c_[given & free, reached]
        if self.exclusive:
            ranks = np.where(free, listed.values + given, -3), np.where(reached, 3 + own, own - 2)
            picks = _top(np.hstack(ranks), 1)
        labels = np.c_[listed.labels, np.tile(places, (len(listed.labels), 1))]
        found = marks(picks.nonzero()[0], np.broadcast_to(labels, picks.shape)[picks], P.shape)
        return found.toarray() if listed.dense else found

    def cutoff_for_recall(self, label: int, recall: float) -> float:
        """Return the probability that this share of a label's held-out rows reached."""
        if not 0 < recall <= 1:
            raise InputError(f"min_recall must be above 0 and at most 1; got {recall}.")
        if self.recalls_ is None:
            raise InputError("This model keeps no record of recall. Train it again for min_recall.")
        return float(self.recalls_[int(100 * (1 - recall) + 1e-9), label]) * (1 - 1e-6)

    def _tune_cutoffs(
        self, listed: Shortlists, expected: np.ndarray, support: np.ndarray, weights: np.ndarray
    ) -> None:
        entries = listed.values, expected, np.broadcast_to(weights[:, None], expected.shape)
        likely = listed.values > 0.01
        pooled = _best_f1(support.sum(), *(own[likely] for own in entries))
        by_label = zip(listed.by_label(*entries), support, strict=True)
        each = [_best_f1(total, *own) for own, total in by_label]
        # With calibrated probabilities, the best cut-off for F1 is half the best F1. One label's
        # best F1 is a maximum over few rows and so too high, hence a little under half.
        self.cutoffs_["micro_f1"][:] = max(pooled / 2, 0.05)
        self.cutoffs_["macro_f1"][:] = (np.array(each) * 0.43).clip(0.04)

    def weighted(self, P: Matrix) -> Matrix:
        """Return the probabilities if each label were `label_weights_` times as common."""
        if self.label_weights_ is None:
            return P
        listed = Shortlists.of(P)
        raised = listed.values * self.label_weights_[listed.labels]
        whole = raised.sum(axis=1, keepdims=True) if self.exclusive else raised + 1 - listed.values
        return listed.matrix(raised / whole)


def label_weights(class_weight: Any, labels: LabelCodec, Y: Matrix) -> np.ndarray | None:
    """Return what an estimator's `class_weight` means for each label."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        counts, n_rows = Y.sum(axis=0).clip(1), Y.shape[0]
        return (n_rows - counts).clip(1) / counts if labels.multilabel_ else n_rows / counts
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


def _manual(listed: Shortlists, top_k: int | None, threshold: float | None) -> np.ndarray:
    if top_k is not None and (not isinstance(top_k, Integral) or top_k < 1):
        raise InputError(f"top_k must be a whole number from 1 up; got {top_k!r}.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"threshold must be between 0 and 1; got {threshold!r}.")
    P = listed.values
    if min(top_k or 0, listed.n_labels) > P.shape[1]:
        raise InputError(f"This model ranks {P.shape[1]} labels for a row; top_k is {top_k}.")
    return _top(P, top_k or P.shape[1]) & ((threshold or 0) <= P)


def _top(P: np.ndarray, k: int) -> np.ndarray:
    """Mark each row's k highest entries; of equal ones, the first."""
    if k == 1:
        return np.arange(P.shape[1]) == P.argmax(axis=1)[:, None]
    k = min(k, P.shape[1])
    lowest = np.partition(P, -k, axis=1)[:, -k, None]
    chosen = lowest <= P
    tied = np.flatnonzero(chosen.sum(axis=1) > k)
    above, level = P[tied] > lowest[tied], P[tied] == lowest[tied]
    chosen[tied] = above | level & (level.cumsum(axis=1) <= k - above.sum(axis=1, keepdims=True))
    return chosen


def _macro_rule(
    listed: Shortlists, expected: np.ndarray, support: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each class's cut-off and gain, at which no row could raise macro-F1 by moving.

    Giving a row of probability p to a class changes its F1 by (2p - F1) / (true + given rows).
    """
    cutoffs, gains = np.zeros(len(support)), 1 / (2 * support + 1)
    for _ in range(15):
        chosen = _top((listed.values - cutoffs[listed.labels]) * gains[listed.labels], 1)
        sizes = support + listed.totals(weights[:, None] * chosen) + 1
        cutoffs, gains = (
            (cutoffs + listed.totals(expected * chosen) / sizes) / 2,
            (gains + 1 / sizes) / 2,
        )
    return cutoffs, gains


def _recall_cutoffs(listed: Shortlists, hits: np.ndarray, missed: np.ndarray) -> Matrix:
    """Return `DecisionRules.recalls_`, given how many of each label's rows were off the lists."""
    levels = np.zeros((len(_RECALL_LEVELS), listed.n_labels), dtype=np.float32)
    for label, (chances, has) in enumerate(listed.by_label(listed.values, hits)):
        # With a zero added, a new row of the label passes a percentile at least that often.
        own = np.sort(np.append(chances[has], np.zeros(1 + missed[label])))
        levels[:, label] = own[(_RECALL_LEVELS * len(own)).astype(int).clip(max=len(own) - 1)]
    return levels if listed.dense else sparse.csr_array(levels)


def evidence_of(weights: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Scale the rows' weights to add up to the effective number of independent rows."""
    totals = np.bincount(units, weights)
    return weights * (totals.sum() / max(totals @ totals, 1e-9))


def _best_f1(support: float, P: np.ndarray, hits: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(-P)
    return float((2 * hits[order].cumsum() / (support + weights[order].cumsum())).max(initial=0))
