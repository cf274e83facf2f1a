"""Bagged MMC: the mean of many MMC metrics, each from a few rows and columns."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from kinlearn.core.memory import require_memory
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.data.folds import Folds
from kinlearn.features.training import Training
from kinlearn.metric.factors import factorise
from kinlearn.metric.linear import LinearMetric
from kinlearn.metric.references import require_count
from kinlearn.metric.selection import HeldOut
from kinlearn.metric.solver import class_problem, solve_small
from kinlearn.metric.space import Space
from kinlearn.metric.targets import memberships, read_target

MEMBER_RIDGE = 1e-2  # without it, one near-singular member can outweigh all the others
_TASK_WORK = 25_000_000  # rows x rows x columns, summed over the members of one task
_MAX_COLUMNS, _MAX_MEMBERS = 48, 2000  # of automatic sizes


class Sizes(NamedTuple):
    """N', d' and b."""

    rows: int
    columns: int
    members: int


class BaggedMMC(LinearMetric):
    """The plain mean of MMC metrics learned on random rows and columns, each padded with zeros.

    Parameters
    ----------
    n_estimators : int or "auto", default="auto"
        Members, b. "auto" doubles them until the held-out error stops falling.
    max_samples : int or "auto", default="auto"
        Rows per member, N', drawn with replacement. "auto" chooses by held-out error.
    max_features : int or "auto", default="auto"
        Columns per member, d', drawn without replacement. "auto" chooses by held-out error.
    n_components : int or float, optional
        Keep this many leading directions, or those that hold this share of the spectrum.
    scoring : {"auto", "accuracy", "balanced_accuracy"}, default="auto"
        What "held-out error" is one minus. "auto" is balanced accuracy for skewed classes.
    text_columns : list of str, optional
        A frame's columns of free text; inferred by default.
    n_jobs : int, optional
        Workers; all cores by default. The result does not depend on it.
    random_state : int or RandomState, optional

    Attributes
    ----------
    n_estimators_, max_samples_, max_features_ : int
        The sizes used.
    candidate_errors_ : dict
        The held-out 3-NN error of each combination of sizes that was tried.
    estimators_samples_, estimators_features_ : ndarray of shape (n_estimators_, ...)
        Each member's rows and features. They are not saved with the model.
    components_, spectrum_, feature_importances_
        See `LinearMetric`.
    """

    _tag = "bagged-mmc"
    _saved = (
        *LinearMetric._saved,
        *("n_estimators_", "max_samples_", "max_features_", "candidate_errors_"),
    )

    def __init__(
        self,
        n_estimators: int | str = "auto",
        max_samples: int | str = "auto",
        max_features: int | str = "auto",
        *,
        n_components: float | None = None,
        scoring: str = "auto",
        text_columns: Sequence[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.n_components = n_components
        self.scoring = scoring
        self.text_columns = text_columns
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _learn(self, training: Training, rng: np.random.Generator) -> None:
        for name in ("n_estimators", "max_samples", "max_features"):
            require_count(name, getattr(self, name), "auto")
        Y, space = read_target(training.Y), Space(training.features, self.columns_, rng)
        sizes = self._choose_sizes(space.rows, Y, training.folds, rng)
        matrix, samples, columns = bag(space.rows, Y, sizes, rng, self.n_jobs, "Solving bags")
        self._finish_fit(space, factorise(matrix))
        self.max_samples_, self.max_features_, self.n_estimators_ = sizes
        self.estimators_samples_, self.estimators_features_ = training.places[samples], columns

    def _choose_sizes(
        self, rows: np.ndarray, Y: np.ndarray, folds: Folds, rng: np.random.Generator
    ) -> Sizes:
        candidates = self._candidates(rows.shape[1])
        self.candidate_errors_: dict[str, float] = {}
        if "auto" not in (self.n_estimators, self.max_samples, self.max_features):
            return candidates[0]
        held_out, seed = HeldOut(Y, folds, self.scoring), int(rng.integers(2**31))
        if not held_out.folds:
            return candidates[0]
        tasks = [(rows, Y, held_out, sizes, seed) for sizes in candidates]
        found = run_parallel(_held_out_losses, tasks, self.n_jobs, "Choosing bag sizes")
        losses = dict(zip(candidates, found, strict=True))
        best = held_out.choose(losses, candidates[0])
        while self.n_estimators == "auto" and best.members < _MAX_MEMBERS:
            fewer, best = best, best._replace(members=2 * best.members)
            losses[best] = _held_out_losses(rows, Y, held_out, best, seed)
            if held_out.error(losses[best]) >= held_out.error(losses[fewer]):
                break
        for sizes, loss in losses.items():
            self.candidate_errors_["{} rows, {} columns, {} bags".format(*sizes)] = held_out.error(
                loss
            )
        return best

    def _candidates(self, width: int) -> list[Sizes]:
        """Return the sizes that the settings leave open, the usual ones first."""
        usual, candidates = usual_sizes(width), []
        widths = [usual.columns, max(1, usual.columns // 2), min(2 * usual.columns, _MAX_COLUMNS)]
        for n_rows, n_columns in product(
            _given_or(self.max_samples, [usual.rows, usual.rows // 2, usual.rows * 2]),
            _given_or(self.max_features, widths),
        ):
            n_columns = min(n_columns, width)
            members = _given_or(self.n_estimators, [_enough_members(width, n_columns)])[0]
            candidates.append(Sizes(max(2, n_rows), n_columns, members))
        return list(dict.fromkeys(candidates))


def usual_sizes(width: int) -> Sizes:
    """Return sizes that serve most data with this many columns."""
    columns = min(width, round(2 * width**0.5), _MAX_COLUMNS // 2)
    return Sizes(100, columns, _enough_members(width, columns))


def bag(
    rows: np.ndarray,
    Y: np.ndarray,
    sizes: Sizes,
    rng: np.random.Generator,
    n_jobs: int | None = 1,
    title: str | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean of the members' metrics, and each member's rows and columns."""
    n_values = sizes.members * (sizes.columns**2 + sizes.rows)
    require_memory(32 * n_values, "Lower n_estimators, max_features or max_samples.")
    classes, members = memberships(Y)
    draws = rng.integers(len(classes), size=(sizes.members, sizes.rows))
    # A bag that drew a single class has no dissimilar pair: redraw one row from the other classes.
    for lonely in np.flatnonzero(np.ptp(classes[draws], axis=1) == 0):
        draws[lonely, 0] = rng.choice(np.flatnonzero(classes != classes[draws[lonely, 0]]))
    draws.sort(axis=1)
    width = rows.shape[1]
    columns = np.argsort(rng.random((sizes.members, width)), axis=1)[:, : sizes.columns].copy()
    samples = members[draws]
    per_task = max(1, _TASK_WORK // (sizes.rows**2 * sizes.columns))
    tasks = [
        (rows, samples[part], classes[draws[part]], columns[part])
        for part in row_chunks(sizes.members, per_task)
    ]
    metrics = np.concatenate(run_parallel(solve_members, tasks, n_jobs, title))
    cells = columns[:, :, None] * width + columns[:, None, :]
    total = np.bincount(cells.ravel(), metrics.ravel(), width * width).reshape(width, width)
    return total / sizes.members, samples, columns


def solve_members(
    rows: np.ndarray, samples: np.ndarray, classes: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return each member's metric over its own columns; `samples` are sorted by class."""
    points = rows.take(samples[:, :, None] * rows.shape[1] + columns[:, None, :])
    return solve_small(class_problem(points, classes, MEMBER_RIDGE))


def _held_out_losses(
    rows: np.ndarray, Y: np.ndarray, held_out: HeldOut, sizes: Sizes, seed: int
) -> np.ndarray:
    rng = np.random.default_rng(seed)
    factors = [factorise(bag(rows[train], Y[train], sizes, rng)[0]) for train, _ in held_out.folds]
    return held_out.losses(rows, factors)


def _enough_members(width: int, columns: int) -> int:
    """Enough to draw each column about 20 times."""
    return max(50, 20 * width // columns)


def _given_or(setting: int | str, choices: list[int]) -> list[int]:
    return choices if setting == "auto" else [int(setting)]
