"""Exact nearest-neighbour search, and the neighbours' vote."""

from typing import Any

import numpy as np
import scipy
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.lanes import (
    LANES,
    count_bits,
    lane_bits,
    load,
    lowest_bit,
    minimum,
    splat,
    store,
    zero_lanes,
)
from kinlearn.core.parallel import core_count, even_chunks, row_chunks, run_parallel

_REFERENCES = 4096  # to a block; its inner products with some queries stay in the cache
_TASK_PAIRS = 250_000, 20_000_000  # fewer are not worth a thread, and more would delay a stop
_ERROR = 2e-5  # of two rows' squared lengths: more than single precision can err in their distance


class NeighborIndex:
    """Reference rows prepared for Euclidean search."""

    def __init__(self, references: np.ndarray) -> None:
        self.references = np.ascontiguousarray(references)
        n_rows, width = references.shape
        self._centre = references.mean(axis=0, dtype=np.float64)
        self._tree = None
        if width < 16 and n_rows > 200 * 1.5**width:
            self._tree = scipy.spatial.KDTree(references)
            return
        self._rough, squares = self._roughen(references, -n_rows % LANES)
        self._longest, squares[n_rows:] = float(squares.max()), np.inf
        self._squares = squares.reshape(-1, LANES)

    def query(
        self, queries: np.ndarray, k: int, n_jobs: int | None = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and row numbers of each query's k nearest references."""
        if self._tree:
            workers = core_count(n_jobs) if len(queries) > 1000 else 1
            return self._tree.query(queries, range(1, k + 1), workers=workers)
        queries = np.ascontiguousarray(queries, dtype=np.float64)
        least, most = (-(-pairs // len(self.references)) for pairs in _TASK_PAIRS)
        share = -(-len(queries) // core_count(n_jobs)) if len(queries) > least else least
        chunks = even_chunks(len(queries), max(least, min(share, max(most, 128))))
        best, found = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), dtype=int)
        tasks = [(queries[rows], best[rows], found[rows]) for rows in chunks]
        run_parallel(self._scan, tasks, n_jobs, local=True)
        return np.sqrt(best, out=best), found

    def _roughen(self, rows: np.ndarray, n_spare: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the centred rows in single precision, and lower bounds of their squares."""
        rough = np.zeros((len(rows) + n_spare, rows.shape[1]), np.float32)
        np.subtract(rows, self._centre, out=rough[: len(rows)])
        return rough, np.einsum("ij,ij->i", rough, rough) * np.float32(1 - _ERROR)

    def _scan(self, queries: np.ndarray, best: np.ndarray, found: np.ndarray) -> None:
        rough, squares = self._roughen(queries)
        rough *= -2
        lows, errors = zero_lanes(-(-3 * best.shape[1] // LANES)), squares + self._longest
        own = queries, squares, errors * np.float32(3 * _ERROR), best, found
        for part in row_chunks(len(self._rough), _REFERENCES):
            block = self.references, self._squares[part.start // LANES : part.stop // LANES]
            for rows in row_chunks(len(queries), 64 if rough.shape[1] <= 128 else 256):
                products = (rough[rows] @ self._rough[part].T).reshape(-1, LANES)
                _keep_nearest(products, *block, part.start, lows, *(one[rows] for one in own))


@kernel
def _keep_nearest(
    products: np.ndarray,
    references: np.ndarray,
    squares: np.ndarray,
    offset: int,
    lows: np.ndarray,
    queries: np.ndarray,
    query_squares: np.ndarray,
    errors: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    """Insert a block of references into each query's sorted list of squared distances.

    The single-precision `products` only rule references out; the rest are measured exactly.
    """
    n, last = len(squares), best.shape[1] - 1
    for q in range(len(queries)):
        limit = np.float32(best[q, last] - query_squares[q])
        if not offset:
            limit = _first_limit(products, q * n, squares, lows, last + 1) + errors[q]
        for group in range(n):
            near = lane_bits(load(products, q * n + group) + load(squares, group) < splat(limit))
            while near:
                row, near = offset + group * LANES + lowest_bit(near), near & (near - 1)
                exact = 0.0
                for c in range(queries.shape[1]):
                    exact += (queries[q, c] - references[row, c]) ** 2
                if exact < best[q, last]:
                    place = last
                    while place and best[q, place - 1] > exact:
                        best[q, place], found[q, place] = best[q, place - 1], found[q, place - 1]
                        place -= 1
                    best[q, place], found[q, place] = exact, row
                    limit = min(limit, np.float32(best[q, last] - query_squares[q]))


@kernel
def _first_limit(
    products: np.ndarray, start: int, squares: np.ndarray, lows: np.ndarray, k: int
) -> Any:
    """Return a value that k references are under, and few more: without it, most would be tried."""
    for part in range(len(lows)):
        low = splat(np.inf)
        for group in range(part, len(squares), len(lows)):
            low = minimum(low, load(products, start + group) + load(squares, group))
        store(lows, part, low)
    too_low, enough = np.float32(-np.inf), np.float32(np.inf)
    for value in lows.flat:
        if too_low < value < enough:
            count = 0
            for part in range(len(lows)):
                count += count_bits(lane_bits(load(lows, part) < splat(value)))
            too_low, enough = (too_low, value) if count >= k else (value, enough)
    return enough


def vote(found: np.ndarray, weights: np.ndarray, labels: sparse.csr_array) -> np.ndarray:
    """Return each label's share of the weight of each row's neighbours `found`."""
    shares = np.zeros((len(found), labels.shape[1]))
    weights = weights / weights.sum(axis=1, keepdims=True)
    _add_votes(np.ascontiguousarray(found), weights, labels.indptr, labels.indices, shares)
    return shares


@kernel
def _add_votes(
    found: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
) -> None:
    for row in range(len(found)):
        for place, voter in enumerate(found[row]):
            for at in range(starts[voter], starts[voter + 1]):
                shares[row, labels[at]] += weights[row, place]
