"""The training rows, as every stage of fitting sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kinlearn.core.memory import require_memory
from kinlearn.features.training import Training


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
    shortcuts: np.ndarray | None = None  # rows x terms x labels that bypass the hidden layers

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

    def outside(self, fold: int | None) -> np.ndarray:
        """Row weights for a model that must not see `fold`; None leaves out nothing."""
        return self.weights * (self.folds != fold)
