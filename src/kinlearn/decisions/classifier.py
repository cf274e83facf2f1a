"""What every classifier does with its probabilities."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from kinlearn.core.errors import InputError
from kinlearn.core.memory import require_memory
from kinlearn.core.parallel import using_cores
from kinlearn.core.scores import base_rate_loss, label_scores, log_loss
from kinlearn.core.shortlists import Matrix, as_dense, only_rows, same_rows, widen
from kinlearn.core.state import Stateful
from kinlearn.data.labels import LabelCodec, commonest_answer, dense_labels
from kinlearn.data.schema import Rows
from kinlearn.data.taxonomy import Taxonomy
from kinlearn.decisions.familiarity import Familiarity, unfamiliar
from kinlearn.decisions.levels import LevelRecord
from kinlearn.decisions.precision import rows_to_promise
from kinlearn.decisions.rules import MEASURES, DecisionRules, evidence_of, label_weights
from kinlearn.features.columns import ReadsColumns
from kinlearn.features.drift import Drift
from kinlearn.features.training import Training

_BATCH_CELLS = 20_000_000  # rows x labels whose probabilities are held at once

ByLabel = Mapping[Any, float]


class Decided(NamedTuple):
    """A classifier's answers; the matrices are rows x labels."""

    chosen: Matrix
    probabilities: Matrix
    doubtful: np.ndarray  # rows withheld because `min_precision` cannot be promised
    unfamiliar: np.ndarray  # rows withheld because they are unlike the training rows
    partial: np.ndarray | None = None  # in a hierarchy, what can be promised of a withheld path

    @property
    def review(self) -> np.ndarray:
        """The rows that were withheld."""
        return self.doubtful | self.unfamiliar


class Classifier(ReadsColumns, Stateful, ABC):
    """A model that gives probabilities, with decision rules tuned on rows that it held out."""

    _saved: ClassVar[tuple[str, ...]] = (
        *("labels_", "decision_", "held_out_scores_", "guess_scores_", "n_held_out_"),
        *("held_out_losses_", "familiarity_", "levels_"),
    )

    optimize: str
    n_jobs: int | None
    class_weight: Any
    labels_: LabelCodec

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return rows x labels probabilities; with one class per row, each row sums to 1."""

    def unlisted(self, P: Matrix) -> np.ndarray:
        """Return each row's probability of any one label that `decide_sparse` left out of `P`."""
        return np.zeros(P.shape[0])

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of each label; with two classes, those of the second alone."""
        self._require_fitted()
        odds = logit(self.decision_.weighted(self.predict_proba(X)).clip(1e-15, 1 - 1e-15))
        odds = odds.astype(np.float32)  # as precise as the models are
        return odds[:, 1] if odds.shape[1] == 2 and not self.labels_.multilabel_ else odds

    @abstractmethod
    def transform(self, X: Any) -> np.ndarray:
        """Return rows whose Euclidean distances are the learned ones."""

    @abstractmethod
    def explain(self, X: Any) -> pd.DataFrame:
        """Return the row, label, term and contribution of what lies behind each predicted label."""

    def predict(
        self,
        X: Any,
        optimize: str | None = None,
        top_k: int | None = None,
        threshold: float | ByLabel | None = None,
        min_precision: float | None = None,
        min_recall: ByLabel | None = None,
    ) -> Any:
        """Return labels in the form that they had in training. Warns if the rows look unlike those.

        Parameters
        ----------
        optimize : {"micro_f1", "exact_match", "macro_f1"}, optional
            The tuned rule to use in place of the model's own.
        top_k, threshold : optional
            In place of a tuned rule: the k most probable labels, those at least this probable, or
            those that are both. A model of one class per row then answers in lists. A dict, as in
            ``{"bad": 0.1}``, sets the cut-offs of some labels and keeps the form of the answers.
        min_precision : float, optional
            Answer only rows that are wholly right at this rate; see `needs_review`. The others
            get no label, or the class None.
        min_recall : dict, optional
            As in ``{"bad": 0.8}``: the cut-off at which that share of the label's rows is found.
        """
        self._require_fitted()
        rows = self.columns_.read(X)
        drift, parts = Drift(), []
        paths: list[str | None] = []
        for batch in rows.batches(max(1, _BATCH_CELLS // len(self.classes_))):
            decided = self.decide_sparse(
                batch, optimize, top_k, threshold, min_precision, min_recall
            )
            chosen: Any = decided.chosen
            paths += [] if decided.partial is None else self.paths(decided)
            parts.append(chosen if batch is rows else sparse.csr_array(chosen))
            drift.add(self.columns_.drift(batch))
        drift.warn(self.columns_.usual_)
        if paths:
            return self.labels_.spread(np.array(paths, dtype=object), rows.index)
        chosen = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
        if not self.labels_.multilabel_ and not (
            top_k is None and isinstance(threshold, Mapping | None)
        ):
            return self.labels_.to_lists(chosen)
        return self.labels_.decode(chosen, rows.index)

    def predict_matrix(self, X: Any, *rule: Any, **settings: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict`'s answer as a boolean rows x labels matrix, and the probabilities."""
        self._require_fitted()
        decided = self.decide(rows := self.columns_.read(X), *rule, **settings)
        self.columns_.drift(rows).warn(self.columns_.usual_)
        return decided.chosen, decided.probabilities

    def needs_review(self, X: Any, min_precision: float = 0.95) -> np.ndarray:
        """Return which rows are too doubtful for `min_precision`, or unlike the training rows."""
        self._require_fitted()
        return self.decide_sparse(self.columns_.read(X), min_precision=min_precision).review

    def decide(self, rows: Rows, *rule: Any, **settings: Any) -> Decided:
        """Return all that `predict` works out, for rows that `columns_.read` gave."""
        decided = self.decide_sparse(rows, *rule, **settings)
        P = self._every_label(decided.probabilities)
        return decided._replace(chosen=as_dense(decided.chosen), probabilities=P)

    def decide_sparse(
        self,
        rows: Rows,
        optimize: str | None = None,
        top_k: int | None = None,
        threshold: float | ByLabel | None = None,
        min_precision: float | None = None,
        min_recall: ByLabel | None = None,
    ) -> Decided:
        """`decide`, with sparse matrices if the model scores only a shortlist for each row."""
        rules, measure = self.decision_, optimize or self.optimize
        by_label = dict(threshold) if isinstance(threshold, Mapping) else {}
        if not all(0 <= cut <= 1 for cut in by_label.values()):
            raise InputError(f"threshold must be between 0 and 1; got {by_label!r}.")
        cutoffs = (
            dict(zip(self.labels_.places(by_label), by_label.values(), strict=True))
            if by_label
            else {}
        )
        for name, recall in (min_recall or {}).items():
            [place] = self.labels_.places([name])
            cutoffs[place] = rules.cutoff_for_recall(place, recall)
        with using_cores(self.n_jobs):
            P = self._listed(rows)
        chosen = rules.decide(
            P, measure, top_k, None if isinstance(threshold, Mapping) else threshold
        )
        chosen = rules.overrule(P, chosen, cutoffs) if cutoffs else chosen
        if min_precision is None:
            return Decided(chosen, P, *np.zeros((2, len(rows)), dtype=bool))
        # Only the tuned rule has a record, so only its answers can be promised.
        tuned, record = rules.decide(P, measure), rules.records_[measure]
        doubtful = record.too_doubtful(tuned, rules.sureness(P, tuned), min_precision)
        doubtful |= (tuned > chosen).sum(axis=1) > 0
        if record.best_ < min_precision and not self.levels_:
            warnings.warn(self._why_none(min_precision, record.best_), stacklevel=4)
        strange = unfamiliar(self.columns_, self.familiarity_, rows)
        partial = None
        if (taxonomy := self.taxonomy_) and self.levels_:
            answers, cutoff = P.argmax(axis=1), record.cutoffs(min_precision)[0]
            depths = self.levels_.depths(taxonomy.sureness(P, answers), cutoff, min_precision)
            # A short path, promised in full, would be an answer that is not under review.
            depths = np.minimum(depths, [len(taxonomy.paths[at]) - 1 for at in answers])
            names = map(taxonomy.name, answers, depths * (doubtful & ~strange))
            partial = np.array(list(names), dtype=object)
        return Decided(only_rows(tuned, ~(doubtful | strange)), P, doubtful, strange, partial)

    def paths(self, decided: Decided) -> list[str | None]:
        """Return each row's class in a hierarchy, cut short where no more can be promised."""
        whole = self.labels_.to_lists(decided.chosen)
        partial = [None] * len(whole) if decided.partial is None else decided.partial
        return [own[0] if own else rest for own, rest in zip(whole, partial, strict=True)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose labels are all right, for `y` in any form."""
        self._require_fitted()
        chosen = self.decide_sparse(rows := self.columns_.read(X)).chosen
        self.columns_.drift(rows).warn(self.columns_.usual_)
        true, _ = self._align_sparse(y, len(rows))
        right = same_rows(true, widen(chosen, true.shape[1]))
        return float(np.average(right, weights=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.labels_.classes_

    @property
    def taxonomy_(self) -> Taxonomy | None:
        """The user's own hierarchy, if the classes are paths or came as one column per level."""
        return self.labels_.taxonomy_

    @property
    def beats_base_rates_(self) -> bool:
        """Whether the held-out log loss is clearly below that of the labels' frequencies."""
        if not self.held_out_losses_:
            return True
        own, rates = self.held_out_losses_
        # Fitting a few numbers to the held-out rows gains a few nats in all, even on noise.
        return (rates - own) > max(0.005 * rates, 5 / self.n_held_out_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "decision_")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _why_none(self, min_precision: float, best: float) -> str:
        reach = (
            f"support at most {int(100 * best) / 100:.2f}" if best else "support no such promise"
        )
        needed = rows_to_promise(min_precision)
        advice = "No number of rows can prove that it never errs."
        if needed < np.inf:
            advice = (
                f"That takes at least {needed:.0f} sure answers without a mistake, and fewer "
                "mistakes than guessing makes. Label more rows, or ask for less."
            )
        return (
            f"Every row goes to review: a precision of {min_precision:g} cannot be promised, as "
            f"the model's held-out rows {reach}. {advice}"
        )

    def _listed(self, rows: Rows) -> Matrix:
        """Return the probabilities: dense, or sparse with a shortlist for each row."""
        return self.predict_proba(rows)

    def _every_label(self, P: Matrix) -> np.ndarray:
        if not sparse.issparse(P):
            return P
        advice = "Give fewer rows at a time, or use predict with top_k."
        require_memory(9 * P.shape[0] * P.shape[1], advice)
        whole = P.toarray()
        np.copyto(whole, self.unlisted(P)[:, None], where=whole == 0)
        return whole

    def _align(self, y: Any, n_rows: int) -> tuple[np.ndarray, list[Any]]:
        Y, unseen = self._align_sparse(y, n_rows)
        return dense_labels(Y), unseen

    def _align_sparse(self, y: Any, n_rows: int) -> tuple[sparse.csr_array, list[Any]]:
        Y, unseen = self.labels_.align_sparse(y)
        if Y.shape[0] != n_rows:
            raise InputError(f"X has {n_rows} rows, but the target has {Y.shape[0]}.")
        return Y, unseen

    def _tune_decisions(
        self, training: Training, rows: np.ndarray, P: Matrix, vectors: np.ndarray | None = None
    ) -> None:
        """Finish a fit, given the probabilities `P` of `rows` from models that never saw them.

        `vectors` are the sentence vectors of all training rows, if there is an encoder.
        """
        Y, rules = (
            training.Y,
            DecisionRules(self.optimize, not training.labels.multilabel_, training.labels.targets_),
        )
        weights = label_weights(self.class_weight, training.labels, Y)
        self.decision_ = rules.fit(
            Y, rows, P, training.weights, not training.scant, weights, training.folds.units
        )
        self.levels_: LevelRecord | None = None
        if taxonomy := training.labels.taxonomy_:
            answers, true = P.argmax(axis=1), Y[rows].argmax(axis=1)
            evidence = evidence_of(training.weights[rows], training.folds.units[rows])
            self.levels_ = LevelRecord(
                taxonomy.sureness(P, answers), taxonomy.agrees(answers, true), evidence
            )
        self.familiarity_: Familiarity | None = Familiarity().fit(training, vectors)
        self.held_out_, self.n_held_out_ = (training.places[rows], rules.decide(P), P), len(rows)
        self.held_out_scores_: dict[str, float] = {}
        self.guess_scores_: dict[str, float] = {}
        self.held_out_losses_: list[float] = []  # the model's log loss, and that of the base rates
        if not len(rows):
            return
        guesses = sparse.csr_array(commonest_answer(Y)[None])[np.zeros_like(rows)]
        self.held_out_losses_ = [
            log_loss(Y[rows], P, rules.exclusive, self.unlisted(P)),
            base_rate_loss(Y[rows], Y.sum(axis=0) / Y.shape[0], rules.exclusive),
        ]
        for measure in MEASURES:
            answers = rules.decide(P, measure)
            self.held_out_scores_[measure] = label_scores(Y[rows], answers)[measure]
            self.guess_scores_[measure] = label_scores(Y[rows], guesses)[measure]
