"""The facts and tables of a report, as plain values."""

from typing import Any, NamedTuple

import numpy as np

from kinlearn.core.errors import InputError
from kinlearn.core.scores import label_scores, per_label_scores
from kinlearn.data.frames import take_rows
from kinlearn.report.metric_plots import metric_of
from kinlearn.report.tree import Node

MEASURE_NAMES = {"micro_f1": "micro-F1", "macro_f1": "macro-F1", "exact_match": "exact match"}

_MOST_PAIRS = 12
_MOST_MISTAKES = 8
_EXCERPT = 320  # characters


class Scored(NamedTuple):
    """A model's answers beside the truth; the matrices are rows x `names`."""

    rows: np.ndarray  # positions in X
    names: list[Any]  # the model's labels, then any that it never saw
    true: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray


def score_rows(model: Any, X: Any, y: Any, held_out: bool) -> Scored | None:
    """Predict `X`, or with `held_out` recall what the fit on `X` answered for rows it held out."""
    if y is None or not getattr(model, "held_out_" if held_out else "predict_matrix", None):
        return None
    true, unseen = model.labels_.align(y)
    rows, *answers = (
        model.held_out_ if held_out else (np.arange(len(true)), *model.predict_matrix(X))
    )
    if len(rows) != len(answers[0]):
        raise InputError(f"X has {len(answers[0])} rows, but the target has {len(true)}.")
    predicted, probabilities = (np.pad(matrix, ((0, 0), (0, len(unseen)))) for matrix in answers)
    return Scored(rows, [*model.classes_.tolist(), *unseen], true[rows], predicted, probabilities)


def model_facts(model: Any) -> dict[str, str]:
    """Return the few figures that describe a fitted model, each under its caption."""
    facts = {}
    if hasattr(model, "labels_"):
        noun = "labels" if model.labels_.multilabel_ else "classes"
        facts[noun] = f"{len(model.classes_):,}"
    if hasattr(model, "label_tree_"):
        counts = " › ".join(map(str, model.label_tree_.branch_counts))
        return facts | {"training rows": f"{model.n_rows_:,}", "branches per layer": counts}
    if hasattr(model, "references_"):
        facts["training rows"] = f"{len(model.references_):,}"
        facts["neighbours per vote"] = str(model.n_neighbors_)
    dimensions = len(metric_of(model).components_)
    return facts | {"columns › dimensions": f"{model.n_features_in_:,} › {dimensions:,}"}


def headline_scores(model: Any, scored: Scored | None) -> dict[str, str]:
    """Return the scores on the given rows, or else those that the fit measured."""
    scores = getattr(model, "held_out_scores_", {})
    if scored:
        scores = label_scores(scored.true, scored.predicted)
    if not scores:
        return {}
    single = {"exact_match": "accuracy", "macro_f1": "macro-F1"}
    names = MEASURE_NAMES if model.labels_.multilabel_ else single
    return {name: f"{scores[measure]:.3f}" for measure, name in names.items()}


def label_table(model: Any, scored: Scored | None) -> list[dict[str, Any]]:
    """Return a line for each label, commonest first; it holds only what is known."""
    lines: list[dict[str, Any]] = [
        {"label": name} for name in (scored.names if scored else model.classes_.tolist())
    ]
    branched = hasattr(model, "label_tree_")
    columns = {"trained": model.support_ if branched else model.reference_labels_.sum(axis=0)}
    if scored:
        columns |= per_label_scores(scored.true, scored.predicted)
        had, given = scored.true.any(axis=0), scored.predicted.any(axis=0)
        for key, known in (("precision", given), ("recall", had), ("f1", had | given)):
            columns[key] = np.where(known, columns[key].astype(object), None)  # 0 of 0 is not 0
    if branched and model.labels_.multilabel_:
        columns["cutoff"] = model.decision_.cutoffs_[model.optimize]
    if branched and any(model.top_terms_):
        columns["terms"] = model.top_terms_
    for key, values in columns.items():
        for line, value in zip(lines, values, strict=False):  # unseen labels come last
            line[key] = value
    return sorted(lines, key=lambda line: -line.get("trained", 0))


def closest_pairs(model: Any, root: Node) -> list[tuple[Node, Node, float]]:
    """Return the pairs of labels most alike at the last layer, rare labels aside."""
    leaves = {leaf.labels[0]: leaf for leaf in root.leaves()}
    names = model.classes_.tolist()
    trusted = ~np.isin(model.classes_, model.label_tree_.rare)
    affinity = np.triu(model.affinity_[-1] * np.outer(trusted, trusted), k=1)
    best = np.argsort(-affinity, axis=None, kind="stable")[: min(_MOST_PAIRS, len(names))]
    return [
        (leaves[names[first]], leaves[names[second]], affinity[first, second])
        for first, second in zip(*np.unravel_index(best, affinity.shape), strict=True)
        if affinity[first, second] > 0
    ]


def confident_mistakes(
    model: Any, X: Any, scored: Scored, added: bool, row_names: Any
) -> list[dict[str, Any]]:
    """Return the rows where the model most surely adds a label, or else only drops one.

    Each label gets only a few places, so that one systematic confusion does not fill the list.
    """
    true, predicted, P = scored.true, scored.predicted, scored.probabilities
    if added:
        sureness = np.where(predicted & ~true, P, 0)
    else:
        learned = (true & predicted).any(axis=0)  # a label it never finds says nothing of the row
        adds_nothing = ~(predicted & ~true).any(axis=1, keepdims=True)
        sureness = np.where(true & ~predicted & learned & adds_nothing, 1 - P, 0)
    labels, peaks = sureness.argmax(axis=1), sureness.max(axis=1)
    names = np.array(scored.names, dtype=object)
    mistakes: list[dict[str, Any]] = []
    most_alike = max(2, _MOST_MISTAKES // len(model.classes_))
    for place in np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)]:
        label, row = labels[place], int(scored.rows[place])
        if sum(mistake["label"] == names[label] for mistake in mistakes) == most_alike:
            continue
        mistakes.append(
            {
                "row": row + 1 if row_names is None else row_names[row],
                "label": names[label],
                "probability": P[place, label],
                "given": names[true[place]].tolist(),
                "excerpt": _excerpt(model, take_rows(X, [row]), names[label], added),
            }
        )
        if len(mistakes) == _MOST_MISTAKES:
            break
    return mistakes


def _excerpt(model: Any, row: Any, label: Any, added: bool) -> list[tuple[str, bool]]:
    """Return a piece of one row as (text, whether it speaks for `label`) runs."""
    texts = [cells[0] for cells in model.columns_.texts(row)]
    if not texts:
        found = model.explain(row).itertuples() if added else []
        terms = [line.term for line in found if line.label == label and line.contribution > 0]
        return [(f"Because of {', '.join(terms[:5])}", False)] if terms else []
    text, start, marks = max(texts, key=len), 0, []
    if added and hasattr(model, "passages"):
        found = model.passages(row)
        if len(found := found[found.label == label]):
            best = found.loc[found.contribution.idxmax()]
            names = [model.columns_.names_[place] for place in model.columns_.places("text")]
            text = texts[names.index(best.column)]
            start = 0 if best.stop < _EXCERPT else max(0, int(best.start) - _EXCERPT // 3)
            own = found[found.column == best.column]
            marks = own[["start", "stop"]].to_numpy().ravel().tolist()
    stop = start + _EXCERPT
    edges = np.clip([start, *marks, stop], start, stop).tolist()
    runs = [(text[edges[n] : edges[n + 1]], n % 2 == 1) for n in range(len(edges) - 1)]
    return [("…" * (start > 0), False), *runs, ("…" * (stop < len(text)), False)]
