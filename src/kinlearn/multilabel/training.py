"""Training a branched network: batches, held-out loss and when to stop."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.progress import track
from kinlearn.multilabel.engines import Engine, NumpyEngine
from kinlearn.multilabel.learners.losses import log_losses, usual_logits
from kinlearn.multilabel.network import BranchedNetwork
from kinlearn.multilabel.rows import TrainingRows
from kinlearn.multilabel.stack import Stack

_MOST_CHECKED_ROWS = 5000
_LEAST_GAIN = 5e-4  # a smaller relative fall in the held-out loss is no progress


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    learning_rate: float
    weight_decay: float
    batch_size: int
    max_rounds: int
    patience: int  # rounds without a better held-out loss
    round_steps: tuple[int, int]  # a round is an epoch, held within these numbers of steps


STACKED = Schedule(1e-2, 0.4, 512, max_rounds=20, patience=2, round_steps=(12, 50))
PLAIN = Schedule(1e-2, 0.3, 128, max_rounds=60, patience=3, round_steps=(4, 400))
PER_LABEL = Schedule(1e-2, 0.01, 64, max_rounds=200, patience=2, round_steps=(20, 40))


class Outcome(NamedTuple):
    """What training measured."""

    rows: np.ndarray  # the held-out rows
    logits: np.ndarray  # their logits, each from the copy that did not train on it
    history: dict[str, list[float]]  # "train" and "held_out" loss by round


def train(
    network: BranchedNetwork,
    examples: TrainingRows,
    schedule: Schedule,
    device: str,
    seed: int,
    base: Stack | None = None,
    finish: bool = True,
) -> Outcome:
    """Train `network` in place on `examples.X`; copy k holds out fold k for early stopping.

    With a `base`, `examples.X` holds its logits. To `finish` is to end with a gentle pass over all
    rows, the held-out ones too.
    """
    if base is None and finish:
        # Or the hidden layers would spend their first rounds on how rare each label is.
        rows = examples.Y, np.ones(len(examples.Y)), examples.exclusive
        network.weights_["b_out"][:] = usual_logits(*rows)
    running: AbstractContextManager[Engine]
    if base is not None and device in ("auto", "cpu"):  # small: done before PyTorch is imported
        running = nullcontext(NumpyEngine(network, schedule.weight_decay))
    else:
        from kinlearn.multilabel.torch_engine import torch_engine

        running = torch_engine(network, schedule.weight_decay, device)
    with running as engine, np.errstate(all="ignore"):  # divergence gets an error of its own
        return _train(network, _Trainer(engine, network, examples, base, schedule, seed), finish)


def _train(network: BranchedNetwork, trainer: "_Trainer", finish: bool) -> Outcome:
    examples, schedule, engine = trainer.examples, trainer.schedule, trainer.engine
    held_out = np.flatnonzero(examples.folds < network.n_copies_)
    checked = np.sort(trainer.rng.permutation(held_out)[:_MOST_CHECKED_ROWS])
    steps = int(np.clip(len(examples.Y) / schedule.batch_size, *schedule.round_steps))
    history: dict[str, list[float]] = {"train": [], "held_out": []}
    best, best_round, best_loss = engine.snapshot(), -1, trainer.held_out_loss(checked)
    rate = schedule.learning_rate
    # With scant rows the base models are better left as they are.
    n_rounds = 0 if examples.scant and trainer.base else schedule.max_rounds
    for round_number in track(range(n_rounds), "Network" if finish else None):
        history["train"].append(trainer.run(steps, rate, hold_out=True))
        history["held_out"].append(loss := trainer.held_out_loss(checked))
        if not np.isfinite([loss, history["train"][-1]]).all():
            raise InputError(
                f"Training diverged in round {round_number + 1}: the loss is no longer finite. "
                f"Lower learning_rate (now {schedule.learning_rate:g})."
            )
        if loss < best_loss * (1 - _LEAST_GAIN):
            best, best_round, best_loss = engine.snapshot(), round_number, loss
        elif round_number - best_round >= schedule.patience:
            break
        else:
            rate /= 2
    engine.restore(best)
    outcome = Outcome(held_out, trainer.held_out_logits(held_out), history)
    if finish and network.n_copies_ == 1:  # several copies have seen every row between them
        epoch = -(-len(examples.Y) // schedule.batch_size)
        trainer.run(epoch, schedule.learning_rate / 10, hold_out=False)
    network.weights_ = engine.snapshot()
    return outcome


class _Trainer:
    def __init__(
        self,
        engine: Engine,
        network: BranchedNetwork,
        examples: TrainingRows,
        base: Stack | None,
        schedule: Schedule,
        seed: int,
    ) -> None:
        self.engine, self.examples, self.base, self.schedule = engine, examples, base, schedule
        self.rng = np.random.default_rng(seed)
        self.copies = np.arange(network.n_copies_)[:, None]
        self.queue = np.empty(0, dtype=int)

    def run(self, steps: int, rate: float, hold_out: bool) -> float:
        """Take some steps; return their mean loss."""
        if not hold_out:
            self.queue = self.queue[:0]
        total = 0.0
        for _ in range(steps):
            if not len(self.queue):
                self.queue = self.rng.permutation(len(self.examples.Y))
            # Equal batches: a last one of a few rows would take a full, noisy step.
            size = len(self.queue) // -(-len(self.queue) // self.schedule.batch_size)
            rows, self.queue = self.queue[:size], self.queue[size:]
            seen = (self.examples.folds[rows] != self.copies) | (not hold_out)
            loss, slopes = self._loss(self._logits(rows), rows, self.examples.weights[rows] * seen)
            self.engine.descend(slopes, rate)
            total += loss
        return total / steps

    def held_out_logits(self, rows: np.ndarray) -> np.ndarray:
        """Return rows x labels logits, each from the copy that holds the row out."""

        def own(part: np.ndarray) -> np.ndarray:
            return self._logits(part)[self.examples.folds[part], :, np.arange(len(part))]

        parts = [(rows[part],) for part in row_chunks(len(rows), 512)]
        return np.vstack(run_parallel(own, parts, None if self.base else 1, local=True))

    def held_out_loss(self, rows: np.ndarray) -> float:
        weights = self.examples.weights[None, rows]
        return self._loss(self.held_out_logits(rows).T[None], rows, weights)[0]

    def _logits(self, rows: np.ndarray) -> np.ndarray:
        X = self.examples.X[rows]
        return self.engine.logits(*(self.base.network_inputs(X) if self.base else (X, None)))

    def _loss(
        self, logits: np.ndarray, rows: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Cross-entropy as a weighted mean over copies x rows, and its slope in each logit."""
        truth = self.examples.Y[rows].T.astype(np.float32, order="C")[:, None]
        losses, slopes = log_losses(logits.swapaxes(0, 1), truth, self.examples.exclusive)
        shares = weights / max(weights.sum(), 1e-9)
        return float((losses * shares).sum()), (slopes * shares).swapaxes(0, 1)
