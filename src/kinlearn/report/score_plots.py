"""Plots of a classifier's answers against the truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from kinlearn.core.errors import InputError
from kinlearn.core.scores import ratio
from kinlearn.decisions.classifier import Classifier
from kinlearn.report.chart import INK, PALETTE, SHADES, Chart, name_cells, new_chart, styled
from kinlearn.report.quality import PRECISIONS, Promise

_MOST_COUNTED = 26  # classes up to which a confusion matrix has room for numbers


def plot_confusion(model: Classifier, X: Any, y: Any) -> Chart:
    """Draw how the rows of each true class were predicted, for one class per row."""
    if model.labels_.multilabel_:
        raise InputError("A confusion matrix needs a model of one class per row.")
    true, unseen = model.labels_.align(y)
    return confusion_chart(true, model.predict_matrix(X)[0], [*model.classes_, *unseen])


@styled
def confusion_chart(
    true: np.ndarray, chosen: np.ndarray, names: Sequence[Any], shown: Sequence[int] | None = None
) -> Chart:
    """Draw a confusion matrix from boolean rows x classes matrices, or its part for `shown`."""
    shown = range(len(names)) if shown is None else shown
    places = np.full(len(names), len(shown))  # the others share one more row and column
    places[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1,) * 2, dtype=int)
    np.add.at(counts, (places[true.argmax(axis=1)], places[chosen.argmax(axis=1)]), 1)
    totals, counts = counts.sum(axis=1)[:-1], counts[:-1, :-1]
    shades = np.sqrt(ratio(counts, totals[:, None]))  # or errors would vanish
    chart, axes = new_chart(4.6, min(4.6, 2.4 + len(shown) / 5))
    axes.imshow(shades, SHADES, vmin=0, vmax=1.2, interpolation="none")
    if len(shown) <= _MOST_COUNTED:
        size = min(11, 330 / len(shown) / max(2.5, len(str(counts.max()))))
        for row, column in np.argwhere(counts):
            colour = "white" if shades[row, column] > 0.6 else INK
            count = str(counts[row, column])
            axes.text(column, row, count, color=colour, size=size, ha="center", va="center")
    name_cells(axes, [names[label] for label in shown], totals)
    axes.set(xlabel="the model's answer", ylabel="labelled")
    return chart


@styled
def automation_chart(promises: Sequence[Promise]) -> Chart:
    """Draw the share of rows that is answered at each promised precision."""
    chart, axes = new_chart(height=2.6)
    across, up = [one.precision for one in promises], [one.share for one in promises]
    axes.fill_between(across, up, color=PALETTE[0], alpha=0.12, linewidth=0)
    marked = [at for at, precision in enumerate(across) if precision in PRECISIONS]
    axes.plot(across, up, "o-", color=PALETTE[0], markevery=marked, ms=5, clip_on=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlim=(0.5, 1), ylim=(0, 1), xlabel="precision asked for", ylabel="rows answered")
    axes.grid(axis="y")
    return chart
