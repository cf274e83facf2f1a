"""The encoder's tuned top layers, whose logits are blended with the network's."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import scipy
from scipy.special import expit, logsumexp, softmax

from kinlearn.core.parallel import run_parallel
from kinlearn.core.state import Stateful
from kinlearn.features.encoder.graph import Graph
from kinlearn.features.encoder.sentences import equal_lengths

_BLEND_PULL = 10.0  # a few dozen rows cannot move the blend far from equal shares
_LEAST_SHARE = 0.1


class TunedTop(Stateful):
    """Logits from the token states below the top layers.

    Attributes
    ----------
    blend_ : ndarray of shape (3,)
        The weights of the network's logits and of these, and an intercept.
    """

    _tag = "tuned-top"
    _saved = ("blend_",)

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def fit_blend(
        self,
        theirs: np.ndarray,
        own: np.ndarray,
        Y: np.ndarray,
        weights: np.ndarray,
        exclusive: bool,
    ) -> Self:
        """Fit the blend on rows x labels logits from models that did not see the rows."""
        terms, rows = np.stack([theirs, own, np.ones_like(own)]), (Y, weights, exclusive)
        slope, level = _regress(terms[1:], *rows, np.array([1.0, 0.0]), pull=1.0)
        terms[1] = slope * own + level
        shares = _regress(terms, *rows, np.array([0.5, 0.5, 0.0]), _BLEND_PULL)
        self.blend_ = np.array([shares[0], shares[1] * slope, shares[1] * level + shares[2]])
        if shares[1] < _LEAST_SHARE:
            self.blend_[1] = 0
        return self

    def blend(self, theirs: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return the blend of the network's logits and these."""
        return self.blend_[0] * theirs + self.blend_[1] * own + self.blend_[2]

    def logits(self, states: Mapping[int, np.ndarray]) -> np.ndarray:
        """Return rows x labels logits for tokens x width states by row number."""
        batches = equal_lengths(states)
        tasks = [([states[row] for row in rows],) for rows in batches]
        found = np.vstack(run_parallel(self._score_batch, tasks, local=True))
        return found[np.argsort(np.concatenate(batches))]

    def _score_batch(self, states: list[np.ndarray]) -> np.ndarray:
        return self.graph(np.stack(states, dtype=np.float32))


def _regress(
    terms: np.ndarray,
    Y: np.ndarray,
    weights: np.ndarray,
    exclusive: bool,
    prior: np.ndarray,
    pull: float,
) -> np.ndarray:
    """Return the weight of each of terms x rows x labels; only the last may be negative."""

    def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
        logits, away = np.tensordot(shares, terms, 1), shares - prior
        totals = logsumexp(logits, axis=1) if exclusive else np.logaddexp(0, logits).sum(axis=1)
        errors = (softmax(logits, axis=1) if exclusive else expit(logits)) - Y
        value = weights @ (totals - (logits * Y).sum(axis=1)) + pull * away @ away / 2
        return value, np.tensordot(terms, errors * weights[:, None], 2) + pull * away

    bounds = [*[(0, None)] * (len(prior) - 1), (None, None)]
    return scipy.optimize.minimize(loss, prior, jac=True, bounds=bounds).x
