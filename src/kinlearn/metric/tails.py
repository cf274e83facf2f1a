"""Drawing in the tails of skewed columns, whose few extreme values would decide every distance."""

import numpy as np
from scipy.special import ndtr, ndtri

from kinlearn.features.ranks import HEAVY_TAIL

Curves = dict[int, np.ndarray]  # column -> its knots, 2 x n: values, and what they become

_LEVELS = ndtr(np.linspace(-4, 4, 33))


def find_curves(numbers: np.ndarray) -> Curves:
    """Return, for each heavy-tailed column, an increasing curve that makes it about normal."""
    squares = (numbers - numbers.mean(axis=0, dtype=np.float64)) ** 2
    variances = squares.mean(axis=0)
    curves = {}
    for column in np.flatnonzero((squares**2).mean(axis=0) > HEAVY_TAIL * variances**2).tolist():
        values = np.sort(numbers[:, column])
        knots = np.unique(values[(_LEVELS * len(values)).astype(int)])
        if len(knots) > 3:
            ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / 2
            curves[column] = np.array(
                [knots, ndtri(ranks / len(values)) * variances[column] ** 0.5]
            )
    return curves


def apply_curves(features: np.ndarray, curves: Curves) -> np.ndarray:
    """Return the features with each curve applied; values past its ends count as the ends."""
    if curves:
        features = features.copy()
    for column, knots in curves.items():
        features[:, column] = np.interp(features[:, column], *knots)
    return features
