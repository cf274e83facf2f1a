"""MMC: the Mahalanobis metric of Xing, Ng, Jordan and Russell (2003), solved exactly."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kinlearn.core.blas import single_threaded_blas
from kinlearn.core.errors import InputError
from kinlearn.core.memory import require_memory
from kinlearn.core.state import all_or_nothing
from kinlearn.data.folds import sample_rows
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.training import Training, draw_seed
from kinlearn.metric.constraints import clean_pairs
from kinlearn.metric.linear import LinearMetric
from kinlearn.metric.references import require_count
from kinlearn.metric.solver import Problem, class_problem, pair_problem, solve
from kinlearn.metric.space import MAX_COLUMNS, Space
from kinlearn.metric.targets import memberships, read_target

_LONG_FIT_PAIRS = 10**9  # about a minute


class MMC(LinearMetric):
    """Push dissimilar rows as far apart as possible while similar ones stay close.

    Maximises the sum of distances over all dissimilar pairs, subject to the sum of squared
    distances over all similar pairs being at most 1. Time grows with the square of the rows.

    Parameters
    ----------
    n_components : int or float, optional
        Keep this many leading directions, or those that hold this share of the spectrum. By
        default the solution's rank, often 1 to 4.
    diagonal : bool, default=False
        Learn one weight per column and no rotation.
    ridge : float or "auto", default="auto"
        Treat similar rows as if each standardised column held noise of this variance. "auto" is
        1e-8, or 1 if there are too few similar pairs to constrain every column.
    max_pairs : int, optional
        Solve on a random sample with about this many dissimilar pairs, and not on all of them.
    tol : float, default=1e-3
        Stop once the objective is proved to be within this share of the optimum, or stalls.
    max_iter : int, default=1000
        The most passes over the pairs; reaching it warns.
    text_columns : list of str, optional
        A frame's columns of free text; inferred by default.
    random_state : int or RandomState, optional
        Used only by `max_pairs` and to reduce more than 2,048 columns.

    Attributes
    ----------
    objective_ : float
        The summed distance over the dissimilar pairs, before any cut to `n_components`.
    optimality_gap_ : float
        The optimum is at most ``objective_ * (1 + optimality_gap_)``.
    n_iter_ : int
        Passes over the pairs.
    pair_report_ : dict
        After `fit_pairs`, counts of "self_pairs", "repeats", "contradictions" and "chained".
    n_pairs_ : dict
        After `fit_pairs`, how many "similar" and "dissimilar" pairs were used.
    components_, spectrum_, feature_importances_
        See `LinearMetric`.
    """

    _tag = "mmc"
    _saved = (
        *LinearMetric._saved,
        *("objective_", "optimality_gap_", "n_iter_", "pair_report_", "n_pairs_"),
    )

    def __init__(
        self,
        n_components: float | None = None,
        diagonal: bool = False,
        *,
        ridge: float | str = "auto",
        max_pairs: int | None = None,
        tol: float = 1e-3,
        max_iter: int = 1000,
        text_columns: Sequence[str] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.diagonal = diagonal
        self.ridge = ridge
        self.max_pairs = max_pairs
        self.tol = tol
        self.max_iter = max_iter
        self.text_columns = text_columns
        self.random_state = random_state

    def _learn(self, training: Training, rng: np.random.Generator) -> None:
        space, Y = self._space(training.features, rng), read_target(training.Y)
        self.pair_report_: dict[str, int] = {}
        self.n_pairs_: dict[str, int] = {}
        counts = Y.sum(axis=0)
        n_pairs = (counts.sum() ** 2 - counts @ counts) // 2
        share = min(1, (self.max_pairs or n_pairs) / n_pairs) ** 0.5
        if n_pairs * share**2 > _LONG_FIT_PAIRS:
            warnings.warn(
                f"MMC over {n_pairs * share**2:,.0f} pairs will take minutes or more. "
                "Lower max_pairs, or use BaggedMMC or AutoMetric.",
                stacklevel=2,
            )
        sample = sample_rows(Y, max(2, int(len(Y) * share)), rng)
        classes, rows = memberships(Y[sample])
        ridge = self._choose_ridge(len(sample) - len(np.unique(classes)), space)
        self._solve(space, class_problem(space.rows[sample[rows]][None], classes[None], ridge))

    @all_or_nothing
    @single_threaded_blas()
    def fit_pairs(self, X: Any, similar: Any, dissimilar: Any) -> Self:
        """Learn from pairs of rows of `X`, each an array of shape (n_pairs, 2) of row numbers.

        Self-pairs, repeats and contradictions are dropped, warned of and kept in `pair_report_`.
        """
        columns, rng = (
            ColumnEncoder(self.text_columns),
            np.random.default_rng(draw_seed(self.random_state)),
        )
        features = columns.fit_transform(X)
        self._start_fit(columns, features)
        space = self._space(features, rng)
        rows = space.rows
        close, far, self.pair_report_ = clean_pairs(similar, dissimilar, len(rows))
        if self.max_pairs:
            far = rng.permutation(far)[: self.max_pairs]
        self.n_pairs_ = {"similar": len(close), "dissimilar": len(far)}
        require_memory(32 * rows.shape[1] * (len(close) + len(far)), "Give fewer pairs.")
        differences = [rows[pairs[:, 0]] - rows[pairs[:, 1]] for pairs in (close, far)]
        ridge = self._choose_ridge(len(close), space)
        return self._solve(space, pair_problem(differences[0], differences[1], ridge))

    def _space(self, features: Any, rng: np.random.Generator) -> Space:
        require_count("max_iter", self.max_iter)
        require_count("max_pairs", self.max_pairs, None)
        if self.diagonal and features.shape[1] > MAX_COLUMNS:
            raise InputError(
                f"diagonal=True takes at most {MAX_COLUMNS:,} features; X has "
                f"{features.shape[1]:,}. Select columns first, or use diagonal=False."
            )
        return Space(features, self.columns_, rng)

    def _choose_ridge(self, n_constraints: int, space: Space) -> float:
        if self.ridge == "auto":
            needed = 1 if self.diagonal else np.count_nonzero(space.rows.any(axis=0))
            return 1e-8 if n_constraints >= needed else 1.0
        if isinstance(self.ridge, str) or not self.ridge > 0:
            raise InputError(f"ridge must be a positive number or 'auto'; got {self.ridge!r}.")
        return self.ridge

    def _solve(self, space: Space, problem: Problem) -> Self:
        solution = solve(problem, self.diagonal, self.tol, self.max_iter)
        factor, self.objective_, self.optimality_gap_, self.n_iter_ = solution
        if self.n_iter_ >= self.max_iter and self.optimality_gap_ > self.tol:
            warnings.warn(
                f"MMC stopped at max_iter={self.max_iter}; the optimum may be up to "
                f"{self.optimality_gap_:.2%} higher.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self._finish_fit(space, np.linalg.norm(factor, axis=0) if self.diagonal else factor)
        return self
