"""Base models for tables with thresholds and interactions: extremely randomised trees."""

from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.shortlists import as_dense
from kinlearn.core.state import Stateful
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.rows import TrainingRows

_TREES_PER_FOLD = 40
_MOST_ROWS = 20_000
_MOST_LEAVES = 2500
_MOST_TARGETS = 16  # more labels than this are randomly projected to choose the splits


class ForestModels(Stateful):
    """The square root of each label's share in the leaves that a row reaches."""

    _tag = "forest"
    _saved = ("width_", "forests_", "mix_")

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return 1 x rows x labels scores, each from trees that did not see the row."""
        self.width_ = examples.n_table
        table = examples.X[:, : self.width_]
        folds = range(examples.n_folds)
        tasks = [(table, examples.Y, examples.outside(fold), seed + fold) for fold in folds]
        self.forests_ = run_parallel(_grow, tasks, n_jobs, "Trees")
        view = np.empty(examples.Y.shape, dtype=np.float32)
        for fold, forest in enumerate(self.forests_):
            view[examples.folds == fold] = _shares(table[examples.folds == fold], [forest])
        return np.sqrt(view)[None]

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Keep all the folds' trees, which between them have seen every row."""
        self.mix_ = mix[0]

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        return np.sqrt(_shares(inputs.X[:, : self.width_], self.forests_)) * self.mix_


def _grow(table: Any, Y: np.ndarray, weights: np.ndarray, seed: int) -> dict[str, Any]:
    """Return a forest as flat arrays over the nodes of all its trees."""
    from sklearn.tree import ExtraTreeRegressor  # slow to import, and only fitting needs it

    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(weights))[:_MOST_ROWS]
    X, Y, weights = np.asfortranarray(as_dense(table[rows])), Y[rows], weights[rows]
    trees = []
    for _ in range(_TREES_PER_FOLD):
        project = Y.shape[1] > _MOST_TARGETS
        targets = Y @ rng.normal(size=(Y.shape[1], _MOST_TARGETS)) if project else Y
        tree = ExtraTreeRegressor(
            max_features="sqrt",
            min_samples_leaf=1 + len(rows) // _MOST_LEAVES,
            random_state=rng.integers(2**31),
        )
        trees.append(tree.fit(X, targets, weights).tree_)
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
    forest = {
        "roots": roots,
        "children": (children + roots.repeat(sizes)[:, None]).astype(np.int32),
        "features": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        "cuts": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
    }
    members = (_leaves(X, forest) * weights[:, None]).T.tocsr()
    scale = 1 / (members.sum(axis=1).clip(1e-9) * len(trees))
    return forest | {"shares": sparse.csr_array(members @ sparse.csr_array(Y) * scale[:, None])}


def _shares(table: Any, forests: list[dict[str, Any]]) -> np.ndarray:
    parts = []
    for rows in row_chunks(table.shape[0], 4096):
        X = as_dense(table[rows])
        parts.append(sum(as_dense(_leaves(X, forest) @ forest["shares"]) for forest in forests))
    return np.vstack(parts) / len(forests)


def _leaves(X: np.ndarray, forest: dict[str, Any]) -> sparse.csr_array:
    """Return a rows x nodes matrix with a 1 at each leaf that the row reaches."""
    nodes = np.tile(forest["roots"], (len(X), 1))
    _descend(np.ascontiguousarray(X), forest["children"], forest["features"], forest["cuts"], nodes)
    indptr = np.arange(len(X) + 1) * nodes.shape[1]
    ones = np.ones(nodes.size, dtype=np.float32)
    return sparse.csr_array((ones, nodes.ravel(), indptr), shape=(len(X), len(forest["cuts"])))


@kernel
def _descend(
    X: np.ndarray, children: np.ndarray, features: np.ndarray, cuts: np.ndarray, nodes: np.ndarray
) -> None:
    for tree in range(nodes.shape[1]):
        for row in range(len(X)):
            node = nodes[row, tree]
            while features[node] >= 0:
                node = children[node, 1 if X[row, features[node]] > cuts[node] else 0]
            nodes[row, tree] = node
