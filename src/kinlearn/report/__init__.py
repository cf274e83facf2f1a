"""Showing what a model learned: plots, one HTML page, and comparisons with plain baselines."""

from kinlearn.jobs.compare import compare
from kinlearn.report.chart import Chart
from kinlearn.report.label_plots import plot_affinity, plot_eigenvalues, plot_training
from kinlearn.report.metric_plots import (
    plot_candidates,
    plot_importance,
    plot_projection,
    plot_spectrum,
)
from kinlearn.report.page import model_html, report_html, tree_html
from kinlearn.report.score_plots import plot_confusion
from kinlearn.report.tree import plot_tree, tree_dot

__all__ = [
    "Chart",
    "compare",
    "model_html",
    "plot_affinity",
    "plot_candidates",
    "plot_confusion",
    "plot_eigenvalues",
    "plot_importance",
    "plot_projection",
    "plot_spectrum",
    "plot_training",
    "plot_tree",
    "report_html",
    "tree_dot",
    "tree_html",
]
