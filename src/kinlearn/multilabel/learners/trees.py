"""LightGBM's trees as flat arrays, which are saved as they are and score rows without it."""

import re
from collections.abc import Sequence

import numpy as np

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks

# One tree's entries follow another's. A child is a split's place in its tree, or ~ a leaf's.
Trees = dict[str, np.ndarray]

_FIELDS = {
    "num_leaves": np.int16,
    "split_feature": np.int16,
    "threshold": np.float32,
    "left_child": np.int16,
    "right_child": np.int16,
    "leaf_value": np.float32,
}


def read_trees(model: str, outputs: Sequence[int]) -> Trees:
    """Parse LightGBM's model text, whose trees add to each of the `outputs` in turn."""
    trees = {
        name: np.array(" ".join(re.findall(f"\n{name}=(.*)", model)).split(), dtype=kind)
        for name, kind in _FIELDS.items()
    }
    return trees | {"output": np.resize(np.array(outputs, np.int16), len(trees["num_leaves"]))}


def join_trees(parts: Sequence[Trees]) -> Trees:
    """Return the trees of all the `parts`."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def sum_trees(trees: Trees, Z: np.ndarray, n_outputs: int) -> np.ndarray:
    """Return the rows x outputs sums of the leaves that the float32 rows `Z` reach."""
    sums = np.zeros((len(Z), n_outputs), dtype=np.float32)
    arrays = [trees[name] for name in (*_FIELDS, "output")]
    for rows in row_chunks(len(Z), 512):  # so many rows stay in the cache for every tree
        _add_leaves(np.ascontiguousarray(Z[rows]), *arrays, sums[rows])
    return sums


@kernel
def _add_leaves(
    Z: np.ndarray,
    n_leaves: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    lefts: np.ndarray,
    rights: np.ndarray,
    values: np.ndarray,
    outputs: np.ndarray,
    sums: np.ndarray,
) -> None:
    first_leaf = 0
    for tree in range(len(n_leaves)):
        first_split, root = first_leaf - tree, 0 if n_leaves[tree] > 1 else -1
        for row in range(len(Z)):
            node = root
            while node >= 0:
                at = np.uint64(first_split + node)
                # Arithmetic, since the processor cannot guess which way a row goes.
                beyond = Z[row, np.uint64(features[at])] > cuts[at]
                node = lefts[at] + beyond * (rights[at] - lefts[at])
            sums[row, outputs[tree]] += values[first_leaf + ~node]
        first_leaf += n_leaves[tree]
