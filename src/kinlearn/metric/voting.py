"""How many neighbours vote, with what weight, and how their vote becomes a probability."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from kinlearn.metric.neighbors import vote

MOST_NEIGHBORS = 64
_COUNTS = (1, 3, 5, 9, 15, 25, 40, MOST_NEIGHBORS)
_POWERS = (0, 1, 2, 4, 8, 16)
_CHANCE_GAIN = 4.0  # the log-likelihood that choosing a metric and a vote gains on pure noise
_LEAST_SLOPE = 0.01
_EDGE = 1e-6  # keeps a label's probability strictly between 0 and 1


class Rule(NamedTuple):
    """The `k` nearest rows vote with weight ``distance ** -power``."""

    k: int
    power: int


class Calibration(NamedTuple):
    """A class is as likely as ``weight * (share + floor) ** slope``; a label has such odds."""

    slope: float
    floors: np.ndarray
    weights: np.ndarray

    def apply(self, shares: np.ndarray, exclusive: bool) -> np.ndarray:
        """Return the probabilities for rows x labels shares of the vote."""
        chances = self.weights * (shares + self.floors) ** self.slope
        if exclusive:
            return chances / chances.sum(axis=1, keepdims=True)
        against = ((1 - shares).clip(0) + self.floors) ** self.slope
        return (chances / (chances + against)).clip(_EDGE, 1 - _EDGE)


def plain_shares(n_labels: int) -> Calibration:
    """Return the calibration that changes nothing."""
    return Calibration(1.0, np.zeros(n_labels), np.ones(n_labels))


def neighbor_weights(distances: np.ndarray, power: int) -> np.ndarray:
    """Return ``distances ** -power`` up to a factor per row, finite also at distance 0."""
    softened = distances + 0.05 * distances[:, -1:] + 1e-300
    return (softened[:, :1] / softened) ** power


def choose_rule(
    distances: np.ndarray, found: np.ndarray, labels: sparse.csr_array, true: np.ndarray
) -> Rule:
    """Return the rule of least squared error, once its shares are drawn towards the usual ones."""
    usual = labels.mean(axis=0)
    surprises = (true - usual).ravel()

    def brier_score(rule: Rule) -> float:
        weights = neighbor_weights(distances[:, : rule.k], rule.power)
        leanings = (vote(found[:, : rule.k], weights, labels) - usual).ravel()
        trust = np.clip(leanings @ surprises / (leanings @ leanings + 1e-12), 0.3, 1)
        return float(((trust * leanings - surprises) ** 2).sum())

    rules = [Rule(k, power) for k in _COUNTS if k <= found.shape[1] for power in _POWERS]
    floor = 1e-3 * len(true)  # between near-perfect votes, the rest is rounding
    # Fewer neighbours are found sooner, so each doubling of them must gain about 0.07%.
    return min(rules, key=lambda rule: (brier_score(rule) + floor) * rule.k**0.001)


def calibrate(
    shares: np.ndarray, true: np.ndarray, units: np.ndarray, usual: np.ndarray, exclusive: bool
) -> Calibration:
    """Fit the slope and the floor to held-out rows, given the `usual` share of each label.

    The slope shrinks unless the `units`, groups of rows, agree that the vote knows something.
    """

    def calibration(slope: float, doubt: float) -> Calibration:
        floors = doubt * (usual if exclusive else np.minimum(usual, 1 - usual))
        # A vote that is split as usual must leave the usual probabilities.
        weights = usual / (usual + floors) ** slope
        if not exclusive:
            weights /= (1 - usual) / (1 - usual + floors) ** slope
        return Calibration(slope, floors, weights)

    def losses(slope: float, doubt: float) -> np.ndarray:
        P = calibration(slope, doubt).apply(shares, exclusive)
        return -np.log(P[true]) if exclusive else -np.log(np.where(true, P, 1 - P)).sum(axis=1)

    def loss(logs: np.ndarray) -> float:
        # Rows that are all right must not promise that no row is ever wrong.
        return float(losses(*np.exp(logs)).sum() + logs[0].clip(0) ** 2 * 4)

    bounds = np.log([(_LEAST_SLOPE, 4), (1 / len(shares), 3)])
    options = {"xatol": 0.05, "fatol": 0.05, "initial_simplex": [[0, -2], [-0.5, -2], [0, -1]]}
    fitted = scipy.optimize.minimize(
        loss, [0, -2], method="Nelder-Mead", bounds=bounds, options=options
    )
    slope, doubt = np.exp(fitted.x)
    codes = np.unique(units, return_inverse=True)[1]
    gains = np.bincount(codes, losses(0, 1) - losses(slope, doubt))
    # Over independent rows, a log-likelihood's variance is twice its mean.
    evidence = min(gains.sum(), 2 * gains.sum() ** 2 / (len(gains) * gains.var() + 1e-12))
    return calibration(max(slope * (1 - _CHANCE_GAIN / max(evidence, 1)), _LEAST_SLOPE), doubt)
