"""Plots of a fitted metric, or of a `MetricKNN` and its metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from kinlearn.core.errors import InputError
from kinlearn.data.frames import take_rows
from kinlearn.metric.auto import AutoMetric
from kinlearn.metric.bagging import BaggedMMC
from kinlearn.metric.knn import MetricKNN
from kinlearn.metric.linear import LinearMetric
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.report.chart import (
    GREY,
    INK,
    MUTED,
    PALETTE,
    Chart,
    colours,
    new_chart,
    styled,
)
from kinlearn.report.distance import metric_of, read_labels, standardised
from kinlearn.report.wording import counted, shorten

Metric = MetricKNN | LinearMetric

_MOST_POINTS = 3000
_MOST_COLOURS = 30


@styled
def plot_projection(
    model: Metric | BranchedClassifier, X: Any = None, y: Any = None, learned: bool = True
) -> Chart:
    """Draw up to 3,000 rows along the two directions in which they spread most.

    Outliers choose neither the directions nor the scale, and are drawn as crosses at the edge.

    Parameters
    ----------
    model : any fitted kinlearn estimator
    X, y : rows and their labels, optional
        By default the training rows that a `MetricKNN` holds. A row with several labels takes
        the colour of its commonest.
    learned : bool, default=True
        False shows the standardised columns of `X`, as they were before learning.
    """
    if X is None:
        if not (learned and isinstance(model, MetricKNN)):
            raise InputError("This plot needs rows to show; pass X.")
        rows = _sample(len(model.references_))
        points, names = model.references_[rows], model.classes_.tolist()
        Y = model.reference_labels_[rows].toarray()
    else:
        rows = _sample(X.shape[0] if sparse.issparse(X) else len(X))
        X = take_rows(X, rows)
        points = np.asarray(model.transform(X)) if learned else standardised(model.columns_, X)
        Y, names = np.zeros((len(rows), 0), dtype=bool), []
        if y is not None:
            Y, names = read_labels(model, take_rows(y, rows))
    exact = _main_directions(points).T
    across, up = (values.clip(*_fences(values)) for values in exact)
    far = (exact != (across, up)).any(axis=0)

    shown = np.sort(np.argsort(-Y.sum(axis=0), kind="stable")[:_MOST_COLOURS])
    kinds = np.c_[Y[:, shown] * Y[:, shown].sum(axis=0), np.full(len(Y), 0.5)].argmax(axis=1)
    palette = np.array([*colours(len(shown)), GREY])
    chart, axes = new_chart(4.6, 4.2)
    size = np.clip(9000 / len(across), 5, 22)
    dots = palette[kinds]
    axes.scatter(across[~far], up[~far], size, dots[~far], alpha=0.6, lw=0, rasterized=True)
    if far.any():
        axes.scatter(across[far], up[far], 14, dots[far], marker="x", lw=0.8, rasterized=True)
        axes.set_title(f"× {counted(far.sum(), 'row')} further out", loc="right", size=8, c=MUTED)
    present = np.unique(kinds[kinds < len(shown)])
    for kind in present:
        name, colour = shorten(names[shown[kind]], 18), palette[kind]
        if len(present) <= 8:
            axes.plot([], [], "o", color=colour, label=f" {name}")  # a leading "_" would hide it
        else:  # a legend of so many colours could not be matched to the points
            box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": colour, "alpha": 0.9}
            x, y = np.median(across[kinds == kind]), np.median(up[kinds == kind])
            axes.text(x, y, name, color=colour, size=8, ha="center", va="center", bbox=box)
    if 0 < len(present) <= 8:
        chart.legend(loc="outside lower center", ncols=3, handletextpad=0, columnspacing=1)
    axes.set(xticks=[], yticks=[], xlabel="first direction", ylabel="second direction")
    return chart


@styled
def plot_spectrum(model: Metric) -> Chart:
    """Draw each learned direction's share of the squared distance between rows."""
    shares = metric_of(model).spectrum_
    chart, axes = new_chart()
    directions = 1 + np.arange(len(shares))
    axes.bar(directions[:100], shares[:100], color=PALETTE[0], label="each")
    axes.plot(directions[:100], shares.cumsum()[:100], ".-", color=GREY, label="running total")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="direction", ylabel="share of squared distance")
    axes.grid(axis="y")
    chart.legend(loc="outside upper right", ncols=2)
    return chart


@styled
def plot_importance(model: Metric, top: int = 15) -> Chart:
    """Draw the `top` columns by `feature_importances_`."""
    shares = metric_of(model).feature_importances_
    best = np.argsort(-shares, kind="stable")[:top]
    return _bars([model.columns_.names_[column] for column in best], shares[best], PALETTE[0])


@styled
def plot_candidates(model: Metric, relative: bool = False) -> Chart:
    """Draw the held-out error of each metric that was tried, the chosen one in colour.

    With `relative`, each error is a multiple of the greatest.
    """
    metric = metric_of(model)
    if not isinstance(metric, AutoMetric | BaggedMMC) or not (errors := metric.candidate_errors_):
        raise InputError(f"This {type(metric).__name__} did not choose among candidates.")
    names = sorted(errors, key=errors.__getitem__)
    bag = "{max_samples_} rows, {max_features_} columns, {n_estimators_} bags"
    chosen = metric.chosen_ if isinstance(metric, AutoMetric) else bag.format_map(vars(metric))
    palette = [PALETTE[0] if name == chosen else GREY for name in names]
    unit = (errors[names[-1]] or 1) if relative else 1
    shares = [errors[name] / unit for name in names]
    chart = _bars(names, shares, palette, "{:.2f}" if relative else "{:.1%}")
    for name, tick in zip(names, chart.axes[0].get_yticklabels(), strict=True):
        tick.set_color(PALETTE[0] if name == chosen else INK)  # its bar may be too short to see
    return chart


def _bars(names: Sequence[Any], shares: Any, palette: Any, form: str = "{:.1%}") -> Chart:
    chart, axes = new_chart(height=0.4 + 0.21 * len(names))
    bars = axes.barh(range(len(names)), shares, 0.7, color=palette)
    axes.bar_label(bars, list(map(form.format, shares)), padding=3, color=MUTED, size=8)
    axes.set_yticks(range(len(names)), [shorten(name, 32) for name in names], color=INK)
    axes.set(xticks=[], xlim=(0, 1.18 * max(shares) or 1), ylim=(len(names) - 0.4, -0.6))
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    return chart


def _sample(n_rows: int) -> np.ndarray:
    """Return rows in shuffled order, so that no class is painted over the others."""
    return np.random.default_rng(0).permutation(n_rows)[:_MOST_POINTS]


def _main_directions(points: Any) -> np.ndarray:
    """Return the first two principal components, as found without the few rows far from all."""
    if sparse.issparse(points):  # centring would make it dense, so reduce it first
        points = points @ randomized_svd(points, min(10, *points.shape), random_state=0)[2].T
    reach = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    usual = points[reach <= _fences(reach)[1]]
    directions = randomized_svd(usual - usual.mean(axis=0), 2, random_state=0)[2]
    return np.pad((points - usual.mean(axis=0)) @ directions.T, ((0, 0), (0, 2 - len(directions))))


def _fences(values: np.ndarray) -> tuple[float, float]:
    """Return the limits past which a value is an outlier."""
    low, high = np.quantile(values, [0.05, 0.95])
    room = 0.6 * (high - low) or np.inf
    return low - room, high + room
