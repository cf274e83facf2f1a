"""The metrics that `AutoMetric` tries, each learned on one fold's training rows."""

import numpy as np

from kinlearn.data.folds import sample_rows
from kinlearn.metric.bagging import MEMBER_RIDGE, bag, usual_sizes
from kinlearn.metric.factors import blend, factorise, truncate
from kinlearn.metric.refine import Sample, Schedule, refine
from kinlearn.metric.solver import class_problem, solve
from kinlearn.metric.space import MOST_DIRECTIONS, reduce_rows
from kinlearn.metric.targets import memberships

FAMILIES = ("column weights", "bagged MMC", "MMC", "Euclidean")  # the slowest first
MAX_RANK = 64  # of one refinement
_MMC_ROWS = 1000


def learn_family(
    family: str, examples: Sample, euclidean: np.ndarray, rank: int | None, seed: int
) -> dict[str, np.ndarray]:
    """Return a family's first metric and its refinement, by name.

    `euclidean` holds the column weights of the better plain distance, raw or standardised.
    """
    rng = np.random.default_rng(seed)
    rows, (n_rows, width) = examples.rows, examples.rows.shape
    if width > MOST_DIRECTIONS and family != "column weights":  # MMC's work grows as width cubed
        return _learn_reduced(family, examples, euclidean, rank, seed)
    schedule = _schedule(n_rows)
    found, start = {}, euclidean
    if family == "column weights":
        brief = schedule._replace(steps=min(schedule.steps, 80))
        found[family] = start = refine(examples, np.ones(width), brief, rng)
    elif family == "bagged MMC":
        matrix = bag(rows.astype(np.float64), examples.Y, usual_sizes(width), rng)[0]
        found[family] = start = factorise(matrix)
    elif family == "MMC":
        found[family] = _sampled_mmc(examples, rng)
        # MMC's few directions leave a refinement no room to find others.
        start = blend([found[family]] * 3 + [np.ones(width)], rows)
    start = truncate(start, rows, rank or MAX_RANK)
    return found | {f"refined {family}": refine(examples, start, schedule, rng)}


def polish(
    examples: Sample, factor: np.ndarray, rank: int | None, rng: np.random.Generator
) -> np.ndarray:
    """Refine the chosen metric further, in short steps over all rows."""
    n_rows = len(examples.rows)
    if factor.ndim == 2:
        factor = truncate(factor, examples.rows, rank or MAX_RANK)
    schedule = Schedule(min(n_rows // 15, 800), int(np.clip(n_rows / 5, 256, 4096)), 0.03)
    return refine(examples, factor, schedule, rng)


def _learn_reduced(
    family: str, examples: Sample, euclidean: np.ndarray, rank: int | None, seed: int
) -> dict[str, np.ndarray]:
    reduced, basis = reduce_rows(examples.rows * euclidean.astype(np.float32), seed)
    found = learn_family(family, examples._replace(rows=reduced), np.ones(len(basis)), rank, seed)
    found = {name: factor @ basis * euclidean for name, factor in found.items()}
    if family == "MMC" and len(reduced) > 2 * len(basis):  # one may find what was cut off
        rng = np.random.default_rng(seed)
        found["refined MMC"] = refine(examples, found["refined MMC"], _schedule(len(reduced)), rng)
    return found


def _schedule(n_rows: int) -> Schedule:
    """Few rows are soon overfitted; many can take more and longer steps."""
    return Schedule(
        steps=int(np.clip(n_rows / 25, 60, 200)),
        sample=int(np.clip(n_rows / 6, 256, 1024)),
        rate=float(np.clip(n_rows / 20_000, 0.05, 0.1)),
    )


def _sampled_mmc(examples: Sample, rng: np.random.Generator) -> np.ndarray:
    sample = examples.take(sample_rows(examples.Y, _MMC_ROWS, rng))
    classes, members = memberships(sample.Y)
    n_rows, width = sample.rows.shape
    ridge = max(MEMBER_RIDGE, (width / n_rows) ** 2)
    problem = class_problem(sample.rows[members][None].astype(np.float64), classes[None], ridge)
    return solve(problem, diagonal=False, tol=0.03, max_iter=50).factor
