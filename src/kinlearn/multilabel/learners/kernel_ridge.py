"""Base models for dense tables: Gaussian-kernel ridge regression on landmark rows."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances

from kinlearn.core.parallel import row_chunks
from kinlearn.core.shortlists import as_dense
from kinlearn.core.state import Stateful
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.rows import TrainingRows

_LANDMARKS = 1500
_SHARPNESS = (1.0, 4.0)  # one view each; the kernel is exp(-sharpness * d^2 / mean d^2)
_RIDGE = 0.5


class KernelModels(Stateful):
    """A smooth non-linear score per label from the table features."""

    _tag = "kernel-ridge"
    _saved = ("landmarks_", "gammas_", "coefficients_", "intercepts_")

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels scores, each from models that did not see the row."""
        X, Y = examples.X, examples.Y
        chosen = np.random.default_rng(seed).permutation(len(Y))[:_LANDMARKS]
        self.landmarks_ = as_dense(X[chosen][:, : examples.n_table])
        self.gammas_ = np.array(_SHARPNESS) / max(2 * self.landmarks_.var(axis=0).sum(), 1e-9)
        self.coefficients_ = np.empty((len(_SHARPNESS), len(chosen), Y.shape[1]), np.float64)
        self.intercepts_ = np.average(Y, axis=0, weights=examples.weights)
        members = [np.flatnonzero(examples.folds == fold) for fold in range(examples.n_folds)]
        chunks = [[rows[part] for part in row_chunks(len(rows), 4096)] for rows in members]
        views = np.empty((len(_SHARPNESS), *Y.shape), dtype=np.float32)
        for view, gamma in enumerate(self.gammas_):
            # Sums per fold: every fit is then the total less one fold's part.
            parts = [self._sums(examples, fold_chunks, gamma) for fold_chunks in chunks]
            gram, moments, mass = (sum(part) for part in zip(*parts, strict=True))
            gram += _RIDGE * self._kernel(self.landmarks_, gamma) + 1e-6 * np.eye(len(chosen))
            self.coefficients_[view] = _solve(gram, moments, mass, self.intercepts_)
            for fold, (own_gram, own_moments, own_mass) in enumerate(parts):
                weights = examples.outside(fold)
                rates = weights @ Y / max(weights.sum(), 1e-9)
                solved = _solve(gram - own_gram, moments - own_moments, mass - own_mass, rates)
                for rows in chunks[fold]:
                    views[view, rows] = self._kernel(X[rows], gamma) @ solved + rates
        return views

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Merge the views with the views x labels weights `mix`."""
        self.coefficients_ *= mix[:, None, :]
        self.intercepts_ *= mix.sum(axis=0)

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        views = zip(self.gammas_, self.coefficients_, strict=True)
        return (
            sum(self._kernel(inputs.X, gamma) @ solved for gamma, solved in views)
            + self.intercepts_
        )

    def _kernel(self, X: Any, gamma: float) -> np.ndarray:
        table = as_dense(X[:, : self.landmarks_.shape[1]]).astype(np.float64)
        return np.exp(-gamma * euclidean_distances(table, self.landmarks_, squared=True))

    def _sums(
        self, examples: TrainingRows, chunks: list[np.ndarray], gamma: float
    ) -> tuple[Any, ...]:
        gram = moments = mass = 0
        for rows in chunks:
            roots = np.sqrt(examples.weights[rows, None])
            K = self._kernel(examples.X[rows], gamma) * roots
            gram += K.T @ K
            moments += K.T @ (examples.Y[rows] * roots)
            mass += K.T @ roots
        return gram, moments, mass


def _solve(gram: Any, moments: Any, mass: Any, rates: np.ndarray) -> Any:
    return linalg.cho_solve(linalg.cho_factor(gram), moments - mass * rates)
