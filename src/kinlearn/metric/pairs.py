"""Passes over all dissimilar pairs that never hold more than a strip of them.

Rows are sorted by class, and row i is paired with every row from ``ends[i]`` on.
"""

import numpy as np

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks

_OVERSHOOT = 0.4
_STRIP = 512  # partners per pass: their coordinates and gradients stay in the nearest cache


@kernel
def _sum_distances(Z: np.ndarray, ends: np.ndarray, pull: np.ndarray, scratch: np.ndarray) -> float:
    """Return the summed distance between paired columns of `Z`; add its gradient to `pull`."""
    rank, n = Z.shape
    total = 0.0
    for strip in range(ends[0], n, _STRIP):
        stop = min(strip + _STRIP, n)
        for i in range(n):
            if ends[i] >= stop:
                break
            # Unsigned indices spare the loops their test for negative ones, so they vectorise.
            first = np.uint64(max(strip, ends[i]))
            width = np.uint64(stop) - first
            for j in range(width):
                scratch[j] = 1e-30
            for k in range(rank):
                z = Z[k, i]
                for j in range(width):
                    scratch[j] += (z - Z[k, first + j]) ** 2
            distances = np.float32(0)
            for j in range(width):
                distance = np.sqrt(scratch[j])
                distances += distance
                scratch[j] = np.float32(1) / distance
            total += float(distances)
            for k in range(rank):
                z, own = Z[k, i], np.float32(0)
                for j in range(width):
                    step = (z - Z[k, first + j]) * scratch[j]
                    own += step
                    pull[k, first + j] -= step
                pull[k, i] += own
    return total


@kernel
def _ascend(
    X: np.ndarray,
    ends: np.ndarray,
    L: np.ndarray,
    diagonal: bool,
    tol: float,
    max_iter: int,
    work: np.ndarray,
    scratch: np.ndarray,
    results: np.ndarray,
) -> None:
    n_problems, rank, n_columns = L.shape
    Z, pull, n = work[0], work[1], X.shape[2]
    for p in range(n_problems):
        previous = 0.0
        for step in range(1, max_iter + 1):
            for k in range(rank):
                for i in range(n):
                    Z[k, i] = pull[k, i] = 0
            for c in range(n_columns):
                for k in range(rank):
                    weight = L[p, k, c]
                    for i in range(n if weight else 0):
                        Z[k, i] += weight * X[p, c, i]
            objective = _sum_distances(Z, ends[p], pull, scratch)
            results[p, 0], results[p, 1] = objective, step
            if objective - previous <= tol * objective or step == max_iter:
                break
            previous, squares = objective, 0.0
            # The gradient's length is about the objective. Going past it speeds up the last steps.
            overshoot = np.float32(_OVERSHOOT * objective if step > 2 else 0)
            for c in range(n_columns):
                for k in range(rank):
                    if diagonal and L[p, k, c] == 0:
                        continue
                    slope = np.float32(0)
                    for i in range(n):
                        slope += pull[k, i] * X[p, c, i]
                    L[p, k, c] = slope = slope - overshoot * L[p, k, c]
                    squares += np.float64(slope) ** 2
            shrink = 1 / np.sqrt(squares + 1e-60)
            for k in range(rank):
                for c in range(n_columns):
                    L[p, k, c] *= shrink


def ascend(
    X: np.ndarray, ends: np.ndarray, L: np.ndarray, diagonal: bool, tol: float, max_iter: int
) -> np.ndarray:
    """Maximise the summed distance under ``|L|_F = 1`` for a stack of problems, in place.

    The sum is convex in L, so replacing L by its normalised gradient never lowers it. `X` is
    problems x columns x rows and `L` problems x rank x columns, both float32. Stops once a step
    gains less than the share `tol`. Returns each problem's objective and number of steps.
    """
    work = np.empty((2, L.shape[1], X.shape[2]), dtype=np.float32)
    results = np.empty((len(L), 2))
    _ascend(X, ends, L, diagonal, tol, max_iter, work, np.empty(_STRIP, np.float32), results)
    return results


def weighted_scatter(
    X: np.ndarray, ends: np.ndarray, Z: np.ndarray, floor: float
) -> tuple[np.ndarray, float]:
    """Return the sums of ``dd' / s`` and of s over the pairs.

    d is a difference between rows of `X`; s is the distance in `Z`, but at least `floor`.
    """
    n = len(X)
    norms, degrees, total = (Z * Z).sum(axis=1), np.zeros(n), 0.0
    cross = np.zeros((X.shape[1],) * 2)
    for rows in row_chunks(int((ends < n).sum()), max(16, 2**19 // n)):
        first, last = ends[rows.start], ends[rows.stop - 1]
        s = -2 * Z[rows] @ Z[first:].T
        s += norms[first:]
        s += norms[rows, None]
        np.sqrt(np.maximum(s, np.float32(floor**2), out=s), out=s)
        weights = 1 / s
        unpaired = np.arange(first, last) < ends[rows, None]
        s[:, : last - first][unpaired] = weights[:, : last - first][unpaired] = 0
        total += float(s.sum())
        degrees[rows] += weights.sum(axis=1)
        degrees[first:] += weights.sum(axis=0)
        cross += X[rows].T @ (weights @ X[first:])
    weighted = X * np.sqrt(degrees, dtype=np.float32)[:, None]
    return weighted.T @ weighted - cross - cross.T, total
