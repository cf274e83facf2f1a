"""The branched network: its weights, and one forward pass that serves NumPy and PyTorch alike.

Rows lie along the last axis, since the other axes are too short to make fast loops.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kinlearn.core.state import Stateful


class Backend(NamedTuple):
    """The operations that NumPy and PyTorch spell differently."""

    first: Callable[[Any, Any], Any]  # (X @ weights).T, with rows adjacent in memory
    relu: Callable[[Any], Any]
    take: Callable[[Any, Any], Any]  # along the first axis
    einsum: Callable[..., Any]


NUMPY = Backend(
    lambda X, weights: np.ascontiguousarray(weights.T @ X.T),
    lambda x: x.clip(0, np.inf, out=x),  # three times as fast as np.maximum
    lambda x, index: x[index],
    np.einsum,
)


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
        """Return rows x labels logits; `shortcuts` is terms x labels x rows."""
        return forward(self.weights_, self.parents_, X, shortcuts, NUMPY)[-1].mean(axis=0).T.copy()

    def activations(self, X: Any) -> list[np.ndarray]:
        """Return each hidden layer's blocks x rows x units activations."""
        return [layer.mT for layer in forward(self.weights_, self.parents_, X, None, NUMPY)[:-1]]


def forward(
    weights: Mapping[str, Any], parents: Sequence[Any], X: Any, shortcuts: Any, backend: Backend
) -> list[Any]:
    """Return each layer's blocks x units x rows, and last the copies x labels x rows logits."""
    n_blocks, _, width = weights["b0"].shape
    sums, layers = backend.first(X, weights["w0"]).reshape(n_blocks, width, -1), []
    for layer, feeders in enumerate(parents):
        sums += weights[f"b{layer}"].mT
        layers.append(backend.relu(sums))
        # All of a layer's branches in one product.
        sums = weights[_next_weights(layer, parents)].mT @ backend.take(layers[-1], feeders)
    n_copies, _, n_labels = weights["b_out"].shape
    logits = sums.reshape(n_copies, n_labels, -1) + weights["b_out"].mT
    if shortcuts is not None:
        shares = (weights["shortcut"] + weights["w_shortcut"])[:, 0]
        logits += backend.einsum("ctl,tlr->clr", shares, shortcuts)
    return [*layers, logits]


def backward(
    weights: Mapping[str, np.ndarray],
    parents: Sequence[np.ndarray],
    X: np.ndarray,
    shortcuts: np.ndarray,
    layers: Sequence[np.ndarray],
    slopes: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return the weights' gradients, given `forward`'s hidden `layers` and the logits' `slopes`."""
    shares = np.einsum("clr,tlr->ctl", slopes, shortcuts)[:, None]
    found = {"w_shortcut": shares, "shortcut": shares.sum(axis=3, keepdims=True)}
    found["b_out"], slopes = slopes.sum(axis=2)[:, None], slopes.reshape(-1, 1, slopes.shape[2])
    for layer in reversed(range(len(layers))):
        name, feeders, own = _next_weights(layer, parents), parents[layer], layers[layer]
        found[name] = own[feeders] @ slopes.mT
        parts = weights[name] * slopes if name == "w_out" else weights[name] @ slopes
        links = np.ones(len(feeders), np.float32), feeders, np.arange(len(feeders) + 1)
        slopes = sparse.csc_array(links, (len(own), len(feeders))) @ parts.reshape(len(feeders), -1)
        slopes = slopes.reshape(own.shape) * (own > 0)
        found[f"b{layer}"] = slopes.sum(axis=2)[:, None]
    return found | {"w0": (slopes.reshape(-1, len(X)) @ X).T}


def _next_weights(layer: int, parents: Sequence[Any]) -> str:
    return f"w{layer + 1}" if layer + 1 < len(parents) else "w_out"


def count_parameters(assignments: np.ndarray, widths: Sequence[int], n_inputs: int) -> int:
    """Return the number of hidden and output weights and biases in one copy."""
    blocks = [*(assignments.max(axis=1) + 1), assignments.shape[1]]
    sizes = zip(blocks, [n_inputs, *widths], [*widths, 1], strict=True)
    return sum(int(count) * (fan_in + 1) * width for count, fan_in, width in sizes)
