"""Whether a learned distance finds better neighbours than the plain one."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from kinlearn.core.errors import InputError
from kinlearn.data.frames import take_rows
from kinlearn.data.labels import LabelCodec
from kinlearn.data.schema import Rows
from kinlearn.decisions.classifier import Classifier
from kinlearn.features.columns import ColumnEncoder
from kinlearn.metric.auto import AutoMetric
from kinlearn.metric.knn import MetricKNN
from kinlearn.metric.linear import LinearMetric
from kinlearn.report.wording import counted

_FEWEST_ROWS, _MOST_ROWS = 10, 3000
_SIGNIFICANCE = 0.05
_PLAIN_CANDIDATES = ("standardised Euclidean", "raw Euclidean")
_PLAIN = "plain distance, which counts every column alike"


def metric_of(model: MetricKNN | LinearMetric) -> LinearMetric:
    """Return a `MetricKNN`'s metric, or a metric itself."""
    return model.metric_ if isinstance(model, MetricKNN) else model


def standardised(columns: ColumnEncoder, X: Any) -> Any:
    """Return the rows as plain distance sees them; sparse features are on one scale already."""
    features = columns.transform(X)
    return features if sparse.issparse(features) else StandardScaler().fit_transform(features)


def read_labels(model: Classifier | LinearMetric, y: Any) -> tuple[np.ndarray, list[Any]]:
    """Return the boolean matrix of `y` and its columns' names, as the model would read it."""
    labels = model.labels_ if isinstance(model, Classifier) else LabelCodec().fit(y)
    Y, unseen = labels.align(y)
    return Y, [*labels.classes_.tolist(), *unseen]


def plain_error(metric: LinearMetric) -> float | None:
    """Return the held-out error of the better plain distance, if the fit tried them."""
    errors = metric.candidate_errors_ if isinstance(metric, AutoMetric) else {}
    return min((errors[name] for name in _PLAIN_CANDIDATES if name in errors), default=None)


def against_plain(model: MetricKNN | LinearMetric, rows: Rows | None, y: Any, seen: bool) -> str:
    """Say whether learning paid. `seen` means that the model was fitted on these rows.

    Only the change in mistakes is given: a rate would be a second, different held-out figure.
    """
    metric, plain = metric_of(model), plain_error(metric_of(model))
    labelled = rows is not None and y is not None and len(rows) >= _FEWEST_ROWS
    if isinstance(metric, AutoMetric) and plain is not None and (seen or not labelled):
        learned = metric.candidate_errors_[metric.chosen_]
        n_rows = model.n_held_out_ if isinstance(model, Classifier) else 0
        # At most plain + learned of the rows can differ, which bounds the standard error.
        clear = (
            abs(plain - learned) > 1.96 * np.sqrt((plain + learned) / n_rows) if n_rows else None
        )
        return _verdict(plain, learned, clear, "on held-out rows")
    if rows is not None and labelled:
        order = np.random.default_rng(0).permutation(len(rows))[: _MOST_ROWS * (1 + seen)]
        tested, rest = np.array_split(order, 2) if seen else (order, order[:0])
        try:
            metric = clone(metric).fit(rows.take(rest), take_rows(y, rest)) if seen else metric
        except InputError:
            return "There are too few rows to tell whether learning beat plain distance."
        Y, part = read_labels(model, y)[0][tested], rows.take(tested)
        before = _stray(standardised(metric.columns_, part), Y)
        after = _stray(np.asarray(metric.transform(part)), Y)
        gained, lost = int((before & ~after).sum()), int((after & ~before).sum())
        clear = gained + lost > 0 and binomtest(gained, gained + lost).pvalue < _SIGNIFICANCE
        where = f"among {counted(len(tested), 'row')}"
        where += ", when learned again without them," if seen else ""
        return _verdict(int(before.sum()), int(after.sum()), clear, where)
    return (
        "Whether it beats plain distance has not been measured. Give the report labelled rows "
        "that it has not seen to find out."
    )


def _stray(points: Any, Y: np.ndarray) -> np.ndarray:
    """Return which rows' nearest other row shares no label with them, unless both have none."""
    nearest = Y[NearestNeighbors(n_neighbors=1).fit(points).kneighbors()[1][:, 0]]
    return ~(nearest & Y).any(axis=1) & (nearest | Y).any(axis=1)


def _verdict(plain: float, learned: float, clear: bool | None, where: str) -> str:
    """`clear` is whether the difference is beyond chance, if that is known."""
    if learned >= plain:
        how = "more often" if learned > plain else "just as often"
        return f"Learning did not beat {_PLAIN}: {where} the nearest rows mislead {how}."
    change = f"{where} the nearest rows mislead {max(1 - learned / plain, 0.01):.0%} less often"
    if clear is None:
        return f"Against {_PLAIN}, learning came out ahead: {change}, untested against chance."
    if clear:
        return f"Learning beat {_PLAIN}: {change}."
    return f"Learning did not clearly beat {_PLAIN}: {change}, which could be chance."
