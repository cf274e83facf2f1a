"""Training a branched network with PyTorch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional
from torch.optim.adamw import adamw

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import row_chunks
from kinlearn.core.progress import track
from kinlearn.multilabel.devices import choose_device, torch_training
from kinlearn.multilabel.network import Backend, BranchedNetwork, forward
from kinlearn.multilabel.rows import TrainingRows

TORCH = Backend(torch.relu, lambda x, index: x.index_select(0, index))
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
    finish: bool = True,
) -> Outcome:
    """Train `network` in place on `examples.X`; copy k holds out fold k for early stopping.

    To `finish` is to end with a gentle pass over all rows, the held-out ones too.
    """
    if examples.shortcuts is None and finish:
        # Or the hidden layers would spend their first rounds on how rare each label is.
        rates = (examples.Y.sum(axis=0) + 0.5) / (len(examples.Y) + 1)
        network.weights_["b_out"][:] = np.log(rates if examples.exclusive else rates / (1 - rates))
    # A stacked network is small: more threads would only let their number change the result.
    with torch_training(None if examples.shortcuts is None else 1):
        trainer = _Trainer(network, examples, schedule, choose_device(device), seed)
        return _train(network, trainer, finish)


def _train(network: BranchedNetwork, trainer: "_Trainer", finish: bool) -> Outcome:
    examples, schedule = trainer.examples, trainer.schedule
    held_out = np.flatnonzero(examples.folds < network.n_copies_)
    checked = np.sort(trainer.rng.permutation(held_out)[:_MOST_CHECKED_ROWS])
    steps = int(np.clip(len(examples.Y) / schedule.batch_size, *schedule.round_steps))
    history: dict[str, list[float]] = {"train": [], "held_out": []}
    best, best_round, best_loss = trainer.snapshot(), -1, trainer.held_out_loss(checked)
    rate = schedule.learning_rate
    # With scant rows the base models are better left as they are.
    n_rounds = 0 if examples.scant and examples.shortcuts is not None else schedule.max_rounds
    for round_number in track(range(n_rounds), "Network" if finish else None):
        history["train"].append(trainer.run(steps, rate, hold_out=True))
        history["held_out"].append(loss := trainer.held_out_loss(checked))
        if not np.isfinite([loss, history["train"][-1]]).all():
            raise InputError(
                f"Training diverged in round {round_number + 1}: the loss is no longer finite. "
                f"Lower learning_rate (now {schedule.learning_rate:g})."
            )
        if loss < best_loss * (1 - _LEAST_GAIN):
            best, best_round, best_loss = trainer.snapshot(), round_number, loss
        elif round_number - best_round >= schedule.patience:
            break
        else:
            rate /= 2
    trainer.restore(best)
    outcome = Outcome(held_out, trainer.held_out_logits(held_out).cpu().numpy(), history)
    if finish and network.n_copies_ == 1:  # several copies have seen every row between them
        epoch = -(-len(examples.Y) // schedule.batch_size)
        trainer.run(epoch, schedule.learning_rate / 10, hold_out=False)
    network.weights_ = {name: w.detach().cpu().numpy() for name, w in trainer.weights.items()}
    return outcome


class _SparseRows:
    """CSR rows that multiply a weight matrix without being made dense."""

    def __init__(self, X: sparse.csr_array, device: torch.device) -> None:
        self.columns = torch.as_tensor(X.indices, dtype=torch.int64, device=device)
        self.starts = torch.as_tensor(X.indptr[:-1], dtype=torch.int64, device=device)
        self.values = torch.as_tensor(X.data, device=device)

    def __matmul__(self, weights: torch.Tensor) -> torch.Tensor:
        return functional.embedding_bag(
            self.columns, weights, self.starts, mode="sum", per_sample_weights=self.values
        )


class _AdamW:
    """PyTorch's AdamW step. Its optimiser class would spend a second importing the compiler."""

    def __init__(self, weights: list[torch.Tensor], decay: float) -> None:
        self.weights, self.decay = weights, decay
        self.means, self.squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
        self.steps = [w.new_zeros(()) for w in weights]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        gradients: Any = [w.grad for w in self.weights]
        adamw(
            *(self.weights, gradients, self.means, self.squares, [], self.steps),
            fused=True, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.999, eps=1e-8, lr=rate, weight_decay=self.decay,
        )  # fmt: skip
        for w in self.weights:
            w.grad = None


class _Trainer:
    def __init__(
        self,
        network: BranchedNetwork,
        examples: TrainingRows,
        schedule: Schedule,
        device: torch.device,
        seed: int,
    ) -> None:
        self.examples, self.schedule, self.device = examples, schedule, device
        self.rng = np.random.default_rng(seed)
        self.copies = np.arange(network.n_copies_)[:, None]
        self.parents = [self._tensor(feeders) for feeders in network.parents_]
        self.weights = {
            name: self._tensor(w).requires_grad_() for name, w in network.weights_.items()
        }
        decayed = [w for name, w in self.weights.items() if name.startswith("w")]
        others = [w for name, w in self.weights.items() if not name.startswith("w")]
        self.optimizers = [_AdamW(decayed, schedule.weight_decay), _AdamW(others, 0.0)]
        self.queue = np.empty(0, dtype=int)

    def run(self, steps: int, rate: float, hold_out: bool) -> float:
        """Take some steps; return their mean loss."""
        if not hold_out:
            self.queue = self.queue[:0]
        total = torch.zeros((), device=self.device)
        for _ in range(steps):
            if not len(self.queue):
                self.queue = self.rng.permutation(len(self.examples.Y))
            # Equal batches: a last one of a few rows would take a full, noisy step.
            size = len(self.queue) // -(-len(self.queue) // self.schedule.batch_size)
            rows, self.queue = self.queue[:size], self.queue[size:]
            seen = (self.examples.folds[rows] != self.copies) | (not hold_out)
            loss = self._loss(self._logits(rows), rows, self.examples.weights[rows] * seen)
            loss.backward()
            for optimizer in self.optimizers:
                optimizer.step(rate)
            total += loss.detach()
        return total.item() / steps

    @torch.no_grad()
    def held_out_logits(self, rows: np.ndarray) -> torch.Tensor:
        parts = [rows[part] for part in row_chunks(len(rows), 512)]
        return torch.cat(
            [self._logits(part)[self.examples.folds[part], np.arange(len(part))] for part in parts]
        )

    def held_out_loss(self, rows: np.ndarray) -> float:
        weights = self.examples.weights[None, rows]
        return self._loss(self.held_out_logits(rows)[None], rows, weights).item()

    def snapshot(self) -> list[torch.Tensor]:
        return [w.detach().clone() for w in self.weights.values()]

    @torch.no_grad()
    def restore(self, snapshot: list[torch.Tensor]) -> None:
        for w, saved in zip(self.weights.values(), snapshot, strict=True):
            w.copy_(saved)

    def _logits(self, rows: np.ndarray) -> torch.Tensor:
        X = self.examples.X[rows]
        inputs = _SparseRows(X, self.device) if sparse.issparse(X) else self._tensor(X)
        bypass = self.examples.shortcuts
        shortcuts = None if bypass is None else self._tensor(bypass[rows])
        return forward(self.weights, self.parents, inputs, shortcuts, TORCH)[-1]

    def _loss(self, logits: torch.Tensor, rows: np.ndarray, weights: np.ndarray) -> torch.Tensor:
        """Cross-entropy summed over labels, as a weighted mean over copies x rows."""
        truth = self._tensor(self.examples.Y[rows].astype(np.float32))
        if self.examples.exclusive:
            losses = -(logits.log_softmax(dim=2) * truth)
        else:
            losses = functional.softplus(logits) - logits * truth
        return (losses.sum(dim=2) * self._tensor(weights / max(weights.sum(), 1e-9))).sum()

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.as_tensor(array, device=self.device)
