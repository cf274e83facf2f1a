"""The report, and the smaller pieces of HTML that notebooks show."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from sklearn.utils.validation import check_is_fitted

import kinlearn
from kinlearn.multilabel.tree import LabelTree
from kinlearn.report import label_plots, metric_plots, summary
from kinlearn.report.tree import Categories, plot_tree, tree_nodes


def report_html(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    categories: Categories = None,
    title: str | None = None,
    row_names: Sequence[Any] | None = None,
    held_out: bool = False,
) -> str:
    """Return one HTML page, needing no network, that shows what a fitted model learned.

    Parameters
    ----------
    model : any fitted kinlearn estimator
    X, y : rows and their labels, optional
        Rows that the model was not trained on; they add scores and the most confident mistakes.
        The page quotes from those mistaken rows.
    categories : dict, optional
        Your own category for each label, to colour the tree.
    title : str, optional
    row_names : sequence, optional
        What to call each row of `X`; by default 1, 2, 3, ...
    held_out : bool, default=False
        Set this if the model has just been fitted on `X` and `y`. Only the rows that the fit held
        out are then scored, by the answers they got at that time.
    """
    check_is_fitted(model)
    scored = summary.score_rows(model, X, y, held_out)
    content = {
        "title": title or type(model).__name__,
        "version": kinlearn.__version__,
        "facts": summary.model_facts(model),
        "scores": summary.headline_scores(model, scored),
        "n_scored": len(scored.rows) if scored else 0,
        "held_out": held_out,
        "table": summary.label_table(model, scored) if hasattr(model, "labels_") else [],
    }
    if hasattr(model, "label_tree_"):
        content |= _network_content(model, categories)
    else:
        content |= _metric_content(model, X, y)
    if scored:
        names = None if row_names is None else list(row_names)
        content["added"] = summary.confident_mistakes(model, X, scored, True, names)
        if model.labels_.multilabel_:
            content["dropped"] = summary.confident_mistakes(model, X, scored, False, names)
        else:
            chart = metric_plots.confusion_chart(scored.true, scored.predicted, scored.names)
            content["confusion"] = chart
    script = _templates().get_template("report.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _render("report.html", script=Markup(script), script_digest=digest, **content)


def tree_html(tree: LabelTree) -> str:
    """Return a label tree as a piece of HTML for a notebook."""
    return _render("notebook.html", root=tree_nodes(tree), rare=tree.rare)


def model_html(model: Any) -> str:
    """Return a fitted model's main figures, and its tree or its columns' shares, for a notebook."""
    check_is_fitted(model)
    content: dict[str, Any] = {"title": repr(model), "facts": summary.model_facts(model)}
    if not hasattr(model, "label_tree_"):
        return _render("notebook.html", chart=metric_plots.plot_importance(model, 10), **content)
    scores = summary.headline_scores(model, None)
    content["facts"] |= {f"held-out {name}": value for name, value in scores.items()}
    tree = model.label_tree_
    return _render("notebook.html", root=tree_nodes(tree), rare=tree.rare, **content)


def _network_content(model: Any, categories: Categories) -> dict[str, Any]:
    tree = model.label_tree_
    root = tree_nodes(tree, categories)
    return {
        "root": root,
        "rare": tree.rare,
        "drawing": plot_tree(tree, categories),
        "branch_counts": tree.branch_counts,
        "pairs": summary.closest_pairs(model, root),
        "affinities": [label_plots.plot_affinity(model, n) for n in range(len(tree.layers))],
        "tree_order": list(map(str, tree.labels)),
        "eigenvalues": label_plots.plot_eigenvalues(model) if model.spectra_ else None,
        "training": label_plots.plot_training(model),
    }


def _metric_content(model: Any, X: Any, y: Any) -> dict[str, Any]:
    metric = metric_plots.metric_of(model)
    content = {
        "method": type(metric).__name__,
        "spectrum": metric_plots.plot_spectrum(model),
        "importance": metric_plots.plot_importance(model, 28),
    }
    if X is not None:
        content["before"] = metric_plots.plot_projection(model, X, y, learned=False)
    if X is not None or metric is not model:
        content["after"] = metric_plots.plot_projection(model, X, y)
    if getattr(metric, "candidate_errors_", None):
        content["candidates"] = metric_plots.plot_candidates(model)
    return content


def _render(template: str, **content: Any) -> str:
    return _templates().get_template(template).render(content)


@cache
def _templates() -> Environment:
    loader = PackageLoader("kinlearn.report")
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters["svg"] = lambda chart: Markup(chart.to_svg())  # Matplotlib escapes its text
    return templates
