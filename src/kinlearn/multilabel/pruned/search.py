"""One tree of linear models, and the beam search that visits only its likely branches."""

from typing import Self

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import run_parallel
from kinlearn.core.shortlists import marks
from kinlearn.core.state import Stateful
from kinlearn.multilabel.pruned.clustering import cluster_labels
from kinlearn.multilabel.pruned.nodes import Level, Recipe, fit_nodes

_SLOPE = 3.0  # logits per unit of an SVM's score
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
        for starts, W, intercepts in zip(
            self.levels_, self.weights_, self.intercepts_, strict=True
        ):
            if nodes.shape[1] > beam:
                kept = np.sort(np.argpartition(-chances, beam - 1, axis=1)[:, :beam], axis=1)
                nodes, chances = (np.take_along_axis(a, kept, axis=1) for a in (nodes, chances))
            shape = len(nodes), nodes.shape[1] * np.diff(starts).max()
            found = np.zeros(shape, np.int32), np.full(shape, -1, np.float32)
            model = starts, W.data, W.indices, W.indptr, intercepts, intercepts.copy()
            _descend(X.data, X.indices, X.indptr, *model, nodes, chances, *found)
            nodes, chances = found
        return self.order_[nodes], chances

    def assignments(self) -> np.ndarray:
        """Return layers x labels group numbers; the root is a layer only if it is all there is."""
        layers, groups = [], np.argsort(self.order_)
        for starts in self.levels_[:0:-1] or self.levels_:
            layers.insert(0, groups := np.searchsorted(starts, groups, side="right") - 1)
        return np.array(layers)


@kernel
def _descend(
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    bounds: np.ndarray,
    intercepts: np.ndarray,
    scores: np.ndarray,
    nodes: np.ndarray,
    chances: np.ndarray,
    children: np.ndarray,
    child_chances: np.ndarray,
) -> None:
    """Score the children of each row's `nodes`, which ascend, as a feature's `owners` do."""
    for row in range(len(nodes)):
        for at in range(indptr[row], indptr[row + 1]):
            # Unsigned positions spare every read a check for negative ones.
            low, end = np.uint64(bounds[features[at]]), np.uint64(bounds[features[at] + 1])
            value, one = values[at], np.uint64(1)
            for node in nodes[row]:
                first, last, high = starts[node], starts[node + 1], end
                while low < high:
                    middle = (low + high) >> one
                    if owners[middle] < first:
                        low = middle + one
                    else:
                        high = middle
                while low < end and owners[low] < last:
                    scores[np.uint32(owners[low])] += value * weights[low]
                    low += one
        count = 0
        for place, node in enumerate(nodes[row]):
            for child in range(starts[node], starts[node + 1]):
                chance = chances[row, place] / (1 + np.exp(-_SLOPE * scores[child]))
                children[row, count], child_chances[row, count] = child, chance
                scores[child] = intercepts[child]
                count += 1
