"""The public estimators, which run the stages of this package in order."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike, fspath
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags

from kinlearn.core.errors import InputError, require_choice, require_torch
from kinlearn.core.parallel import fitting
from kinlearn.core.state import all_or_nothing
from kinlearn.data.frames import lone_column, name_texts
from kinlearn.decisions.estimator import Estimator
from kinlearn.decisions.rules import MEASURES
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.scaling import FeatureScaler
from kinlearn.features.tfidf import MAX_TERMS
from kinlearn.features.training import Training, draw_seed, prepare
from kinlearn.multilabel import training
from kinlearn.multilabel.affinity import network_affinity, score_affinity
from kinlearn.multilabel.architecture import Architecture
from kinlearn.multilabel.explain import label_terms
from kinlearn.multilabel.given_tree import structure_for
from kinlearn.multilabel.learners.effort import EFFORTS
from kinlearn.multilabel.learners.linear import LinearModels
from kinlearn.multilabel.learners.protocol import Learner
from kinlearn.multilabel.learners.table import table_learners
from kinlearn.multilabel.learners.text import Meanings, choose_source, read_meanings, term_learners
from kinlearn.multilabel.learners.vectors import VectorModels
from kinlearn.multilabel.model import BranchedModel
from kinlearn.multilabel.network import BranchedNetwork
from kinlearn.multilabel.rows import TrainingRows, set_aside
from kinlearn.multilabel.stack import N_SHORTCUTS, Stack

_NETWORK_TERMS = 10_000  # a network's first layer is dense in the vocabulary, so keep that small
_HELD_OUT_ROWS = 4000  # small data gets several copies of the network, to hold out this many


class BranchedClassifier(BranchedModel, ClassNamePrefixFeaturesOutMixin, Estimator):
    """A multi-label network whose hidden layers branch along a label tree that it finds itself.

    Parameters
    ----------
    structure : str or LabelTree, default="auto"
        How layers branch: "auto", "threshold", "eigengap", "fixed", "shared", "separate", or a
        tree of your own. "pruned" replaces the network by linear models that each learn from one
        branch's rows; "auto" does so where there are too many labels for a network to be quick.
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
        Where networks train: "cpu", "cuda", ...; "auto" takes CUDA, if there is one, for the
        encoder and for networks that read the features themselves.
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
    class_weight : "balanced" or dict, optional
        How much it counts to miss each label, by name; "balanced" is in inverse proportion to its
        examples. It shifts the decisions, and leaves the probabilities calibrated.
    effort : {"auto", "fast", "best"}, default="auto"
        "fast" learns text from its words alone. "auto" adds a pretrained encoder where the text
        is small enough for that to pay. "best" takes minutes to use and tune it on more text.
    encoder : str or path, default="auto"
        A Hugging Face model's name, or a folder. "auto" chooses by the text's language.
    keep_rows : bool or "auto", default="auto"
        Whether the model, and so its file, holds the training rows, for `kneighbors` and for their
        vote. "auto" keeps those of a table without text, up to 100,000.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
    affinity_ : ndarray of shape (n_layers, n_labels, n_labels)
    label_tree_ : LabelTree
    pruned_ : PrunedForest or None
        If there is one, there is no `affinity_` or `out_of_fold_`, and `held_out_` is sparse.
    spectra_ : list of dict
        Per layer, the Laplacian "eigenvalues" and the "threshold" they were held to, if any.
    history_ : dict of list
        The "train" and "held_out" loss after each round of training.
    held_out_scores_ : dict of float
        Exact match, micro-F1 and macro-F1 on held-out rows, each under its own rule.
    held_out_ : tuple of ndarray
        Those rows' positions, decisions and probabilities. It is not saved in a model file.
    out_of_fold_ : ndarray of shape (n_rows, n_labels) or None
        Each training row's probabilities from base models that did not see it. Not saved either,
        and None if only a sample of very many rows was scored.
    support_ : ndarray of shape (n_labels,)
        Training rows per label.
    top_terms_ : list of list of str
        Each label's strongest words or columns; empty with ``base=None``.
    encoder_ : SentenceEncoder or None
        The pretrained encoder, if the model uses one; its `vectors` method reads a list of texts.
    notes_ : list of str
        What a user should know of this fit, such as an encoder that could not be downloaded.
    decision_ : DecisionRules
    n_parameters_ : int
    """

    _tag = "branched"
    _samples_text = True  # whether a large corpus may be scored only in part

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Find the label tree, train the network and tune the decision rules.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_columns)
            A frame may mix numbers, categories and text, and have empty cells.
        y : 0/1 matrix, lists of label names, or one class per row
        sample_weight : array of shape (n_rows,), optional
        groups : array of shape (n_rows,), optional
            Rows of one group stay on one side of every internal split.
        times : array of shape (n_rows,), optional
            Validate on the latest rows.
        """
        self._check_parameters()
        seed, (X, text_columns) = draw_seed(self.random_state), self._name_columns(X)
        terms = _NETWORK_TERMS if self.base is None or self.affinity == "networks" else MAX_TERMS
        with fitting(self.n_jobs):
            columns = ColumnEncoder(text_columns, terms)
            rows = sample_weight, groups, times
            source = prepare(columns, X, y, seed, *rows, keeps_sparse=self._prunes)
            (self._learn_pruned if sparse.issparse(source.Y) else self._learn)(source, seed)
        return self

    def _learn(self, source: Training, seed: int) -> None:
        self.columns_, self.labels_, self.pruned_ = source.columns, source.labels, None
        stacked = self.base is not None
        shape = Architecture(
            structure_for(self.structure, self.hidden_sizes, self.labels_),
            *(self.gamma, self.branching, self.hidden_sizes, self.max_parameters),
            *(stacked, self.classes_),
        )
        self.support_, self.n_rows_ = source.Y.sum(axis=0), len(source.Y)
        words_alone = self.effort == "fast" or (self.effort, self.encoder) == ("auto", "auto")
        source, surplus = set_aside(source, seed, stacked, words_alone and self._samples_text)
        self.scaler_ = FeatureScaler(len(self.columns_.table_names_)).fit(source.features)
        examples = TrainingRows.of(source, self.scaler_.transform(source.features))
        examples = replace(examples, keep_rows=self.keep_rows, surplus=surplus)

        base, linear = Stack(), LinearModels()
        learners: list[Learner] = [linear, *term_learners(examples), *table_learners(examples)]
        if meanings := self._read_meanings(examples):
            examples = replace(examples, vectors=meanings.rows.vectors)
            learners.append(VectorModels(meanings.names.vectors))
        self.out_of_fold_: np.ndarray | None = None
        if stacked or self.affinity == "auto":
            logits = base.cross_fit(learners, examples, seed, self.n_jobs)
            if not surplus:  # of very many rows, only a sample is scored
                in_order = logits[np.argsort(source.places)]
                self.out_of_fold_ = self._probabilities(in_order).astype(np.float32)
        if self.affinity == "auto":
            self.affinity_ = score_affinity(logits, examples.Y, len(shape.widths))
        else:
            self.affinity_ = network_affinity(
                examples, shape.per_label_widths, self.device, seed, self.n_jobs
            )

        self.base_ = base if stacked else None
        self.top_terms_: list[list[str]] = [[] for _ in self.classes_]
        schedule = training.STACKED if stacked else training.PLAIN
        if self.learning_rate != "auto":
            schedule = replace(schedule, learning_rate=float(self.learning_rate))
        if stacked:
            order, weights = self.scaler_.order_, linear.weights_
            self.top_terms_ = label_terms(self.columns_, source.texts, source.Y, order, weights)
            examples = replace(examples, X=logits)
        self.network_ = self._start_network(shape, examples, seed)
        outcome = training.train(self.network_, examples, schedule, self.device, seed, self.base_)
        self.history_ = outcome.history
        rows, logits = outcome.rows, outcome.logits
        self.tuned_ = self.encoder_ = None
        # The stack drops vectors that do not help on held-out rows; scant rows cannot tell.
        if meanings and (learners[-1] in base.models_ or examples.scant or self.encoder != "auto"):
            self.encoder_ = meanings.pretrained.encoder
            self.tuned_, rows, logits = meanings.tune(examples, rows, logits, self.device, seed)
        elif meanings:
            self.notes_.append(
                "The pretrained encoder did not help on held-out rows: it is left out."
            )
        vectors = examples.vectors if self.encoder_ else None
        self._tune_decisions(source, rows, self._probabilities(logits), vectors)
        self._learn_similarity(replace(examples, vectors=vectors), learners, seed)

    def _read_meanings(self, examples: TrainingRows) -> Meanings | None:
        effort = "fast" if self.base is None else self.effort
        found, self.notes_ = choose_source(examples.whole.texts, effort, self.encoder)
        return read_meanings(found, examples, effort) if found else None

    def transform(self, X: Any) -> np.ndarray:
        """Return float32 rows whose Euclidean distances are the learned ones."""
        return super().transform(X)  # `set_output` wraps only a class's own method

    def export_state(self) -> dict[str, Any]:
        return super().export_state() | {"encoder": fspath(self.encoder)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _name_columns(self, X: Any) -> tuple[Any, Sequence[str] | None]:
        """Return the training data as `ColumnEncoder` takes it, and its columns of text."""
        return X, self.text_columns

    def _check_parameters(self) -> None:
        require_choice("affinity", self.affinity, ("auto", "networks"))
        require_choice("base", self.base, ("auto", None))
        require_choice("optimize", self.optimize, MEASURES)
        require_choice("keep_rows", self.keep_rows, ("auto", True, False))
        require_choice("effort", self.effort, EFFORTS)
        if self.base is None or self.affinity == "networks":
            require_torch("A network that reads the features itself")
        if self.device not in ("auto", "cpu"):
            require_torch(f"device={self.device!r}")
            from kinlearn.multilabel.devices import choose_device

            choose_device(self.device)
        if not isinstance(self.encoder, str | PathLike) or not fspath(self.encoder):
            raise InputError(f"encoder must be a model's name or a folder; got {self.encoder!r}.")
        for name, unset in (("gamma", 1.0), ("learning_rate", "auto"), ("max_parameters", None)):
            value = getattr(self, name)
            if value != unset and not (isinstance(value, Real) and float(value) > 0):
                raise InputError(f"{name} must be a positive number; got {value!r}.")

    def _start_network(
        self, shape: Architecture, examples: TrainingRows, seed: int
    ) -> BranchedNetwork:
        n_inputs, n_copies, n_shortcuts = examples.X.shape[1], 1, 0
        if self.base_:
            n_copies = -(-_HELD_OUT_ROWS * examples.n_folds // self.n_rows_)
            n_copies = min(n_copies, examples.source.folds.n_scored)
            n_shortcuts = N_SHORTCUTS
        self.label_tree_, self.spectra_, self.n_parameters_ = shape.grow(
            self.affinity_, self.support_, n_inputs, n_copies, seed
        )
        groups, rng = self.label_tree_.assignments(self.classes_), np.random.default_rng(seed)
        network = BranchedNetwork()
        return network.initialise(groups, shape.widths, n_inputs, n_copies, n_shortcuts, rng)


class TextClassifier(BranchedClassifier):
    """`BranchedClassifier` for raw strings in any language, with the same parameters.

    Examples
    --------
    >>> model = TextClassifier().fit(texts, [["grain", "wheat"], ["oil"], ...])  # doctest: +SKIP
    >>> model.predict(["Wheat exports rose."])  # doctest: +SKIP
    [['grain', 'wheat']]
    """

    _tag = "branched-text"

    def _name_columns(self, X: Any) -> tuple[Any, Sequence[str] | None]:
        X = name_texts(X)
        return X, lone_column(X) or self.text_columns

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = tags.input_tags.sparse = False
        return tags
