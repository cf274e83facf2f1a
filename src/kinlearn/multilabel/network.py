"""The branched network: its weights, and one forward pass that serves NumPy and PyTorch alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kinlearn.core.state import Stateful


class Backend(NamedTuple):
    """The operations that NumPy and PyTorch spell differently."""

    relu: Callable[[Any], Any]
    take: Callable[[Any, Any], Any]  # along the first axis


NUMPY = Backend(lambda x: np.maximum(x, 0, out=x), lambda x, index: x[index])


class BranchedNetwork(Stateful):
    """Copies of one tree of hidden blocks, trained apart, whose logits are averaged.

    Attributes
    ----------
    parents_ : list of ndarray
        For each hidden layer after the first, and then for the outputs, the block of the layer
        before that feeds each block. Copies lie one after another along this axis.
    weights_ : dict of ndarray
        "w0" is inputs x (blocks * units); later layers are blocks x inputs x units; "b0", "b1",
        ... are the biases; "w_out" and "b_out" belong to the outputs. "shortcut" (for all
        labels) and "w_shortcut" (for each) weigh the terms that bypass the hidden layers.
    """

    _tag = "network"
    _saved = ("n_copies_", "parents_", "weights_")

    def initialise(
        self,
        assignments: np.ndarray,
        widths: Sequence[int],
        n_inputs: int,
        n_copies: int,
        n_shortcuts: int,
        rng: np.random.Generator,
    ) -> "BranchedNetwork":
        """Draw He-normal weights for layers x labels group numbers.

        A network with shortcuts starts by passing on the first of them unchanged.
        """

        def he_normal(fan_in: int, *shape: int) -> np.ndarray:
            return rng.standard_normal(shape, dtype=np.float32) * np.float32(np.sqrt(2 / fan_in))

        counts = assignments.max(axis=1) + 1
        blocks = np.hstack([assignments + copy * counts[:, None] for copy in range(n_copies)])
        firsts = [np.unique(row, return_index=True)[1] for row in blocks[1:]]
        self.n_copies_ = n_copies
        self.parents_ = [row[first] for row, first in zip(blocks, firsts, strict=False)]
        self.parents_.append(blocks[-1])
        weights = {"w0": he_normal(n_inputs, n_inputs, n_copies * counts[0] * widths[0])}
        for layer, width in enumerate(widths):
            n_blocks = n_copies * counts[layer]
            weights[f"b{layer}"] = np.zeros((n_blocks, 1, width), dtype=np.float32)
            if layer:
                weights[f"w{layer}"] = he_normal(
                    widths[layer - 1], n_blocks, widths[layer - 1], width
                )
        weights["w_out"] = he_normal(widths[-1], blocks.shape[1], widths[-1], 1)
        weights["b_out"] = np.zeros((n_copies, 1, assignments.shape[1]), dtype=np.float32)
        if n_shortcuts:
            shape = (n_copies, 1, n_shortcuts, assignments.shape[1])
            weights["w_shortcut"] = np.zeros(shape, dtype=np.float32)
            weights["shortcut"] = np.zeros((*shape[:-1], 1), dtype=np.float32)
            weights["shortcut"][:, :, 0] = 1
            weights["w_out"][:] = 0
        self.weights_ = weights
        return self

    def logits(self, X: Any, shortcuts: np.ndarray | None = None) -> np.ndarray:
        """Return rows x labels logits; `shortcuts` is rows x terms x labels."""
        return forward(self.weights_, self.parents_, X, shortcuts, NUMPY)[-1].mean(axis=0)

    def activations(self, X: Any) -> list[np.ndarray]:
        """Return each hidden layer's blocks x rows x units activations."""
        return forward(self.weights_, self.parents_, X, None, NUMPY)[:-1]


def forward(
    weights: Mapping[str, Any], parents: Sequence[Any], X: Any, shortcuts: Any, backend: Backend
) -> list[Any]:
    """Return each hidden layer's activations, and last the copies x rows x labels logits."""
    n_blocks, _, width = weights["b0"].shape
    first = (X @ weights["w0"]).reshape(-1, n_blocks, width).swapaxes(0, 1)
    layers = [backend.relu(first + weights["b0"])]
    for layer, feeders in enumerate(parents[:-1], start=1):
        inputs = backend.take(layers[-1], feeders)  # all of a layer's branches in one product
        layers.append(backend.relu(inputs @ weights[f"w{layer}"] + weights[f"b{layer}"]))
    n_copies, _, n_labels = weights["b_out"].shape
    outputs = backend.take(layers[-1], parents[-1]) @ weights["w_out"]
    logits = outputs.reshape(n_copies, n_labels, -1).swapaxes(1, 2) + weights["b_out"]
    if shortcuts is not None:
        logits = logits + ((weights["shortcut"] + weights["w_shortcut"]) * shortcuts).sum(2)
    return [*layers, logits]


def count_parameters(assignments: np.ndarray, widths: Sequence[int], n_inputs: int) -> int:
    """Return the number of hidden and output weights and biases in one copy."""
    blocks = [*(assignments.max(axis=1) + 1), assignments.shape[1]]
    sizes = zip(blocks, [n_inputs, *widths], [*widths, 1], strict=True)
    return sum(int(count) * (fan_in + 1) * width for count, fan_in, width in sizes)
