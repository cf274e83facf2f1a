"""Linear base models: SVMs in which each label leans on the features that go with it."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.state import Stateful
from kinlearn.multilabel.examples import LABEL_BLOCK, Examples
from kinlearn.multilabel.svm import fit_svms

_NEGLIGIBLE = 0.1  # logits per unit of feature; smaller weights are not stored


class Recipe(NamedTuple):
    """How one view's SVMs are regularised."""

    cost: float
    balance: float  # a positive row costs (negatives / positives) ** balance times more
    smoothing: float  # imaginary rows that pull a feature's odds towards the label's own
    floor: float  # the emphasis of a feature that says nothing about the label
    against: float  # how much a feature that speaks against the label is emphasised


# The first suits clean labels and rare ones, the second noisy labels and common ones.
RECIPES = (Recipe(0.35, 0.4, 200, 0.7, 0.0), Recipe(0.16, -0.1, 3, 0.05, 1.0))


class LinearModels(Stateful):
    """One linear score per label: a mix of the SVMs of all `RECIPES`."""

    _saved = ("weights_", "intercepts_")

    def cross_fit(self, examples: Examples, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels scores, each from models that did not see the row."""
        X, blocks = sparse.csr_array(examples.X), _label_blocks(examples)
        jobs = [(fold, block) for fold in range(examples.n_folds) for block in blocks]
        tasks = [
            (X, examples.Y, block, examples.outside(fold), examples.folds == fold, seed)
            for fold, block in jobs
        ]
        views = np.empty((len(RECIPES), *examples.Y.shape), dtype=np.float32)
        results = run_parallel(_score_fold, tasks, n_jobs, "Per-label models")
        for (fold, block), scores in zip(jobs, results, strict=True):
            views[:, examples.folds == fold, block] = scores
        return views

    def finish(self, examples: Examples, mix: np.ndarray, seed: int, n_jobs: int | None) -> None:
        """Fit on every row, and merge the views with the views x labels weights `mix`."""
        X, blocks = sparse.csr_array(examples.X), _label_blocks(examples)
        tasks = [(X, examples.Y, block, examples.weights, mix, seed) for block in blocks]
        weights, intercepts = zip(*run_parallel(_fit_mixed, tasks, n_jobs), strict=True)
        self.weights_ = sparse.hstack(weights, format="csr")
        self.intercepts_ = np.concatenate(intercepts)

    def scores(self, X: Any) -> np.ndarray:
        """Return rows x labels scores."""
        return X @ self._dense_weights + self.intercepts_

    @cached_property
    def _dense_weights(self) -> np.ndarray:
        return self.weights_.toarray()


def _label_blocks(examples: Examples) -> list[slice]:
    return row_chunks(examples.Y.shape[1], LABEL_BLOCK)


def _score_fold(
    X: Any, Y: np.ndarray, block: slice, weights: np.ndarray, held_out: np.ndarray, seed: int
) -> np.ndarray:
    rows = X[held_out]
    return np.stack([rows @ w + b for w, b in _fit_recipes(X, Y[:, block], weights, seed)])


def _fit_mixed(
    X: Any, Y: np.ndarray, block: slice, weights: np.ndarray, mix: np.ndarray, seed: int
) -> tuple[sparse.csr_array, Any]:
    fits = list(zip(_fit_recipes(X, Y[:, block], weights, seed), mix[:, block], strict=True))
    merged: Any = sum(w * share for (w, _), share in fits)
    merged[np.abs(merged) < _NEGLIGIBLE] = 0
    return sparse.csr_array(merged), sum(b * share for (_, b), share in fits)


def _fit_recipes(
    X: sparse.csr_array, Y: np.ndarray, weights: np.ndarray, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    present = sparse.csr_array(((X.data > 0).astype(np.float32), X.indices, X.indptr), X.shape)
    positives = sparse.csr_array(Y * weights[:, None])
    together = (positives.T.tocsr() @ present).T.toarray(order="C")  # features x labels
    totals = weights @ present
    rates = (positives.sum(axis=0) + 0.5) / (weights.sum() + 1)
    emphasis = np.empty_like(together)
    fits = []
    for cost, balance, smoothing, floor, against in RECIPES:
        _emphasise(together, totals, rates, smoothing, floor, against, emphasis)
        costs = np.where(Y, (1 / rates - 1) ** balance, 1) * (cost * weights[:, None])
        fits.append(fit_svms(X, Y, costs, emphasis, seed))
    return fits


@kernel
def _emphasise(
    together: np.ndarray,
    totals: np.ndarray,
    rates: np.ndarray,
    smoothing: float,
    floor: float,
    against: float,
    emphasis: np.ndarray,
) -> None:
    """Set emphasis to floor + (log odds ratio of the label, given the feature) squared."""
    for feature in range(len(totals)):
        for label in range(len(rates)):
            rate, hits = rates[label], together[feature, label]
            misses = max(totals[feature] - hits, 0)
            odds = (hits / rate + smoothing) / (misses / (1 - rate) + smoothing)
            weight = 1 if odds > 1 else against
            emphasis[feature, label] = floor + (weight * np.log(odds) ** 2 if weight else 0)
