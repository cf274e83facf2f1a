"""The distance between a table's rows that a branched classifier learns and keeps."""

from typing import Any, Self

import numpy as np

from kinlearn.core.parallel import run_parallel
from kinlearn.core.state import Stateful
from kinlearn.metric.candidates import MAX_RANK, learn_family, polish
from kinlearn.metric.factors import blend, truncate
from kinlearn.metric.neighbors import single_threaded_blas
from kinlearn.metric.refine import Sample
from kinlearn.metric.targets import read_target
from kinlearn.multilabel.rows import TrainingRows

# Each start of the refinement, and the rows from which it repays its time.
_FAMILIES = {"column weights": 0, "bagged MMC": 500, "Euclidean": 4000}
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
        families = [name for name, fewest in _FAMILIES.items() if len(examples.Y) >= fewest]
        folds = examples.folds[: len(rows.Y)]
        parts = [rows.take(np.flatnonzero(folds != fold)) for fold in range(examples.n_folds)]
        tasks = [(name, part, seed + fold) for fold, part in enumerate(parts) for name in families]
        with single_threaded_blas():
            found = run_parallel(_learn, tasks, n_jobs, "Learning distances")
            factors = [
                blend(found[first : first + len(families)], part.rows)
                for first, part in zip(range(0, len(found), len(families)), parts, strict=True)
            ]
            factor = blend(factors, rows.rows)
            if len(examples.Y) >= _POLISHED_ROWS:
                runs = [(rows, factor, None, np.random.default_rng([seed, run])) for run in (0, 1)]
                factor = blend(run_parallel(polish, runs, n_jobs), rows.rows)
            self._keep(examples, factor)
        return factors

    def fit(self, examples: TrainingRows, seed: int) -> Self:
        """Learn the metric once, more cheaply, where no neighbours vote."""
        with single_threaded_blas():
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


def _learn(family: str, rows: Sample, seed: int) -> np.ndarray:
    plain = np.ones(rows.rows.shape[1])
    if not (rows.Y[:1] != rows.Y).any() or not (rows.rows[:1] != rows.rows).any():
        return plain
    return learn_family(family, rows, plain, None, seed)[f"refined {family}"]
