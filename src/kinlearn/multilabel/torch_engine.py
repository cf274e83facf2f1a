"""The PyTorch engine, for networks that read the features themselves or train on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional
from torch.optim.adamw import adamw

from kinlearn.multilabel.devices import choose_device, torch_training
from kinlearn.multilabel.engines import BETAS, EPSILON, Weights
from kinlearn.multilabel.network import Backend, BranchedNetwork, forward

TORCH = Backend(
    lambda X, weights: (X @ weights).T.contiguous(),
    torch.relu,
    lambda x, index: x.index_select(0, index),
    torch.einsum,
)
# PyTorch's threads spin while they wait for each other, which on a busy machine outlasts a small
# network's steps many times over.
_WEIGHTS_FOR_THREADS = 20_000_000


@contextmanager
def torch_engine(network: BranchedNetwork, decay: float, device: str) -> Iterator["TorchEngine"]:
    """Yield an engine, while PyTorch is set up for it."""
    large = sum(w.size for w in network.weights_.values()) >= _WEIGHTS_FOR_THREADS
    with torch_training(None if large else 1):
        yield TorchEngine(network, decay, choose_device(device))


class TorchEngine:
    """Trains any network, on any device."""

    def __init__(self, network: BranchedNetwork, decay: float, device: torch.device) -> None:
        self.device = device
        self.parents = [self._tensor(feeders) for feeders in network.parents_]
        self.weights = {
            name: self._tensor(w).requires_grad_() for name, w in network.weights_.items()
        }
        decayed = [w for name, w in self.weights.items() if name.startswith("w")]
        others = [w for name, w in self.weights.items() if not name.startswith("w")]
        self.optimizers = [_AdamW(decayed, decay), _AdamW(others, 0.0)]

    def logits(self, X: Any, shortcuts: np.ndarray | None) -> np.ndarray:
        inputs = _SparseRows(X, self.device) if sparse.issparse(X) else self._tensor(X)
        bypass = None if shortcuts is None else self._tensor(shortcuts)
        self.last = forward(self.weights, self.parents, inputs, bypass, TORCH)[-1]
        return self.last.detach().cpu().numpy()

    def descend(self, slopes: np.ndarray, rate: float) -> None:
        self.last.backward(self._tensor(slopes))
        for optimizer in self.optimizers:
            optimizer.step(rate)

    def snapshot(self) -> Weights:
        return {name: w.detach().to("cpu", copy=True).numpy() for name, w in self.weights.items()}

    @torch.no_grad()
    def restore(self, snapshot: Weights) -> None:
        for name, w in self.weights.items():
            w.copy_(self._tensor(snapshot[name]))

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.as_tensor(array, device=self.device)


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
            beta1=BETAS[0], beta2=BETAS[1], eps=EPSILON, lr=rate, weight_decay=self.decay,
        )  # fmt: skip
        for w in self.weights:
            w.grad = None
