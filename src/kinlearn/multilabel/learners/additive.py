"""Additive models: logistic regression on one smooth curve per column."""

from typing import Any

import numpy as np
import scipy
from scipy import sparse

from kinlearn.core.parallel import row_chunks
from kinlearn.core.progress import track
from kinlearn.core.state import Stateful
from kinlearn.features.ranks import wide_categories
from kinlearn.multilabel.learners.losses import log_losses, usual_logits
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.rows import TrainingRows

_EDGES = np.array([-2.5, -1.15, -0.67, -0.32, 0, 0.32, 0.67, 1.15, 2.5], dtype=np.float32)
_RAMP_HEIGHT = 0.5  # a lower ramp is penalised more, so that a curve bends only with evidence
_MOST_CURVES = 100  # more columns than this are fitted as straight lines
_RIDGES = (30.0, 3.0)  # one view each
_WIDE_RIDGE = 3.0  # of one more view, which also weighs every value of the wide categories
_STEPS = 50
_WORK = 6e7  # rows x labels x (terms + 200) in one step


class AdditiveModels(Stateful):
    """The mean of the folds' models. A curve is a line plus a ramp for each eighth of the rows."""

    _tag = "additive"
    _saved = ("ranks_", "curved_", "wide_", "weights_", "intercepts_")

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels logits, each from models that did not see the row."""
        self.ranks_, features = examples.ranks, examples.source.features
        graded = np.flatnonzero(self.ranks_.graded_)
        self.curved_ = graded if len(graded) <= _MOST_CURVES else graded[:0]
        blocks = wide_categories(examples.source.columns)
        self.wide_ = np.array([at for block in blocks for at in range(*block)], dtype=int)
        (n_rows, n_labels), n_folds = examples.Y.shape, examples.n_folds
        width = examples.Z.shape[1] + len(self.curved_) * (len(_EDGES) - 1)
        used = slice(max(2000, int(_WORK / n_labels / (width + 200))))  # the rows are shuffled
        terms, values = self._terms(examples.Z[used], features[used])
        weights = np.stack([examples.outside(fold)[used] for fold in range(n_folds)])
        problem = _Problem(terms, examples.Y[used], weights, examples.exclusive)
        fits = [(ridge, values * 0) for ridge in _RIDGES] + [(_WIDE_RIDGE, values)] * bool(blocks)
        self._solved = np.stack([problem.solve(*fit) for fit in track(fits, "Additive models")])

        views = np.empty((len(fits), n_rows, n_labels), dtype=np.float32)
        for fold in range(n_folds):
            members = np.flatnonzero(examples.folds == fold)
            for rows in (members[part] for part in row_chunks(len(members), 4096)):
                own = self._terms(examples.Z[rows], features[rows])
                for view, solved in enumerate(self._solved[:, :, fold]):
                    views[view, rows] = _logits(*own, solved[:, 1:].T) + solved[:, 0]
        return views

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Merge the folds, and the views with the views x labels weights `mix`."""
        merged = np.einsum("vlt,vl->tl", self._solved.mean(axis=2), mix)
        self.intercepts_, self.weights_ = merged[0], np.ascontiguousarray(merged[1:])
        del self._solved

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        terms = self._terms(self.ranks_.transform(inputs.features), inputs.features)
        return _logits(*terms, self.weights_) + self.intercepts_

    def _terms(self, Z: np.ndarray, features: Any) -> tuple[np.ndarray, Any]:
        """Return the dense terms, and the wide categories' values."""
        ramps = ((Z[:, self.curved_, None] - _EDGES[:-1]) / np.diff(_EDGES)).clip(0, 1)
        ramps -= np.linspace(15 / 16, 1 / 16, len(_EDGES) - 1, dtype=np.float32)  # their means
        terms = np.hstack([Z, ramps.reshape(len(Z), -1) * np.float32(_RAMP_HEIGHT)])
        if not len(self.wide_):
            return terms, terms[:, :0]
        return terms, sparse.csr_array(features[:, self.wide_], dtype=np.float32)


def _logits(terms: np.ndarray, values: Any, weights: np.ndarray) -> np.ndarray:
    return terms @ weights[: terms.shape[1]] + values @ weights[terms.shape[1] :]


class _Problem:
    """Every fold's regression at once, so that a step reads the rows once for all of them."""

    def __init__(self, terms: np.ndarray, Y: np.ndarray, weights: np.ndarray, exclusive: bool):
        self.terms, self.weights, self.exclusive = terms, weights, exclusive
        self.Y = np.ascontiguousarray(Y.T, dtype=np.float32)[:, None]
        self.usual = np.stack([usual_logits(Y, own, exclusive) for own in weights], axis=1)
        self.last: np.ndarray | None = None

    def solve(self, ridge: float, values: Any) -> np.ndarray:
        """Return labels x folds x (1 + terms + values) weights, starting from the last ones."""
        terms, width = self.terms, self.terms.shape[1]
        shape = self.usual.size, 1 + width + values.shape[1]
        # Steps are taken in units of each weight's curvature, or the rare values would lag.
        squares = np.r_[len(terms), np.einsum("ij,ij->j", terms, terms), values.sum(axis=0)]
        ridges = np.r_[1, np.full(shape[1] - 1, ridge)].astype(np.float32)
        units = ((squares / 10 + ridges) ** -0.5).astype(np.float32)

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            W = flat.reshape(shape).astype(np.float32) * units
            logits = W[:, 1 : 1 + width] @ terms.T + W[:, :1] + self.usual.reshape(-1, 1)
            if values.shape[1]:
                logits += W[:, 1 + width :] @ values.T
            losses, slopes = log_losses(
                logits.reshape(*self.usual.shape, -1), self.Y, self.exclusive
            )
            slopes = (slopes * self.weights).reshape(len(W), -1)
            gradient = np.c_[slopes.sum(axis=1), slopes @ terms, slopes @ values] + ridges * W
            value = (losses * self.weights).sum(dtype=float) + (ridges * W * W).sum(dtype=float) / 2
            return value, (gradient * units).ravel().astype(float)

        start = np.zeros(shape) if self.last is None else self.last / units
        options = {"maxiter": _STEPS, "ftol": 1e-5}
        fitted = scipy.optimize.minimize(
            loss, start.ravel(), jac=True, method="L-BFGS-B", options=options
        ).x
        self.last = (fitted.reshape(shape) * units).astype(np.float32)
        solved = self.last.reshape(*self.usual.shape, -1).copy()
        solved[:, :, 0] += self.usual
        return solved
