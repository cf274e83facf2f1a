"""What every fitted metric can do."""

from abc import abstractmethod
from contextlib import nullcontext
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kinlearn.core.blas import single_threaded_blas
from kinlearn.core.errors import InputError
from kinlearn.core.notebook import ShowsItself
from kinlearn.core.parallel import fitting
from kinlearn.core.scores import ratio
from kinlearn.core.state import Stateful, all_or_nothing
from kinlearn.features.columns import ColumnEncoder, ReadsColumns
from kinlearn.features.training import Training, draw_seed, prepare
from kinlearn.metric.factors import leading_directions
from kinlearn.metric.references import FindsNeighbors
from kinlearn.metric.space import Space

_MAX_MATRIX_WIDTH = 10_000


class LinearMetric(
    ReadsColumns,
    FindsNeighbors,
    ShowsItself,
    Stateful,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    BaseEstimator,
):
    """A distance that is Euclidean after a linear map of the features.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The map, in the units of the input. Directions along which the training rows spread most
        come first. A frame's features are laid out by `columns_`.
    spectrum_ : ndarray of shape (n_components,)
        Each direction's share of the mean squared distance between training rows.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Shares of 1. For `AutoMetric`, and any metric in a `MetricKNN`, how far the answers for
        held-out rows worsen when the column is shuffled. Otherwise its part of the metric's
        diagonal, in standardised units.
    mean_ : ndarray of shape (n_features,)
        The mean training row.
    """

    _saved: ClassVar[tuple[str, ...]] = (
        "columns_",
        "components_",
        "spectrum_",
        "feature_importances_",
        "mean_",
    )

    n_components: float | None
    text_columns: Any
    random_state: Any

    @all_or_nothing
    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Self:
        """Learn from classes or label sets.

        Rows of one of the `groups` are held out together; with `times`, the latest rows are.
        """
        seed, columns = draw_seed(self.random_state), ColumnEncoder(self.text_columns)
        with fitting(self.get_params().get("n_jobs")):
            return self.learn(prepare(columns, X, y, seed, groups=groups, times=times), seed)

    def learn(self, training: Training, seed: int) -> Self:
        """`fit`, on rows that are prepared already."""
        self._start_fit(training.columns, training.features)
        self._learn(training, np.random.default_rng(seed))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return rows whose Euclidean distances are the learned ones."""
        return self._project(X)

    def pair_distance(self, X: Any, other: Any) -> np.ndarray:
        """Return the distance from each row of `X` to the same row of `other`."""
        first, second = self._project(X), self._project(other)
        if len(first) != len(second):
            raise InputError(f"Cannot pair {len(first)} rows with {len(second)} rows.")
        return np.linalg.norm(first - second, axis=1)

    def get_mahalanobis_matrix(self) -> np.ndarray:
        """Return A, features x features, such that the squared distance is ``(x-y)' A (x-y)``."""
        check_is_fitted(self, "components_")
        if (width := self.components_.shape[1]) > _MAX_MATRIX_WIDTH:
            raise InputError(f"A {width:,} x {width:,} matrix is too large; use components_.")
        return self.components_.T @ self.components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _features(self, X: Any) -> Any:
        check_is_fitted(self, "components_")
        return self._curved(self.columns_.transform(X))

    def _curved(self, features: Any) -> Any:
        """Return the features as `components_` applies to them."""
        return features

    @property
    def _rank(self) -> int | None:
        """`n_components`, unless that is a share."""
        return int(self.n_components) if isinstance(self.n_components, Integral) else None

    def _project(self, X: Any) -> np.ndarray:
        """`transform`, but always an array, whatever `set_output` asked for."""
        features = self._features(X)
        # For a few rows BLAS starts no threads, and limiting them would take longer than the work.
        with single_threaded_blas() if features.shape[0] > 16 else nullcontext():
            return features @ self.components_.T

    @abstractmethod
    def _learn(self, training: Training, rng: np.random.Generator) -> None:
        """Learn the metric, and end with `_finish_fit`."""

    def _start_fit(self, columns: ColumnEncoder, features: Any) -> None:
        wanted = self.n_components
        share = isinstance(wanted, Real) and 0 < float(wanted) < 1
        if not (wanted is None or share or (self._rank or 0) > 0):
            raise InputError(
                "n_components must be a positive whole number, a share between 0 and 1, or None; "
                f"got {wanted!r}."
            )
        self.columns_ = columns
        if (self.n_components or 0) > features.shape[1]:
            raise InputError(
                f"n_components is {self.n_components}, but X has {features.shape[1]} feature(s)."
            )

    def _finish_fit(self, space: Space, factor: np.ndarray) -> None:
        """Store the metric ``factor' factor``, given in the coordinates of `space`."""
        factor, variances = leading_directions(factor, space.rows)
        width = self._rank or len(factor)
        if self.n_components and not self._rank:
            width = 1 + int(variances.cumsum().searchsorted(self.n_components * variances.sum()))
        missing = (0, max(0, width - len(factor)))
        self.components_ = np.pad(space.to_features(factor[:width]), (missing, (0, 0)))
        self.spectrum_ = np.pad(ratio(variances[:width], variances[:width].sum()), missing)
        weights = np.bincount(
            self.columns_.sources_,
            ((self.components_ * space.spread) ** 2).sum(axis=0),
            self.n_features_in_,
        )
        self.feature_importances_ = ratio(weights, weights.sum())
        self.mean_ = space.mean
