"""Features that let linear models see which columns come together: likeness to a few fixed rows."""

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.shortlists import Shortlists, best_entries

_MOST_LANDMARKS = 1024
_NEAREST = 20
_GAIN = 0.3


def choose_landmarks(X: sparse.csr_array) -> sparse.csr_array:
    """Return features x landmarks: the first of some shuffled rows, scaled to length 1."""
    rows = X[:_MOST_LANDMARKS]
    return sparse.csr_array((rows / _lengths(rows)).T, dtype=np.float32)


def with_landmarks(X: sparse.csr_array, landmarks: sparse.csr_array) -> sparse.csr_array:
    """Append each row's cosines with its nearest landmarks."""
    products = np.zeros((X.shape[0], landmarks.shape[1]), dtype=np.float32)
    _multiply(
        X.data, X.indices, X.indptr, landmarks.data, landmarks.indices, landmarks.indptr, products
    )
    k = min(_NEAREST, landmarks.shape[1])
    products, nearest = best_entries(products, np.arange(landmarks.shape[1]), k)
    cosines = products.clip(0) / _lengths(X)
    near = Shortlists(cosines, nearest, landmarks.shape[1]).matrix(_GAIN * cosines)
    return sparse.hstack([X, near], format="csr", dtype=np.float32)


def _lengths(X: sparse.csr_array) -> np.ndarray:
    return np.sqrt(X.power(2).sum(axis=1)).clip(1e-9)[:, None]


@kernel
def _multiply(
    values: np.ndarray,
    features: np.ndarray,
    indptr: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    bounds: np.ndarray,
    products: np.ndarray,
) -> None:
    """Multiply two CSR matrices into a dense one, where SciPy would first build a third."""
    for row in range(len(products)):
        for at in range(indptr[row], indptr[row + 1]):
            for own in range(np.uint64(bounds[features[at]]), np.uint64(bounds[features[at] + 1])):
                products[row, np.uint64(owners[own])] += values[at] * weights[own]
