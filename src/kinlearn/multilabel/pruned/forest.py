"""A few search trees, whose mean chances are calibrated on rows that they did not see."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from scipy import sparse
from scipy.special import expit, logit

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import even_chunks, run_parallel
from kinlearn.core.progress import track
from kinlearn.core.scores import ranking_scores
from kinlearn.core.shortlists import Shortlists, best_entries
from kinlearn.core.state import Stateful
from kinlearn.features.training import Training
from kinlearn.multilabel.pruned.clustering import label_profiles
from kinlearn.multilabel.pruned.landmarks import choose_landmarks, with_landmarks
from kinlearn.multilabel.pruned.nodes import RECIPES, NodeRecipe
from kinlearn.multilabel.pruned.search import SearchTree

_N_TREES = 3
_BEAM = 10
_SHORTLIST = 100
_MOST_HELD_OUT = 5000
_CHUNK_ROWS = 512
_CERTAIN = 15.0  # the largest logit: probabilities stay strictly between 0 and 1
_PULL = 1.0  # towards leaving the chances as they are; it matters only if few rows are held out


class PrunedForest(Stateful):
    """Gives each row a shortlist of labels with their probabilities.

    Parameters
    ----------
    exclusive : bool
        Whether each row has exactly one class.
    keeps_landmarks : bool
        Whether some training rows are kept, and likeness to them is added to the features.

    Attributes
    ----------
    trees_ : list of SearchTree
    length_ : int
        The labels on a shortlist.
    calibration_ : ndarray
        The weights of a logistic regression on `_terms`.
    missed_ : float
        How many of a held-out row's labels were off its shortlist, on average.
    """

    _tag = "pruned-forest"
    _saved = ("trees_", "length_", "calibration_", "missed_", "landmarks_")

    def __init__(self, exclusive: bool, keeps_landmarks: bool) -> None:
        self.exclusive = exclusive
        self.keeps_landmarks = keeps_landmarks

    def cross_fit(
        self, X: sparse.csr_array, source: Training, seed: int
    ) -> tuple[np.ndarray, sparse.csr_array]:
        """Fit on every row; return some rows, and their shortlists from trees that lacked them."""
        Y, weights, held_out = source.Y, source.weights, source.folds.numbers == 0
        if source.folds.n_scored > 1:  # by time, none of the latest rows may be learned
            held_out &= np.isin(source.folds.units, source.folds.units[held_out][:_MOST_HELD_OUT])
        rows, rest = np.flatnonzero(held_out)[:_MOST_HELD_OUT], np.flatnonzero(~held_out)
        self.length_ = min(_SHORTLIST, Y.shape[1])
        self.landmarks_ = choose_landmarks(X) if self.keeps_landmarks else None
        if self.landmarks_ is not None:
            X = sparse.vstack(_by_chunk(with_landmarks, X, self.landmarks_), format="csr")

        def merit(tree: SearchTree) -> float:
            found = self._chances(X[rows], [tree])
            return sum(ranking_scores(Y[rows], found.matrix(found.values)).values())

        trial = _grower(X[rest], Y[rest], weights[rest], seed)
        trees = trial([(recipe, 0) for recipe in RECIPES], "Comparing label trees")
        best = len(trees) - 1 if source.scant else int(np.argmax([merit(tree) for tree in trees]))
        plans = [(RECIPES[best], number) for number in range(_N_TREES)]
        chances = self._chances(X[rows], [trees[best], *trial(plans[1:], "Trial label trees")])
        del trial, trees  # with their copy of the rows
        hits = chances.pick(Y[rows])
        self.calibration_ = _calibrate(
            _terms(chances.values), hits, weights[rows] * (not source.scant)
        )
        self.missed_ = float((Y[rows].sum() - hits.sum() + 0.5) / (len(rows) + 1))
        self.trees_ = _grower(X, Y, weights, seed)(plans, "Label trees")
        return rows, self._calibrated(chances)

    def shortlists(self, X: sparse.csr_array) -> sparse.csr_array:
        """Return rows x labels probabilities, with `length_` entries in each row."""
        return sparse.vstack(_by_chunk(self._shortlist_chunk, X), format="csr")

    def unlisted(self, P: sparse.csr_array) -> np.ndarray:
        """Return each row's probability of any one label that is off its shortlist."""
        n_others, listed = max(P.shape[1] - self.length_, 1), Shortlists.of(P).values
        left = 1 - listed.sum(axis=1) if self.exclusive else self.missed_
        return np.minimum(left / n_others, listed.min(axis=1)).clip(0)

    def _shortlist_chunk(self, X: sparse.csr_array) -> sparse.csr_array:
        if self.landmarks_ is not None:
            X = with_landmarks(X, self.landmarks_)
        found = self._search(X, self.trees_)
        return self._calibrated(Shortlists(*found, len(self.trees_[0].order_)))

    def _chances(self, X: sparse.csr_array, trees: list[SearchTree]) -> Shortlists:
        values, labels = zip(*_by_chunk(self._search, X, trees), strict=True)
        return Shortlists(np.vstack(values), np.vstack(labels), len(trees[0].order_))

    def _search(
        self, X: sparse.csr_array, trees: list[SearchTree]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the highest mean chances of some rows, and whose they are, in ascending order."""
        found = zip(*(tree.search(X, _BEAM) for tree in trees), strict=True)
        labels, chances = map(np.hstack, found)
        width = _pool(labels, chances, np.full(len(trees[0].order_), -1, dtype=np.int32))
        width = max(width, self.length_)
        chances, labels = best_entries(chances[:, :width], labels[:, :width], self.length_)
        return chances / len(trees), labels

    def _calibrated(self, chances: Shortlists) -> sparse.csr_array:
        terms = zip(self.calibration_, _terms(chances.values), strict=True)
        P = expit(np.clip(sum(weight * term for weight, term in terms), -_CERTAIN, _CERTAIN))
        if self.exclusive:
            # What the shortlist leaves belongs to the other classes, none of which outranks it.
            listed, n_others = P.sum(axis=1, keepdims=True), chances.n_labels - self.length_
            P /= listed + (1 - listed).clip(0, n_others * P.min(axis=1, keepdims=True))
        return chances.matrix(P)


def _grower(
    X: sparse.csr_array, Y: sparse.csr_array, weights: np.ndarray, seed: int
) -> Callable[[list[tuple[NodeRecipe, int]], str], list[SearchTree]]:
    """Return a function that fits a tree on these rows for each recipe and tree number."""
    rows = X, Y, weights, label_profiles(X, Y)
    return lambda plans, title: [
        SearchTree().fit(*rows, recipe, seed + number) for recipe, number in track(plans, title)
    ]


def _by_chunk(function: Callable[..., Any], X: sparse.csr_array, *others: Any) -> list[Any]:
    chunks = [(rows,) for rows in even_chunks(X.shape[0], _CHUNK_ROWS)]
    return run_parallel(lambda rows: function(X[rows], *others), chunks, local=True)


def _terms(chances: np.ndarray) -> list[np.ndarray]:
    """Return the two halves of a label's own logit, the row's highest logit and total, and 1."""
    chances = chances.clip(1e-9, 1 - 1e-6)
    total = np.log(chances.sum(axis=1, keepdims=True))
    halves = np.log(chances), -np.log1p(-chances)
    return [*halves, logit(chances.max(axis=1, keepdims=True)), total, np.ones_like(total)]


def _calibrate(terms: list[np.ndarray], hits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit a logistic regression in which a higher chance never gives a lower probability."""
    design = np.stack(np.broadcast_arrays(*terms), dtype=np.float64)
    start = np.array([1.0, 1, 0, 0, 0])

    def loss(found: np.ndarray) -> tuple[float, np.ndarray]:
        logits, shift = np.einsum("t,trl->rl", found, design), found - start
        losses, slopes = np.logaddexp(0, logits) - logits * hits, expit(logits) - hits
        gradient = np.einsum("trl,rl->t", design, slopes * weights[:, None]) + 2 * _PULL * shift
        return (weights @ losses.sum(axis=1) + _PULL * shift @ shift) / len(hits), gradient / len(
            hits
        )

    bounds = [(0.05, None), (0.05, None), *[(None, None)] * (len(terms) - 2)]
    return scipy.optimize.minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 50}).x


@kernel
def _pool(labels: np.ndarray, chances: np.ndarray, places: np.ndarray) -> int:
    """Add up each label's chances at the start of its row; return the most labels that a row has.

    `places` is -1 for each label, and stays so.
    """
    width = 0
    for row in range(len(labels)):
        count = 0
        for at in range(labels.shape[1]):
            label, chance = labels[row, at], chances[row, at]
            chances[row, at] = -1
            if chance < 0:
                continue
            if places[label] < 0:
                places[label], labels[row, count], chances[row, count] = count, label, chance
                count += 1
            else:
                chances[row, places[label]] += chance
        for at in range(count):
            places[labels[row, at]] = -1
        width = max(width, count)
    return width
