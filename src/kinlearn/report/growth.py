"""Would more labelled rows help? What the last doubling gained, and how rare labels fare."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from kinlearn.core.errors import InputError
from kinlearn.core.scores import per_label_scores, ratio
from kinlearn.core.shortlists import as_dense
from kinlearn.data.folds import group_codes
from kinlearn.data.frames import take_rows
from kinlearn.data.schema import Rows
from kinlearn.decisions.classifier import Classifier
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.multilabel.tree import LabelTree
from kinlearn.report.scoring import Scored

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 60, 30_000, 3_000_000  # cells are rows x labels
_RESAMPLES = 400
_SMALL_GAIN = 0.02
_BANDS = np.array([0, 1, 10, 30, 100, 300, 1000, 3000])


class Doubling(NamedTuple):
    """How much micro-F1, or accuracy, rose from half of the rows to all, with a 95% interval."""

    half: int
    whole: int
    gain: float
    low: float
    high: float
    words_alone: bool  # measured without the model's encoder

    @property
    def verdict(self) -> str:
        """The answer in a few words."""
        if self.low > 0:
            return "Yes, probably." if self.gain >= _SMALL_GAIN else "A little."
        return "Hardly." if self.high < _SMALL_GAIN else "The rows are too few to tell."


class Band(NamedTuple):
    """The scored labels that had about as many training rows."""

    fewest: int
    most: int
    n_labels: int
    f1: float  # their mean


def last_doubling(
    model: Classifier, rows: Rows, y: Any, groups: Any = None, times: Any = None
) -> Doubling | None:
    """Fit again on half of the training rows, and compare on the rows that both fits held out."""
    if not _FEWEST_ROWS <= len(rows) <= min(_MOST_ROWS, _MOST_CELLS / len(model.classes_)):
        return None
    everything, rng = np.arange(len(rows)), np.random.default_rng(0)
    units = everything if groups is None else group_codes(np.asarray(groups))
    half = np.flatnonzero(rng.permutation(units.max() + 1)[units] % 2)
    quick = clone(model)
    words_alone = isinstance(model, BranchedClassifier) and model.encoder_ is not None
    if isinstance(model, BranchedClassifier):
        if "text" in model.columns_.kinds_:
            quick.set_params(effort="fast", encoder="auto")
        if isinstance(model.structure, LabelTree):  # half of the rows may lack some of its labels
            quick.set_params(structure="auto")

    def held_out_counts(places: np.ndarray, fitted: Classifier | None) -> np.ndarray:
        """Return twice the hits, and the true plus given labels, by row; NaN if not held out."""
        labels = take_rows(y, places)
        if fitted is None:
            extra = {"groups": groups, "times": times}
            extra = {key: np.asarray(v)[places] for key, v in extra.items() if v is not None}
            fitted = clone(quick).fit(rows.take(places), labels, **extra)
        held, chosen = fitted.held_out_[0], as_dense(fitted.held_out_[1])
        true, counts = fitted.labels_.encode(labels)[held], np.full((len(rows), 2), np.nan)
        counts[places[held]] = np.c_[2 * (true & chosen).sum(1), true.sum(1) + chosen.sum(1)]
        return counts

    try:
        with warnings.catch_warnings(action="ignore"):  # the real fit has given them
            before = held_out_counts(half, None)
            after = held_out_counts(everything, None if words_alone else model)
    except InputError:  # half of the rows cannot be learned from
        return None
    both = ~np.isnan(before + after).any(axis=1)
    if both.sum() < _FEWEST_ROWS / 4:
        return None
    members = np.unique(units[both], return_inverse=True)[1]
    n_units = members.max() + 1
    draws = rng.multinomial(n_units, np.full(n_units, 1 / n_units), _RESAMPLES)
    weights = np.vstack([np.ones(n_units), draws])[:, members]
    gains = ratio(*(weights @ after[both]).T) - ratio(*(weights @ before[both]).T)
    low, high = np.quantile(gains[1:], [0.025, 0.975]).tolist()
    return Doubling(len(half), len(rows), float(gains[0]), low, high, words_alone)


def f1_by_examples(trained: np.ndarray, scored: Scored) -> list[Band]:
    """Return the labels' mean F1 by their number of training rows, if those differ enough."""
    scores = per_label_scores(scored.true, scored.chosen)
    f1, trained = (values[scores["support"] > 0] for values in (scores["f1"], trained))
    numbers = np.digitize(trained, _BANDS)
    bands = [
        Band(int(trained[own].min()), int(trained[own].max()), int(own.sum()), f1[own].mean())
        for own in (numbers == number for number in np.unique(numbers))
    ]
    return bands if len(bands) > 1 and len(f1) > 4 else []
