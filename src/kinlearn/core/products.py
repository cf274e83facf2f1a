"""Sparse rows times dense weights, `LANES` columns at a time."""

from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.lanes import LANES, LINE_ITEMS, load, prefetch, splat, store, zero_lanes

_AHEAD = 24  # entries between asking for a feature's weights and using them


@kernel
def fetch_ahead(features: np.ndarray, at: Any, weights: np.ndarray, first: int) -> None:
    """Start to fetch the weights that an entry a little after `at` will need."""
    soon = (first + features[min(at + np.uint64(_AHEAD), np.uint64(len(features) - 1))]) * LANES
    prefetch(weights, soon)
    prefetch(weights, soon + LINE_ITEMS)


@kernel
def row_product(
    values: np.ndarray, features: np.ndarray, start: int, stop: int, weights: np.ndarray, first: int
) -> Any:
    """Return the lanes that some CSR entries sum to, with feature f's in ``weights[first + f]``."""
    total = splat(0)
    # Unsigned positions spare every read a check for negative ones.
    for at in range(np.uint64(start), np.uint64(stop)):
        fetch_ahead(features, at, weights, first)
        total = total + splat(values[at]) * load(weights, first + features[at])
    return total


def lane_blocks(weights: sparse.csr_array, starts: np.ndarray) -> np.ndarray:
    """Return (blocks * features) x `LANES` weights; block b begins at column starts[b]."""
    entries, table = weights.tocoo(), zero_lanes(weights.shape[0] * (len(starts) - 1))
    blocks = np.arange(len(starts) - 1).repeat(np.diff(starts))[entries.col]
    table[blocks * weights.shape[0] + entries.row, entries.col - starts[blocks]] = entries.data
    return table


def block_products(
    X: sparse.csr_array, table: np.ndarray, blocks: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """Multiply each of the `rows` of X by its own `blocks` of a table from `lane_blocks`.

    `blocks` is rows x k, and the result rows x k x `LANES`.
    """
    rows, products = np.arange(len(blocks)) if rows is None else rows, zero_lanes(blocks.size)
    # A block's weights stay in the cache while all its rows are scored.
    places, firsts = np.argsort(blocks, axis=None, kind="stable"), blocks.ravel() * X.shape[1]
    owners = rows.repeat(blocks.shape[1])
    _multiply(X.data, X.indices, X.indptr, table, places, owners, firsts, products)
    return products.reshape(*blocks.shape, LANES)


@kernel
def _multiply(
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    table: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
    firsts: np.ndarray,
    products: np.ndarray,
) -> None:
    for place in places:
        start, stop = indptr[rows[place]], indptr[rows[place] + 1]
        store(products, place, row_product(values, features, start, stop, table, firsts[place]))


def large_entries(weights: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the values, rows and columns of the weights that are at least this large."""
    places = np.flatnonzero((weights >= least) | (weights <= -least)).astype(np.int32)
    return weights.ravel()[places], *np.divmod(places, weights.shape[1])
