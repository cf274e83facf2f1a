"""Rows x labels matrices that may be dense or sparse, so that a rule or score is written once.

Sparse labels are boolean CSR. Sparse probabilities are CSR with the same number of entries in each
row, the row's shortlist; dense ones are the case in which every label is on it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

Matrix = Any  # ndarray or csr_array


class Shortlists(NamedTuple):
    """Each row's candidate labels, in ascending order, and their probabilities."""

    values: np.ndarray  # rows x candidates
    labels: np.ndarray  # rows x candidates; 1 x labels if the matrix is dense
    n_labels: int
    dense: bool = False

    @classmethod
    def of(cls, P: Matrix) -> "Shortlists":
        """View a matrix of probabilities."""
        n_rows, n_labels = P.shape
        if not sparse.issparse(P):
            return cls(P, np.arange(n_labels)[None], n_labels, True)
        shape = n_rows, P.nnz // n_rows if n_rows else n_labels
        return cls(P.data.reshape(shape), P.indices.reshape(shape), n_labels)

    def pick(self, M: Matrix) -> np.ndarray:
        """Return the candidates' entries in a rows x labels matrix, which may be wider."""
        if self.dense:
            return as_dense(M[:, : self.n_labels])
        rows, labels = M.nonzero()
        own = np.arange(len(self.labels))[:, None] * M.shape[1] + self.labels
        found = np.zeros(own.size, dtype=bool)
        keys = rows.astype(np.int64) * M.shape[1] + labels
        places = np.searchsorted(own.ravel(), keys).clip(max=own.size - 1)
        found[places[own.ravel()[places] == keys]] = True
        return found.reshape(own.shape)

    def matrix(self, entries: np.ndarray) -> Matrix:
        """Return rows x candidates `entries` as a rows x labels matrix of the viewed kind."""
        if self.dense:
            return entries
        kept = entries if entries.dtype == bool else np.ones(entries.shape, dtype=bool)
        starts = np.r_[0, kept.sum(axis=1).cumsum()].astype(np.int32)
        parts = entries[kept], self.labels[kept].astype(np.int32, copy=False), starts
        return sparse.csr_array(parts, shape=(len(entries), self.n_labels))

    def totals(self, entries: np.ndarray) -> np.ndarray:
        """Return each label's sum of rows x candidates `entries`."""
        if self.dense:
            return entries.sum(axis=0)
        return np.bincount(self.labels.ravel(), entries.ravel(), self.n_labels)

    def by_label(self, *entries: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield, for each label, its part of each of some rows x candidates arrays."""
        if self.dense:
            return zip(*(own.T for own in entries), strict=True)
        order = np.argsort(self.labels, axis=None, kind="stable")
        cuts = np.bincount(self.labels.ravel(), minlength=self.n_labels).cumsum()[:-1]
        return zip(*(np.split(own.ravel()[order], cuts) for own in entries), strict=True)


def best_entries(values: np.ndarray, names: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's k highest float32 `values`, and their int32 `names`, which ascend.

    Negative values are in no order among themselves.
    """
    # One number holds both, since NumPy sorts numbers several times as fast as it sorts places.
    keys = values.view(np.int32).astype(np.int64) << 32
    keys |= np.asarray(names, dtype=np.int32).view(np.uint32)
    keys.partition(-k, axis=1)
    keys = keys[:, -k:] << 32 | keys[:, -k:] >> 32 & 0xFFFFFFFF
    keys.sort(axis=1)
    return keys.astype(np.int32).view(np.float32), (keys >> 32).astype(np.int32)


def as_dense(X: Matrix) -> np.ndarray:
    """Return a sparse matrix as an array, and an array as it is."""
    return X.toarray() if sparse.issparse(X) else X


def widen(M: Matrix, width: int) -> Matrix:
    """Append columns of zeros, up to this width."""
    if sparse.issparse(M):
        return sparse.csr_array((M.data, M.indices, M.indptr), shape=(M.shape[0], width))
    return np.pad(M, ((0, 0), (0, width - M.shape[1])))


def only_rows(M: Matrix, kept: np.ndarray) -> Matrix:
    """Return a boolean matrix with all but the `kept` rows cleared."""
    if not sparse.issparse(M):
        return M & kept[:, None]
    rows, labels = M.nonzero()
    return marks(rows[kept[rows]], labels[kept[rows]], M.shape)


def same_rows(one: Matrix, other: Matrix) -> np.ndarray:
    """Return which rows of two boolean matrices are equal; `other` may be a single dense row."""
    if other.ndim == 1:
        return (one.sum(axis=1) == other.sum()) & (one[:, other].sum(axis=1) == other.sum())
    if sparse.issparse(one) != sparse.issparse(other):
        one, other = sparse.csr_array(one), sparse.csr_array(other)
    return (one != other).sum(axis=1) == 0


def marks(rows: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a boolean matrix that is true at these places."""
    places = rows.astype(np.int32), labels.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), dtype=bool), places), shape=shape)
