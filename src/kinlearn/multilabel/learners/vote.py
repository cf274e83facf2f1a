"""The vote of a row's neighbours, under a distance learned inside each fold."""

import numpy as np
from scipy import sparse

from kinlearn.core.parallel import run_parallel
from kinlearn.core.state import Stateful
from kinlearn.metric.factors import project
from kinlearn.metric.neighbors import NeighborIndex, vote
from kinlearn.metric.references import References
from kinlearn.metric.voting import MOST_NEIGHBORS, neighbor_weights
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.rows import TrainingRows
from kinlearn.multilabel.table_metric import TableMetric

_POWERS = (16, 6, 0)  # one view each, from a few of the nearest deciding to all voting alike
_DOUBT = 0.02  # votes spread over all labels, so that none is ruled out


class NeighborVote(Stateful):
    """The logarithm of each label's share of the vote. The mix chooses how local the vote is."""

    _tag = "vote"
    _saved = ("metric_", "references_", "weights_", "n_neighbors_", "powers_", "floors_", "mix_")

    def __init__(self, exclusive: bool) -> None:
        self.exclusive = exclusive

    def cross_fit(self, examples: TrainingRows, seed: int, n_jobs: int | None) -> np.ndarray:
        """Return views x rows x labels scores; no voter and no distance has seen a row's fold."""
        self.metric_, source = TableMetric(), examples.source
        factors = self.metric_.cross_fit(examples, seed, n_jobs)
        points = self.metric_.transform(source.features)
        self.references_ = References(points, source.places, sparse.csr_array(examples.Y))
        self.weights_, self.powers_ = examples.weights, list(_POWERS)
        n_voters = len(points) - np.bincount(examples.folds).max()
        self.n_neighbors_ = int(np.clip(n_voters // 2, 1, MOST_NEIGHBORS))
        self.floors_ = self._floors(examples.Y)
        tasks = [(examples, examples.folds == fold, factor) for fold, factor in enumerate(factors)]
        found = run_parallel(self._score_fold, tasks, n_jobs, "Neighbours", local=True)
        views = np.empty((len(_POWERS), *examples.Y.shape), dtype=np.float32)
        for (_, own, _), scores in zip(tasks, found, strict=True):
            views[:, own] = scores
        return views

    def finish(
        self, examples: TrainingRows, mix: np.ndarray, seed: int, n_jobs: int | None
    ) -> None:
        """Keep the views x labels weights `mix`. Every row votes from now on."""
        self.mix_ = mix

    def scores(self, inputs: Inputs) -> np.ndarray:
        """Return rows x labels scores."""
        points = self.metric_.transform(inputs.features)
        views = self._views(*self.references_.nearest(points, self.n_neighbors_, 1), self.floors_)
        return np.einsum("vrl,vl->rl", views, self.mix_)

    def _score_fold(
        self, examples: TrainingRows, own: np.ndarray, factor: np.ndarray
    ) -> np.ndarray:
        points, voters = project(examples.Z, factor).astype(np.float32), np.flatnonzero(~own)
        distances, found = NeighborIndex(points[voters]).query(points[own], self.n_neighbors_)
        return self._views(distances, voters[found], self._floors(examples.Y[voters]))

    def _floors(self, Y: np.ndarray) -> np.ndarray:
        return _DOUBT * (Y.mean(axis=0) + 1 / max(Y.shape[1], 2)) / 2

    def _views(self, distances: np.ndarray, found: np.ndarray, floors: np.ndarray) -> np.ndarray:
        labels, weights = self.references_.labels, self.weights_[found]
        shares = np.array(
            [vote(found, weights * neighbor_weights(distances, p), labels) for p in self.powers_],
            dtype=np.float32,
        )
        return np.log((shares + floors) / (1 if self.exclusive else 1 - shares + _DOUBT))
