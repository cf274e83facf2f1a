"""The metrics that `AutoMetric` tries, each learned on one fold's training rows."""

import numpy as np

from kinlearn.data.folds import sample_rows
from kinlearn.metric.bagging import MEMBER_RIDGE, bag, usual_sizes
from kinlearn.metric.factors import blend, factorise, truncate
from kinlearn.metric.refine import Sample, Schedule, refine
from kinlearn.metric.solver import class_problem, solve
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
    # Few rows are soon overfitted; many can take more and longer steps.
    schedule = Schedule(
        steps=int(np.clip(n_rows / 25, 60, 200)),
        sample=int(np.clip(n_rows / 6, 256, 1024)),
        rate=float(np.clip(n_rows / 20_000, 0.05, 0.1)),
    )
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


def _sampled_mmc(examples: Sample, rng: np.random.Generator) -> np.ndarray:
    sample = examples.take(sample_rows(examples.Y, _MMC_ROWS, rng))
    classes, members = memberships(sample.Y)
    n_rows, width = sample.rows.shape
    ridge = max(MEMBER_RIDGE, (width / n_rows) ** 2)
    problem = class_problem(sample.rows[members][None].astype(np.float64), classes[None], ridge)
    return solve(problem, diagonal=False, tol=0.03, max_iter=50).factor
