"""Many linear SVMs, solved in the same pass over sparse rows."""

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.multilabel.learners.lanes import LANES, add_product, zero_lanes

_SCORES, _PUSHES, _ONES = range(3)  # the kernel's scratch rows
_BIAS_ENERGY = 0.1  # the intercept is the weight of a constant feature with this square


def fit_svms(
    X: sparse.csr_array,
    Y: np.ndarray,
    costs: np.ndarray,
    emphasis: np.ndarray,
    seed: int,
    max_epochs: int,
    tolerance: float = 0.02,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise ``sum_f w_f^2 / (2 e_f) + sum_i c_i max(0, 1 - y_i (w.x_i + b))^2`` for each column.

    The method is dual coordinate descent (Hsieh et al., 2008).

    Parameters
    ----------
    X : float32 CSR of shape (n_rows, n_features)
    Y : boolean ndarray of shape (n_rows, n_labels)
        At most `LANES` labels.
    costs : float32 ndarray of shape (n_rows, n_labels)
        c above; rows that cost nothing are left out.
    emphasis : ndarray of shape (n_features, n_labels)
        e above: how freely each label may use each feature.

    Returns
    -------
    weights : ndarray of shape (n_features, n_labels)
    intercepts : ndarray of shape (n_labels,)
    """
    n_labels = Y.shape[1]
    weights, wide_emphasis = zero_lanes(X.shape[1]), zero_lanes(X.shape[1])
    wide_emphasis[:, :n_labels] = emphasis
    intercepts = np.zeros(n_labels, dtype=np.float32)
    duals, curvatures = zero_lanes(len(Y)), zero_lanes(len(Y))
    scratch = zero_lanes(3)
    scratch[_ONES] = 1
    rows = (X.data, X.indices, X.indptr)
    problem = (np.ascontiguousarray(Y), np.ascontiguousarray(costs), wide_emphasis, tolerance)
    used, rng = np.flatnonzero(costs.any(axis=1)), np.random.default_rng(seed)
    for _ in range(max_epochs):
        order = rng.permutation(used)
        if not _sweep(order, *rows, *problem, weights, intercepts, duals, curvatures, scratch):
            break
    return weights[:, :n_labels], intercepts


@kernel
def _sweep(
    order: np.ndarray,
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    Y: np.ndarray,
    costs: np.ndarray,
    emphasis: np.ndarray,
    tolerance: float,
    weights: np.ndarray,
    intercepts: np.ndarray,
    duals: np.ndarray,
    curvatures: np.ndarray,
    scratch: np.ndarray,
) -> bool:
    """Visit each row once; return whether anything moved."""
    moved = False
    for row in order:
        # Unsigned positions spare every read a check for negative ones.
        entries = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))
        for lane in range(LANES):
            scratch[_SCORES, lane] = scratch[_PUSHES, lane] = 0
        for at in entries:
            add_product(scratch, _SCORES, values[at], weights, features[at], scratch, _ONES)
        needed = False  # rare labels are far from most rows, and need no update
        for label in range(len(intercepts)):
            sign = 1 if Y[row, label] else -1
            softness = 0.5 / costs[row, label]
            margin = sign * (scratch[_SCORES, label] + intercepts[label])
            slope = margin - 1 + softness * duals[row, label]
            if abs(slope) < tolerance or (slope > 0 and duals[row, label] == 0):
                continue
            if curvatures[row, 0] == 0:
                for at in entries:
                    square = values[at] * values[at]
                    add_product(curvatures, row, square, emphasis, features[at], scratch, _ONES)
            curvature = curvatures[row, label] + _BIAS_ENERGY + softness
            step = max(-slope / curvature, -duals[row, label])
            duals[row, label] += step
            scratch[_PUSHES, label] = step * sign
            intercepts[label] += step * sign * _BIAS_ENERGY
            needed = moved = True
        if needed:
            for at in entries:
                feature = features[at]
                add_product(weights, feature, values[at], emphasis, feature, scratch, _PUSHES)
    return moved
