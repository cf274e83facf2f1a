"""Finding the copies and near-copies of rows, which must not vouch for each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks

_KEY_TERMS = 4  # a text is compared with those that share one of its rarest terms
_ALIKE_TEXTS = 0.8  # the share of two texts' squared weights that lies on terms of both
_DIRECTIONS = 8
_NEAR = 0.1  # of the distance to a tenth neighbour: the usual one, and the row's own
_CHAIN = 100  # near-copies that link more rows than this are a template or a dense region


def fingerprints(features: Any, texts: Sequence[Sequence[str]] = ()) -> np.ndarray:
    """Return a number for each row that depends on its content alone, and on no column's unit."""
    scales = features.max(axis=0) - features.min(axis=0)
    scales = np.ravel(scales.toarray() if sparse.issparse(scales) else scales).astype(float)
    probe = np.random.default_rng(0).random(len(scales)) / np.where(scales > 0, scales, 1)
    # BLAS would round a row by its place in the matrix.
    prints = features @ probe if sparse.issparse(features) else np.einsum("ij,j", features, probe)
    for column, cells in enumerate(texts):
        prints = prints + hash_values(cells) / (column + 1)
    return prints


def hash_values(values: Any) -> np.ndarray:
    """Return a fixed number from 0 to 1 for each value."""
    return pd.util.hash_array(np.asarray(values, dtype=object), categorize=False) / 2.0**64


def copy_groups(features: Any, n_table: int, prints: np.ndarray) -> np.ndarray:
    """Return group codes that join rows with their copies; text follows `n_table` features."""
    exact = pd.factorize(prints)[0]
    if n_table < features.shape[1]:
        pairs = _alike_texts(features[:, n_table:] if n_table else features)
    elif exact.max() < len(exact) / 4:  # so few distinct rows will come again among new ones
        return np.arange(len(exact))
    else:
        pairs = _close_rows(features, np.unique(exact, return_index=True)[1])
    near = _components(exact[pairs[0]], exact[pairs[1]], len(exact))
    sizes = np.bincount(near[: exact.max() + 1])
    chained = sizes[near[exact]] > min(_CHAIN, max(2, exact.max() // 10))
    return pd.factorize(np.where(chained, len(exact) + exact, near[exact]))[0]


def join_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return group codes in which rows are together if either set of codes links them."""
    return pd.factorize(_components(first, len(first) + second, 2 * len(first))[first])[0]


def _components(one: np.ndarray, other: np.ndarray, size: int) -> np.ndarray:
    links = sparse.coo_array((np.ones(len(one), bool), (one, other)), shape=(size, size))
    return sparse.csgraph.connected_components(links, directed=False)[1]


def _close_rows(features: Any, rows: np.ndarray) -> np.ndarray:
    """Return 2 x n pairs of `rows` that lie far closer together than neighbours usually do."""
    directions = np.random.default_rng(0).normal(size=(features.shape[1], _DIRECTIONS))
    if not sparse.issparse(features):
        spreads = features[rows[:: 1 + len(rows) // 5000]].std(axis=0)
        directions /= np.where(spreads > 0, spreads, np.inf)[:, None]
    parts = row_chunks(features.shape[0], 50_000)
    points = np.vstack([features[part] @ directions for part in parts])[rows]
    tree = scipy.spatial.KDTree(points, balanced_tree=False)
    tenth = [min(11, len(rows))]
    usual = np.median(tree.query(points[:: 1 + len(rows) // 200], tenth)[0])
    distances, found = tree.query(points, [2, 3, 4], distance_upper_bound=_NEAR * usual)
    close = np.flatnonzero(found[:, 0] < len(rows))
    # In a crowded region, rows are close without being copies.
    at, rank = np.nonzero(distances[close] < _NEAR * tree.query(points[close], tenth)[0])
    return rows[np.stack([close[at], found[close[at], rank]])]


def _alike_texts(terms: sparse.csr_array) -> np.ndarray:
    """Return 2 x n pairs of rows with nearly the same terms."""
    n_rows, width = terms.shape
    found = np.full((n_rows, _KEY_TERMS), -1)
    counts = np.zeros(width, dtype=int)
    for part in row_chunks(terms.nnz, 2**21):  # bincount makes a wider copy of its input
        counts += np.bincount(terms.indices[part], minlength=width)
    scratch = np.full(width, -1), np.zeros(width, np.float32), np.empty(_KEY_TERMS, np.int64)
    _match_texts(terms.data, terms.indices, terms.indptr, counts, *scratch, found)
    one, rank = np.nonzero(found >= 0)
    return np.stack([one, found[one, rank]])


@kernel
def _match_texts(
    values: np.ndarray,
    terms: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    last_row: np.ndarray,
    own: np.ndarray,
    keys: np.ndarray,
    found: np.ndarray,
) -> None:
    """Compare each row with the last ones that had one of its rarest terms among theirs."""
    width = len(counts)
    for row in range(len(found)):
        keys[:] = -1
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            own[terms[at]] = values[at] ** 2
            total += own[terms[at]]
            key = counts[terms[at]] * width + terms[at]
            for rank in range(len(keys) * (counts[terms[at]] > 1)):
                if key >= 0 and (keys[rank] < 0 or key < keys[rank]):
                    keys[rank], key = key, keys[rank]
        previous = -1
        for rank in range(len(keys)):
            if keys[rank] < 0:
                break
            other, last_row[keys[rank] % width] = last_row[keys[rank] % width], row
            if other < 0 or other == previous:
                continue
            previous, shared, both = other, 0.0, total
            for at in range(starts[other], starts[other + 1]):
                both += values[at] ** 2
                shared += (own[terms[at]] + values[at] ** 2) * (own[terms[at]] > 0)
            if shared >= _ALIKE_TEXTS * both:
                found[row, rank] = other
        for at in range(starts[row], starts[row + 1]):
            own[terms[at]] = 0
