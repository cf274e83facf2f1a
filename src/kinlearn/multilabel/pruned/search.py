"""One tree of linear models, and the beam search that visits only its likely branches."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.lanes import LANES, zero_lanes
from kinlearn.core.parallel import run_parallel
from kinlearn.core.products import block_products, lane_blocks
from kinlearn.core.shortlists import best_entries, marks
from kinlearn.core.state import Stateful
from kinlearn.multilabel.pruned.clustering import cluster_labels
from kinlearn.multilabel.pruned.nodes import Level, NodeRecipe, fit_nodes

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
        recipe: NodeRecipe,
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
            parts = zip(*run_parallel(fit_nodes, tasks, local=True), strict=True)
            values, *places, intercepts = map(np.concatenate, parts)
            self.weights_.insert(0, sparse.csr_array((values, places), (X.shape[1], n_children)))
            self.intercepts_.insert(0, intercepts.astype(np.float32))
            parents = np.arange(n_nodes).repeat(np.diff(starts))
            members = marks(parents, np.arange(n_children), (n_nodes, n_children)) @ members
        return self

    def search(self, X: sparse.csr_array, beam: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's labels under its `beam` likeliest leaves, and their paths' chances.

        Both are rows x candidates; a chance of -1 marks a place that is not in use.
        """
        nodes, chances = np.zeros((X.shape[0], 1), np.int32), np.ones((X.shape[0], 1), np.float32)
        levels = zip(self.levels_, self.weights_, self._lanes, self._children, strict=True)
        for starts, W, lanes, (children, intercepts) in levels:
            # Never more than the level has, or places that are not in use would pass for nodes.
            chances, nodes = best_entries(chances, nodes, min(beam, len(starts) - 1))
            if lanes is None:
                scores, rows = zero_lanes(nodes.size), (X.data, X.indices, X.indptr, nodes)
                _add_sparse(*rows, starts, W.data, W.indices, W.indptr, scores)
                scores = scores.reshape(*nodes.shape, LANES)
            else:
                scores = block_products(X, lanes, nodes.astype(np.int64))
            scores += intercepts[nodes]
            scores *= -_SLOPE
            odds = np.exp(np.minimum(scores, 60, out=scores), out=scores)
            odds += 1
            shape = len(nodes), nodes.shape[1] * LANES
            chances = np.divide(chances[..., None], odds, out=odds).reshape(shape)
            nodes = children[nodes].reshape(shape)
            chances[nodes < 0] = -1
        return nodes, chances

    def assignments(self) -> np.ndarray:
        """Return layers x labels group numbers; the root is a layer only if it is all there is."""
        layers: list[np.ndarray] = []
        groups = np.argsort(self.order_)
        for starts in self.levels_[:0:-1] or self.levels_:
            layers.insert(0, groups := np.searchsorted(starts, groups, side="right") - 1)
        return np.array(layers)

    @cached_property
    def _lanes(self) -> list[np.ndarray | None]:
        """Dense weights, for each level that is small enough."""
        return [
            lane_blocks(W, starts)
            if W.shape[0] * (len(starts) - 1) * LANES <= _MOST_DENSE_WEIGHTS
            else None
            for starts, W in zip(self.levels_, self.weights_, strict=True)
        ]

    @cached_property
    def _children(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each level, nodes x `LANES` children, filled up with -1, and their intercepts."""
        levels = []
        for starts, intercepts in zip(self.levels_, self.intercepts_, strict=True):
            places = starts[:-1, None] + np.arange(LANES)
            places[places >= starts[1:, None]] = -1
            names = np.append(self.order_, -1)[places] if starts is self.levels_[-1] else places
            levels.append((names.astype(np.int32), intercepts[places]))
        return levels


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
    """`block_products` for CSR weights. A row's `nodes` ascend, as a feature's `owners` do."""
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
