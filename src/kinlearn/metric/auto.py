"""The metric that does best on held-out rows."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from kinlearn.core.parallel import run_parallel
from kinlearn.data.folds import N_FOLDS, sample_rows
from kinlearn.features.training import Training
from kinlearn.metric.candidates import FAMILIES, learn_family, polish
from kinlearn.metric.factors import as_matrix, blend, truncate
from kinlearn.metric.importance import column_importances
from kinlearn.metric.linear import LinearMetric
from kinlearn.metric.refine import Sample
from kinlearn.metric.selection import HeldOut, row_weights
from kinlearn.metric.space import MAX_COLUMNS, MOST_DIRECTIONS, Space
from kinlearn.metric.tails import Curves, apply_curves, find_curves
from kinlearn.metric.targets import read_target
from kinlearn.metric.voting import MOST_NEIGHBORS

_MAX_ROWS = 50_000  # more would hardly change the metric
_BLEND = "refined blend"


class AutoMetric(LinearMetric):
    """Learn several metrics, and keep the one with the least 3-NN error on held-out rows.

    The candidates are raw and standardised Euclidean distance, learned column weights, MMC and
    bagged MMC; their refinements by a soft nearest-neighbour loss; and the mean of the
    refinements, which is kept unless another is better by more than a standard error.

    Parameters
    ----------
    n_components : int or float, optional
        Learn a metric of this many directions. A share below 1 keeps the leading directions that
        hold that much of the spectrum.
    soften_tails : bool, default=False
        First pass each heavy-tailed column through a curve that makes it about normal, unless
        that harms the held-out error. The metric is then linear in the curved columns, not in
        the input. `MetricKNN` does this by default.
    scoring : {"auto", "accuracy", "balanced_accuracy"}, default="auto"
        What the error is one minus. "auto" is balanced accuracy for skewed classes.
    text_columns : list of str, optional
        A frame's columns of free text; inferred by default.
    n_jobs : int, optional
        Workers; all cores by default. The result does not depend on it.
    random_state : int or RandomState, optional

    Attributes
    ----------
    chosen_ : str
        The name of the candidate kept.
    candidate_errors_ : dict
        Each candidate's held-out error; empty if there were too few rows to hold any out.
    curves_ : dict
        The knots of each softened column, by feature number.
    held_out_neighbors_ : (rows, distances, neighbours) or None
        The held-out rows' nearest other rows, under the chosen candidate as it was learned without
        them. It is not saved with the model.
    components_, spectrum_, feature_importances_
        See `LinearMetric`.
    """

    _tag = "auto-metric"
    _saved = (*LinearMetric._saved, "chosen_", "candidate_errors_", "curves_")

    def __init__(
        self,
        n_components: float | None = None,
        *,
        soften_tails: bool = False,
        scoring: str = "auto",
        text_columns: Sequence[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.soften_tails = soften_tails
        self.scoring = scoring
        self.text_columns = text_columns
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _learn(self, training: Training, rng: np.random.Generator) -> None:
        kept = sample_rows(training.Y, _MAX_ROWS, rng)
        features, Y = training.features[kept], read_target(training.Y[kept])
        folds = training.folds.take(kept)
        held_out, groups = HeldOut(Y, folds, self.scoring), folds.units
        self.curves_: Curves = {}
        self.chosen_, self.held_out_neighbors_ = "standardised Euclidean", None
        self.candidate_errors_: dict[str, float] = {}
        space = Space(features, self.columns_, rng)
        if not held_out.folds:
            self._finish_fit(space, self._cut(np.ones(space.rows.shape[1]), space.rows))
            return
        if self.soften_tails and isinstance(features, np.ndarray):
            space = self._soften(features, space, held_out, rng)
        # The root halves the balancing: rare rows matter more, but must not be memorised.
        weights = np.sqrt(row_weights(Y, self.scoring), dtype=np.float32)
        examples = Sample(space.rows.astype(np.float32), Y, groups.astype(np.int32), weights)
        factors = self._choose(space, examples, held_out, rng)
        rows, distances, found = held_out.neighbors(space.rows, factors, MOST_NEIGHBORS)
        self.held_out_neighbors_ = kept[rows], distances, kept[found]
        # The folds' mean is more accurate than a refit, if there are enough folds to cover
        # every row alike.
        factor = blend(factors, space.rows)
        if factor.ndim == 2:
            factor = truncate(factor, space.rows, max(MOST_DIRECTIONS, self._rank or 0))
        learned = self.chosen_.startswith(("refined", "column"))
        if learned and (len(factors) < N_FOLDS or self._rank):
            factor = polish(examples, factor, self._rank, rng)
        self._finish_fit(space, factor)
        maps = (space.to_features(as_matrix(own)) for own in factors)
        shares = column_importances(self._curved(features), self.columns_, Y, held_out.folds, maps)
        if shares.any():
            self.feature_importances_ = shares

    def _curved(self, features: Any) -> Any:
        if self.curves_ and not isinstance(features, np.ndarray):
            features = features.toarray()
        return apply_curves(features, self.curves_)

    def _cut(self, factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return truncate(factor, rows, self._rank) if self._rank else factor

    def _soften(
        self, features: np.ndarray, space: Space, held_out: HeldOut, rng: np.random.Generator
    ) -> Space:
        """Set `curves_` unless they clearly harm the held-out error; return the space to use."""
        curves = find_curves(features[:, : self.columns_.n_numbers_])
        if not curves or features.shape[1] > MAX_COLUMNS:
            return space
        softened = Space(apply_curves(features, curves), self.columns_, rng)
        ones = [np.ones(features.shape[1])] * len(held_out.folds)
        losses = {either: held_out.losses(either.rows, ones) for either in (space, softened)}
        space = held_out.choose(losses, softened)
        self.curves_ = curves if space is softened else {}
        return space

    def _choose(
        self, space: Space, examples: Sample, held_out: HeldOut, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Score every candidate, and return the chosen one as learned on each fold."""
        rows, n_folds = space.rows, len(held_out.folds)
        plain = {"standardised Euclidean": np.ones(rows.shape[1])}
        if space.basis is None:
            raw = 1 / np.where(space.weights > 0, space.weights, np.inf)
            plain["raw Euclidean"] = blend([raw], rows)
        factors = {name: [self._cut(weights, rows)] * n_folds for name, weights in plain.items()}
        losses = {name: held_out.losses(rows, factors[name]) for name in plain}
        euclidean = plain[min(plain, key=lambda name: held_out.error(losses[name]))]

        training = [examples.take(train) for train, _ in held_out.folds]
        tasks = [
            (family, part, euclidean, self._rank, int(rng.integers(2**31)))
            for family, part in product(FAMILIES, training)
        ]
        for found in run_parallel(learn_family, tasks, self.n_jobs, "Learning metrics"):
            for name, factor in found.items():
                factors.setdefault(name, []).append(self._cut(factor, rows))
        refined = zip(*(factors[f"refined {family}"] for family in FAMILIES), strict=True)
        factors[_BLEND] = [self._cut(blend(parts, rows), rows) for parts in refined]

        names = [name for name in factors if name not in plain]
        scorings = [(rows, factors[name]) for name in names]
        scores = run_parallel(held_out.losses, scorings, self.n_jobs, local=True)
        losses.update(zip(names, scores, strict=True))
        self.candidate_errors_ = {name: held_out.error(losses[name]) for name in factors}
        self.chosen_ = held_out.choose(losses, _BLEND)
        return factors[self.chosen_]
