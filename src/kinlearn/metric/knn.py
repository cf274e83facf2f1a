"""Nearest-neighbour classification under a learned metric."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import using_cores
from kinlearn.core.scores import ratio
from kinlearn.core.state import all_or_nothing
from kinlearn.data.folds import sample_rows
from kinlearn.decisions.classifier import Classifier
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.training import draw_seed, prepare
from kinlearn.metric.auto import AutoMetric
from kinlearn.metric.linear import LinearMetric
from kinlearn.metric.neighbors import NeighborIndex, vote
from kinlearn.metric.references import require_count
from kinlearn.metric.selection import class_weights, row_weights
from kinlearn.metric.targets import mark_unlabelled
from kinlearn.metric.voting import MOST_NEIGHBORS, choose_rule, neighbor_weights

_TUNING_ROWS = 2000


class MetricKNN(TransformerMixin, Classifier):
    """Learn a metric, then classify each row by the vote of its nearest training rows.

    The fitted model, and so its file, holds every training row in transformed form.

    Parameters
    ----------
    metric : MMC, BaggedMMC or AutoMetric, optional
        A copy of it is fitted. By default ``AutoMetric(soften_tails=True)``.
    n_neighbors : int or "auto", default="auto"
        That many neighbours vote equally. "auto" chooses their number, and how much more the
        nearer ones count, by letting the other training rows vote on each one.
    optimize : {"micro_f1", "exact_match", "macro_f1"}, default="micro_f1"
        The measure that `predict` serves unless told otherwise.
    text_columns : list of str, optional
        A frame's columns of free text; inferred by default.
    n_jobs : int, optional
        Workers; all cores by default.
    random_state : int or RandomState, optional
        Like `text_columns` and `n_jobs`, it also serves a `metric` that has none of its own.

    Attributes
    ----------
    metric_ : the fitted metric
    n_neighbors_, distance_power_ : int
        So many neighbours vote, each with weight ``distance ** -distance_power_``.
    class_weights_ : ndarray of shape (n_labels,)
        What each class's votes are multiplied by: below 1 for the large ones of skewed classes.
    threshold_ : float
        The share of the vote above which a label is given, if rows may have several.
    references_ : ndarray of shape (n_references, n_components)
        The transformed training rows.
    reference_labels_ : boolean sparse array of shape (n_references, n_labels)
    classes_ : ndarray of shape (n_labels,)
    held_out_ : (rows, predictions, vote shares) or None
        The answers for the rows that an `AutoMetric` held out. It is not saved with the model.
    """

    _tag = "metric-knn"
    _saved = (
        *Classifier._saved,
        *("metric_", "references_", "reference_labels_"),
        *("n_neighbors_", "distance_power_", "class_weights_"),
    )

    def __init__(
        self,
        metric: LinearMetric | None = None,
        n_neighbors: int | str = "auto",
        *,
        optimize: str = "micro_f1",
        text_columns: Sequence[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.optimize = optimize
        self.text_columns = text_columns
        self.n_jobs = n_jobs
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Self:
        """Learn from classes or label sets.

        Rows of one of the `groups` are held out together; with `times`, the latest rows are.
        """
        require_count("n_neighbors", self.n_neighbors, "auto")
        metric = self._new_metric()
        seed, columns = draw_seed(metric.random_state), ColumnEncoder(metric.text_columns)
        with using_cores(self.n_jobs):
            training = prepare(columns, X, y, seed, groups=groups, times=times)
            self.labels_, self.metric_ = training.labels, metric.learn(training, seed)
            Y, places = training.Y, training.places
            self._store_references(metric._project(X), sparse.csr_array(Y[np.argsort(places)]))
            self.distance_power_, self.class_weights_ = 0, np.ones(Y.shape[1])
            rows = sample_rows(Y, _TUNING_ROWS, np.random.default_rng(seed))
            units = training.folds.units[np.argsort(places)]
            most = min(MOST_NEIGHBORS, len(Y) - np.bincount(units).max())
            own = places[rows]
            near = self._index.query(self.references_[own], most, self.n_jobs, (units[own], units))
        if self.n_neighbors == "auto":
            self._tune_vote(Y, rows, *near)
        else:
            self.n_neighbors_ = int(self.n_neighbors)
            self._require_references(self.n_neighbors_)
        if held_out := getattr(metric, "held_out_neighbors_", None):
            rows, near = held_out[0], (held_out[1], places[held_out[2]])
        self._tune_decisions(training, rows, self._shares(*near))
        return self

    def add_references(self, X: Any, y: Any) -> Self:
        """Add labelled rows, of new classes too, without relearning the metric or the vote."""
        Z = self._project(X)
        Y, unseen = self._align(y, len(Z))
        old = self.reference_labels_
        old = sparse.hstack([old, sparse.csr_array((old.shape[0], len(unseen)), dtype=bool)])
        labels = sparse.vstack([old, sparse.csr_array(Y)], format="csr")
        if unseen:
            if (self.classes_.dtype.kind in "biuf") and isinstance(unseen[0], str):
                raise InputError(f"The classes are numbers, but the new one is {unseen[0]!r}.")
            dtype = object if self.classes_.dtype == object else None
            names = np.append(self.classes_, np.array(unseen, dtype=dtype))
            order = np.arange(len(names)) if self.labels_.multilabel_ else np.argsort(names)
            self.labels_.classes_, labels = names[order], labels[:, order]
            self.class_weights_ = np.append(self.class_weights_, np.ones(len(unseen)))[order]
            self.decision_.add_labels(len(unseen), order)
        self._store_references(np.vstack([self.references_, Z]), labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each label's share of the vote, rows x labels."""
        return self._shares(*self.kneighbors(X))

    def kneighbors(
        self, X: Any, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances to, and row numbers of, each row's nearest references."""
        Z = self._project(X)
        require_count("n_neighbors", n_neighbors, None)
        k = n_neighbors or self.n_neighbors_
        self._require_references(k)
        distances, found = self._index.query(Z, k, self.n_jobs)
        return (distances, found) if return_distance else found

    def recall_at_k(self, X: Any, y: Any, ks: Sequence[int] = (1, 5, 10)) -> dict[int, float]:
        """Return, for each k, the share of rows with a like-labelled row among their k nearest.

        Rows are alike if they share a label, or if neither has one.
        """
        check_is_fitted(self, "references_")
        found = self.kneighbors(X, min(max(ks), len(self.references_)), return_distance=False)
        true = mark_unlabelled(self._align(y, len(found))[0])
        recalls = {}
        for k in ks:
            near = found[:, :k]
            offered = vote(near, np.ones(near.shape), self.reference_labels_) > 0
            bare = (np.diff(self.reference_labels_.indptr)[near] == 0).any(axis=1)
            shared = (offered & true[:, : offered.shape[1]]).any(axis=1)
            recalls[k] = float((shared | (bare & true[:, -1])).mean())
        return recalls

    def explain(self, X: Any, n_terms: int = 5) -> pd.DataFrame:
        """Return the neighbours behind each predicted label, and the columns that make them near.

        Returns
        -------
        DataFrame of row, label, term, contribution, neighbors
            Up to `n_terms` lines per row and label. `neighbors` lists the reference rows that
            voted for the label, nearest first. `contribution` is how far the value in the column
            `term` carries the row from the mean row towards them; over all columns, the absolute
            values sum to 1.
        """
        distances, found = self.kneighbors(X)
        predicted = self.decision_.decide(self._shares(distances, found), self.optimize)
        weights = neighbor_weights(distances, self.distance_power_)
        metric, sources = self.metric_, self.columns_.sources_
        features, centre = metric._features(X), metric.components_ @ metric.mean_
        lines = []
        for row, label in np.argwhere(predicted):
            voted = self.reference_labels_[found[row]][:, [label]].toarray().ravel()
            voters = found[row, voted]
            target = np.average(self.references_[voters], axis=0, weights=weights[row, voted])
            values = features[[row]].toarray()[0] if sparse.issparse(features) else features[row]
            pulls = (values - metric.mean_) * ((target - centre) @ metric.components_)
            pulls = np.bincount(sources, pulls, self.n_features_in_)
            pulls = ratio(pulls, np.abs(pulls).sum())
            lines += [
                (row, self.classes_[label], self.columns_.names_[c], pulls[c], voters.tolist())
                for c in np.argsort(-pulls, kind="stable")[:n_terms]
            ]
        return pd.DataFrame(lines, columns=["row", "label", "term", "contribution", "neighbors"])

    def transform(self, X: Any) -> np.ndarray:
        """Return rows whose Euclidean distances are the learned ones."""
        return self._project(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that `transform` gives."""
        check_is_fitted(self, "references_")
        return self.metric_.get_feature_names_out(input_features)

    @property
    def threshold_(self) -> float:
        """The share of the vote from which a label is given, if rows may have several."""
        return float(self.decision_.cutoffs_["micro_f1"][0])

    @property
    def columns_(self) -> ColumnEncoder:  # type: ignore[override]
        """How the input columns are read."""
        return self.metric_.columns_

    @cached_property
    def _index(self) -> NeighborIndex:
        """Rebuilt on first use after loading, since it is not saved."""
        return NeighborIndex(self.references_)

    def _new_metric(self) -> Any:
        metric = AutoMetric(soften_tails=True) if self.metric is None else self.metric
        if not isinstance(metric, LinearMetric):
            raise InputError(f"metric must be an MMC, BaggedMMC or AutoMetric; got {metric!r}.")
        settings = metric.get_params()
        shared = ("text_columns", "n_jobs", "random_state")
        unset = {name: getattr(self, name) for name in shared if settings.get(name, 0) is None}
        return clone(metric).set_params(**unset)

    def _project(self, X: Any) -> np.ndarray:
        self._require_fitted()
        with using_cores(self.n_jobs):
            return self.metric_._project(X)

    def _store_references(self, Z: np.ndarray, labels: sparse.csr_array) -> None:
        self.references_, self.reference_labels_, self._index = Z, labels, NeighborIndex(Z)

    def _require_references(self, k: int) -> None:
        if k > len(self.references_):
            raise InputError(f"Cannot find {k} neighbours among {len(self.references_)} rows.")

    def _tune_vote(
        self, Y: np.ndarray, rows: np.ndarray, distances: np.ndarray, found: np.ndarray
    ) -> None:
        """Choose the vote that best predicts `rows` from their neighbours in other groups."""
        scoring = (
            "accuracy" if self.labels_.multilabel_ else getattr(self.metric_, "scoring", "auto")
        )
        self.n_neighbors_, self.distance_power_ = choose_rule(
            distances, found, self.reference_labels_, Y[rows], row_weights(Y, scoring)[rows]
        )
        # Full balancing costs far more accuracy than it gains in the rare classes' F1.
        self.class_weights_ = class_weights(Y, scoring) ** (1 / 3)

    def _shares(self, distances: np.ndarray, found: np.ndarray) -> np.ndarray:
        k = self.n_neighbors_
        weights = neighbor_weights(distances[:, :k], self.distance_power_)
        shares = vote(found[:, :k], weights, self.reference_labels_)
        if self.labels_.multilabel_:
            return shares.clip(1e-6, 1 - 1e-6)
        shares *= self.class_weights_
        return shares / shares.sum(axis=1, keepdims=True)
