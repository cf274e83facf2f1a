"""One linear SVM per label, all solved in the same pass over sparse rows."""

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel

_BIAS_ENERGY = 0.1  # the intercept is the weight of a constant feature with this square


def fit_svms(
    X: sparse.csr_array,
    Y: np.ndarray,
    costs: np.ndarray,
    emphasis: np.ndarray,
    seed: int,
    max_epochs: int = 5,
    tolerance: float = 0.02,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise ``sum_f w_f^2 / (2 e_f) + sum_i c_i max(0, 1 - y_i (w.x_i + b))^2`` per label.

    The method is dual coordinate descent (Hsieh et al., 2008).

    Parameters
    ----------
    X : float32 CSR of shape (n_rows, n_features)
    Y : boolean ndarray of shape (n_rows, n_labels)
    costs : float32 ndarray of shape (n_rows, n_labels)
        c above; rows that cost nothing are left out.
    emphasis : float32 ndarray of shape (n_features, n_labels)
        e above: how freely each label may use each feature.

    Returns
    -------
    weights : ndarray of shape (n_features, n_labels)
    intercepts : ndarray of shape (n_labels,)
    """
    weights = np.zeros(emphasis.shape, dtype=np.float32)
    intercepts, scores = np.zeros((2, Y.shape[1]), dtype=np.float32)
    duals, curvatures = np.zeros((2, *Y.shape), dtype=np.float32)
    # Unsigned indices spare the kernel its check for negative ones.
    rows = (
        X.data,
        X.indices.astype(np.int32, copy=False).view(np.uint32),
        X.indptr.astype(np.uint64),
    )
    problem = (np.ascontiguousarray(Y), costs, emphasis, tolerance)
    used, rng = np.flatnonzero(costs.any(axis=1)), np.random.default_rng(seed)
    for _ in range(max_epochs):
        order = rng.permutation(used)
        if not _sweep(order, *rows, *problem, weights, intercepts, duals, curvatures, scores):
            break
    return weights, intercepts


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
    scores: np.ndarray,
) -> bool:
    """Visit each row once; return whether anything moved."""
    moved = False
    for row in order:
        entries = range(indptr[row], indptr[row + 1])
        for label in range(len(scores)):
            scores[label] = intercepts[label]
        for at in entries:
            value, feature = values[at], features[at]
            for label in range(len(scores)):
                scores[label] += value * weights[feature, label]
        # Most labels are far from most rows, and need no update.
        for label in range(len(scores)):
            sign = 1 if Y[row, label] else -1
            softness = 0.5 / costs[row, label]
            slope = sign * scores[label] - 1 + softness * duals[row, label]
            if abs(slope) < tolerance or (slope > 0 and duals[row, label] == 0):
                continue
            if curvatures[row, label] == 0:
                curvature = softness + _BIAS_ENERGY
                for at in entries:
                    curvature += values[at] * values[at] * emphasis[features[at], label]
                curvatures[row, label] = curvature
            step = max(-slope / curvatures[row, label], -duals[row, label])
            duals[row, label] += step
            push = np.float32(step * sign)
            intercepts[label] += push * _BIAS_ENERGY
            for at in entries:
                weights[features[at], label] += push * values[at] * emphasis[features[at], label]
            moved = True
    return moved
