"""What does it confuse, and what about this label? Labels are positions in the list of names."""

import re
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core.scores import per_label_scores
from kinlearn.data.taxonomy import Taxonomy
from kinlearn.decisions.classifier import Classifier
from kinlearn.metric.knn import MetricKNN
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.multilabel.given_tree import structure_for
from kinlearn.multilabel.tree import LabelTree
from kinlearn.report.scoring import Scored, rows_with
from kinlearn.report.wording import shorten

MOST_PAIRS = 10
MOST_LISTED = 12_000  # labels in the table; about 400 bytes each
MOST_OUTLINED = 1000  # labels in a tree that is shown whole
_MOST_RELATED, _FAINT = 5, 0.02  # labels, and an affinity that says nothing
_FEWEST_TO_JUDGE, _CLEAR_LEAD = 5, 0.05  # training rows, and affinity
_MANY_LABELS, _FEW_TERMS = 2000, 3
# Kana alone is an ending or a particle, and one kanji is mostly the stem of a longer word.
_FRAGMENT = re.compile("[ぁ-ゟ]+|[々-〇㐀-鿿ァ-ヿ]")


class Confusion(NamedTuple):
    """The scored rows that have one label and were given another in its place."""

    true: int
    given: int
    rows: np.ndarray  # first those with fewest other mistakes, and of them the surest
    support: int  # rows that have `true`


class Stray(NamedTuple):
    """A class that is more like an outsider than like any of its nearest in the user's tree."""

    label: int
    outsider: int
    affinity: float
    sibling: int  # the most alike of those nearest
    sibling_affinity: float


class Kin(NamedTuple):
    """Which labels belong together."""

    order: list[int]  # as the tree has them; empty if it is too large to draw
    has_rare: bool
    pairs: list[tuple[int, int, float]]  # the most alike, and their affinity
    given: bool  # the tree is the user's own
    strays: list[Stray] | None  # None unless there is a hierarchy and affinities to hold against it


def kin(model: BranchedClassifier) -> Kin:
    """Return what the tree and the affinities say."""
    drawn = len(model.classes_) <= MOST_OUTLINED
    places = _places(model)
    order = [places[str(name)] for name in model.label_tree_.labels] if drawn else []
    hierarchy = structure_for(model.structure, model.hidden_sizes, model.labels_)
    given = isinstance(model.structure, LabelTree) or model.label_tree_ == hierarchy
    found = None
    if model.taxonomy_ and model.affinity_ is not None:
        found = strays(model.taxonomy_, model.affinity_[-1], model.support_)
    return Kin(order, drawn and bool(model.label_tree_.rare), closest_pairs(model), given, found)


def strays(taxonomy: Taxonomy, affinity: np.ndarray, support: np.ndarray) -> list[Stray]:
    """Return where the learned affinities disagree with a hierarchy, most of all first."""
    found, trusted = [], support >= _FEWEST_TO_JUDGE
    for label in np.flatnonzero(trusted).tolist():
        others = np.flatnonzero(trusted & (np.arange(len(trusted)) != label))
        shared = taxonomy.agrees(others, np.array([label])).sum(axis=1)
        nearest = others[shared == shared.max(initial=0)]
        if len(nearest) < len(others):
            outsider, sibling = (
                int(own[affinity[label, own].argmax()]) for own in (others, nearest)
            )
            alike, usual = affinity[label, [outsider, sibling]].tolist()
            if alike > max(usual, 0) + _CLEAR_LEAD:
                found.append(Stray(label, outsider, alike, sibling, usual))
    return sorted(found, key=lambda stray: stray.sibling_affinity - stray.affinity)


def training_counts(model: Classifier, n_names: int) -> np.ndarray:
    """Return each label's number of training rows; 0 for the names past the model's own."""
    assert isinstance(model, BranchedClassifier | MetricKNN)
    counts = model.reference_labels_.sum(axis=0) if isinstance(model, MetricKNN) else model.support_
    return np.pad(counts, (0, n_names - len(counts))).astype(int)


def confusion_counts(scored: Scored) -> sparse.csr_array:
    """Return, labels x labels, how many rows lost the first label and gained the second."""
    return sparse.csr_array(scored.missed.T.astype(int) @ scored.added.astype(int))


def worst_confusions(scored: Scored) -> list[Confusion]:
    """Return the commonest confusions."""
    counts, found = confusion_counts(scored).tocoo(), []
    for at in np.lexsort((counts.col, counts.row, -counts.data))[:MOST_PAIRS]:
        true, given = int(counts.row[at]), int(counts.col[at])
        rows = np.intersect1d(rows_with(scored.missed, true), rows_with(scored.added, given))
        n_mistakes = (scored.true[rows] != scored.chosen[rows]).sum(axis=1)
        rows = rows[np.lexsort((-scored.probabilities[rows, given], n_mistakes))]
        found.append(Confusion(true, given, rows, int(scored.true[:, true].sum())))
    return found


def commonest(mistakes: sparse.csc_array) -> list[tuple[int, int]]:
    """Return the labels with most mistakes of one kind, and their counts."""
    counts = np.diff(mistakes.indptr)
    return _largest(np.arange(len(counts)), counts)


def label_lines(
    model: Classifier, names: list[str], scored: Scored | None, words: bool
) -> dict[int, dict[str, Any]]:
    """Return what is known of each label, commonest first. `words` come from the rows."""
    trained = training_counts(model, len(names))
    scores = per_label_scores(scored.true, scored.chosen) if scored else {}
    order = np.argsort(-(trained + scores.get("support", 0)), kind="stable")[:MOST_LISTED]
    lines: dict[int, dict[str, Any]] = {
        label: {"name": names[label], "trained": int(trained[label])}
        for label in sorted(order.tolist(), key=lambda label: -trained[label])
    }
    if scored:
        counts = confusion_counts(scored)
        directions = {"taken_for": counts, "given_for": counts.T.tocsr()}
        given, missed, added = scored.chosen.sum(0), scored.missed.sum(0), scored.added.sum(0)
        for label, line in lines.items():
            had = line["support"] = int(scores["support"][label])
            line["missed"], line["added"] = int(missed[label]), int(added[label])
            known = {"precision": given[label], "recall": had, "f1": had or given[label]}
            line |= {key: round(scores[key][label], 4) for key in known if known[key]}  # not 0 of 0
            for key, matrix in directions.items():
                own = slice(*matrix.indptr[label : label + 2])
                if own.start < own.stop:
                    line[key] = _largest(matrix.indices[own], matrix.data[own])
    if isinstance(model, BranchedClassifier):
        related, n_terms = relatives(model), _FEW_TERMS if len(names) > _MANY_LABELS else None
        for label in (label for label in lines if label < len(model.classes_)):
            lines[label]["relatives"] = related[label]
            if model.labels_.multilabel_:
                cutoff = model.decision_.cutoffs_[model.optimize][label]
                lines[label]["cutoff"] = round(float(cutoff), 4)
            if words and model.top_terms_[label]:
                terms = (term for term in model.top_terms_[label] if not _FRAGMENT.fullmatch(term))
                lines[label]["terms"] = [shorten(term, 40) for term in terms][:n_terms]
    return lines


def relatives(model: BranchedClassifier) -> list[list[int]]:
    """Return each label's most alike labels, or without affinities those of its last branch."""
    everyone = np.arange(len(model.classes_))
    if model.affinity_ is not None:
        return [
            [other for other, _ in _largest(everyone, row * (row > _FAINT) * (everyone != label))]
            for label, row in enumerate(model.affinity_[-1])
        ]
    found: list[list[int]] = [[] for _ in everyone]
    for group in branches(model, -1):
        for label in group:
            others = (other for other in group[: _MOST_RELATED + 1] if other != label)
            found[label] = list(others)[:_MOST_RELATED]
    return found


def branches(model: BranchedClassifier, layer: int) -> list[list[int]]:
    """Return a layer's groups, each with its commonest labels first."""
    places = _places(model)
    return [
        sorted((places[str(name)] for name in group), key=lambda label: -model.support_[label])
        for group in model.label_tree_.layers[layer]
    ]


def closest_pairs(model: BranchedClassifier) -> list[tuple[int, int, float]]:
    """Return the pairs of labels most alike at the last layer, rare labels aside."""
    if model.affinity_ is None:
        return []
    trusted = ~np.isin(model.classes_, model.label_tree_.rare)
    affinity = np.triu(model.affinity_[-1] * np.outer(trusted, trusted), k=1)
    best = np.argsort(-affinity, axis=None, kind="stable")[: min(MOST_PAIRS, len(trusted))]
    return [
        (int(first), int(second), float(affinity[first, second]))
        for first, second in zip(*np.unravel_index(best, affinity.shape), strict=True)
        if affinity[first, second] > _FAINT
    ]


def _places(model: BranchedClassifier) -> dict[str, int]:
    return {str(name): place for place, name in enumerate(model.classes_.tolist())}


def _largest(labels: np.ndarray, values: np.ndarray) -> list[tuple[int, Any]]:
    best = np.lexsort((labels, -values))[:_MOST_RELATED]
    return [(int(labels[at]), values[at].item()) for at in best if values[at] > 0]
