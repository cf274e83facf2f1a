"""How alike two rows are, from what a branched classifier knows of their columns and texts."""

from collections.abc import Callable
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from kinlearn.core.scores import ratio
from kinlearn.core.state import Stateful
from kinlearn.features.sketch import WIDTH, TermSketch, unit_rows
from kinlearn.metric.targets import mark_unlabelled
from kinlearn.multilabel.rows import TrainingRows

if TYPE_CHECKING:
    from kinlearn.multilabel.table_metric import TableMetric

# How much a part may count, where the terms count 1. The first stands if rows cannot tell.
_CHOICES = {"table": (0.5, 0.03, 6.0), "meaning": (1.0, 0.1, 6.0)}
_LABEL_WEIGHT = 0.3  # more suits the known labels, and less the kinds of row that are new
_FEWEST_ROWS = 4  # a label with fewer names one thing, such as a product, and no kind of row
_MOST_LABELS = 256
_SHRUNK_DIRECTIONS = 64
_TUNING_RUNS, _RUN_ROWS, _MOST_ROWS = 300, 4, 5000


class Similarity(Stateful):
    """Rows as vectors whose Euclidean distance is the learned one.

    For a table that is its `TableMetric`. With text, the vector joins up to four parts: the
    table's, the rare letter groups, the encoder's vector and the roots of the probabilities.

    Attributes
    ----------
    weights_ : dict
        The weight of "terms", "table" and "meaning" in the squared distance; they sum to 1.
    """

    _tag = "similarity"
    _saved = ("table_", "sketch_", "centre_", "shrink_", "kinds_", "weights_", "width_")

    def fit(self, examples: TrainingRows, table: "TableMetric | None") -> Self:
        """Learn from the rows, given the metric of their table features."""
        self.table_, self.weights_ = table, {"table": 1.0}
        self.width_ = len(table.factor_) if table else 0
        self.sketch_: TermSketch | None = None
        self.centre_ = self.shrink_ = self.kinds_ = np.empty(0, dtype=int)
        if texts := examples.source.texts:
            self.sketch_, support = TermSketch().fit(texts), examples.Y.sum(axis=0)
            commonest = np.argsort(-support, kind="stable")[:_MOST_LABELS]
            self.kinds_ = commonest[support[commonest] >= _FEWEST_ROWS]
            if examples.vectors is not None:
                self._learn_meaning(examples.vectors[:_MOST_ROWS], examples.Y[:_MOST_ROWS])
            self._choose_weights(examples)
            self.width_ += WIDTH + len(self.centre_) + len(self.kinds_)
        return self

    def transform(
        self, features: Any, texts: list[list[str]], read: Callable[..., tuple[np.ndarray, Any]]
    ) -> np.ndarray:
        """Return float32 rows x `width_`; `read` gives texts' probabilities and encoder vectors."""
        if not self.sketch_:
            return self._parts(features, texts, None)["table"]
        probabilities, vectors = read(features, texts)
        parts = self._parts(features, texts, vectors)
        if vectors is not None:
            meaning = parts["meaning"]
            parts["meaning"] = unit_rows(meaning - meaning @ self.shrink_.T @ self.shrink_)
        blocks = [part * self.weights_[name] ** 0.5 for name, part in parts.items()]
        blocks.append(np.sqrt(_LABEL_WEIGHT * probabilities[:, self.kinds_]))
        return np.hstack(blocks, dtype=np.float32)

    def _parts(self, features: Any, texts: Any, vectors: Any) -> dict[str, np.ndarray]:
        parts = {"table": self.table_.transform(features)} if self.table_ else {}
        if self.sketch_:
            parts["terms"] = self.sketch_.transform(texts)
        if vectors is not None:
            parts["meaning"] = unit_rows(vectors - self.centre_)
        return parts

    def _learn_meaning(self, vectors: np.ndarray, Y: np.ndarray) -> None:
        """Shrink the directions in which rows of one label differ most, such as mere wording.

        Unlike drawing the labels apart, this carries over to labels that training never saw.
        """
        members = sparse.csr_array(mark_unlabelled(Y), dtype=np.float32)
        means = ratio(members.T @ vectors, members.sum(axis=0)[:, None])
        within = vectors - members @ means / members.sum(axis=1)[:, None]
        variances, directions = np.linalg.eigh((within.T @ within).astype(np.float64))
        kept = min(_SHRUNK_DIRECTIONS, len(variances) - 1, len(vectors) // 10)
        variances = variances[::-1][: kept + 1] + variances.mean() + 1e-9
        losses = (1 - np.sqrt(variances[-1] / variances[:-1])).clip(0)
        self.shrink_ = (directions[:, ::-1][:, :kept] * np.sqrt(losses)).T.astype(np.float32)
        self.centre_ = vectors.mean(axis=0) * np.float32(len(vectors) / (len(vectors) + 30))

    def _choose_weights(self, examples: TrainingRows) -> None:
        """Weigh the parts so that rows find others of their labels first."""
        from sklearn.metrics.pairwise import euclidean_distances

        names = ["table"] * bool(self.table_) + ["meaning"] * bool(len(self.centre_))
        choices = product(*(_CHOICES[name] for name in names))
        trials = [dict(zip(names, choice, strict=True)) | {"terms": 1.0} for choice in choices]
        if names and not examples.scant:
            # Short runs of one label, so that even labels of two rows give pairs.
            Y = mark_unlabelled(examples.Y)
            order = np.argsort(Y.argmax(axis=1), kind="stable")
            starts = np.linspace(0, len(Y) - _RUN_ROWS, _TUNING_RUNS).astype(int)
            rows = np.unique(order[starts[:, None] + np.arange(_RUN_ROWS)])
            sample, vectors = examples.source.take(rows), examples.vectors
            parts = self._parts(
                sample.features, sample.texts, None if vectors is None else vectors[rows]
            )
            asked = slice(_TUNING_RUNS)
            squares = {n: euclidean_distances(p[asked], p, squared=True) for n, p in parts.items()}
            members = sparse.csr_array(Y[rows])
            alike = (members[asked] @ members.T).toarray()
            trials.sort(key=lambda trial: -_precision(trial, squares, alike))
        self.weights_ = {name: part / sum(trials[0].values()) for name, part in trials[0].items()}


def _precision(
    weights: dict[str, float], squares: dict[str, np.ndarray], alike: np.ndarray
) -> float:
    """Return the mean average precision of the first rows' searches among the others."""
    distances = np.sum([weight * squares[name] for name, weight in weights.items()], axis=0)
    np.fill_diagonal(distances, np.inf)
    hits = np.take_along_axis(alike, np.argsort(distances, axis=1)[:, :-1], axis=1)
    precisions = hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return float(ratio(precisions.sum(axis=1), hits.sum(axis=1)).mean())
