"""Plots of how a fitted `BranchedClassifier` found its tree and trained."""

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from kinlearn.core.errors import InputError
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.report.chart import GREY, INK, PALETTE, SHADES, Chart, name_cells, new_chart, styled


def tree_order(model: BranchedClassifier) -> np.ndarray:
    """Return the positions in `classes_` of the labels, taken in tree order."""
    places = {label: place for place, label in enumerate(model.classes_.tolist())}
    return np.array([places[label] for label in model.label_tree_.labels])


@styled
def plot_affinity(model: BranchedClassifier, layer: int = -1) -> Chart:
    """Draw how alike the labels are at a layer (0 is the first), with its groups outlined."""
    if model.affinity_ is None:
        raise InputError("A pruned label tree keeps no affinities.")
    order = tree_order(model)
    affinity = model.affinity_[layer][np.ix_(order, order)].clip(0)
    chart, axes = new_chart(4.8, 4.4)
    image = axes.imshow(affinity, SHADES, PowerNorm(0.7, 0, 1), interpolation="none", gid="cells")
    groups = model.label_tree_.assignments(model.classes_[order].tolist())[layer]
    _, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
    for start, size in zip(starts - 0.5, sizes, strict=True):
        box = Rectangle((start, start), size, size, fill=False, color=PALETTE[1], linewidth=0.9)
        axes.add_artist(box).set_clip_on(False)
    name_cells(axes, model.classes_[order].tolist(), model.support_[order])
    chart.colorbar(image, shrink=0.4, aspect=16, ticks=[0, 0.5, 1]).outline.set_visible(False)
    return chart


@styled
def plot_eigenvalues(model: BranchedClassifier) -> Chart:
    """Draw each layer's Laplacian eigenvalues; each one under the threshold became a branch."""
    if not model.spectra_:
        raise InputError("This model's tree was given or pruned, so it has no eigenvalues to show.")
    chart, axes = new_chart()
    counts = model.label_tree_.branch_counts
    for layer, (spectrum, count) in enumerate(zip(model.spectra_, counts, strict=True)):
        values, threshold = spectrum["eigenvalues"], spectrum["threshold"]
        ranks = np.arange(len(values))
        used = ranks < count
        across = layer + 0.8 * ((ranks + 0.5) / len(values) - 0.5)
        size = np.clip(500 / len(values), 4, 24)
        axes.scatter(across, values, size, np.where(used, PALETTE[0], GREY), linewidths=0)
        if threshold is not None:
            label = "" if layer else "threshold"
            axes.hlines(threshold, layer - 0.45, layer + 0.45, PALETTE[1], label=label, lw=1.2)
    if threshold is not None:
        chart.legend(loc="outside upper right")
    names = [f"layer {n}\n{count} branch{'es' * (count > 1)}" for n, count in enumerate(counts, 1)]
    axes.set_xticks(range(len(counts)), names)
    axes.set_ylabel("eigenvalue")
    axes.grid(axis="y")
    return chart


@styled
def plot_training(model: BranchedClassifier) -> Chart:
    """Draw the network's loss on the training and the held-out rows, round by round."""
    train, held_out = model.history_["train"], model.history_["held_out"]
    if not held_out:
        raise InputError("This model has no training curve to show.")
    chart, axes = new_chart()
    rounds = 1 + np.arange(len(train))
    axes.plot(rounds, train, "o-", color=GREY, markersize=3, label="training")
    axes.plot(rounds, held_out, "o-", color=PALETTE[0], markersize=3, label="held out")
    best = np.argmin(held_out)
    axes.plot(rounds[best], held_out[best], "o", color=INK, mfc="none", ms=9, label="lowest")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="round", ylabel="cross-entropy per row")
    axes.grid(axis="y")
    chart.legend(loc="outside upper right", ncols=3)
    return chart
