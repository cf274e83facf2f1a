"""Tuning the encoder's top layers with PyTorch, on token states that were computed once."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from kinlearn.core.parallel import core_count, row_chunks
from kinlearn.core.progress import track
from kinlearn.features.encoder.export import export_graph
from kinlearn.features.encoder.graph import Graph
from kinlearn.features.encoder.pretrained import Pretrained
from kinlearn.multilabel.devices import choose_device, torch_training
from kinlearn.multilabel.learners.effort import TuningPlan
from kinlearn.multilabel.learners.vectors import label_means
from kinlearn.multilabel.rows import TrainingRows

# Learning rates of the layers and the head. Layers wider than 384 take smaller steps.
_ONE_CLASS_RATES, _MANY_LABEL_RATES = (2e-4, 2e-3), (4e-4, 1e-2)
_COSINE_SCALE = 8.0  # low, so that rows keep moving towards their class after they are right
_TOKEN_LENGTH = 7.0
_WARM_UP = 0.1
_SHARD_TOKENS = 512  # a step's rows are worked on in at least two shards, of about this at most


class Tuned(NamedTuple):
    """What tuning yields."""

    graph: Graph  # from token states to logits; it has learned from every row
    rows: np.ndarray  # the held-out rows
    logits: np.ndarray  # their logits, each from a copy that had not seen the row's fold


def tune_top(
    pretrained: Pretrained,
    examples: TrainingRows,
    states: dict[int, np.ndarray],
    names: tuple[np.ndarray, dict[int, np.ndarray]],
    plan: TuningPlan,
    device: str,
    seed: int,
) -> Tuned:
    """Tune a copy for each held-out fold, and then one on every row.

    The last starts afresh, or carries on briefly from the mean of the others' weights.

    `states` are by row. `names` are the labels' name vectors, and the names' states by label.
    """
    n_rows, n_labels = examples.Y.shape
    name_vectors, name_states = names
    lessons = _Lessons(
        states | {n_rows + label: tokens for label, tokens in name_states.items()},
        np.vstack([examples.Y, np.eye(n_labels, dtype=bool)]),
        np.r_[examples.weights, np.ones(n_labels, dtype=np.float32)],
    )
    usable, rng = np.array(sorted(lessons.states)), np.random.default_rng(seed)
    where, copies, held, logits = choose_device(device), [], [], []
    n_runs = len(plan.held_out) + 1
    titles = [f"Tuning the encoder, {number + 1} of {n_runs}" for number in range(n_runs)]

    def start(weights: np.ndarray) -> _Scorer:
        assert examples.vectors is not None
        means = label_means(examples.vectors, examples.Y, weights, name_vectors)
        rates = (weights @ examples.Y + 0.5) / (weights.sum() + 1)
        return _Scorer(pretrained, examples, means, rates).to(where)

    # One thread a shard, so that the number of cores changes no sum's order.
    with ThreadPoolExecutor(core_count()) as pool, torch_training(1):
        trainer = _Trainer(lessons, plan.batch_rows, where, pool, rng)
        for unseen, title in zip(plan.held_out, titles, strict=False):
            model = start(examples.weights * ~np.isin(np.arange(n_rows), unseen))
            seen = np.setdiff1d(usable, unseen)
            trainer.run(model, _draw(seen, plan.epochs * len(seen), rng), 1.0, title)
            held.append(np.intersect1d(unseen, usable))
            logits.append(trainer.logits(model, held[-1]))
            copies.append(model.state_dict())

        if plan.finish is None:
            model = start(examples.weights)
            trainer.run(model, _draw(usable, plan.epochs * len(usable), rng), 1.0, titles[-1])
        else:
            model.load_state_dict({k: sum(c[k] for c in copies) / len(copies) for k in copies[0]})
            draws = _draw(usable, plan.finish * len(usable), rng)
            if len(copies) == 1 and len(held[0]):  # nothing has learned from these rows yet
                count = max(min(len(draws) / 2, plan.epochs * len(held[0])), len(held[0]))
                draws = rng.permutation(np.r_[_draw(held[0], count, rng), _draw(seen, count, rng)])
            trainer.run(model, draws, 0.5, titles[-1])
    graph = export_graph(model.cpu(), pretrained.sample)
    return Tuned(graph, np.concatenate(held), np.vstack(logits))


@dataclass(frozen=True)
class _Lessons:
    """The training rows, and after them the labels' names as one more example each."""

    states: dict[int, np.ndarray]
    Y: np.ndarray
    weights: np.ndarray


class _Scorer(nn.Module):
    """The top layers and a head, which starts out comparing a text with each label's mean.

    With one class per row the head reads the whole text's vector. With several labels, each
    attends to the tokens that concern it.
    """

    def __init__(
        self, pretrained: Pretrained, examples: TrainingRows, means: np.ndarray, rates: np.ndarray
    ) -> None:
        super().__init__()
        assert examples.vectors is not None
        self.top, self.exclusive = copy.deepcopy(pretrained.top), examples.exclusive
        self.first_token = pretrained.encoder.pooling == "cls"
        self.centre = nn.Buffer(torch.tensor(examples.vectors.mean(axis=0)))
        tokens = pretrained.encoder.top_(pretrained.sample)
        self.gain = _TOKEN_LENGTH / float(
            np.linalg.norm(tokens - tokens.mean((0, 1)), axis=2).mean()
        )
        biases = np.log(rates) - (np.log(rates).mean() if self.exclusive else 1)
        starts = {"weights": means, "biases": biases} | (
            {} if self.exclusive else {"queries": means}
        )
        self.head = nn.ParameterDict({k: torch.tensor(v).float() for k, v in starts.items()})

    def forward(self, states: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        tokens, head = self.top(states, mask), self.head
        if self.exclusive:
            tokens = tokens if mask is None else tokens * mask[..., None]
            pooled = tokens[:, 0] if self.first_token else tokens.sum(dim=1)
            vectors = functional.normalize(functional.normalize(pooled) - self.centre)
            return (
                _COSINE_SCALE * vectors @ functional.normalize(head["weights"]).T + head["biases"]
            )
        tokens = tokens * self.gain
        interest = tokens @ head["queries"].T  # texts x tokens x labels
        if mask is not None:
            interest = interest.masked_fill(~mask[..., None], -torch.inf)
        return (interest.softmax(dim=1) * (tokens @ head["weights"].T)).sum(dim=1) + head["biases"]


@dataclass(frozen=True)
class _Trainer:
    lessons: _Lessons
    batch_rows: int
    device: torch.device
    pool: ThreadPoolExecutor
    rng: np.random.Generator

    def run(self, model: _Scorer, draws: np.ndarray, pace: float, title: str) -> None:
        """Learn from the rows `draws`, at `pace` times the usual rates."""
        steps, weights = self._steps(draws), list(model.parameters())
        layer_rate, head_rate = _ONE_CLASS_RATES if model.exclusive else _MANY_LABEL_RATES
        rates = layer_rate * min(384 / len(model.centre), 1), head_rate
        groups = [{"params": part.parameters()} for part in (model.top, model.head)]
        optimizer = torch.optim.AdamW(groups, fused=True)

        def gradients(rows: np.ndarray) -> tuple[torch.Tensor, ...]:
            return torch.autograd.grad(self._loss(model, rows), weights, materialize_grads=True)

        for number, shards in enumerate(track(steps, title)):
            first, *others = self.pool.map(gradients, shards)
            for place, own in enumerate(weights):
                own.grad = first[place]
                for other in others:
                    own.grad = own.grad + other[place]
            nn.utils.clip_grad_norm_(weights, 1.0)
            ramp = min((number + 1) / _WARM_UP, (len(steps) - number) / (1 - _WARM_UP)) / len(steps)
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * pace * min(ramp, 1)
            optimizer.step()
        model.zero_grad()

    def logits(self, model: _Scorer, rows: np.ndarray) -> np.ndarray:
        """Return rows x labels logits."""

        @torch.no_grad()
        def score(part: np.ndarray) -> np.ndarray:
            return model(*self._padded(rows[part])).cpu().numpy()

        order = np.argsort(self._lengths(rows), kind="stable")
        parts = [order[part] for part in row_chunks(len(rows), 16)]
        found = np.empty((len(rows), self.lessons.Y.shape[1]), dtype=np.float32)
        for part, logits in zip(parts, self.pool.map(score, parts), strict=True):
            found[part] = logits
        return found

    def _steps(self, draws: np.ndarray) -> list[list[np.ndarray]]:
        """Deal rows into steps of several shards. A shard's rows are alike in length."""
        lengths, steps = self._lengths(draws), []
        n_shards = int(np.clip(self.batch_rows * lengths.mean() // _SHARD_TOKENS, 2, 4))
        for part in row_chunks(len(draws), min(len(np.unique(draws)), 40 * self.batch_rows)):
            rows = draws[part][np.argsort(lengths[part] + 2 * self.rng.random(len(lengths[part])))]
            n_steps = -(-len(rows) // self.batch_rows)
            shards = np.array_split(rows, min(n_steps * n_shards, len(rows)))
            # Neighbours in length share a step, so that no thread waits long for another.
            together = row_chunks(len(shards), n_shards)
            steps += [shards[together[at]] for at in self.rng.permutation(len(together))]
        return steps

    def _loss(self, model: _Scorer, rows: np.ndarray) -> torch.Tensor:
        logits = model(*self._padded(rows))
        truth = torch.as_tensor(self.lessons.Y[rows], dtype=torch.float32, device=self.device)
        totals = logits.logsumexp(dim=1) if model.exclusive else functional.softplus(logits).sum(1)
        weights = torch.as_tensor(self.lessons.weights[rows], device=self.device)
        return (totals - (logits * truth).sum(dim=1)) @ weights / self.batch_rows

    def _padded(self, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        states = pad_sequence([torch.from_numpy(self.lessons.states[row]) for row in rows], True)
        mask = np.arange(states.shape[1]) < self._lengths(rows)[:, None]
        return states.to(self.device, torch.float32), torch.as_tensor(mask, device=self.device)

    def _lengths(self, rows: np.ndarray) -> np.ndarray:
        return np.array([len(self.lessons.states[row]) for row in rows], dtype=int)


def _draw(rows: np.ndarray, count: float, rng: np.random.Generator) -> np.ndarray:
    """Return `count` of the rows, going through all of them before any comes again."""
    passes = [rng.permutation(rows) for _ in range(int(count // len(rows)) + 1)]
    return np.concatenate(passes)[: max(round(count), 1)]
