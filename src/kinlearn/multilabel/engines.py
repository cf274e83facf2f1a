"""What holds a network's weights while it trains, and the NumPy engine for small networks."""

from typing import Any, Protocol

import numpy as np

from kinlearn.multilabel.network import NUMPY, BranchedNetwork, backward, forward

Weights = dict[str, np.ndarray]

BETAS, EPSILON = (0.9, 0.999), 1e-8


class Engine(Protocol):
    """Weights that AdamW improves. Only those whose names start with "w" decay."""

    def logits(self, X: Any, shortcuts: np.ndarray | None) -> np.ndarray:
        """Return copies x labels x rows logits."""

    def descend(self, slopes: np.ndarray, rate: float) -> None:
        """Take a step, given the loss's slope in each of the last logits."""

    def snapshot(self) -> Weights:
        """Return a copy of the weights."""

    def restore(self, snapshot: Weights) -> None:
        """Go back to earlier weights."""


class NumpyEngine:
    """Trains a network on base models' scores."""

    def __init__(self, network: BranchedNetwork, decay: float) -> None:
        self.parents, start = network.parents_, network.weights_
        # Views of one array, so that a step is a few operations in all.
        self.flat = np.concatenate([w.ravel() for w in start.values()])
        parts = np.split(self.flat, np.cumsum([w.size for w in start.values()]))
        self.weights = {
            n: part.reshape(start[n].shape) for n, part in zip(start, parts, strict=False)
        }
        decays = [np.full(w.size, decay * name.startswith("w")) for name, w in start.items()]
        self.decays = np.concatenate(decays, dtype=np.float32)
        self.means, self.squares = np.zeros((2, len(self.flat)), dtype=np.float32)
        self.n_steps = 0

    def logits(self, X: Any, shortcuts: Any) -> np.ndarray:
        *layers, logits = forward(self.weights, self.parents, X, shortcuts, NUMPY)
        self.last = X, shortcuts, layers
        return logits

    def descend(self, slopes: np.ndarray, rate: float) -> None:
        found = backward(self.weights, self.parents, *self.last, slopes)
        gradient = np.concatenate([found[name].ravel() for name in self.weights])
        self.n_steps += 1
        self.means += (1 - BETAS[0]) * (gradient - self.means)
        self.squares += (1 - BETAS[1]) * (gradient**2 - self.squares)
        first, second = (1 - beta**self.n_steps for beta in BETAS)
        step = self.means / first / (np.sqrt(self.squares / second) + EPSILON)
        self.flat -= rate * (step + self.decays * self.flat)

    def snapshot(self) -> Weights:
        return {name: w.copy() for name, w in self.weights.items()}

    def restore(self, snapshot: Weights) -> None:
        for name, w in self.weights.items():
            w[:] = snapshot[name]
