"""Linear base models: SVMs in which each label leans on the features that go with it."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core.lanes import LANES
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.products import block_products, lane_blocks, large_entries
from kinlearn.core.state import Stateful
from kinlearn.features.terms import KIND_SHIFT
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.learners.recipes import Recipe, fit_recipes
from kinlearn.multilabel.rows import TrainingRows

_NEGLIGIBLE = 0.1  # logits per unit of feature; smaller weights are not stored
# Word, phrase, piece, lead, spelling. Among few texts, pieces recur and phrases seldom do.
_EVEN_KINDS = np.array([1.0, 0.7, 1.2, 0.4, 1.0])


# The first suits clean labels and rare ones, the second noisy labels and common ones.
RECIPES = (Recipe(0.35, 0.4, 200, 0.7, False), Recipe(0.16, -0.1, 3, 0.05, True))


class LinearModels(Stateful):
    """One linear score per label: a mix of the SVMs of all `RECIPES`."""

    _tag = "linear"
    _saved = ("weights_", "intercepts_")
    _recipes: ClassVar[tuple[Recipe, ...]] = RECIPES

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels scores, each from models that did not see the row."""
        (X, Y, weights), blocks = _lessons(examples), self._label_blocks(examples)
        if not examples.surplus or examples.n_table:
            folds = range(examples.n_folds)
            held_out = [np.flatnonzero(examples.folds == fold) for fold in folds]
            seen = [self._rows(examples, examples.outside(fold)) for fold in folds]
            places = held_out
        else:  # one fit on the surplus scores the whole sample
            allowed = np.isin(np.arange(len(Y)), examples.surplus.earlier_rows())
            held_out, seen = [examples.surplus.sample], [self._rows(examples, weights * allowed)]
            places = [np.arange(len(examples.Y))]
        jobs = [(fold, labels) for labels in blocks for fold in range(len(seen))]
        tasks = [(X, Y, labels, seen[fold], held_out[fold], seed) for fold, labels in jobs]
        views = np.empty((len(self._recipes), *examples.Y.shape), dtype=np.float32)
        results = run_parallel(_score_fold, tasks, n_jobs, "Per-label models")
        for (fold, labels), scores in zip(jobs, results, strict=True):
            views[:, places[fold][:, None], labels] = scores
        return views

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Fit on every row, and merge the views with the views x labels weights `mix`."""
        (X, Y, weights), blocks = _lessons(examples), self._label_blocks(examples)
        seen = self._rows(examples, weights)
        tasks = [(X, Y, labels, seen, mix, seed) for labels in blocks]
        results = run_parallel(_fit_mixed, tasks, n_jobs, "Final per-label models")
        values, *places, intercepts = map(np.concatenate, zip(*results, strict=True))
        del results
        self.weights_ = sparse.csr_array((values, places), (X.shape[1], examples.Y.shape[1]))
        self.intercepts_ = intercepts[np.argsort(np.concatenate(blocks))]

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        (n_rows, width), n_blocks = inputs.X.shape, -(-len(self.intercepts_) // LANES)
        if sparse.issparse(inputs.X):
            blocks = np.arange(n_blocks)[None].repeat(n_rows, axis=0)
            products = block_products(inputs.X, self._lanes, blocks)
        else:
            products = (inputs.X @ self._lanes.reshape(n_blocks, width, LANES)).swapaxes(0, 1)
        return (
            products.reshape(n_rows, n_blocks * LANES)[:, : len(self.intercepts_)]
            + self.intercepts_
        )

    @cached_property
    def _lanes(self) -> np.ndarray:
        n_labels = len(self.intercepts_)
        return lane_blocks(self.weights_, np.r_[0:n_labels:LANES, n_labels])

    def _rows(self, examples: TrainingRows, weights: np.ndarray) -> "_Rows":
        return _Rows(weights, self._recipes, self._freedom(examples))

    def _freedom(self, examples: TrainingRows) -> np.ndarray | None:
        return None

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


class _Rows(NamedTuple):
    """The rows that a fit may see, and how it is to learn from them."""

    weights: np.ndarray
    recipes: tuple[Recipe, ...]
    freedom: np.ndarray | None

    def fit(self, X: Any, Y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        # The mix absorbs what a few passes leave unconverged; small data can afford more of them.
        epochs = int(np.clip(8e6 / (X.nnz + 1), 3, 8))
        return fit_recipes(X, Y, self.weights, self.recipes, seed, epochs, self.freedom)


def _lessons(examples: TrainingRows) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """Return the features, labels and weights to learn from: of a large corpus, the surplus too."""
    if examples.n_table or not examples.surplus:
        return sparse.csr_array(examples.X), examples.Y, examples.weights
    return examples.whole.features, examples.whole.Y, examples.whole.weights


def _score_fold(
    X: Any, Y: np.ndarray, labels: np.ndarray, seen: _Rows, held_out: np.ndarray, seed: int
) -> np.ndarray:
    weights, intercepts = seen.fit(X, Y[:, labels], seed)
    scores = block_products(X, weights, np.zeros((len(held_out), 1), dtype=int), held_out)
    return np.stack(np.hsplit(scores[:, 0, : len(intercepts)] + intercepts, len(seen.recipes)))


def _fit_mixed(
    X: Any, Y: np.ndarray, labels: np.ndarray, seen: _Rows, mix: np.ndarray, seed: int
) -> tuple[np.ndarray, ...]:
    """Return the weights, the feature and the label of each, and the labels' intercepts."""
    weights, intercepts = seen.fit(X, Y[:, labels], seed)
    merger = np.vstack([np.diag(shares) for shares in mix[:, labels]])
    weights = weights[:, : len(merger)] @ merger
    values, features, places = large_entries(weights, _NEGLIGIBLE)
    return values, features, labels.astype(np.int32)[places], intercepts @ merger
