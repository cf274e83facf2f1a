"""Base models that read the pretrained encoder's sentence vectors."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg

from kinlearn.core.parallel import row_chunks
from kinlearn.core.progress import track
from kinlearn.core.state import Stateful
from kinlearn.data.folds import sample_rows
from kinlearn.features.encoder.sentences import as_integers
from kinlearn.features.sketch import unit_rows
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.rows import TrainingRows

_MOST_ROWS = 12_000  # for the kernel view
_LANDMARKS = (300, 4000)  # two a row, within these bounds
_MOST_COEFFICIENTS = 1_000_000  # landmarks x labels, which the model file holds
_FEWEST_IN_CLUSTER = 3
_SHARPNESS = 1.5  # the kernel is exp(-sharpness * d^2 / mean d^2)
_RIDGE = 0.05
_LEAST_SIGNAL = 3.0  # standard errors by which held-out scores must follow the labels


class VectorModels(Stateful):
    """Three views: kernel ridge regression, and the cosine with a label's mean and with its name.

    Parameters
    ----------
    names : ndarray of shape (n_labels, width), optional
        Each label's name as a vector, or zeros. A name also counts as an example of its label.

    Attributes
    ----------
    landmarks_ : int8 ndarray of shape (n_landmarks, width)
        Made-up vectors near the training rows. A real one would give away what its text says.
    """

    _tag = "vector-models"
    _saved = ("landmarks_", "gamma_", "coefficients_", "weights_", "intercepts_")

    def __init__(self, names: np.ndarray) -> None:
        self.names = names

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels scores: zeros, if the vectors say nothing."""
        vectors, Y, n_labels = examples.vectors, examples.Y, len(self.names)
        assert vectors is not None
        rng, named = np.random.default_rng(seed), self.names.any(axis=1)
        chosen, centre = sample_rows(Y, _MOST_ROWS, rng), vectors.mean(axis=0)
        count = min(np.clip(2 * len(chosen), *_LANDMARKS), _MOST_COEFFICIENTS // n_labels + 1)
        landmarks = np.vstack([_made_up_vectors(vectors[chosen], count, rng), self.names[named]])
        self.landmarks_ = as_integers(landmarks)[0]
        self.gamma_ = float(_SHARPNESS / max(2 * vectors.var(axis=0).sum(), 1e-3))
        ridge = _Ridge(
            self._kernel(self._directions),
            self._kernel(np.vstack([vectors[chosen], self.names[named]])),
            np.vstack([Y[chosen], np.eye(n_labels, dtype=bool)[named]]),
            np.r_[examples.weights[chosen], np.ones(named.sum(), dtype=np.float32)],
        )
        views = np.empty((3, *Y.shape), dtype=np.float32)
        views[2] = (vectors - centre) @ self.names.T
        for fold in track(range(examples.n_folds), "Models of meaning"):
            coefficients, levels = ridge.without(np.flatnonzero(examples.folds[chosen] == fold))
            means = label_means(vectors, Y, examples.outside(fold), self.names)
            held = np.flatnonzero(examples.folds == fold)
            for rows in (held[part] for part in row_chunks(len(held), 1024)):
                views[0, rows] = self._kernel(vectors[rows]) @ coefficients + levels
                views[1, rows] = (vectors[rows] - centre) @ means.T
        self.coefficients_, self.intercepts_ = ridge.without(chosen[:0])
        return views * follows_labels(views[1], Y, _LEAST_SIGNAL)

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Merge the views with the views x labels weights `mix`."""
        assert examples.vectors is not None
        means = label_means(examples.vectors, examples.Y, examples.weights, self.names)
        self.weights_ = (means.T * mix[1] + self.names.T * mix[2]).astype(np.float32)
        self.coefficients_ *= mix[0]
        self.intercepts_ = self.intercepts_ * mix[0] - examples.vectors.mean(axis=0) @ self.weights_

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        assert inputs.vectors is not None
        linear = inputs.vectors @ self.weights_ + self.intercepts_
        return self._kernel(inputs.vectors) @ self.coefficients_ + linear

    @cached_property
    def _directions(self) -> np.ndarray:
        return unit_rows(self.landmarks_.astype(np.float32))

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        values = vectors @ self._directions.T
        values -= 1  # between vectors of length 1, d^2 is 2 - 2 cosine
        values *= 2 * self.gamma_
        return np.exp(values, out=values)


def label_means(
    vectors: np.ndarray, Y: np.ndarray, weights: np.ndarray, names: np.ndarray
) -> np.ndarray:
    """Return, for each label, the direction from all rows' mean to that of its rows and name."""
    positives, centre = Y.T * weights, vectors.mean(axis=0)
    counts = positives.sum(axis=1) + names.any(axis=1)
    return unit_rows(positives @ vectors + names - counts[:, None] * centre).astype(np.float32)


def follows_labels(scores: np.ndarray, Y: np.ndarray, errors: float) -> bool:
    """Tell whether rows x labels scores are higher on a label's rows, by some standard errors."""
    products = ((scores - scores.mean(axis=0)) * (Y - Y.mean(axis=0, dtype=np.float32))).sum(axis=1)
    return bool(products.sum() > errors * np.linalg.norm(products - products.mean()))


def _made_up_vectors(vectors: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw from a mixture of Gaussians that share a covariance, each the mean of several rows."""
    distinct = np.unique(vectors, axis=0)
    centres = distinct[rng.permutation(len(distinct))[: len(distinct) // 4 + 1]]
    for _ in range(4):  # k-means that drops small clusters; the rows outnumber them, so one stays
        nearest = (distinct @ unit_rows(centres).T).argmax(axis=1)
        members = pd.DataFrame(distinct).groupby(nearest)
        sizes = members.size().to_numpy()
        centres = members.mean().to_numpy()[sizes >= min(_FEWEST_IN_CLUSTER, sizes.max())]
    own = centres[(distinct @ unit_rows(centres).T).argmax(axis=1)]
    spread = (distinct - own).T.astype(np.float64) @ (distinct - own) / len(distinct)
    root = linalg.cholesky(spread + 1e-6 * np.eye(len(spread)))
    noise = rng.standard_normal((count, len(root))) @ root
    return unit_rows(own[rng.integers(len(own), size=count)] + noise)


class _Ridge:
    """Ridge regression on a kernel's Nyström features, which can leave rows out cheaply."""

    def __init__(
        self, among: np.ndarray, kernel: np.ndarray, Y: np.ndarray, weights: np.ndarray
    ) -> None:
        """`among` is the kernel of the landmarks, and `kernel` is rows x landmarks."""
        # Single precision needs this much on the diagonals.
        self.root = linalg.cholesky(among + 0.01 * np.eye(len(among), dtype=np.float32), lower=True)
        self.centre, self.Y, self.weights = kernel.mean(axis=0), Y, weights
        self.features = linalg.solve_triangular(self.root, (kernel - self.centre).T, lower=True).T
        self.features *= np.sqrt(weights)[:, None]
        self.gram = self.features.T @ self.features
        self.gram[np.diag_indices(len(among))] += max(_RIDGE, 2e-6 * self.gram.trace())

    def without(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the landmarks' coefficients and the intercepts of a fit to all other rows."""
        weights, left_out = self.weights.copy(), self.features[rows]
        weights[rows] = 0
        rates = weights @ self.Y / max(weights.sum(), 1e-9)
        moments = self.features.T @ ((self.Y - rates) * np.sqrt(weights)[:, None])
        factor = linalg.cho_factor(self.gram - left_out.T @ left_out, overwrite_a=True)
        solved = linalg.cho_solve(factor, moments)
        coefficients = linalg.solve_triangular(self.root, solved, lower=True, trans="T")
        return np.ascontiguousarray(coefficients), rates - self.centre @ coefficients
