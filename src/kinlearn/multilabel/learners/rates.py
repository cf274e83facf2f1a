"""Categories with very many values, as how much commoner each label is with each value."""

from typing import Any

import numpy as np
from scipy import sparse

_SMOOTHING = 10.0  # imaginary rows of the usual labels, added to each value

Blocks = list[tuple[int, int]]  # where each category's 0/1 features start and stop


def fit_rates(features: Any, blocks: Blocks, Y: np.ndarray, weights: np.ndarray) -> list[Any]:
    """Return values x labels excesses for each category. Rows that weigh nothing play no part."""
    usual = weights @ Y / max(weights.sum(), 1e-9) if blocks else 0
    found = []
    for start, stop in blocks:
        members = sparse.csr_array(features[:, start:stop]).T
        counts = (members @ weights)[:, None]
        excess = (members @ (Y * weights[:, None]) - counts * usual) / (counts + _SMOOTHING)
        found.append(excess.astype(np.float32))
    return found


def append_rates(Z: np.ndarray, features: Any, blocks: Blocks, rates: list[Any]) -> np.ndarray:
    """Return `Z` followed by each row's excesses; those of an unknown value are 0."""
    parts = [
        features[:, start:stop] @ own for (start, stop), own in zip(blocks, rates, strict=True)
    ]
    return np.hstack([Z, *parts], dtype=np.float32) if parts else Z


def append_rates_out_of_fold(
    Z: np.ndarray,
    features: Any,
    blocks: Blocks,
    Y: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
) -> np.ndarray:
    """`append_rates` for training rows, each by the rates of the other folds' rows."""
    if not blocks:
        return Z
    result = np.empty((len(Z), Z.shape[1] + len(blocks) * Y.shape[1]), dtype=np.float32)
    for own in (folds == fold for fold in np.unique(folds)):
        rates = fit_rates(features, blocks, Y, weights * ~own)
        result[own] = append_rates(Z[own], features[own], blocks, rates)
    return result
