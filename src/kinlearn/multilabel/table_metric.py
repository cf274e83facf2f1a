"""The distance between a table's rows that a branched classifier learns and keeps."""

from typing import Any, Self

import numpy as np

from kinlearn.core.parallel import run_parallel
from kinlearn.core.state import Stateful
from kinlearn.metric.candidates import MAX_RANK, learn_family, polish
from kinlearn.metric.factors import blend, project, truncate
from kinlearn.metric.neighbors import NeighborIndex
from kinlearn.metric.refine import Sample
from kinlearn.metric.targets import read_target
from kinlearn.multilabel.rows import TrainingRows

# Further work on the metric repays its time only where neighbours explain this much of the labels.
_TELLING = 0.4
_MORE_FAMILIES = {"bagged MMC": 500, "Euclidean": 4000}  # each from so many rows
_POLISHED_ROWS = 2000  # fewer would be overfitted by further steps
_MOST_ROWS = 20_000
_MOST_CELLS = 4_000_000  # rows x features to learn from


class TableMetric(Stateful):
    """A linear map of the columns' standard scores, under which the rows have a variance of 1."""

    _tag = "table-metric"
    _saved = ("ranks_", "factor_")

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> list[np.ndarray]:
        """Learn a factor without each fold, and return these. The metric kept is their mean."""
        rows = _examples(examples)
        folds = examples.folds[: len(rows.Y)]
        parts = [rows.take(np.flatnonzero(folds != fold)) for fold in range(examples.n_folds)]

        def learn(family: str) -> list[np.ndarray]:
            tasks = [(family, part, seed + fold) for fold, part in enumerate(parts)]
            return run_parallel(_learn, tasks, n_jobs, f"Learning distances: {family}")

        found = [learn("column weights")]
        telling = _explained(parts[0], rows.take(np.flatnonzero(folds == 0)), found[0][0])
        n_rows = len(examples.Y) if telling >= _TELLING else 0
        found += [learn(name) for name, fewest in _MORE_FAMILIES.items() if n_rows >= fewest]
        factors = [blend(own, part.rows) for part, *own in zip(parts, *found, strict=True)]
        factor = blend(factors, rows.rows)
        if n_rows >= _POLISHED_ROWS:
            runs = [(rows, factor, None, np.random.default_rng([seed, run])) for run in (0, 1)]
            factor = blend(run_parallel(polish, runs, n_jobs), rows.rows)
        self._keep(examples, factor)
        return factors

    def fit(self, examples: TrainingRows, seed: int) -> Self:
        """Learn the metric once, more cheaply, where no neighbours vote."""
        if examples.scant:
            return self._keep(examples, np.ones(examples.Z.shape[1]))
        return self._keep(examples, _learn("column weights", _examples(examples), seed))

    def transform(self, features: Any) -> np.ndarray:
        """Return rows whose Euclidean distances are the learned ones."""
        # In double precision, the other rows of a batch cannot change a row's rounding.
        return (self.ranks_.transform(features) @ self.factor_.T).astype(np.float32)

    def _keep(self, examples: TrainingRows, factor: np.ndarray) -> Self:
        self.ranks_ = examples.ranks
        self.factor_ = blend([truncate(factor, examples.Z, 2 * MAX_RANK)], examples.Z)
        return self


def _examples(examples: TrainingRows) -> Sample:
    used = slice(min(_MOST_ROWS, _MOST_CELLS // examples.Z.shape[1]))  # the rows are shuffled
    Y, units = examples.Y[used], examples.source.folds.units[used].astype(np.int32)
    Y = read_target(Y) if (Y[:1] != Y).any() else np.ones((len(Y), 1), dtype=bool)
    return Sample(examples.Z[used], Y, units, examples.weights[used])


def _explained(seen: Sample, held_out: Sample, factor: np.ndarray) -> float:
    """Return the share of the held-out labels' variance that ten neighbours explain."""
    if not len(true := held_out.Y[:500]):
        return 0.0
    index = NeighborIndex(project(seen.rows, factor).astype(np.float32))
    found = index.query(project(held_out.rows[:500], factor), min(10, len(seen.Y)))[1]
    errors = [((guess - true) ** 2).sum() for guess in (seen.Y[found].mean(1), seen.Y.mean(0))]
    return 1 - errors[0] / max(errors[1], 1e-9)


def _learn(family: str, rows: Sample, seed: int) -> np.ndarray:
    plain = np.ones(rows.rows.shape[1])
    if not (rows.Y[:1] != rows.Y).any() or not (rows.rows[:1] != rows.rows).any():
        return plain
    return learn_family(family, rows, plain, None, seed)[f"refined {family}"]
