"""Base models that read the pretrained encoder's sentence vectors."""

from functools import cached_property

import numpy as np
from scipy import linalg
from sklearn.preprocessing import normalize

from kinlearn.core.parallel import row_chunks
from kinlearn.core.progress import track
from kinlearn.core.state import Stateful
from kinlearn.data.folds import sample_rows
from kinlearn.features.encoder.sentences import as_integers
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.rows import TrainingRows

_MOST_LANDMARKS = 10_000  # the cost of a fit grows with the cube of this
_MOST_COEFFICIENTS = 2_000_000  # landmarks x labels, which the model file holds
_SHARPNESS = 1.5  # the kernel is exp(-sharpness * d^2 / mean d^2)
_RIDGE = 0.1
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
        The directions of training rows' vectors.
    gamma_ : float
        0 stands for a linear kernel, which needs no landmarks once it is fitted.
    """

    _tag = "vector-models"
    _saved = ("landmarks_", "gamma_", "coefficients_", "mix_", "weights_", "intercepts_")

    def __init__(self, names: np.ndarray) -> None:
        self.names = names

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels scores: zeros, if the vectors say nothing."""
        vectors, Y, n_labels = examples.vectors, examples.Y, len(self.names)
        assert vectors is not None
        most = min(_MOST_LANDMARKS, _MOST_COEFFICIENTS // n_labels)
        chosen = sample_rows(Y, most, np.random.default_rng(seed))
        named = self.names.any(axis=1)
        self.landmarks_ = as_integers(np.vstack([vectors[chosen], self.names[named]]))[0]
        self.gamma_ = float(_SHARPNESS / max(2 * vectors.var(axis=0).sum(), 1e-3))
        if examples.keep_rows is False:
            self.gamma_ = 0.0
        gram = self._kernel(self._directions)
        truth = np.vstack([Y[chosen], np.eye(n_labels, dtype=bool)[named]])
        centre = vectors.mean(axis=0)

        def fit(fold: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            weights = examples.outside(fold)
            means = label_means(vectors, Y, weights, self.names)
            return *_ridge(gram, truth, np.r_[weights[chosen], np.ones(named.sum())]), means

        views = np.empty((3, *Y.shape), dtype=np.float32)
        views[2] = (vectors - centre) @ self.names.T
        for fold in track(range(examples.n_folds), "Models of meaning"):
            coefficients, rates, means = fit(fold)
            held = np.flatnonzero(examples.folds == fold)
            for rows in (held[part] for part in row_chunks(len(held), 1024)):
                views[0, rows] = self._kernel(vectors[rows]) @ coefficients + rates
                views[1, rows] = (vectors[rows] - centre) @ means.T
        self._whole = *fit(None), centre
        return views * follows_labels(views[1], Y, _LEAST_SIGNAL)

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Merge the views with the views x labels weights `mix`."""
        coefficients, rates, means, centre = vars(self).pop("_whole")
        weights = means.T * mix[1] + self.names.T * mix[2]
        self.intercepts_ = (rates * mix[0] - centre @ weights).astype(np.float32)
        if not self.gamma_:
            weights += self._directions.T @ coefficients * mix[0]
            self.landmarks_, coefficients = self.landmarks_[:0].copy(), coefficients[:0]
            del self._directions
        self.coefficients_, self.mix_ = coefficients.astype(np.float16), mix[0]
        self.weights_ = weights.astype(np.float32)

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        assert inputs.vectors is not None
        linear = inputs.vectors @ self.weights_ + self.intercepts_
        if not self.gamma_:
            return linear
        return self._kernel(inputs.vectors) @ self._mixed_coefficients + linear

    @cached_property
    def _directions(self) -> np.ndarray:
        return normalize(self.landmarks_.astype(np.float32))

    @cached_property
    def _mixed_coefficients(self) -> np.ndarray:
        return self.coefficients_ * self.mix_.astype(np.float32)

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        values = vectors @ self._directions.T
        if not self.gamma_:
            return values
        values -= 1  # between vectors of length 1, d^2 is 2 - 2 cosine
        values *= 2 * self.gamma_
        return np.exp(values, out=values)


def label_means(
    vectors: np.ndarray, Y: np.ndarray, weights: np.ndarray, names: np.ndarray
) -> np.ndarray:
    """Return, for each label, the direction from all rows' mean to that of its rows and name."""
    positives, centre = Y.T * weights, vectors.mean(axis=0)
    counts = positives.sum(axis=1) + names.any(axis=1)
    return normalize(positives @ vectors + names - counts[:, None] * centre).astype(np.float32)


def follows_labels(scores: np.ndarray, Y: np.ndarray, errors: float) -> bool:
    """Tell whether rows x labels scores are higher on a label's rows, by some standard errors."""
    products = ((scores - scores.mean(axis=0)) * (Y - Y.mean(axis=0, dtype=np.float32))).sum(axis=1)
    return bool(products.sum() > errors * np.linalg.norm(products - products.mean()))


def _ridge(gram: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the landmarks' coefficients and the labels' rates; a weight of 0 leaves a row out."""
    seen = np.flatnonzero(weights)
    rates = (weights @ Y / max(weights.sum(), 1e-9)).astype(np.float32)
    system = gram[np.ix_(seen, seen)]
    # Single precision needs the floor, where rows repeat and weigh much.
    system[np.diag_indices(len(seen))] += (_RIDGE / weights[seen]).clip(0.02, 1e6)
    factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
    coefficients = np.zeros(Y.shape, dtype=np.float32)
    coefficients[seen] = linalg.cho_solve(factor, Y[seen] - rates, check_finite=False)
    return coefficients, rates
