"""The MMC problem and its solvers.

    maximise g(A) = sum over D of d_A    subject to    f(A) = <A, M> <= 1,    A PSD

After whitening by M, and with A = L'L, the constraint is ``|L|_F <= 1``.
"""

from typing import NamedTuple

import numpy as np

from kinlearn.metric.pairs import ascend, weighted_scatter

_START_RANK = 8  # the optimum's rank is usually 1 to 3
_ROUND = 7  # steps between looks for directions that have faded
_FAINT = 0.01  # of the strongest direction's length
_FLOOR = 0.02  # of the mean distance: keeps the certificate tight where some distances vanish
_ROUNDING = 1e-5  # covers single precision in the certificate


class Problem(NamedTuple):
    """A stack of MMC problems in standardised columns."""

    points: np.ndarray  # problems x rows x columns
    ends: np.ndarray  # problems x rows: row i is dissimilar to every row from ends[i] on
    scatter: np.ndarray  # problems x columns x columns: M, ridge included


class Solution(NamedTuple):
    """The factor L of a metric A = L'L, and how well it solves its problem."""

    factor: np.ndarray
    objective: float
    gap: float
    n_iter: int


def class_problem(points: np.ndarray, classes: np.ndarray, ridge: float) -> Problem:
    """Pair all rows of each sample; `classes` (problems x rows) is sorted along the rows.

    M is the sum over classes of their size times their scatter, so no pair is visited.
    """
    n_problems, n_rows, n_columns = points.shape
    starts = np.flatnonzero(np.diff(classes, prepend=-1))
    sizes = np.diff(starts, append=classes.size)
    flat = points.reshape(-1, n_columns)
    within = (np.add.reduceat(flat, starts) / sizes[:, None]).repeat(sizes, axis=0)
    within -= flat
    class_sizes = sizes.repeat(sizes).reshape(classes.shape)
    within = within.reshape(points.shape)
    within *= np.sqrt(class_sizes)[..., None]
    ends = (starts % n_rows + sizes).repeat(sizes).reshape(n_problems, n_rows)
    n_similar = (class_sizes - 1).sum(axis=1) / 2
    return Problem(points, ends, _add_ridge(within.mT @ within, n_similar, ridge))


def pair_problem(similar: np.ndarray, dissimilar: np.ndarray, ridge: float) -> Problem:
    """Pose the problem for given pairs, each the difference of its two rows."""
    # A difference is as far from the origin as its rows are apart, so the origin is one class.
    points = np.vstack([np.zeros(dissimilar.shape[1]), dissimilar])
    ends = np.append(1, np.full(len(dissimilar), len(points)))
    scatter = _add_ridge((similar.T @ similar)[None], np.array([len(similar)]), ridge)
    return Problem(points[None], ends[None], scatter)


def solve(problem: Problem, diagonal: bool, tol: float, max_iter: int) -> Solution:
    """Solve one problem, adding directions for as long as the certificate finds useful ones."""
    whitener, X = _whiten(problem, diagonal)
    points, ends = X[0].T, problem.ends[0]
    if diagonal:
        L = np.eye(points.shape[1])
    else:
        L = np.linalg.eigh(points.T @ points)[1][:, : -_START_RANK - 1 : -1].T
    n_pairs, n_iter, previous = (len(ends) - ends).sum(), 0, 0.0
    while True:
        L = _drop_faint_directions(L, diagonal)
        allowed = min(_ROUND, max_iter - n_iter)
        # Steps shrink slowly near the optimum, so their gain must fall far below the gap allowed.
        objective, steps = ascend(X, ends[None], L[None], diagonal, tol / 300, allowed)[0]
        n_iter += int(steps)
        if not L.any():  # every dissimilar pair coincides
            return Solution(L @ whitener[0], 0.0, 0.0, n_iter)
        if steps == allowed and n_iter < max_iter:
            continue
        G, total = weighted_scatter(points, ends, points @ L.T, _FLOOR * objective / n_pairs)
        values, vectors = np.linalg.eigh(np.diag(G.diagonal()) if diagonal else G)
        # By Cauchy-Schwarz, g(A)^2 <= sum(s) * <A, G> <= sum(s) * values[-1] for every feasible A.
        gap = np.sqrt(total * values[-1]) / objective - 1 + _ROUNDING
        if gap <= tol or objective - previous <= tol / 100 * objective or n_iter >= max_iter:
            return Solution(L @ whitener[0], float(objective), float(gap), n_iter)
        previous = objective
        L = np.vstack([L, 0.05 * vectors[:, values > objective][:, -len(L) :].T])


def solve_small(problem: Problem) -> np.ndarray:
    """Return the metrics of a stack of small problems.

    They start at full rank, from where the ascent reaches the optimum without a certificate.
    """
    whitener, X = _whiten(problem, diagonal=False)
    n_problems, n_columns, _ = X.shape
    L = np.tile(np.eye(n_columns, dtype=np.float32) / n_columns**0.5, (n_problems, 1, 1))
    ascend(X, problem.ends, L, False, 1e-4, 200)
    factors = L @ whitener
    return factors.mT @ factors


def _add_ridge(scatter: np.ndarray, n_similar: np.ndarray, ridge: float) -> np.ndarray:
    """Add what noise of variance `ridge` in every column would add to M."""
    return scatter + 2 * ridge * np.maximum(n_similar, 1)[:, None, None] * np.eye(scatter.shape[1])


def _whiten(problem: Problem, diagonal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return W with W M W' = I, and the whitened points as problems x columns x rows."""
    scatter = problem.scatter * np.eye(problem.scatter.shape[1]) if diagonal else problem.scatter
    whitener = np.linalg.inv(np.linalg.cholesky(scatter))
    return whitener, (whitener @ problem.points.mT).astype(np.float32)


def _drop_faint_directions(L: np.ndarray, diagonal: bool) -> np.ndarray:
    """Return nearly the same metric in fewer rows, scaled to the constraint."""
    if diagonal:
        lengths, directions = np.linalg.norm(L, axis=0), np.eye(L.shape[1])
    else:
        _, lengths, directions = np.linalg.svd(L, full_matrices=False)
    L = (lengths[:, None] * directions)[lengths > _FAINT * lengths.max()]
    return np.ascontiguousarray(L / np.linalg.norm(L), dtype=np.float32)
