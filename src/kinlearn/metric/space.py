"""The standardised, and for wide data reduced, coordinates in which metrics are learned."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from kinlearn.features.columns import ColumnEncoder

MAX_COLUMNS = 2048  # wider data is reduced
MOST_DIRECTIONS = 256
# Rows of two categories then lie about as far apart as two random values of a number column.
_CATEGORY_WEIGHT = 1.4
_TEXT_WEIGHT = 4.0


class Space:
    """The training rows in coordinates of about unit variance, and the way back to features.

    Attributes
    ----------
    rows : ndarray of shape (n_rows, n_coordinates)
        Centred.
    mean, spread : ndarray of shape (n_features,)
        Each feature's mean and standard deviation.
    weights : ndarray of shape (n_features,)
        What standardising multiplied each feature by; 0 for a constant one.
    basis : ndarray of shape (n_coordinates, n_features) or None
        The leading singular directions, if the data was reduced.
    """

    def __init__(self, features: Any, columns: ColumnEncoder, rng: np.random.Generator) -> None:
        wide = features.shape[1] > MAX_COLUMNS
        if sparse.issparse(features) and not wide:
            features = features.toarray()
        if not sparse.issparse(features):
            # Subtracting a row first makes a constant column exactly zero.
            rows = np.subtract(features, features[0], dtype=np.float64)
            shift = rows.mean(axis=0)
            rows -= shift
            self.mean = features[0] + shift
            self.spread = np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))
            self.weights = _weights(columns, self.spread, self.spread)
            rows *= self.weights
        else:
            # Numbers beside text or categories are measurements. In a sparse matrix of their own
            # they are counts or TF-IDF, which must stay sparse, and the rarest not be enlarged.
            measured = set(columns.kinds_) != {"number"}
            origin = features[[0]].toarray()[0].astype(np.float64)
            origin[columns.n_numbers_ if measured else 0 :] = 0
            rows = features - sparse.csr_array(origin[None])[np.zeros(features.shape[0], int)]
            shift = rows.mean(axis=0)
            self.mean = origin + shift
            self.spread = np.sqrt(np.maximum(rows.power(2).mean(axis=0) - shift**2, 0))
            self.weights = _weights(columns, self.spread, self.spread.clip(0 if measured else 1))
            rows = rows @ sparse.diags_array(self.weights)
        self.rows: np.ndarray = rows
        self.basis: np.ndarray | None = None
        if wide:
            self.rows, self.basis = reduce_rows(rows, int(rng.integers(2**31)))

    def to_features(self, factor: np.ndarray) -> np.ndarray:
        """Return the linear map of features that equals `factor` applied to the coordinates."""
        return (factor if self.basis is None else factor @ self.basis) * self.weights


def _weights(columns: ColumnEncoder, spread: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Standardise numbers only: dividing a 0/1 feature by its spread would favour rare values."""
    weights = np.full(len(spread), _TEXT_WEIGHT)
    weights[: len(columns.table_names_)] = _CATEGORY_WEIGHT
    numbers = slice(columns.n_numbers_)
    weights[numbers] = 1 / np.where(spread > 0, scales, 1)[numbers]
    return weights * (spread > 0)


def reduce_rows(rows: np.ndarray | sparse.csr_array, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows in their leading directions, with a mean variance of 1, and the map there."""
    width = min(MOST_DIRECTIONS, rows.shape[0])
    basis = randomized_svd(rows.astype(np.float32), width, n_iter=2, random_state=seed)[2]
    reduced = rows @ basis.T
    reduced -= reduced.mean(axis=0)
    scale = reduced.std() or 1
    return reduced / scale, basis / scale
