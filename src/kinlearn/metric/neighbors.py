"""Exact nearest-neighbour search, and the neighbours' vote."""

import numpy as np
import scipy
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import core_count, row_chunks, run_parallel

_QUERIES, _REFERENCES = 128, 2048  # a block of inner products that stays in the cache
_TASK_PAIRS = 50_000_000  # a smaller search is over before threads have started
_SLACK = 1 - 2e-5  # shrinks squared lengths by more than single precision can err


class NeighborIndex:
    """Reference rows prepared for Euclidean search."""

    def __init__(self, references: np.ndarray) -> None:
        self.references = np.ascontiguousarray(references)
        n_rows, width = references.shape
        self._centre = references.mean(axis=0, dtype=np.float64)
        self._rough, self._squares = self._roughen(references)
        self._tree = (
            scipy.spatial.KDTree(references) if width < 16 and n_rows > 200 * 1.5**width else None
        )

    def query(
        self,
        queries: np.ndarray,
        k: int,
        n_jobs: int | None = 1,
        groups: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and row numbers of each query's k nearest references.

        `groups` numbers the queries and the references; a query skips those of its own group,
        and gets an infinite distance where too few others remain.
        """
        if groups is None and self._tree:
            workers = core_count(n_jobs) if len(queries) > 1000 else 1
            return self._tree.query(queries, range(1, k + 1), workers=workers)
        own, others = groups or (np.full(len(queries), -1), np.zeros(len(self.references), int))
        queries = np.ascontiguousarray(queries, dtype=np.float64)
        chunks = row_chunks(len(queries), max(_QUERIES, _TASK_PAIRS // len(self.references)))
        tasks = [(queries[rows], k, own[rows], others) for rows in chunks]
        distances, found = zip(*run_parallel(self._scan, tasks, n_jobs, local=True), strict=True)
        return np.sqrt(np.vstack(distances)), np.vstack(found)

    def _roughen(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rough = np.subtract(rows, self._centre, out=np.empty(rows.shape, np.float32))
        return rough, np.einsum("ij,ij->i", rough, rough) * np.float32(_SLACK)

    def _scan(
        self, queries: np.ndarray, k: int, own: np.ndarray, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rough, squares = self._roughen(queries)
        rough *= -2
        best, found = np.full((len(queries), k), np.inf), np.zeros((len(queries), k), dtype=int)
        for part in row_chunks(len(self.references), _REFERENCES):
            block = self.references[part], self._squares[part], others[part], part.start
            for rows in row_chunks(len(queries), _QUERIES):
                products = rough[rows] @ self._rough[part].T
                _keep_nearest(
                    products,
                    queries[rows],
                    squares[rows],
                    own[rows],
                    *block,
                    best[rows],
                    found[rows],
                )
        return best, found


@kernel
def _keep_nearest(
    products: np.ndarray,
    queries: np.ndarray,
    query_squares: np.ndarray,
    query_groups: np.ndarray,
    references: np.ndarray,
    squares: np.ndarray,
    groups: np.ndarray,
    offset: int,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    """Insert a block of references into each query's sorted list of squared distances.

    The single-precision `products` only rule references out; the rest are measured exactly.
    """
    n, last = len(references), best.shape[1] - 1
    for q in range(len(queries)):
        limit = np.float32(best[q, last] - query_squares[q])
        for start in range(0, n, 32):
            if start + 32 <= n:
                beyond = np.int32(0)
                for lane in range(32):
                    at = np.uint64(start + lane)
                    beyond = np.int32(beyond + (products[q, at] + squares[at] >= limit))
                if beyond == 32:
                    continue
            for j in range(start, min(start + 32, n)):
                if products[q, j] + squares[j] >= limit or groups[j] == query_groups[q]:
                    continue
                exact = 0.0
                for c in range(queries.shape[1]):
                    exact += (queries[q, c] - references[j, c]) ** 2
                if exact < best[q, last]:
                    place = last
                    while place and best[q, place - 1] > exact:
                        best[q, place], found[q, place] = best[q, place - 1], found[q, place - 1]
                        place -= 1
                    best[q, place], found[q, place] = exact, offset + j
                    limit = np.float32(best[q, last] - query_squares[q])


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
