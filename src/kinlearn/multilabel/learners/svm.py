"""Many linear SVMs, solved in the same pass over sparse rows."""

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.lanes import (
    LANES,
    LINE_ITEMS,
    as_lanes,
    lane_bits,
    load,
    maximum,
    prefetch,
    splat,
    store,
    zero_lanes,
)
from kinlearn.core.products import fetch_ahead, row_product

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
    emphasis : float32 ndarray of shape (n_features, LANES)
        e above: how freely each label may use each feature.

    Returns
    -------
    weights : ndarray of shape (n_features, LANES)
    intercepts : ndarray of shape (n_labels,)
    """
    n_labels, used = Y.shape[1], np.flatnonzero(costs[:, 0])
    # A row's sign and softness in one number. Spare lanes are negatives that are far from wrong.
    targets = as_lanes(Y)
    targets -= 0.5
    np.divide(targets[:, :n_labels], costs, out=targets[:, :n_labels], where=costs > 0)
    intercepts = as_lanes(np.zeros((1, n_labels)), -9)
    weights, duals, curvatures = zero_lanes(X.shape[1]), zero_lanes(len(Y)), zero_lanes(len(Y))
    problem, rng = (X.data, X.indices, X.indptr, targets, emphasis), np.random.default_rng(seed)
    for _ in range(max_epochs):
        order = rng.permutation(used)
        if not _sweep(order, *problem, tolerance, weights, intercepts, duals, curvatures):
            break
    return weights, intercepts[0, :n_labels]


@kernel
def _sweep(
    order: np.ndarray,
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    targets: np.ndarray,
    emphasis: np.ndarray,
    tolerance: float,
    weights: np.ndarray,
    intercepts: np.ndarray,
    duals: np.ndarray,
    curvatures: np.ndarray,
) -> bool:
    """Visit each row once; return whether anything moved."""
    moved, zero, one, bias = False, splat(0), splat(1), load(intercepts, 0)
    for place, row in enumerate(order):
        # Rows come in random order, so each would otherwise start by waiting for memory.
        soon = order[min(place + 2, len(order) - 1)]
        for at in range(indptr[soon], indptr[soon + 1] + LINE_ITEMS, LINE_ITEMS):
            prefetch(values, at)
            prefetch(features, at)
        for at in range(soon * LANES, (soon + 1) * LANES, LINE_ITEMS):
            prefetch(targets, at)
            prefetch(duals, at)
            prefetch(curvatures, at)

        start, stop = indptr[row], indptr[row + 1]
        scores = bias + row_product(values, features, start, stop, weights, 0)
        sign = (zero < load(targets, row)) * splat(2) - one
        softness, dual = sign * load(targets, row), load(duals, row)
        slope = sign * scores - one + softness * dual
        loose = splat(tolerance) < maximum(zero - slope, slope * (zero < dual))
        if not lane_bits(loose):  # rare labels are far from most rows
            continue
        if curvatures[row, 0] == 0:
            curvature = softness + splat(_BIAS_ENERGY)
            for at in range(np.uint64(start), np.uint64(stop)):
                fetch_ahead(features, at, emphasis, 0)
                curvature = curvature + splat(values[at] ** 2) * load(emphasis, features[at])
            store(curvatures, row, curvature)
        step = loose * maximum(zero - slope / load(curvatures, row), zero - dual)
        store(duals, row, dual + step)
        push, moved = step * sign, True
        bias = bias + push * splat(_BIAS_ENERGY)
        for at in range(np.uint64(start), np.uint64(stop)):
            fetch_ahead(features, at, emphasis, 0)
            feature = features[at]
            change = splat(values[at]) * push * load(emphasis, feature)
            store(weights, feature, load(weights, feature) + change)
    store(intercepts, 0, bias)
    return moved
