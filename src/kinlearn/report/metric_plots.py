"""Plots of a fitted metric, or of a `MetricKNN` and its metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import randomized_svd

from kinlearn.core.errors import InputError
from kinlearn.core.scores import ratio
from kinlearn.data.frames import take_rows
from kinlearn.data.labels import LabelCodec
from kinlearn.report.chart import (
    GREY,
    INK,
    MUTED,
    PALETTE,
    SHADES,
    Chart,
    colours,
    name_cells,
    new_chart,
    shorten,
    styled,
)

_MOST_POINTS = 3000
_MOST_COLOURS = 30
_MOST_COUNTED = 26  # classes up to which a confusion matrix has room for numbers


def metric_of(model: Any) -> Any:
    """Return a `MetricKNN`'s metric, or a metric itself."""
    return getattr(model, "metric_", model)


@styled
def plot_projection(model: Any, X: Any = None, y: Any = None, learned: bool = True) -> Chart:
    """Draw up to 3,000 rows along the two directions in which they spread most.

    Parameters
    ----------
    model : fitted metric or MetricKNN
    X, y : rows and their labels, optional
        By default the training rows that a `MetricKNN` holds. A row with several labels takes
        the colour of its commonest.
    learned : bool, default=True
        False shows the standardised columns of `X`, as they were before learning.
    """
    if X is None:
        if not (learned and hasattr(model, "references_")):
            raise InputError("This plot needs rows to show; pass X.")
        rows = _sample(len(model.references_))
        points, names = model.references_[rows], model.classes_
        Y = model.reference_labels_[rows].toarray()
    else:
        rows = _sample(X.shape[0] if sparse.issparse(X) else len(X))
        X = take_rows(X, rows)
        points = np.asarray(model.transform(X)) if learned else _standardised(model, X)
        names, Y = np.array([]), np.zeros((len(rows), 0), dtype=bool)
        if y is not None:
            codec = LabelCodec()
            Y, names = codec.fit_encode(y)[rows], codec.classes_
    across, up = _main_directions(points).T

    shown = np.sort(np.argsort(-Y.sum(axis=0), kind="stable")[:_MOST_COLOURS])
    kinds = np.c_[Y[:, shown] * Y[:, shown].sum(axis=0), np.full(len(Y), 0.5)].argmax(axis=1)
    palette = np.array([*colours(len(shown)), GREY])
    chart, axes = new_chart(4.6, 4.2)
    size = np.clip(9000 / len(across), 5, 22)
    axes.scatter(across, up, size, palette[kinds], alpha=0.6, linewidths=0, rasterized=True)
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
def plot_spectrum(model: Any) -> Chart:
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
def plot_importance(model: Any, top: int = 15) -> Chart:
    """Draw the `top` columns' shares of the metric, in standardised units."""
    shares = metric_of(model).feature_importances_
    best = np.argsort(-shares, kind="stable")[:top]
    return _bars([model.columns_.names_[column] for column in best], shares[best], PALETTE[0])


@styled
def plot_candidates(model: Any) -> Chart:
    """Draw the held-out error of each metric that was tried, the chosen one in colour."""
    metric = metric_of(model)
    errors = getattr(metric, "candidate_errors_", None)
    if not errors:
        raise InputError(f"This {type(metric).__name__} did not choose among candidates.")
    names = sorted(errors, key=errors.get)
    bag = "{max_samples_} rows, {max_features_} columns, {n_estimators_} bags"
    chosen = getattr(metric, "chosen_", None) or bag.format_map(vars(metric))
    palette = [PALETTE[0] if name == chosen else GREY for name in names]
    chart = _bars(names, [errors[name] for name in names], palette)
    for name, tick in zip(names, chart.axes[0].get_yticklabels(), strict=True):
        tick.set_color(PALETTE[0] if name == chosen else INK)  # its bar may be too short to see
    return chart


@styled
def plot_confusion(model: Any, X: Any, y: Any) -> Chart:
    """Draw how the rows of each true class were predicted, for one class per row."""
    if model.labels_.multilabel_:
        raise InputError("A confusion matrix needs a model of one class per row.")
    true, unseen = model.labels_.align(y)
    return confusion_chart(true, model.predict_matrix(X)[0], [*model.classes_, *unseen])


@styled
def confusion_chart(true: np.ndarray, predicted: np.ndarray, names: Sequence[Any]) -> Chart:
    """Draw a confusion matrix from boolean rows x classes matrices."""
    counts = np.zeros((len(names), len(names)), dtype=int)
    np.add.at(counts, (true.argmax(axis=1), predicted.argmax(axis=1)), 1)
    shades = np.sqrt(ratio(counts, counts.sum(axis=1, keepdims=True)))  # or errors would vanish
    chart, axes = new_chart(4.6, min(4.6, 2.4 + len(names) / 5))
    axes.imshow(shades, SHADES, vmin=0, vmax=1.2, interpolation="none")
    if len(names) <= _MOST_COUNTED:
        size = min(11, 370 / len(names) / max(2.5, len(str(counts.max()))))
        for row, column in np.argwhere(counts):
            colour = "white" if shades[row, column] > 0.6 else INK
            count = str(counts[row, column])
            axes.text(column, row, count, color=colour, size=size, ha="center", va="center")
    name_cells(axes, names, counts.sum(axis=1))
    axes.set(xlabel="predicted", ylabel="true")
    return chart


def _bars(names: Sequence[Any], shares: Any, palette: Any) -> Chart:
    chart, axes = new_chart(height=0.4 + 0.21 * len(names))
    bars = axes.barh(range(len(names)), shares, 0.7, color=palette)
    axes.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3, color=MUTED, size=8)
    axes.set_yticks(range(len(names)), [shorten(name, 32) for name in names], color=INK)
    axes.set(xticks=[], xlim=(0, 1.18 * max(shares) or 1), ylim=(len(names) - 0.4, -0.6))
    axes.tick_params(length=0)
    axes.spines["bottom"].set_visible(False)
    return chart


def _sample(n_rows: int) -> np.ndarray:
    """Return rows in shuffled order, so that no class is painted over the others."""
    return np.random.default_rng(0).permutation(n_rows)[:_MOST_POINTS]


def _standardised(model: Any, X: Any) -> Any:
    features = model.columns_.transform(X)
    return features if sparse.issparse(features) else StandardScaler().fit_transform(features)


def _main_directions(points: Any) -> np.ndarray:
    if sparse.issparse(points):  # centring would make it dense, so reduce it first
        points = points @ randomized_svd(points, min(10, *points.shape), random_state=0)[2].T
    left, spread, _ = randomized_svd(points - points.mean(axis=0), 2, random_state=0)
    return np.pad(left * spread, ((0, 0), (0, 2 - len(spread))))
