"""A metric A as a factor L with A = L'L, or as a vector of column weights if it is diagonal."""

from collections.abc import Sequence

import numpy as np

_MAX_EXACT_RANK = 256  # a full eigendecomposition of more directions would dominate a fit


def project(rows: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Return rows whose Euclidean distances are those of the metric."""
    return rows * factor if factor.ndim == 1 else rows @ factor.T


def factorise(matrix: np.ndarray) -> np.ndarray:
    """Return L with ``L' L = matrix``, in as few rows as its rank allows."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values >= 1e-9 * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T


def leading_directions(factor: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the metric as directions sorted by the variance of the centred `rows`, and that.

    The directions of a vector of weights are its columns; a matrix is rotated.
    """
    Z = project(rows[:: 1 + len(rows) // 10_000], factor)
    if factor.ndim == 1:
        factor, squares = np.diag(factor), np.einsum("ij,ij->j", Z, Z)
    else:
        squares, rotation = np.linalg.eigh(Z.T @ Z)
        rotation *= np.where(Z[0] @ rotation < 0, -1, 1)  # an eigenvector's sign is arbitrary
        factor = rotation.T @ factor
    order = np.argsort(-squares, kind="stable")
    return factor[order], squares[order].clip(0) / len(Z)


def truncate(factor: np.ndarray, rows: np.ndarray, rank: int) -> np.ndarray:
    """Return the matrix factor of at most `rank` rows that keeps most of the distances."""
    factor = as_matrix(factor)
    if len(factor) <= rank:
        return factor
    if len(factor) <= max(_MAX_EXACT_RANK, 4 * rank):
        return leading_directions(factor, rows)[0][:rank]
    from sklearn.utils.extmath import randomized_svd

    Z = rows[:: 1 + len(rows) // 10_000] @ factor.T
    return randomized_svd(Z, rank, n_iter=2, random_state=0)[2] @ factor


def blend(factors: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Return the mean of the metrics, each scaled to give the centred `rows` a variance of 1."""
    rows = rows[:: 1 + len(rows) // 1000]
    lengths = [np.linalg.norm(project(rows, factor)) or 1 for factor in factors]
    share = (len(rows) / len(factors)) ** 0.5
    scaled = [factor * (share / length) for factor, length in zip(factors, lengths, strict=True)]
    if all(factor.ndim == 1 for factor in factors):
        return np.linalg.norm(scaled, axis=0)
    stacked = np.vstack([as_matrix(factor) for factor in scaled])
    return stacked if len(stacked) <= stacked.shape[1] else factorise(stacked.T @ stacked)


def as_matrix(factor: np.ndarray) -> np.ndarray:
    """Return the factor as a matrix."""
    return np.diag(factor) if factor.ndim == 1 else factor
