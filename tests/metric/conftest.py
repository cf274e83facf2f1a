import cvxpy as cp
import numpy as np
import pytest


@pytest.fixture(scope="session")
def exact_mmc():
    """CVXPY's optimum and metric, for differences of similar and of dissimilar rows."""

    def solve(similar, dissimilar, diagonal=False, ridge=0.0):
        width = similar.shape[1]
        scatter = similar.T @ similar + 2 * ridge * max(1, len(similar)) * np.eye(width)
        A = (
            cp.diag(cp.Variable(width, nonneg=True))
            if diagonal
            else cp.Variable((width,) * 2, PSD=True)
        )
        dissimilar = dissimilar[dissimilar.any(axis=1)]
        squares = cp.sum(cp.multiply(dissimilar @ A, dissimilar), axis=1)
        problem = cp.Problem(cp.Maximize(cp.sum(cp.sqrt(squares))), [cp.trace(A @ scatter) <= 1])
        return problem.solve(cp.CLARABEL), A.value

    return solve


@pytest.fixture(scope="session")
def differences():
    """The differences of all same-class pairs, and of all different-class pairs."""

    def find(X, y):
        first, second = np.triu_indices(len(X), 1)
        steps, same = X[first] - X[second], y[first] == y[second]
        return steps[same], steps[~same]

    return find


@pytest.fixture(scope="session")
def blobs():
    """Classes that differ in the first two columns; the other columns are noise."""

    def make(n_rows=120, width=5, n_classes=3, seed=0, gap=3.0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(n_rows) % n_classes
        X, angles = rng.standard_normal((n_rows, width)), 2 * np.pi * y / n_classes
        X[:, :2] += gap * np.column_stack([np.cos(angles), np.sin(angles)])
        return X, y

    return make
