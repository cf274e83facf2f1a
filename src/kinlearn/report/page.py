"""The report, and the smaller pieces of HTML that notebooks show."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from sklearn.utils.validation import check_is_fitted

import kinlearn
from kinlearn.jobs.audit import LIKELY_WRONG
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.multilabel.tree import LabelTree
from kinlearn.report import labels, metric_plots, wording
from kinlearn.report.figures import Figures, draw, outline_tree
from kinlearn.report.quality import PRECISIONS, judge
from kinlearn.report.summary import model_facts, read_sample, summarise
from kinlearn.report.tree import Categories, tree_nodes
from kinlearn.storage.model_file import Model

_WORD_END = re.compile(r"(?<=[_/#.:>|])(?=\w)")  # where a browser would not break a name itself


def report_html(
    model: Model,
    X: Any = None,
    y: Any = None,
    *,
    categories: Categories = None,
    title: str | None = None,
    row_names: Sequence[Any] | None = None,
    held_out: bool = False,
    examples: bool = True,
    groups: Any = None,
    times: Any = None,
) -> str:
    """Return one HTML page, needing no network, on how good a model is and what to fix.

    Parameters
    ----------
    model : any fitted kinlearn estimator
    X, y : rows and their labels, optional
        Rows that the model was not trained on, to score it and quote its mistakes. `X` may be a
        `Dataset`, which brings its labels, and each row's id and line in the file.
    categories : dict, optional
        Your own category for each label, to colour the tree.
    title : str, optional
    row_names : sequence, optional
        What to call each row of `X`; by default a frame's index, or else 1, 2, 3, ...
    held_out : bool, default=False
        Set this if the model has just been fitted on `X` and `y`. Only the rows that the fit held
        out are then scored, by the answers they got at that time. A copy of the model is fitted on
        half of the rows, to tell whether more would help.
    examples : bool, default=True
        If False, the page holds no cell, id, word or point from any row.
    groups, times : arrays, optional
        With `held_out`, those that `fit` was given. A `Dataset` brings its own.
    """
    check_is_fitted(model)
    sample = read_sample(model, X, y, row_names, held_out)
    if sample and (groups is not None or times is not None):
        sample.groups, sample.times = groups, times
    summary = summarise(model, sample, examples)
    script = _templates().get_template("report.js").render()
    return _render(
        "report.html",
        title=wording.shorten(title, 200) if title else summary.title,
        summary=summary,
        figures=draw(model, summary, sample, categories, examples),
        examples=examples,
        version=kinlearn.__version__,
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def tree_html(tree: LabelTree) -> str:
    """Return a label tree as a piece of HTML for a notebook."""
    return _render(
        "notebook.html", title=None, figures=Figures(root=tree_nodes(tree)), rare=tree.rare
    )


def model_html(model: Model) -> str:
    """Return a fitted model's main figures, and its tree or its columns' shares, for a notebook."""
    check_is_fitted(model)
    facts, figures = model_facts(model), Figures()
    content = {"title": repr(model), "facts": facts, "figures": figures}
    if not isinstance(model, BranchedClassifier):
        assert isinstance(model, metric_plots.Metric)
        figures.importance = metric_plots.plot_importance(model, 10)
        return _render("notebook.html", **content)
    facts |= {f"held-out {one.name}": f"{one.value:.3f}" for one in judge(model, None).scores}
    outline_tree(figures, model, None)
    return _render("notebook.html", rare=model.label_tree_.rare, **content)


def _render(template: str, **content: Any) -> str:
    return _templates().get_template(template).render(content)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("kinlearn.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    templates.filters |= {
        "svg": lambda chart: Markup(chart.to_svg()),  # Matplotlib escapes its text
        "breakable": lambda name: Markup("<wbr>").join(_WORD_END.split(name)),
        "percent": wording.percent,
        "counted": wording.counted,
        "commas": "{:,}".format,
        "commonest": labels.commonest,
    }
    templates.globals |= {"PRECISIONS": PRECISIONS, "LIKELY_WRONG": LIKELY_WRONG}
    return templates
