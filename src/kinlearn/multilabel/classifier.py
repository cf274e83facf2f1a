"""The public estimators, which run the stages of this package in order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral, Real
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
from kinlearn.core.memory import require_memory
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.scores import label_scores
from kinlearn.core.state import Stateful
from kinlearn.core.text import MAX_TERMS
from kinlearn.multilabel import explain
from kinlearn.multilabel.affinity import network_affinity, score_affinity
from kinlearn.multilabel.base import BaseModels, best_rival
from kinlearn.multilabel.branching import (
    MIN_EXAMPLES,
    STRUCTURES,
    automatic_groups,
    published_groups,
)
from kinlearn.multilabel.decision import MEASURES, DecisionRules
from kinlearn.multilabel.examples import Examples, gather_examples
from kinlearn.multilabel.linear import LABEL_BLOCK
from kinlearn.multilabel.network import BranchedNetwork, count_parameters
from kinlearn.multilabel.scaling import FeatureScaler
from kinlearn.multilabel.tree import LabelTree

_STACKED_WIDTHS = (64, 32, 16, 8)
_PLAIN_WIDTHS = (128, 64, 32, 32)
_NETWORK_TERMS = 10_000  # a network's first layer is dense in the vocabulary, so keep that small
_HELD_OUT_ROWS = 4000  # small data gets several copies of the network, to hold out this many
_CERTAIN = 15.0  # the largest logit: probabilities stay strictly between 0 and 1
_CHUNK_ROWS = 512


class BranchedClassifier(ReadsColumns, Stateful, ClassifierMixin, BaseEstimator):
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

        widths = self._check_parameters()
        training.choose_device(self.device)
        seed = int(check_random_state(self.random_state).randint(2**31 - 100))
        self.labels_ = LabelCodec()
        Y = self.labels_.fit_encode(y)
        if isinstance(self.structure, LabelTree):
            self.structure.assignments(self.classes_.tolist())  # fail before the slow steps
        X = self._fit_columns(X)
        features = self.columns_.transform(X)
        self.scaler_ = FeatureScaler(len(self.columns_.table_names_)).fit(features)
        features, exclusive = self.scaler_.transform(features), not self.labels_.multilabel_
        examples = gather_examples(
            features, Y, sample_weight, groups, self.scaler_.n_table, exclusive, seed
        )
        self.support_, self.n_rows_ = examples.Y.sum(axis=0), len(examples.Y)
        self._check_memory(examples, widths)

        base, logits = None, None
        if self.base is not None or self.affinity == "auto":
            base = BaseModels()
            logits = base.cross_fit(examples, seed, self.n_jobs)
        if logits is not None and self.affinity == "auto":
            self.affinity_ = score_affinity(logits, examples.Y, len(widths))
        else:
            self.affinity_ = network_affinity(examples, widths, self.device, seed, self.n_jobs)

        self.base_ = None if self.base is None else base
        self.top_terms_: list[list[str]] = [[] for _ in self.classes_]
        terms, schedule, n_copies = None, training.PLAIN, 1
        if self.base_ is not None and logits is not None:
            order = np.r_[self.scaler_.measures_, self.scaler_.counts_]
            linear = self.base_.models_[0].weights_
            self.top_terms_ = explain.label_terms(self.columns_, X, Y, order, linear)
            inputs, terms = self.base_.network_inputs(logits)
            examples, schedule = replace(examples, X=inputs), training.STACKED
            n_copies = min(examples.n_folds, -(-_HELD_OUT_ROWS * examples.n_folds // self.n_rows_))
        if self.learning_rate != "auto":
            schedule = replace(schedule, learning_rate=float(self.learning_rate))

        n_inputs, rng = examples.X.shape[1], np.random.default_rng(seed)
        assignments = self._grow_tree(widths, n_inputs, n_copies, seed)
        self.network_ = BranchedNetwork()
        self.network_.initialise(
            assignments, widths, n_inputs, n_copies, 0 if terms is None else terms.shape[1], rng
        )
        outcome = training.train(self.network_, examples, terms, schedule, self.device, seed)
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
            for found in explain.strongest(evidence, label, top)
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
            for found in explain.passages_of(evidence, label, column, texts[column][row])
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

    def _as_input(self, X: Any) -> Any:
        return X

    def _fit_columns(self, X: Any, text_columns: Any = None) -> Any:
        small = self.base is None or self.affinity == "networks"
        self.columns_ = ColumnEncoder(
            text_columns or self.text_columns, self.n_jobs, _NETWORK_TERMS if small else MAX_TERMS
        ).fit(X)
        return X

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _check_parameters(self) -> tuple[int, ...]:
        """Refuse unusable settings, and return the layer widths."""
        if not isinstance(self.structure, LabelTree):
            require_choice("structure", self.structure, STRUCTURES)
        require_choice("affinity", self.affinity, ("auto", "networks"))
        require_choice("base", self.base, ("auto", None))
        require_choice("optimize", self.optimize, MEASURES)
        for name, unset in (("gamma", 1.0), ("learning_rate", "auto"), ("max_parameters", None)):
            value = getattr(self, name)
            if value != unset and not (isinstance(value, Real) and value > 0):
                raise InputError(f"{name} must be a positive number; got {value!r}.")
        depth = len(self.structure.layers) if isinstance(self.structure, LabelTree) else None
        if self.structure == "fixed" and self.branching is not None:
            depth = len(_positive_integers("branching", self.branching))
        if isinstance(self.hidden_sizes, str) and self.hidden_sizes == "auto":
            usual = _PLAIN_WIDTHS if self.base is None else _STACKED_WIDTHS
            return (usual + usual[-1:] * (depth or 0))[: depth or len(usual)]
        widths = _positive_integers("hidden_sizes", self.hidden_sizes)
        if depth not in (None, len(widths)):
            raise InputError(f"The structure has {depth} layers but hidden_sizes {len(widths)}.")
        return widths

    def _check_memory(self, examples: Examples, widths: Sequence[int]) -> None:
        (n_rows, n_features), n_labels = examples.X.shape, examples.Y.shape[1]
        scores, affinities = 40 * n_rows * n_labels, 16 * (len(widths) + 2) * n_labels**2
        weights = 4 * n_features * (n_labels + 8 * min(n_labels, LABEL_BLOCK))
        advice = f"Use fewer rows or labels: there are {n_rows:,} and {n_labels:,}."
        require_memory(scores + affinities + weights, advice)

    def _grow_tree(
        self, widths: Sequence[int], n_inputs: int, n_copies: int, seed: int
    ) -> np.ndarray:
        """Set the tree, and return its layers x labels group numbers."""

        def size(assignments: np.ndarray) -> int:
            return n_copies * count_parameters(assignments, widths, n_inputs)

        budget, rare = self.max_parameters or np.inf, np.zeros(len(self.classes_), dtype=bool)
        if isinstance(self.structure, LabelTree):
            assignments, self.spectra_ = self.structure.assignments(self.classes_.tolist()), []
            rare = np.isin(self.classes_.astype(str), list(map(str, self.structure.rare)))
        elif self.structure == "auto":
            rare = self.support_ < min(MIN_EXAMPLES, self.support_.max())
            leaves = len(rare)
            while True:
                assignments, self.spectra_ = automatic_groups(self.affinity_, rare, leaves, seed)
                leaves = int((assignments.max() + 1) * 0.8)
                if size(assignments) <= budget or not leaves:
                    break
        else:
            branching = (1, *[2] * len(widths)) if self.branching is None else self.branching
            assignments, self.spectra_ = published_groups(
                self.affinity_, self.structure, self.gamma, branching, seed
            )
        self.n_parameters_ = size(assignments)
        if self.n_parameters_ > budget:
            raise InputError(
                f"The network needs {self.n_parameters_:,} parameters but max_parameters is "
                f"{budget:,}. Raise it, or choose smaller hidden_sizes."
            )
        # Weights, gradients, two Adam moments and the best weights so far.
        require_memory(20 * self.n_parameters_, "Choose smaller hidden_sizes or fewer branches.")
        self.label_tree_ = LabelTree.from_assignments(
            assignments, self.classes_, self.classes_[rare].tolist()
        )
        return assignments

    def _tune_decisions(self, examples: Examples, rows: np.ndarray, P: np.ndarray) -> None:
        rules = DecisionRules(self.optimize, examples.exclusive)
        self.decision_ = rules.fit(examples.Y, rows, P, examples.weights)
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

    def _evidence(self, X: Any) -> Iterator[tuple[int, int, list["explain.Evidence"]]]:
        chosen, _ = self.predict_matrix(X)
        weighed = explain.weigh_evidence(self.columns_, self._as_input(X), self._log_odds)
        for row, evidence in enumerate(weighed):
            for label in np.flatnonzero(chosen[row]):
                yield row, label, evidence


class TextClassifier(BranchedClassifier):
    """`BranchedClassifier` for raw strings in any language, with the same parameters.

    Examples
    --------
    >>> model = TextClassifier().fit(texts, [["grain", "wheat"], ["oil"], ...])  # doctest: +SKIP
    >>> model.predict(["Wheat exports rose."])  # doctest: +SKIP
    [['grain', 'wheat']]
    """

    def _fit_columns(self, X: Any, text_columns: Any = None) -> Any:
        X = self._as_input(X)
        if isinstance(X, list):
            X = pd.DataFrame({"text": pd.Series(X, dtype=object)})
        return super()._fit_columns(X, list(X.columns.astype(str)) if X.shape[1] == 1 else None)

    def _as_input(self, X: Any) -> Any:
        return X if isinstance(X, pd.DataFrame) else as_texts(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        return tags


def _positive_integers(name: str, values: Any) -> tuple[int, ...]:
    if (
        np.ndim(values) != 1
        or not len(values)
        or not all(isinstance(value, Integral) and value > 0 for value in values)
    ):
        raise InputError(f"{name} must be a sequence of positive whole numbers; got {values!r}.")
    return tuple(map(int, values))
