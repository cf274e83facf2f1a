"""How many neighbours vote, and with what weight."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.metric.neighbors import vote

MOST_NEIGHBORS = 64
_COUNTS = (1, 3, 5, 9, 15, 25, 40, MOST_NEIGHBORS)
_POWERS = (0, 1, 2, 4, 8, 16)


class Rule(NamedTuple):
    """The `k` nearest rows vote with weight ``distance ** -power``."""

    k: int
    power: int


def neighbor_weights(distances: np.ndarray, power: int) -> np.ndarray:
    """Return ``distances ** -power`` up to a factor per row, finite also at distance 0."""
    softened = distances + 0.05 * distances[:, -1:] + 1e-300
    return (softened[:, :1] / softened) ** power


def choose_rule(
    distances: np.ndarray,
    found: np.ndarray,
    labels: sparse.csr_array,
    true: np.ndarray,
    weights: np.ndarray,
) -> Rule:
    """Return the rule whose vote shares are nearest to `true` in weighted squared error."""

    def brier_score(rule: Rule) -> float:
        shares = vote(
            found[:, : rule.k], neighbor_weights(distances[:, : rule.k], rule.power), labels
        )
        return weights @ ((shares - true) ** 2).sum(axis=1)

    rules = [Rule(k, power) for k in _COUNTS if k <= found.shape[1] for power in _POWERS]
    # Fewer neighbours are found sooner, so each doubling of them must gain about 0.35%.
    return min(rules, key=lambda rule: brier_score(rule) * rule.k**0.005)
