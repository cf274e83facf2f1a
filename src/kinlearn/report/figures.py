"""The figures that suit a model and its summary: the second of summary, figures and HTML."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from kinlearn.metric.auto import AutoMetric
from kinlearn.metric.bagging import BaggedMMC
from kinlearn.metric.knn import MetricKNN
from kinlearn.metric.linear import LinearMetric
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.report import label_plots, labels, metric_plots, score_plots
from kinlearn.report.chart import Chart
from kinlearn.report.distance import metric_of
from kinlearn.report.summary import Sample, Summary
from kinlearn.report.tree import Categories, Node, plot_tree, tree_nodes
from kinlearn.storage.model_file import Model

_MOST_DRAWN, _MOST_BRANCHES = 200, 60
_MATRIX_CLASSES = 12  # with more, neither names nor counts can be read on a phone


@dataclass
class Figures:
    """Whatever can be drawn. Labels are positions in the summary's `names`."""

    automation: Chart | None = None
    confusion: Chart | None = None
    partial_confusion: bool = False
    root: Node | None = None
    drawing: Chart | None = None
    branches: list[list[int]] = field(default_factory=list)  # in place of a tree too large to draw
    n_branches: int = 0
    affinities: list[Chart] = field(default_factory=list)
    eigenvalues: Chart | None = None
    training: Chart | None = None
    before: Chart | None = None
    after: Chart | None = None
    importance: Chart | None = None
    spectrum: Chart | None = None
    candidates: Chart | None = None
    training_points: bool = False  # `after` shows rows that the model learned from
    categories: dict[int, str] = field(default_factory=dict)

    def crosses(self, first: int, second: int) -> bool:
        """Return whether the user put two labels in different categories."""
        return len({self.categories.get(label) for label in (first, second)} - {None}) == 2


def draw(
    model: Model, summary: Summary, sample: Sample | None, categories: Categories, examples: bool
) -> Figures:
    """Return a report's figures. Without `examples`, none has a point for a row."""
    figures = Figures(training_points=sample is None or sample.held_out)
    if summary.quality and any(promise.answered for promise in summary.quality.promises):
        figures.automation = score_plots.automation_chart(summary.quality.promises)
    scored, rows_as_points = summary.scored, examples
    if scored and summary.confusions and summary.one_class:
        shown = None
        if len(scored.names) > _MATRIX_CLASSES:
            pairs = ((pair.true, pair.given) for pair, _ in summary.confusions)
            shown = list(dict.fromkeys(chain(*pairs)))[:_MATRIX_CLASSES]
        chart = score_plots.confusion_chart(scored.true, scored.chosen, scored.names, shown)
        figures.confusion, figures.partial_confusion = chart, shown is not None
    if isinstance(model, BranchedClassifier):
        outline_tree(figures, model, categories)
        _draw_network(figures, model, categories)
        if figures.root and summary.kin:
            leaves = zip(summary.kin.order, figures.root.leaves(), strict=True)
            figures.categories = {label: leaf.category for label, leaf in leaves if leaf.category}
        rows_as_points &= model.similarity_ is not None and "text" not in model.columns_.kinds_
        rows_as_points &= len(model.classes_) <= labels.MOST_OUTLINED
    elif isinstance(model, MetricKNN | LinearMetric):
        figures.importance = metric_plots.plot_importance(model)
        figures.spectrum = metric_plots.plot_spectrum(model)
        metric = metric_of(model)
        if isinstance(metric, AutoMetric | BaggedMMC) and metric.candidate_errors_:
            figures.candidates = metric_plots.plot_candidates(model, relative=True)
    if rows_as_points and sample:
        assert isinstance(model, BranchedClassifier | MetricKNN | LinearMetric)
        figures.before = metric_plots.plot_projection(model, sample.rows, sample.y, learned=False)
        figures.after = metric_plots.plot_projection(model, sample.rows, sample.y)
    elif rows_as_points and isinstance(model, MetricKNN):
        figures.after = metric_plots.plot_projection(model)
    return figures


def outline_tree(figures: Figures, model: BranchedClassifier, categories: Categories) -> None:
    """Add the tree's nodes, or for very many labels only its main branches."""
    if len(model.classes_) <= labels.MOST_OUTLINED:
        figures.root = tree_nodes(model.label_tree_, categories)
        return
    counts = np.array(model.label_tree_.branch_counts)
    fitting = np.flatnonzero((counts > 1) & (counts <= _MOST_BRANCHES))
    groups = labels.branches(model, int(fitting[-1] if len(fitting) else (counts > 1).argmax()))
    figures.branches = sorted(groups, key=len, reverse=True)[:_MOST_BRANCHES]
    figures.n_branches = len(groups)


def _draw_network(figures: Figures, model: BranchedClassifier, categories: Categories) -> None:
    if len(model.classes_) <= _MOST_DRAWN:
        figures.drawing = plot_tree(model.label_tree_, categories)
    if model.affinity_ is not None and len(model.classes_) <= labels.MOST_OUTLINED:
        layers = range(len(model.label_tree_.layers))
        figures.affinities = [label_plots.plot_affinity(model, layer) for layer in layers]
    if model.spectra_ and len(model.classes_) <= labels.MOST_OUTLINED:
        figures.eigenvalues = label_plots.plot_eigenvalues(model)
    if model.history_.get("held_out"):
        figures.training = label_plots.plot_training(model)
