"""How much work each `effort` spends on the encoder. Work is counted, so no clock plays a part.

Budgets are in floating-point operations, of which two laptop cores do about 8e10 a second.
"""

from typing import NamedTuple

import numpy as np

from kinlearn.features.encoder.source import ENGLISH, MULTILINGUAL
from kinlearn.multilabel.rows import TrainingRows

EFFORTS = ("auto", "fast", "best")
AUTO_TOKENS = {ENGLISH: 250_000, MULTILINGUAL: 125_000}  # about half a minute of encoding
LARGE_ENCODER_TOKENS = 50_000  # with no more, "best" can tune an encoder that is 8 times the work
_CACHE_BYTES = 800_000_000  # for the token states that tuning reads
_MOST_HELD_OUT = 2500
_FEWEST_STEPS = 40
_FINISH = 0.25  # a last run that carries on from the copies, as a share of a whole one
_FEWEST_TO_AVERAGE = 3


class Budget(NamedTuple):
    """What an effort may spend on tuning."""

    work: float  # for the one copy that is always tuned, and the finish
    spare: float  # more copies hold out more folds, as long as all the work stays within this
    epochs: tuple[float, float]  # fewer do not pay, and more add nothing


BUDGETS = {"auto": Budget(5e12, 2.2e12, (3, 5)), "best": Budget(27e12, 15e12, (0, 6))}


class TuningPlan(NamedTuple):
    """How to tune the top layers."""

    rows: np.ndarray  # those whose token states are kept
    held_out: list[np.ndarray]  # for each copy, the rows that it does not see
    epochs: float
    finish: float | None  # epochs on every row after the copies; None is a whole run afresh
    batch_rows: int


def plan_tuning(
    effort: str, examples: TrainingRows, lengths: np.ndarray, n_weights: int, width: int
) -> TuningPlan | None:
    """Plan for texts of `lengths` tokens and top layers of `n_weights`; None if it cannot pay."""
    budget, folds = BUDGETS[effort], examples.source.folds
    token_work = 6 * n_weights  # a product forwards and two backwards
    most_tokens = min(_CACHE_BYTES / (2 * width), BUDGETS["best"].work / token_work)
    rows = np.flatnonzero(lengths.cumsum() <= most_tokens)  # the rows come shuffled
    epoch = token_work * float(lengths[rows].sum())
    affordable = budget.work / (epoch * (0.8 + _FINISH))
    # Hundreds of classes with a row or two each are things to match, which the vectors do as well.
    matching = examples.Y.shape[1] > 100 and examples.Y.sum() < 3 * examples.Y.shape[1]
    if affordable < budget.epochs[0] or (matching and examples.exclusive and effort == "auto"):
        return None
    few = len(rows) < (300 if examples.exclusive else 3000)
    batch_rows = 16 if few else 32 if len(rows) < 20_000 else 64
    wanted = max(budget.epochs[1], min(_FEWEST_STEPS * batch_rows / len(rows), 15))
    epochs = min(wanted, affordable)
    n_copies = int((budget.spare / (epoch * epochs) - _FINISH) / 0.8)
    n_copies = min(n_copies, folds.n_scored) if n_copies >= _FEWEST_TO_AVERAGE else 1
    afresh = n_copies == 1 and 1.8 * epoch * epochs <= budget.work
    held_out = [np.flatnonzero(folds.numbers == fold) for fold in range(n_copies)]
    if (
        n_copies == 1 < folds.n_scored
    ):  # large data can spare a part of the fold; related rows stay together
        units = folds.units[held_out[0]]
        held_out = [held_out[0][np.isin(units, units[:_MOST_HELD_OUT])]]
    return TuningPlan(rows, held_out, epochs, None if afresh else _FINISH * epochs, batch_rows)
