"""Linear base models: SVMs in which each label leans on the features that go with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.state import Stateful
from kinlearn.features.terms import KIND_SHIFT
from kinlearn.multilabel.learners.lanes import LANES
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.learners.svm import fit_svms
from kinlearn.multilabel.rows import TrainingRows

_NEGLIGIBLE = 0.1  # logits per unit of feature; smaller weights are not stored
# Word, phrase, piece, lead, spelling. Among few texts, pieces recur and phrases seldom do.
_EVEN_KINDS = np.array([1.0, 0.7, 1.2, 0.4, 1.0])


class Recipe(NamedTuple):
    """How one view's SVMs are regularised."""

    cost: float
    balance: float  # a positive row costs (negatives / positives) ** balance times more
    smoothing: float  # imaginary rows that pull a feature's odds towards the label's own
    floor: float  # the emphasis of a feature that says nothing about the label
    against: bool  # whether a feature that speaks against the label is emphasised
    leaning: float = 1.0  # how much of its squared log odds a feature's emphasis gains


# The first suits clean labels and rare ones, the second noisy labels and common ones.
RECIPES = (Recipe(0.35, 0.4, 200, 0.7, False), Recipe(0.16, -0.1, 3, 0.05, True))


class LinearModels(Stateful):
    """One linear score per label: a mix of the SVMs of all `RECIPES`."""

    _tag = "linear"
    _saved = ("weights_", "intercepts_")
    _recipes: ClassVar[tuple[Recipe, ...]] = RECIPES

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels scores, each from models that did not see the row."""
        X, Y, blocks = sparse.csr_array(examples.X), examples.Y, self._label_blocks(examples)
        held_out = [np.flatnonzero(examples.folds == fold) for fold in range(examples.n_folds)]
        seen = [self._rows(X, examples, fold) for fold in range(examples.n_folds)]
        jobs = [(fold, labels) for labels in blocks for fold in range(examples.n_folds)]
        tasks = [(X, Y, labels, seen[fold], held_out[fold], seed) for fold, labels in jobs]
        views = np.empty((len(self._recipes), *Y.shape), dtype=np.float32)
        results = run_parallel(_score_fold, tasks, n_jobs, "Per-label models")
        for (fold, labels), scores in zip(jobs, results, strict=True):
            views[:, held_out[fold][:, None], labels] = scores
        return views

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Fit on every row, and merge the views with the views x labels weights `mix`."""
        X, blocks = sparse.csr_array(examples.X), self._label_blocks(examples)
        seen = self._rows(X, examples, None)
        tasks = [(X, examples.Y, labels, seen, mix, seed) for labels in blocks]
        results = run_parallel(_fit_mixed, tasks, n_jobs, "Final per-label models")
        weights, intercepts = zip(*results, strict=True)
        order = np.argsort(np.concatenate(blocks))
        self.weights_ = sparse.hstack(weights, format="csr")[:, order]
        self.intercepts_ = np.concatenate(intercepts)[order]

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        return inputs.X @ self._dense_weights + self.intercepts_

    @cached_property
    def _dense_weights(self) -> np.ndarray:
        return self.weights_.toarray()

    def _rows(self, X: sparse.csr_array, examples: TrainingRows, fold: int | None) -> "_Rows":
        weights = examples.outside(fold)
        return _Rows(weights, weights @ _presence(X), self._recipes, self._freedom(examples))

    def _freedom(self, examples: TrainingRows) -> np.ndarray | float:
        return 1.0

    def _label_blocks(self, examples: TrainingRows) -> list[np.ndarray]:
        """Labels to solve together, by frequency: a block of rare ones skips most rows."""
        order = np.argsort(-examples.Y.sum(axis=0), kind="stable")
        return [order[part] for part in row_chunks(len(order), LANES // len(self._recipes))]


class EvenModels(LinearModels):
    """Plain SVMs for few texts, where the odds of a label given a term are mostly chance."""

    _tag = "even-linear"
    _recipes = (Recipe(1.0, 0.5, 1, 1.0, False, leaning=0.0),)

    def _freedom(self, examples: TrainingRows) -> np.ndarray:
        kinds = [terms.hashes_ >> KIND_SHIFT for terms in examples.source.columns.vectorizers_]
        return np.r_[np.ones(examples.n_table), _EVEN_KINDS[np.concatenate(kinds)] ** 2]


@dataclass(frozen=True)
class _Rows:
    """The rows that a fit may see, and how it is to learn from them."""

    weights: np.ndarray
    totals: np.ndarray  # the weight of the rows that have each feature
    recipes: tuple[Recipe, ...]
    freedom: np.ndarray | float  # multiplies each feature's emphasis


def _score_fold(
    X: Any, Y: np.ndarray, labels: np.ndarray, seen: _Rows, held_out: np.ndarray, seed: int
) -> np.ndarray:
    weights, intercepts = _fit_recipes(X, Y[:, labels], seen, seed)
    return np.stack(np.hsplit(X[held_out] @ weights + intercepts, len(seen.recipes)))


def _fit_mixed(
    X: Any, Y: np.ndarray, labels: np.ndarray, seen: _Rows, mix: np.ndarray, seed: int
) -> tuple[sparse.csr_array, np.ndarray]:
    weights, intercepts = _fit_recipes(X, Y[:, labels], seen, seed)
    merger = np.vstack([np.diag(shares) for shares in mix[:, labels]])
    merged = weights @ merger
    return sparse.csr_array(merged * (np.abs(merged) >= _NEGLIGIBLE)), intercepts @ merger


def _fit_recipes(X: Any, Y: np.ndarray, seen: _Rows, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return weights and intercepts with one column per recipe and label."""
    rows = np.flatnonzero(Y.any(axis=1) & (seen.weights > 0))
    positives = sparse.csr_array(Y[rows].T * seen.weights[rows])
    hits = (positives @ _presence(X[rows])).toarray()  # labels x features
    rates = (positives.sum(axis=1) + 0.5) / (seen.weights.sum() + 1)
    # Rows with the feature, as if the label were on in all rows, and as if it were off in all.
    on, off = hits / rates[:, None], (seen.totals - hits).clip(0) / (1 - rates[:, None])
    emphasis, costs = [], []
    for recipe in seen.recipes:
        log_odds = np.log((on + recipe.smoothing) / (off + recipe.smoothing))
        lean = recipe.leaning * (log_odds if recipe.against else log_odds.clip(0)) ** 2
        emphasis.append((recipe.floor + lean) * seen.freedom)
        costs.append(recipe.cost * np.where(Y, (1 / rates - 1) ** recipe.balance, 1))
    row_costs = np.hstack(costs) * seen.weights[:, None]
    # The mix absorbs what a few passes leave unconverged; small data can afford more of them.
    epochs = int(np.clip(8e6 / (X.nnz + 1), 3, 8))
    return fit_svms(
        X, np.tile(Y, len(seen.recipes)), row_costs, np.vstack(emphasis).T, seed, epochs
    )


def _presence(X: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(((X.data > 0).astype(np.float32), X.indices, X.indptr), X.shape)
