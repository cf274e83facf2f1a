"""Nearest-neighbour classification under a learned metric."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import fitting, run_parallel, using_cores
from kinlearn.core.scores import ratio
from kinlearn.core.state import all_or_nothing
from kinlearn.decisions.estimator import Estimator
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.training import Training, draw_seed, prepare
from kinlearn.metric.auto import AutoMetric
from kinlearn.metric.importance import column_importances
from kinlearn.metric.linear import LinearMetric
from kinlearn.metric.neighbors import vote
from kinlearn.metric.references import FindsNeighbors, References, require_count
from kinlearn.metric.selection import HeldOut
from kinlearn.metric.targets import findable_labels
from kinlearn.metric.voting import (
    MOST_NEIGHBORS,
    Calibration,
    calibrate,
    choose_rule,
    neighbor_weights,
    plain_shares,
)

_FEWEST_ROWS = 20  # to calibrate on
_PART_ROWS = 1024
_BATCH_CELLS = 4_000_000  # rows x (labels + neighbours) that vote at once


class MetricKNN(FindsNeighbors, Estimator):
    """Learn a metric, then classify each row by the vote of its nearest training rows.

    The fitted model, and so its file, holds every training row in transformed form.

    Parameters
    ----------
    metric : MMC, BaggedMMC or AutoMetric, optional
        A copy of it is fitted. By default ``AutoMetric(soften_tails=True)``.
    n_neighbors : int or "auto", default="auto"
        That many neighbours vote equally, and a probability is a share of their vote. "auto"
        chooses their number and how much more the nearer ones count, and calibrates the
        probabilities, on rows that the metric was learned without.
    optimize : {"micro_f1", "exact_match", "macro_f1"}, default="micro_f1"
        The measure that `predict` serves unless told otherwise.
    text_columns : list of str, optional
        A frame's columns of free text; inferred by default.
    n_jobs : int, optional
        Workers; all cores by default.
    random_state : int or RandomState, optional
        Like `text_columns` and `n_jobs`, it also serves a `metric` that has none of its own.
    class_weight : "balanced" or dict, optional
        How much it counts to miss each label, by name. It shifts the decisions, and leaves the
        probabilities calibrated.

    Attributes
    ----------
    metric_ : the fitted metric
    n_neighbors_, distance_power_ : int
        So many neighbours vote, each with weight ``distance ** -distance_power_``.
    vote_slope_, vote_floors_, class_weights_ : float, and ndarrays of shape (n_labels,)
        A class is as likely as ``weight * (share of the vote + floor) ** slope``.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of how far held-out answers worsen when one is shuffled.
    threshold_ : float
        The probability from which a label is given, if rows may have several.
    references_ : ndarray of shape (n_references, n_components)
        The transformed training rows.
    reference_labels_ : boolean sparse array of shape (n_references, n_labels)
    classes_ : ndarray of shape (n_labels,)
    held_out_ : (rows, predictions, probabilities)
        The answers for rows that the metric was learned without. It is not saved with the model.
    """

    _tag = "metric-knn"
    _saved = (
        *Estimator._saved,
        *("metric_", "kept_rows_", "n_neighbors_", "distance_power_"),
        *("vote_slope_", "vote_floors_", "class_weights_"),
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
        class_weight: str | dict[Any, float] | None = None,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.optimize = optimize
        self.text_columns = text_columns
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.class_weight = class_weight

    @all_or_nothing
    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Self:
        """Learn from classes or label sets.

        Rows of one of the `groups` are held out together; with `times`, the latest rows are.
        """
        require_count("n_neighbors", self.n_neighbors, "auto")
        metric = self._new_metric()
        seed, columns = draw_seed(metric.random_state), ColumnEncoder(metric.text_columns)
        with fitting(self.n_jobs):
            training = prepare(columns, X, y, seed, groups=groups, times=times)
            self.labels_, self.metric_ = training.labels, metric.learn(training, seed)
            points = metric._curved(training.features) @ metric.components_.T
            self.kept_rows_ = References(points, training.places, sparse.csr_array(training.Y))
            rows, *near = self._hold_out(training, seed)
        self.vote_slope_, self.vote_floors_, self.class_weights_ = plain_shares(len(self.classes_))
        self.n_neighbors_, self.distance_power_ = 1, 0
        if self.n_neighbors != "auto":
            self.n_neighbors_ = int(self.n_neighbors)
            self.kept_rows_.require(self.n_neighbors_)
        else:
            self._tune_vote(training, rows, *near)
        self._tune_decisions(training, rows, self._probabilities(*near))
        return self

    def add_references(self, X: Any, y: Any) -> Self:
        """Add labelled rows, of new classes too, without relearning the metric or the vote."""
        Z = self._project(X)
        Y, unseen = self._align(y, len(Z))
        kept, old = self.kept_rows_, self.kept_rows_.labels
        old = sparse.hstack([old, sparse.csr_array((old.shape[0], len(unseen)), dtype=bool)])
        labels = sparse.vstack([old, sparse.csr_array(Y)], format="csr")
        if unseen:
            if (self.classes_.dtype.kind in "biuf") and isinstance(unseen[0], str):
                raise InputError(f"The classes are numbers, but the new one is {unseen[0]!r}.")
            dtype = object if self.classes_.dtype == object else None
            names = np.append(self.classes_, np.array(unseen, dtype=dtype))
            order = np.arange(len(names)) if self.labels_.multilabel_ else np.argsort(names)
            self.labels_.classes_, labels = names[order], labels[:, order]
            self.class_weights_ = np.pad(self.class_weights_, (0, len(unseen)), "maximum")[order]
            self.vote_floors_ = np.pad(self.vote_floors_, (0, len(unseen)), "minimum")[order]
            self.decision_.add_labels(len(unseen), order)
        places = np.append(kept.places, len(kept) + np.arange(len(Z)))
        self.kept_rows_ = References(np.vstack([kept.points, Z]), places, labels)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return rows x labels probabilities; with one class per row, each row sums to 1."""
        self._require_fitted()
        k, kept = self.n_neighbors_, self.kept_rows_
        size = max(1, min(_PART_ROWS, _BATCH_CELLS // (len(self.classes_) + k)))

        def vote_on(rows: Any) -> np.ndarray:
            return self._probabilities(*kept.nearest(self.metric_._project(rows), k, None))

        with using_cores(self.n_jobs):
            return self.columns_.read(X).map_parts(vote_on, size)

    def recall_at_k(self, X: Any, y: Any, ks: Sequence[int] = (1, 5, 10)) -> dict[int, float]:
        """Return, for each k, the share of rows with a like-labelled row among their k nearest.

        Rows are alike if they share a label, or if neither has one.
        """
        Z = self._project(X)
        with using_cores(self.n_jobs):
            return self.kept_rows_.recall(Z, self._align(y, len(Z))[0], ks)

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
        Z, kept = self._project(X), self.kept_rows_
        distances, found = kept.nearest(Z, self.n_neighbors_, self.n_jobs)
        predicted = self.decision_.decide(self._probabilities(distances, found), self.optimize)
        weights = neighbor_weights(distances, self.distance_power_)
        metric, sources = self.metric_, self.columns_.sources_
        features, centre = metric._features(X), metric.components_ @ metric.mean_
        lines = []
        for row, label in np.argwhere(predicted):
            voted = kept.labels[found[row]][:, [label]].toarray().ravel()
            if not voted.any():  # the label is given for being so common
                continue
            voters = kept.places[found[row, voted]]
            target = np.average(kept.points[found[row, voted]], 0, weights[row, voted])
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
        self._require_fitted()
        return self.metric_.get_feature_names_out(input_features)

    @property
    def threshold_(self) -> float:
        """The probability from which a label is given, if rows may have several."""
        return float(self.decision_.cutoffs_["micro_f1"][0])

    @property
    def columns_(self) -> ColumnEncoder:  # type: ignore[override]
        """How the input columns are read."""
        return self.metric_.columns_

    @property
    def references_(self) -> np.ndarray:
        """The transformed training rows, in the caller's order."""
        return self.kept_rows_.points[np.argsort(self.kept_rows_.places)]

    @property
    def reference_labels_(self) -> sparse.csr_array:
        """Their labels."""
        return self.kept_rows_.labels[np.argsort(self.kept_rows_.places)]

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how far held-out answers worsen when one is shuffled."""
        return self.metric_.feature_importances_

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

    def _kept_rows(self) -> References:
        return self.kept_rows_

    def _usual_neighbors(self) -> int:
        return self.n_neighbors_

    def _hold_out(self, training: Training, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return some rows, and their nearest others under metrics learned without them."""
        metric, features = self.metric_, training.features
        most = MOST_NEIGHBORS if self.n_neighbors == "auto" else int(self.n_neighbors)
        held_out = HeldOut(training.Y, training.folds, "accuracy")
        if not held_out.folds:
            return held_out.rows, np.empty((0, 1)), np.empty((0, 1), dtype=int)
        if isinstance(metric, AutoMetric) and metric.held_out_neighbors_:
            return metric.held_out_neighbors_
        tasks = [(metric, training.take(train), seed) for train, _ in held_out.folds]
        maps = run_parallel(_components, tasks, local=True)
        shares = column_importances(features, self.columns_, training.Y, held_out.folds, maps)
        if shares.any():
            metric.feature_importances_ = shares
        return held_out.neighbors(features, maps, most)

    def _tune_vote(
        self, training: Training, rows: np.ndarray, distances: np.ndarray, found: np.ndarray
    ) -> None:
        labels, true = self.kept_rows_.labels, training.Y[rows]
        usable = ~true[:, ~findable_labels(training.Y, training.folds.numbers)].any(axis=1)
        if not usable.any():
            return
        rows, true, distances, found = (part[usable] for part in (rows, true, distances, found))
        self.n_neighbors_, self.distance_power_ = choose_rule(distances, found, labels, true)
        if not training.scant and len(rows) >= _FEWEST_ROWS:
            shares, usual = (
                self._shares(distances, found),
                (labels.sum(0) + 0.5) / (labels.shape[0] + 1),
            )
            units, exclusive = training.folds.units[rows], not self.labels_.multilabel_
            fitted = calibrate(shares, true, units, usual, exclusive)
            self.vote_slope_, self.vote_floors_, self.class_weights_ = fitted

    def _shares(self, distances: np.ndarray, found: np.ndarray) -> np.ndarray:
        k = self.n_neighbors_
        weights = neighbor_weights(distances[:, :k], self.distance_power_)
        return vote(found[:, :k], weights, self.kept_rows_.labels)

    def _probabilities(self, distances: np.ndarray, found: np.ndarray) -> np.ndarray:
        calibration = Calibration(self.vote_slope_, self.vote_floors_, self.class_weights_)
        return calibration.apply(self._shares(distances, found), not self.labels_.multilabel_)


def _components(metric: LinearMetric, training: Training, seed: int) -> np.ndarray:
    return clone(metric).learn(training, seed).components_
