"""Scoring a model on labelled rows, alone or against an older one."""

from dataclasses import fields
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core import scores as measures
from kinlearn.core.errors import InputError
from kinlearn.core.shortlists import same_rows, widen
from kinlearn.decisions.classifier import Classifier, Decided
from kinlearn.io.dataset import Dataset, Names, missing_labels
from kinlearn.io.later import read_labelled
from kinlearn.io.source import FileOptions
from kinlearn.jobs.neighbors import kept_rows
from kinlearn.storage.model_file import Model

_SIGNIFICANCE = 0.05


class _Scored(NamedTuple):
    data: Dataset
    names: list[str]  # the model's labels, then those that it never saw
    true: sparse.csr_array
    decided: Decided

    @property
    def chosen(self) -> sparse.csr_array:
        return widen(sparse.csr_array(self.decided.chosen), len(self.names))

    @property
    def right(self) -> np.ndarray:
        return same_rows(self.true, self.chosen) & ~self.decided.review


def evaluate(
    model: Model,
    data: str | PathLike[str] | Dataset,
    *,
    against: Model | None = None,
    per_label: bool = False,
    label: Names = None,
    **settings: Any,
) -> dict[str, Any]:
    """Return the scores that ``kinlearn evaluate --json`` prints.

    Parameters
    ----------
    model : fitted classifier
    data : path or Dataset
        A path is read as the model's training file was.
    against : fitted classifier, optional
        An older model, to compare with row by row.
    per_label : bool, default=False
        Add each label's scores.
    label : str or list of str, optional
        The label columns, if they are not where they were in training.
    **settings
        `predict`'s decision options, and `read_dataset`'s options for an ambiguous file.
    """
    options = FileOptions(**{f.name: settings.pop(f.name, None) for f in fields(FileOptions)})
    model = require_classifier(model)
    new = _score(model, data, options, label, settings)
    true, chosen, P = new.true, new.chosen, new.decided.probabilities
    exclusive, n_rows = not model.labels_.multilabel_, true.shape[0]
    result: dict[str, Any] = {"rows": n_rows, **measures.label_scores(true, chosen)}
    result["exact_match"] = float(new.right.mean())
    by_label, intervals = (
        measures.per_label_scores(true, chosen),
        measures.score_intervals(true, chosen),
    )
    intervals["exact_match"] = measures.share_interval(int(new.right.sum()), n_rows)
    if exclusive and chosen.sum(axis=1).max() <= 1:
        result["accuracy"], intervals["accuracy"] = result["exact_match"], intervals["exact_match"]
        result["balanced_accuracy"] = float(by_label["recall"][by_label["support"] > 0].mean())
    result |= measures.probability_scores(true, P, exclusive, model.unlisted(P))
    result |= measures.ranking_scores(true, P)
    if hasattr(model, "recall_at_k") and kept_rows(model) is not None:
        recalls = model.recall_at_k(new.data.X, new.data.y)
        result |= {f"recall_at_{k}": recall for k, recall in recalls.items()}
    if settings.get("min_precision") is not None:
        answered, right = int((~new.decided.review).sum()), int(new.right.sum())
        result["review_share"], result["answered_share"] = (
            1 - answered / n_rows,
            answered / n_rows,
        )
        result["answered_precision"] = right / answered if answered else None
        intervals["answered_share"] = measures.share_interval(answered, n_rows)
        intervals |= (
            {"answered_precision": measures.share_interval(right, answered)} if answered else {}
        )
    if model.labels_.columns_ or model.taxonomy_:
        result["levels"] = _score_levels(model, new)
    result |= {"intervals": intervals, "unseen_labels": new.names[len(model.classes_) :]}
    if per_label:
        result["per_label"] = {
            new.names[place]: {key: values[place].item() for key, values in by_label.items()}
            for place in np.argsort(-by_label["support"], kind="stable")
        }
    if against is not None:
        result["against"] = _compare(
            new, _score(require_classifier(against), data, options, label, settings)
        )
    return result | {"file": new.data.found, "notes": new.data.notes}


def require_classifier(model: Model) -> Classifier:
    """Refuse a model that gives no labels."""
    if not isinstance(model, Classifier):
        raise InputError("This model holds a distance but no labels; use `kinlearn transform`.")
    return model


def read_for(
    model: Classifier,
    data: str | PathLike[str] | Dataset,
    options: FileOptions,
    label: Names = None,
) -> Dataset:
    """Return labelled rows to score a model on."""
    if not isinstance(data, Dataset):
        return read_labelled(data, model.columns_.schema_, model.labels_, options, label)
    if data.y is None:
        raise missing_labels(data.name, data.kinds)
    return data


def _score(
    model: Classifier, data: Any, options: FileOptions, label: Names, settings: dict[str, Any]
) -> _Scored:
    data = read_for(model, data, options, label)
    decided = model.decide_sparse(rows := model.columns_.read(data.X), **settings)
    model.columns_.drift(rows).warn(model.columns_.usual_)
    true, unseen = model.labels_.align_sparse(data.y)
    return _Scored(data, [str(name) for name in (*model.classes_, *unseen)], true, decided)


def _score_levels(model: Classifier, scored: _Scored) -> dict[str, dict[str, Any]]:
    """Return the scores of each level of a hierarchy, or of each of several columns of classes."""
    true, chosen, levels = scored.true, scored.chosen, {}
    if taxonomy := model.taxonomy_:
        names = [scored.names[at] for at in true.argmax(axis=1)], model.paths(scored.decided)
        truths, answers = (
            [(name or "").split(taxonomy.separator) for name in own] for own in names
        )
        for depth, level in enumerate(taxonomy.levels, 1):
            deep = np.array([bool(path[0]) and len(path) >= depth for path in answers])
            right = np.array([a[:depth] == t[:depth] for a, t in zip(answers, truths, strict=True)])
            levels[level] = deep | ~scored.decided.review, right
    else:
        for place, level in enumerate(model.labels_.columns_ or ()):
            own = np.flatnonzero(model.labels_.targets_ == place)
            levels[str(level)] = ~scored.decided.review, (true * chosen)[:, own].sum(axis=1) > 0
    return {
        level: {
            "accuracy": float((answered & right).mean()),
            "answered_share": float(answered.mean()),
            "answered_precision": float(right[answered].mean()) if answered.any() else None,
        }
        for level, (answered, right) in levels.items()
    }


def _compare(new: _Scored, old: _Scored) -> dict[str, Any]:
    """Test, by McNemar's exact test, whether more rows became wholly right than became wrong."""
    from scipy.stats import binomtest

    _, ours, theirs = np.intersect1d(new.data.rows, old.data.rows, return_indices=True)
    now, before = new.right[ours], old.right[theirs]
    gained, lost = int((now & ~before).sum()), int((before & ~now).sum())
    p_value = float(binomtest(gained, gained + lost).pvalue) if gained + lost else 1.0
    verdict = "better" if gained > lost else "worse"

    def f1_by_name(scored: _Scored, rows: np.ndarray) -> dict[str, float]:
        scores = measures.per_label_scores(scored.true[rows], scored.chosen[rows])
        return {
            n: float(f1)
            for n, f1, had in zip(scored.names, scores["f1"], scores["support"], strict=True)
            if had
        }

    def names(scored: _Scored, matrix: Any, rows: np.ndarray) -> list[list[str]]:
        return [sorted(scored.names[p] for p in own) for own in matrix[rows].tolil().rows]

    f1_now, f1_before = f1_by_name(new, ours), f1_by_name(old, theirs)
    changes = {name: f1 - f1_before.get(name, 0) for name, f1 in f1_now.items()}
    ranked = sorted(changes, key=lambda name: -abs(changes[name]))
    row_names = new.data.ids or new.data.rows.tolist()
    answers = (
        names(new, new.true, ours),
        names(old, old.chosen, theirs),
        names(new, new.chosen, ours),
    )
    return {
        "verdict": verdict if p_value < _SIGNIFICANCE else "no clear difference",
        "p_value": p_value,
        "old_exact_match": float(before.mean()),
        "rows_gained": gained,
        "rows_lost": lost,
        "labels_gained": {name: changes[name] for name in ranked if changes[name] > 0},
        "labels_lost": {name: changes[name] for name in ranked if changes[name] < 0},
        "changed_rows": [
            {"row": row_names[row], "true": true, "old": was, "new": answer}
            for row, true, was, answer in zip(ours.tolist(), *answers, strict=True)
            if was != answer
        ],
    }
