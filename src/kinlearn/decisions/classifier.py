"""What every classifier does with its probabilities."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from kinlearn.core.errors import InputError
from kinlearn.core.notebook import ShowsItself
from kinlearn.core.scores import label_scores
from kinlearn.core.state import Stateful
from kinlearn.data.labels import LabelCodec
from kinlearn.decisions.rules import MEASURES, DecisionRules, commonest_answer, label_weights
from kinlearn.features.columns import ReadsColumns
from kinlearn.features.training import Training


class Classifier(ReadsColumns, ShowsItself, Stateful, ClassifierMixin, BaseEstimator):
    """A model that gives probabilities, with decision rules tuned on rows that it held out."""

    _saved: ClassVar[tuple[str, ...]] = (
        *("labels_", "decision_", "held_out_scores_", "guess_scores_", "n_held_out_"),
    )

    optimize: str
    n_jobs: int | None
    labels_: LabelCodec

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return rows x labels probabilities; with one class per row, each row sums to 1."""

    def predict(
        self,
        X: Any,
        optimize: str | None = None,
        top_k: int | None = None,
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> Any:
        """Return labels in the form that they had in training.

        Parameters
        ----------
        optimize : {"micro_f1", "exact_match", "macro_f1"}, optional
            The tuned rule to use in place of the model's own.
        top_k, threshold : optional
            In place of a tuned rule: the k most probable labels, those at least this probable, or
            those that are both. A model of one class per row then answers in lists.
        min_precision : float, optional
            Withhold labels too uncertain to reach this precision; see `needs_review`.
        """
        chosen, _ = self.predict_matrix(X, optimize, top_k, threshold, min_precision)
        if not self.labels_.multilabel_ and (top_k is not None or threshold is not None):
            return self.labels_.to_lists(chosen)
        return self.labels_.decode(
            chosen, X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        )

    def predict_matrix(
        self,
        X: Any,
        optimize: str | None = None,
        top_k: int | None = None,
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict`'s answer as a boolean rows x labels matrix, and the probabilities."""
        P = self.predict_proba(X)
        rule = optimize or self.optimize
        return self.decision_.decide(P, rule, top_k, threshold, min_precision), P

    def needs_review(self, X: Any, min_precision: float = 0.95) -> np.ndarray:
        """Return which rows have a likely label that is too uncertain for `min_precision`."""
        return self.decision_.needs_review(self.predict_proba(X), min_precision, self.optimize)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose labels are all right, for `y` in any form."""
        chosen = self.predict_matrix(X)[0]
        true, unseen = self._align(y, len(chosen))
        right = (true == np.pad(chosen, ((0, 0), (0, len(unseen))))).all(axis=1)
        return float(np.average(right, weights=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.labels_.classes_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "decision_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _align(self, y: Any, n_rows: int) -> tuple[np.ndarray, list[Any]]:
        Y, unseen = self.labels_.align(y)
        if len(Y) != n_rows:
            raise InputError(f"X has {n_rows} rows, but the target has {len(Y)}.")
        return Y, unseen

    def _tune_decisions(self, training: Training, rows: np.ndarray, P: np.ndarray) -> None:
        """Finish a fit, given the probabilities `P` of `rows` from models that never saw them."""
        Y, rules = training.Y, DecisionRules(self.optimize, not training.labels.multilabel_)
        weights = label_weights(self.get_params().get("class_weight"), training.labels, Y)
        self.decision_ = rules.fit(Y, rows, P, training.weights, not training.scant, weights)
        self.held_out_, self.n_held_out_ = (training.places[rows], rules.decide(P), P), len(rows)
        self.held_out_scores_: dict[str, float] = {}
        self.guess_scores_: dict[str, float] = {}
        guesses = np.broadcast_to(commonest_answer(Y), P.shape)
        for measure in MEASURES if len(rows) else ():
            answers = rules.decide(P, measure)
            self.held_out_scores_[measure] = label_scores(Y[rows], answers)[measure]
            self.guess_scores_[measure] = label_scores(Y[rows], guesses)[measure]
