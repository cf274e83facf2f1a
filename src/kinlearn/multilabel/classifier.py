"""The public estimators, which run the stages of this package in order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from kinlearn.core.columns import ColumnEncoder, ReadsColumns, as_texts
from kinlearn.core.errors import InputError, require_choice
from kinlearn.core.labels import LabelCodec
from kinlearn.core.notebook import ShowsItself
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.scores import label_scores
from kinlearn.core.state import Stateful
from kinlearn.core.text import MAX_TERMS
from kinlearn.multilabel.affinity import network_affinity, score_affinity
from kinlearn.multilabel.architecture import Architecture
from kinlearn.multilabel.base import BaseModels, best_rival
from kinlearn.multilabel.decision import MEASURES, DecisionRules
from kinlearn.multilabel.examples import Examples, gather_examples
from kinlearn.multilabel.explain import (
    Evidence,
    label_terms,
    passages_of,
    strongest,
    weigh_evidence,
)
from kinlearn.multilabel.network import BranchedNetwork
from kinlearn.multilabel.scaling import FeatureScaler
from kinlearn.multilabel.tree import LabelTree

_NETWORK_TERMS = 10_000  # a network's first layer is dense in the vocabulary, so keep that small
_HELD_OUT_ROWS = 4000  # small data gets several copies of the network, to hold out this many
_CERTAIN = 15.0  # the largest logit: probabilities stay strictly between 0 and 1
_CHUNK_ROWS = 512


class BranchedClassifier(ReadsColumns, ShowsItself, Stateful, ClassifierMixin, BaseEstimator):
    """A multi-label network whose hidden layers branch along a label tree that it finds itself.

    Parameters
    ----------
    structure : str or LabelTree, default="auto"
        How layers branch: "auto", "threshold", "eigengap", "fixed", "shared", "separate", or a
        tree of your own.
    gamma : float, default=1.0
        For "threshold": a group gets one branch per Laplacian eigenvalue below this.
    hidden_sizes : sequence of int or "auto", default="auto"
        Units in one block of each hidden layer.
    affinity : {"auto", "networks"}, default="auto"
        "auto" compares the base models' scores; "networks" trains a network per label.
    base : "auto" or None, default="auto"
        With "auto" the network reads and corrects the scores of cheap per-label models; with None
        it reads the features itself.
    optimize : {"micro_f1", "exact_match", "macro_f1"}, default="micro_f1"
        The measure that `predict` serves unless told otherwise. One fit tunes all three.
    device : str, default="auto"
        Where networks train: "cpu", "cuda", ...; "auto" takes CUDA if there is one.
    branching : sequence of int, optional
        For "fixed": the branches per group at each layer; by default 1, 2, 2, ...
    max_parameters : int, optional
        The most weights the branched network may have; "auto" branches less to stay within it.
    learning_rate : float or "auto", default="auto"
    text_columns : list of str, optional
        A frame's columns of free text; by default told from categories by their contents.
    n_jobs : int, optional
        Parallel tasks; all cores by default. It never changes the result.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
    affinity_ : ndarray of shape (n_layers, n_labels, n_labels)
    label_tree_ : LabelTree
    spectra_ : list of dict
        Per layer, the Laplacian "eigenvalues" and the "threshold" they were held to, if any.
    history_ : dict of list
        The "train" and "held_out" loss after each round of training.
    held_out_scores_ : dict of float
        Exact match, micro-F1 and macro-F1 on held-out rows, each under its own rule.
    held_out_ : tuple of ndarray
        Those rows' positions, decisions and probabilities. It is not saved in a model file.
    support_ : ndarray of shape (n_labels,)
        Training rows per label.
    top_terms_ : list of list of str
        Each label's strongest words or columns; empty with ``base=None``.
    decision_ : DecisionRules
    n_parameters_ : int
    """

    _saved = (
        *("columns_", "labels_", "scaler_", "base_", "network_", "decision_", "label_tree_"),
        *("affinity_", "spectra_", "history_", "held_out_scores_", "support_", "top_terms_"),
        *("n_rows_", "n_parameters_"),
    )

    def __init__(
        self,
        structure: str | LabelTree = "auto",
        gamma: float = 1.0,
        hidden_sizes: Sequence[int] | str = "auto",
        affinity: str = "auto",
        base: str | None = "auto",
        optimize: str = "micro_f1",
        device: str = "auto",
        branching: Sequence[int] | None = None,
        max_parameters: int | None = None,
        learning_rate: float | str = "auto",
        text_columns: Sequence[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.structure = structure
        self.gamma = gamma
        self.hidden_sizes = hidden_sizes
        self.affinity = affinity
        self.base = base
        self.optimize = optimize
        self.device = device
        self.branching = branching
        self.max_parameters = max_parameters
        self.learning_rate = learning_rate
        self.text_columns = text_columns
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the label tree, train the network and tune the decision rules.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
            A frame may mix numbers, categories and text, and have empty cells.
        y : 0/1 matrix, lists of label names, or one class per row
        sample_weight : array of shape (n_rows,), optional
        groups : array of shape (n_rows,), optional
            Rows of one group stay on one side of every internal split.
        """
        from kinlearn.multilabel import training  # imports torch, which prediction never needs

        self._check_parameters()
        training.choose_device(self.device)
        seed = int(check_random_state(self.random_state).randint(2**30))
        self.labels_ = LabelCodec()
        Y = self.labels_.fit_encode(y)
        stacked = self.base is not None
        shape = Architecture(
            *(self.structure, self.gamma, self.branching, self.hidden_sizes, self.max_parameters),
            *(stacked, self.classes_),
        )
        X = self._as_input(X, fitting=True)
        features, exclusive = self._fit_features(X), not self.labels_.multilabel_
        examples = gather_examples(
            features, Y, sample_weight, groups, self.scaler_.n_table, exclusive, seed
        )
        self.support_, self.n_rows_ = examples.Y.sum(axis=0), len(examples.Y)

        base = BaseModels()
        if stacked or self.affinity == "auto":
            logits = base.cross_fit(examples, seed, self.n_jobs)
        if self.affinity == "auto":
            self.affinity_ = score_affinity(logits, examples.Y, len(shape.widths))
        else:
            self.affinity_ = network_affinity(
                examples, shape.widths, self.device, seed, self.n_jobs
            )

        self.base_ = base if stacked else None
        self.top_terms_: list[list[str]] = [[] for _ in self.classes_]
        schedule = training.STACKED if stacked else training.PLAIN
        if self.learning_rate != "auto":
            schedule = replace(schedule, learning_rate=float(self.learning_rate))
        if stacked:
            order, weights = self.scaler_.order_, base.models_[0].weights_
            self.top_terms_ = label_terms(self.columns_, X, Y, order, weights)
            inputs, shortcuts = base.network_inputs(logits)
            examples = replace(examples, X=inputs, shortcuts=shortcuts)
        self.network_ = self._start_network(shape, examples, seed)
        outcome = training.train(self.network_, examples, schedule, self.device, seed)
        self.history_ = outcome.history
        self._tune_decisions(examples, outcome.rows, self._probabilities(outcome.logits))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return rows x labels probabilities; with one class per row, each row sums to 1."""
        self._require_fitted()
        features = self.columns_.transform(self._as_input(X))
        if features.shape[0] <= _CHUNK_ROWS:
            return self._probabilities(self._logits(features))
        chunks = [(features, rows) for rows in row_chunks(features.shape[0], _CHUNK_ROWS)]
        return np.vstack(run_parallel(self._predict_rows, chunks, self.n_jobs, local=True))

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
        chosen, (truth, _) = self.predict_matrix(X)[0], self.labels_.align(y)
        known, unseen = np.hsplit(truth, [chosen.shape[1]])
        right = (known == chosen).all(axis=1) & ~unseen.any(axis=1)
        return float(np.average(right, weights=sample_weight))

    def explain(self, X: Any, top: int | None = 10) -> pd.DataFrame:
        """Return the `top` words or columns behind each predicted label; None gives all.

        The frame has the columns row (a position), label, term and contribution: how far the
        label's log-odds fall when the word is taken out, or the column set to its median.
        """
        records = [
            (row, self.classes_[label], *found)
            for row, label, evidence in self._evidence(X)
            for found in strongest(evidence, label, top)
        ]
        return pd.DataFrame(records, columns=["row", "label", "term", "contribution"])

    def passages(self, X: Any) -> pd.DataFrame:
        """Return the stretches of text behind each predicted label, for highlighting.

        The frame has the columns row, label, column, start, stop, passage and contribution, where
        passage is ``text[start:stop]``.
        """
        self._require_fitted()
        texts = self.columns_.texts(self._as_input(X))
        names = [self.columns_.names_[place] for place in self.columns_.places("text")]
        records = [
            (row, self.classes_[label], name, *found)
            for row, label, evidence in self._evidence(X)
            for column, name in enumerate(names)
            for found in passages_of(evidence, label, column, texts[column][row])
        ]
        header = ["row", "label", "column", "start", "stop", "passage", "contribution"]
        return pd.DataFrame(records, columns=header)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.labels_.classes_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "decision_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _as_input(self, X: Any, fitting: bool = False) -> Any:
        return X

    def _text_columns(self, X: Any) -> Sequence[str] | None:
        return self.text_columns

    def _fit_features(self, X: Any) -> Any:
        terms = _NETWORK_TERMS if self.base is None or self.affinity == "networks" else MAX_TERMS
        self.columns_ = ColumnEncoder(self._text_columns(X), self.n_jobs, terms)
        features = self.columns_.fit_transform(X)
        self.scaler_ = FeatureScaler(len(self.columns_.table_names_)).fit(features)
        return self.scaler_.transform(features)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _check_parameters(self) -> None:
        require_choice("affinity", self.affinity, ("auto", "networks"))
        require_choice("base", self.base, ("auto", None))
        require_choice("optimize", self.optimize, MEASURES)
        for name, unset in (("gamma", 1.0), ("learning_rate", "auto"), ("max_parameters", None)):
            value = getattr(self, name)
            if value != unset and not (isinstance(value, Real) and float(value) > 0):
                raise InputError(f"{name} must be a positive number; got {value!r}.")

    def _start_network(self, shape: Architecture, examples: Examples, seed: int) -> BranchedNetwork:
        n_inputs, n_copies, n_shortcuts = examples.X.shape[1], 1, 0
        if examples.shortcuts is not None:
            n_copies = min(examples.n_folds, -(-_HELD_OUT_ROWS * examples.n_folds // self.n_rows_))
            n_shortcuts = examples.shortcuts.shape[1]
        self.label_tree_, self.spectra_, self.n_parameters_ = shape.grow(
            self.affinity_, self.support_, n_inputs, n_copies, seed
        )
        groups, rng = self.label_tree_.assignments(self.classes_), np.random.default_rng(seed)
        network = BranchedNetwork()
        return network.initialise(groups, shape.widths, n_inputs, n_copies, n_shortcuts, rng)

    def _tune_decisions(self, examples: Examples, rows: np.ndarray, P: np.ndarray) -> None:
        rules = DecisionRules(self.optimize, examples.exclusive)
        self.decision_ = rules.fit(examples.Y, rows, P, examples.weights, not examples.scant)
        self.held_out_ = examples.places[rows], rules.decide(P), P
        self.held_out_scores_ = {
            measure: label_scores(examples.Y[rows], rules.decide(P, measure))[measure]
            for measure in MEASURES
        }

    def _logits(self, features: Any) -> np.ndarray:
        X = self.scaler_.transform(features)
        if self.base_ is None:
            return self.network_.logits(X)
        return self.network_.logits(*self.base_.network_inputs(self.base_.logits(X)))

    def _probabilities(self, logits: np.ndarray) -> np.ndarray:
        logits = logits.astype(np.float64)
        logits[:, self.support_ == 0] = -np.inf
        if not self.labels_.multilabel_:
            return softmax(logits, axis=1)
        logits[:, self.support_ == self.n_rows_] = np.inf
        return expit(logits.clip(-_CERTAIN, _CERTAIN))

    def _predict_rows(self, features: Any, rows: slice) -> np.ndarray:
        return self._probabilities(self._logits(features[rows]))

    def _log_odds(self, features: Any) -> np.ndarray:
        logits = self._logits(features)
        # Under a softmax a class is only as likely as its lead over the next one.
        return logits if self.labels_.multilabel_ else logits - best_rival(logits)

    def _evidence(self, X: Any) -> Iterator[tuple[int, int, list[Evidence]]]:
        chosen, _ = self.predict_matrix(X)
        weighed = weigh_evidence(self.columns_, self._as_input(X), self._log_odds)
        for row, evidence in enumerate(weighed):
            for label in np.flatnonzero(chosen[row]).tolist():
                yield row, label, evidence


class TextClassifier(BranchedClassifier):
    """`BranchedClassifier` for raw strings in any language, with the same parameters.

    Examples
    --------
    >>> model = TextClassifier().fit(texts, [["grain", "wheat"], ["oil"], ...])  # doctest: +SKIP
    >>> model.predict(["Wheat exports rose."])  # doctest: +SKIP
    [['grain', 'wheat']]
    """

    def _as_input(self, X: Any, fitting: bool = False) -> Any:
        if isinstance(X, pd.DataFrame):
            return X
        return pd.DataFrame({"text": as_texts(X)}, dtype=object) if fitting else as_texts(X)

    def _text_columns(self, X: Any) -> Sequence[str] | None:
        return [str(X.columns[0])] if X.shape[1] == 1 else self.text_columns

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        return tags
