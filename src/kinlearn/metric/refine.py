"""Improving a metric by Adam steps on a soft nearest-neighbour loss.

Each step draws a sample of rows and some anchors among them, so its cost does not grow with the
data. An anchor picks a neighbour with probability proportional to ``(1 + d^2) ** -8``, and its
loss is ``-log(0.1 + chance that the neighbour has its label)``.
"""

from typing import NamedTuple

import numpy as np

from kinlearn.core.jit import kernel
from kinlearn.metric.factors import project

_ANCHORS = 128
_DOUBT = 0.1  # bounds the loss, so that a mislabelled row cannot drag the metric far


class Sample(NamedTuple):
    """Rows to learn from."""

    rows: np.ndarray  # float32, standardised
    Y: np.ndarray
    groups: np.ndarray  # int32; rows of one group are never each other's neighbours
    weights: np.ndarray  # float32

    def take(self, index: np.ndarray) -> "Sample":
        """Return the examples at `index`."""
        return Sample(*(part.take(index, axis=0) for part in self))


class Schedule(NamedTuple):
    """The work that one refinement does."""

    steps: int
    sample: int
    rate: float


def refine(
    examples: Sample, start: np.ndarray, schedule: Schedule, rng: np.random.Generator
) -> np.ndarray:
    """Return a better factor than `start`, or better column weights if `start` is a vector.

    The factor is ``L * exp(w)``. The column weights w have steps of their own, since silencing a
    useless column by L alone would need all of its entries to reach zero together.
    """
    n_rows, diagonal = len(examples.rows), start.ndim == 1
    lengths = np.linalg.norm(np.atleast_2d(start), axis=0)
    lengths = np.maximum(lengths, 0.3 * np.sqrt(np.mean(lengths**2)) or 1)
    L = (start / lengths).astype(np.float32)
    sample = examples.rows[rng.permutation(n_rows)[: schedule.sample]]
    w = np.log(lengths / _neighbor_distance(project(sample, start))).astype(np.float32)
    turn, reweight = _Adam(L), _Adam(w)
    for step in range(schedule.steps):
        batch = examples.take(rng.choice(n_rows, min(n_rows, schedule.sample), replace=False))
        gains = np.exp(w)
        Z = project(batch.rows, L * gains)
        slopes = loss_gradient(Z, batch, rng)
        rate = schedule.rate * min(1, 2 - 2 * step / schedule.steps)
        if diagonal:
            reweight.step(np.einsum("ij,ij->j", slopes, Z), rate)
        else:
            gradient = slopes.T @ batch.rows * gains
            reweight.step(np.einsum("ij,ij->j", gradient, L), rate)
            turn.step(gradient, rate / len(L) ** 0.5)
    return L * np.exp(w, dtype=np.float64)


def loss_gradient(Z: np.ndarray, batch: Sample, rng: np.random.Generator) -> np.ndarray:
    """Return the gradient in `Z`, over 16, of the weighted loss of the batch's first rows."""
    anchors, labels = Z[:_ANCHORS], batch.Y[:_ANCHORS]
    wanted = (labels * (1 + rng.random(labels.shape))).argmax(axis=1)  # one of each anchor's labels
    pulls, scratch = anchors @ Z.T, np.zeros((2, len(Z)), dtype=np.float32)
    alike = np.ascontiguousarray(batch.Y.T[wanted]).view(np.uint8)
    _weigh_pairs(pulls, np.einsum("ij,ij->i", Z, Z), alike, batch.groups, batch.weights, *scratch)
    slopes = Z * scratch[0, :, None]
    slopes -= pulls.T @ anchors
    slopes[:_ANCHORS] -= pulls @ Z
    return slopes


@kernel
def _weigh_pairs(
    pairs: np.ndarray,
    squares: np.ndarray,
    alike: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    closeness: np.ndarray,
) -> None:
    """Turn inner products into the loss's slope in each squared distance; sum them by row."""
    zero, one, tiny = np.float32(0), np.float32(1), np.float32(1e-30)
    n = pairs.shape[1]
    for i in range(len(pairs)):
        group, square, total = groups[i], squares[i], tiny
        for j in range(n):
            c = one / (one + abs(square + squares[j] - pairs[i, j] - pairs[i, j]))
            closeness[j] = c = c if groups[j] != group else zero
            total += (c * c) * (c * c)
        # Eighth powers are taken relative to the nearest rows, or they would underflow.
        shrink, total, matched = one / np.sqrt(np.sqrt(total)), tiny, zero
        for j in range(n):
            c = closeness[j] * shrink
            c = c * c if c > np.float32(0.01) else zero
            pairs[i, j] = c = (c * c) * (c * c)
            total += c
            matched += c * np.float32(alike[i, j])
        chance = matched / total
        scale, degree = weights[i] / (total * (chance + np.float32(_DOUBT))), zero
        for j in range(n):
            pairs[i, j] = c = (
                scale * pairs[i, j] * closeness[j] * (np.float32(alike[i, j]) - chance)
            )
            degree += c
            degrees[j] += c
        degrees[i] += degree


class _Adam:
    """Adam with one step size for the whole array, so that faint gradients stay faint steps."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.momentum, self.square, self.count = values, np.zeros_like(values), 0.0, 0

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.count += 1
        self.momentum += 0.1 * (gradient - self.momentum)
        self.square += 0.01 * (float(np.vdot(gradient, gradient)) / gradient.size - self.square)
        size = (self.square / (1 - 0.99**self.count)) ** 0.5 + 1e-12
        self.values -= rate / (1 - 0.9**self.count) / size * self.momentum


def _neighbor_distance(Z: np.ndarray) -> float:
    """Return the distance to count as 1: a little more than that to a row's fifth neighbour."""
    squares = (Z * Z).sum(axis=1)
    distances = np.sort(squares[:100, None] + squares - 2 * Z[:100] @ Z.T, axis=1)
    typical = max(distances[:, min(5, len(Z) - 1)].mean(), 1e-3 * squares.mean())
    return float(np.sqrt(1.5 * typical)) or 1.0
