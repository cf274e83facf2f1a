"""Features that let linear models see which columns come together: likeness to a few fixed rows."""

import numpy as np
from scipy import sparse

from kinlearn.core.shortlists import Shortlists

_MOST_LANDMARKS = 1024
_NEAREST = 20
_GAIN = 0.3


def choose_landmarks(X: sparse.csr_array) -> sparse.csr_array:
    """Return features x landmarks: the first of some shuffled rows, scaled to length 1."""
    rows = X[:_MOST_LANDMARKS]
    return sparse.csr_array((rows / _lengths(rows)).T, dtype=np.float32)


def with_landmarks(X: sparse.csr_array, landmarks: sparse.csr_array) -> sparse.csr_array:
    """Append each row's cosines with its nearest landmarks."""
    products, k = (X @ landmarks).toarray(), min(_NEAREST, landmarks.shape[1])
    nearest = np.argpartition(-products, k - 1, axis=1)[:, :k]
    cosines = np.take_along_axis(products, nearest, axis=1).clip(0) / _lengths(X)
    near = Shortlists(cosines, nearest, landmarks.shape[1]).matrix(_GAIN * cosines)
    return sparse.hstack([X, near], format="csr", dtype=np.float32)


def _lengths(X: sparse.csr_array) -> np.ndarray:
    return np.sqrt((X * X).sum(axis=1)).clip(1e-9)[:, None]
