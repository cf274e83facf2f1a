"""The training rows, as every stage of fitting sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kinlearn.core.errors import InputError
from kinlearn.core.memory import require_memory
from kinlearn.core.splits import assign_folds, group_codes, group_repeats, join_groups

_FOLDS = 5
_FEWEST_ROWS_TO_TUNE = 30


@dataclass(frozen=True)
class Examples:
    """Scaled features and labels, with each row's weight and fold."""

    X: Any  # rows x features, float32, dense or CSR: table features, then text terms
    Y: np.ndarray  # rows x labels, boolean
    weights: np.ndarray  # float32, positive, mean 1
    folds: np.ndarray  # 0, 1, ...; related rows share a fold
    n_table: int  # how many leading features are not text terms
    exclusive: bool  # whether each row has exactly one class
    scant: bool  # too few distinct rows for held-out ones to say anything: tune nothing on them
    places: np.ndarray  # each row's position in the caller's data
    shortcuts: np.ndarray | None = None  # rows x terms x labels that bypass the hidden layers

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    def outside(self, fold: int | None) -> np.ndarray:
        """Row weights for a model that must not see `fold`; None leaves out nothing."""
        return self.weights * (self.folds != fold)


def gather_examples(
    X: Any, Y: np.ndarray, sample_weight: Any, groups: Any, n_table: int, exclusive: bool, seed: int
) -> Examples:
    """Check the rows, drop those that weigh nothing, and deal the rest into folds."""
    if X.shape[0] != len(Y):
        raise InputError(f"X has {X.shape[0]} rows but the target has {len(Y)}.")
    if not X.shape[1]:
        raise InputError("There is nothing to learn from: no word or value occurs in two rows.")
    _check_memory(len(Y), X.shape[1], Y.shape[1])
    weights = _checked_weights(sample_weight, len(Y))
    units = group_codes(groups, len(Y))
    kept = np.flatnonzero(weights)
    if len(kept) < len(Y):
        X, Y, weights, units = X[kept], Y[kept], weights[kept], group_codes(units[kept], len(kept))
    if not units.any():
        what = "1 sample" if groups is None else "1 group"
        raise InputError(f"Training holds some rows out, so it needs more than {what}.")
    # A repeated text is a copy, and must not vouch for itself. But where a table has few distinct
    # rows, new rows will repeat them too.
    repeats = group_repeats(X)
    n_distinct = len(Y)
    if n_table < X.shape[1] or repeats.max() > len(Y) / 4:
        n_distinct, joined = repeats.max() + 1, join_groups(units, repeats)
        units = joined if joined.any() else units
    folds = assign_folds(Y, _FOLDS, units, np.random.default_rng(seed))
    weights = (weights / weights.mean()).astype(np.float32)
    scant = bool(n_distinct < _FEWEST_ROWS_TO_TUNE)
    return Examples(X, Y, weights, folds, n_table, exclusive, scant, kept)


def _check_memory(n_rows: int, n_features: int, n_labels: int) -> None:
    scores, affinities = 70 * n_rows * n_labels, 100 * n_labels**2
    weights = 4 * n_features * (n_labels + 500)  # the model, and the solver's working copies
    advice = f"Use fewer rows or labels: there are {n_rows:,} and {n_labels:,}."
    require_memory(scores + affinities + weights, advice)


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight needs the shape ({n_rows},); got {weights.shape}.")
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise InputError("Sample weights must be finite, not negative and not all zero.")
    return weights
