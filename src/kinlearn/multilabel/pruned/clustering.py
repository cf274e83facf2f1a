"""A balanced tree over the labels, in which those that share a branch have rows alike."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.lanes import LANES
from kinlearn.core.parallel import row_chunks

_PROFILE_FEATURES = 250
_BLOCK_LABELS = 256
_ROUNDS = 8


def label_profiles(X: sparse.csr_array, Y: sparse.csr_array) -> sparse.csr_array:
    """Return labels x features: the largest sums of each label's rows, scaled to length 1."""
    by_label, blocks = sparse.csr_array(Y.T, dtype=np.float32), []
    for labels in row_chunks(Y.shape[1], _BLOCK_LABELS):
        sums = by_label[labels] @ X
        for own in np.split(sums.data, sums.indptr[1:-1]):
            if len(own) > _PROFILE_FEATURES:
                own[np.argpartition(np.abs(own), -_PROFILE_FEATURES)[:-_PROFILE_FEATURES]] = 0
            own /= np.sqrt(own @ own + 1e-12)
        sums.eliminate_zeros()
        blocks.append(sums.copy())  # or the whole block stays in memory
    return sparse.vstack(blocks, format="csr")


def cluster_labels(profiles: sparse.csr_array, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Halve the labels again and again by spherical 2-means, as Parabel does.

    Returns
    -------
    order : ndarray of shape (n_labels,)
        The labels, so that every node is one run.
    levels : list of ndarray
        From the root down: where each node's children start in the next level, and last their
        number. No node has more than `LANES`. The children of the last level are the labels.
    """
    n_labels, rng = profiles.shape[0], np.random.default_rng(seed)
    n_halvings = ((n_labels - 1) // LANES).bit_length()
    order, bounds = rng.permutation(n_labels), np.array([0, n_labels])
    rows = profiles.data, profiles.indices, profiles.indptr
    scratch = np.zeros((2, profiles.shape[1]), dtype=np.float32)
    for _ in range(n_halvings):
        for start, stop in pairwise(bounds):
            labels = order[start:stop] = rng.permutation(order[start:stop])
            leaning, sides = np.empty(len(labels)), np.full(len(labels), -1)
            sides[:2] = 0, 1
            for _ in range(_ROUNDS):
                _lean(labels, sides, *rows, scratch, leaning)
                ranked, before = np.argsort(leaning, kind="stable"), sides.copy()
                sides[ranked] = np.arange(len(labels)) >= len(labels) // 2
                if (sides == before).all():
                    break
            order[start:stop] = labels[ranked]
        bounds = np.sort(np.r_[bounds, bounds[:-1] + np.diff(bounds) // 2])
    n_levels = -(-n_halvings // (LANES.bit_length() - 1))
    sizes = 2 ** (np.arange(n_levels + 1) * n_halvings // max(n_levels, 1))
    return order, [*(np.arange(0, b + 1, b // a) for a, b in pairwise(sizes)), bounds]


@kernel
def _lean(
    labels: np.ndarray,
    sides: np.ndarray,
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    centres: np.ndarray,
    leaning: np.ndarray,
) -> None:
    """Find how much nearer each label is to side 1 than to side 0; `centres` stays all zeros."""
    first = second = 1e-12  # the centres' squared lengths
    for place, label in enumerate(labels):
        side = sides[place]
        if side >= 0:
            growth = 0.0
            for at in range(indptr[label], indptr[label + 1]):
                growth += values[at] * (2 * centres[side, features[at]] + values[at])
                centres[side, features[at]] += values[at]
            first, second = first + growth * (1 - side), second + growth * side
    for place, label in enumerate(labels):
        near = far = 0.0
        for at in range(indptr[label], indptr[label + 1]):
            far += values[at] * centres[0, features[at]]
            near += values[at] * centres[1, features[at]]
        leaning[place] = near / np.sqrt(second) - far / np.sqrt(first)
    for label in labels:
        for at in range(indptr[label], indptr[label + 1]):
            centres[0, features[at]] = centres[1, features[at]] = 0
