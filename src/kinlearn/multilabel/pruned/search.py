"""One tree of linear models, and the beam search that visits only its likely branches."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import run_parallel
from kinlearn.core.shortlists import marks
from kinlearn.core.state import Stateful
from kinlearn.multilabel.learners.lanes import LANES, add_product, zero_lanes
from kinlearn.multilabel.pruned.clustering import cluster_labels
from kinlearn.multilabel.pruned.nodes import Level, Recipe, fit_nodes

_SLOPE = 3.0  # logits per unit of an SVM's score
_MOST_DENSE_WEIGHTS = 4_000_000
_TASKS = 16  # a level's nodes are fitted in this many runs


class SearchTree(Stateful):
    """Nodes and labels, each with a linear model that was trained on its parent's rows alone.

    Attributes
    ----------
    order_, levels_
        As `cluster_labels` gives them.
    weights_ : list of CSR of shape (n_features, n_children)
    intercepts_ : list of ndarray of shape (n_children,)
    """

    _tag = "search-tree"
    _saved = ("order_", "levels_", "weights_", "intercepts_")

    def fit(
        self,
        X: sparse.csr_array,
        Y: sparse.csr_array,
        weights: np.ndarray,
        profiles: sparse.csr_array,
        recipe: Recipe,
        seed: int,
    ) -> Self:
        """Cluster the labels by their `profiles`, and fit every node."""
        self.order_, self.levels_ = cluster_labels(profiles, seed)
        self.weights_: list[sparse.csr_array] = []
        self.intercepts_: list[np.ndarray] = []
        members = sparse.csr_array(Y.T)[self.order_]
        for starts in reversed(self.levels_):
            n_nodes, n_children = len(starts) - 1, members.shape[0]
            runs = np.array_split(np.arange(n_nodes), min(n_nodes, _TASKS))
            level = Level(X, weights, members, n_nodes == 1)
            tasks = [(level, starts[run[0] : run[-1] + 2], recipe, seed) for run in runs]
            blocks, intercepts = zip(*run_parallel(fit_nodes, tasks, local=True), strict=True)
            self.weights_.insert(0, sparse.vstack(blocks, format="csr").T.tocsr())
            self.intercepts_.insert(0, np.concatenate(intercepts).astype(np.float32))
            parents = np.arange(n_nodes).repeat(np.diff(starts))
            members = marks(parents, np.arange(n_children), (n_nodes, n_children)) @ members
        return self

    def search(self, X: sparse.csr_array, beam: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's labels under its `beam` likeliest leaves, and their paths' chances.

        Both are rows x candidates; a chance of -1 marks a place that is not in use.
        """
        nodes, chances = np.zeros((X.shape[0], 1), np.int32), np.ones((X.shape[0], 1), np.float32)
        levels = zip(self.levels_, self.weights_, self.intercepts_, self._lanes, strict=True)
        for starts, W, intercepts, lanes in levels:
            if nodes.shape[1] > beam:
                kept = np.sort(np.argpartition(-chances, beam - 1, axis=1)[:, :beam], axis=1)
                nodes, chances = (np.take_along_axis(a, kept, axis=1) for a in (nodes, chances))
            scores = zero_lanes(nodes.size)
            rows = X.data, X.indices, X.indptr, nodes
            if lanes is None:
                _add_sparse(*rows, starts, W.data, W.indices, W.indptr, scores)
            else:
                _add_dense(*rows, len(starts) - 1, lanes, np.ones((1, LANES), np.float32), scores)
            children = starts[:-1, None] + np.arange(np.diff(starts).max())
            unused = children >= starts[1:, None]
            children[unused] = 0
            scores = scores.reshape(*nodes.shape, LANES)[..., : children.shape[1]]
            odds = np.exp((-_SLOPE * (scores + intercepts[children][nodes])).clip(max=60))
            chances = np.where(unused[nodes], -1, chances[..., None] / (1 + odds))
            shape = len(nodes), nodes.shape[1] * children.shape[1]
            nodes, chances = children.astype(np.int32)[nodes].reshape(shape), chances.reshape(shape)
        return self.order_[nodes], chances

    def assignments(self) -> np.ndarray:
        """Return layers x labels group numbers; the root is a layer only if it is all there is."""
        layers: list[np.ndarray] = []
        groups = np.argsort(self.order_)
        for starts in self.levels_[:0:-1] or self.levels_:
            layers.insert(0, groups := np.searchsorted(starts, groups, side="right") - 1)
        return np.array(layers)

    @cached_property
    def _lanes(self) -> list[np.ndarray | None]:
        """For each level that is small enough, (features * nodes) x `LANES` dense weights."""
        tables: list[np.ndarray | None] = []
        for starts, W in zip(self.levels_, self.weights_, strict=True):
            n_nodes, table = len(starts) - 1, None
            if W.shape[0] * n_nodes * LANES <= _MOST_DENSE_WEIGHTS:
                entries, table = W.tocoo(), zero_lanes(W.shape[0] * n_nodes)
                nodes = np.arange(n_nodes).repeat(np.diff(starts))[entries.col]
                table[entries.row * n_nodes + nodes, entries.col - starts[nodes]] = entries.data
            tables.append(table)
        return tables


@kernel
def _add_dense(
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    nodes: np.ndarray,
    n_nodes: int,
    weights: np.ndarray,
    ones: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score the children of each row's `nodes`, in (rows * beam) x `LANES` `scores`."""
    beam = nodes.shape[1]
    for row in range(len(nodes)):
        for at in range(indptr[row], indptr[row + 1]):
            for place in range(beam):
                own = features[at] * n_nodes + nodes[row, place]
                add_product(scores, row * beam + place, values[at], weights, own, ones, 0)


@kernel
def _add_sparse(
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    nodes: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    bounds: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`_add_dense` for CSR weights. A row's `nodes` ascend, as a feature's `owners` do."""
    beam, one = nodes.shape[1], np.uint64(1)
    for row in range(len(nodes)):
        for at in range(indptr[row], indptr[row + 1]):
            # Unsigned positions spare every read a check for negative ones.
            low, end = np.uint64(bounds[features[at]]), np.uint64(bounds[features[at] + 1])
            for place in range(beam):
                first, last, high = starts[nodes[row, place]], starts[nodes[row, place] + 1], end
                while low < high:
                    middle = (low + high) >> one
                    if owners[middle] < first:
                        low = middle + one
                    else:
                        high = middle
                while low < end and owners[low] < last:
                    scores[row * beam + place, owners[low] - first] += values[at] * weights[low]
                    low += one
