"""The training rows, as every stage of fitting sees them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinlearn.core.memory import require_memory
from kinlearn.data.folds import deal_folds
from kinlearn.features.ranks import RankScaler
from kinlearn.features.training import Training

MOST_KEPT_ROWS = 100_000  # a longer table is large: it keeps no rows, and has a surplus
MOST_TREE_LABELS = 50  # boosting grows a tree for each
_SAMPLE_ROWS = 50_000
_FEWEST_UNITS = 500  # a sample of fewer groups would not resemble the table


class Surplus(NamedTuple):
    """Many rows, of which all but a sample are left to the boosted trees or, if text, the SVMs."""

    table: Training
    sample: np.ndarray

    @property
    def by_time(self) -> bool:
        """Whether only the latest rows are scored."""
        return self.table.folds.n_scored == 1

    def earlier_rows(self) -> np.ndarray:
        """Return the rows that a model may see and still score the sample honestly."""
        allowed = (self.table.folds.numbers > 0) | (not self.by_time)
        allowed[self.sample] = False
        return np.flatnonzero(allowed)


def set_aside(
    table: Training, seed: int, stacked: bool, words_alone: bool = False
) -> tuple[Training, Surplus | None]:
    """Return the rows that every stage of a fit is to see, and the surplus if there is one."""
    (n_rows, n_labels), units = table.Y.shape, table.folds.units
    corpus = words_alone and not table.columns.table_names_
    plain = stacked and (corpus if table.texts else n_labels <= MOST_TREE_LABELS)
    if n_rows <= MOST_KEPT_ROWS or not plain or units.max() < _FEWEST_UNITS:
        return table, None
    n_parts = max(5, n_rows // _SAMPLE_ROWS)
    parts = deal_folds(table.Y, units, np.random.default_rng([seed, 1]), n_folds=n_parts)
    sample = np.flatnonzero(parts.numbers == 0)
    return table.take(sample), Surplus(table, sample)


@dataclass(frozen=True)
class TrainingRows:
    """Scaled features and labels, with each row's weight and fold."""

    X: Any  # rows x features, float32, dense or CSR: table features, then text terms
    Y: np.ndarray  # rows x labels, boolean
    weights: np.ndarray  # float32, positive, mean 1
    folds: np.ndarray  # 0, 1, ...; related rows share a fold
    n_table: int  # how many leading features are not text terms
    exclusive: bool  # whether each row has exactly one class
    scant: bool  # too few distinct rows for held-out ones to say anything: tune nothing on them
    source: Training  # the same rows unscaled, with their texts, columns and label names
    keep_rows: bool | str = "auto"  # the classifier's parameter
    surplus: Surplus | None = None  # the rest of a large table or corpus
    vectors: np.ndarray | None = None  # rows x width sentence vectors, if the model has an encoder

    @classmethod
    def of(cls, source: Training, X: Any) -> "TrainingRows":
        """Pair the rows with their scaled features `X`, if a fit on them has room in memory."""
        n_rows, n_labels = source.Y.shape
        scores, affinities = 70 * n_rows * n_labels, 100 * n_labels**2
        weights = 4 * X.shape[1] * (n_labels + 500)  # the model, and the solver's working copies
        advice = f"Use fewer rows or labels: there are {n_rows:,} and {n_labels:,}."
        require_memory(scores + affinities + weights, advice)
        n_table, exclusive = len(source.columns.table_names_), not source.labels.multilabel_
        rows = X, source.Y, source.weights, source.folds.numbers
        return cls(*rows, n_table, exclusive, source.scant, source)

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def whole(self) -> Training:
        """Every training row, a large table's surplus too."""
        return self.surplus.table if self.surplus else self.source

    @property
    def keeps_rows(self) -> bool:
        """Whether the model may hold its training rows."""
        usual = not self.source.texts and len(self.whole.Y) <= MOST_KEPT_ROWS
        return usual if self.keep_rows == "auto" else bool(self.keep_rows)

    @cached_property
    def ranks(self) -> RankScaler:
        """What turns the table features into `Z`."""
        return RankScaler().fit(self.source.features, self.source.columns)

    @cached_property
    def Z(self) -> np.ndarray:
        """The table features as standard scores, dense."""
        return self.ranks.transform(self.source.features)

    def outside(self, fold: int | None) -> np.ndarray:
        """Row weights for a model that must not see `fold`; None leaves out nothing."""
        return self.weights * (self.folds != fold)
