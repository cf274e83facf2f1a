"""The shape of the network: its layer widths, and its tree within a parameter budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from kinlearn.core.errors import InputError, require_choice
from kinlearn.core.memory import require_memory
from kinlearn.multilabel.branching import Spectrum, automatic_groups, published_groups
from kinlearn.multilabel.network import count_parameters
from kinlearn.multilabel.tree import LabelTree

STRUCTURES = ("auto", "threshold", "eigengap", "fixed", "shared", "separate", "pruned")
MIN_EXAMPLES = 5  # with fewer, a label's affinities are mostly chance
_STACKED_WIDTHS = (64, 32, 16, 8)
_PLAIN_WIDTHS = (128, 128, 128, 128)
_PER_LABEL_WIDTHS = (64, 32, 8, 8)  # wide layers keep what all texts share, so labels seem alike


@dataclass
class Architecture:
    """`BranchedClassifier`'s parameters of the same names, checked before any slow work."""

    structure: Any
    gamma: float
    branching: Any
    hidden_sizes: Any
    max_parameters: int | None
    stacked: bool  # whether the network reads base scores, and so can be small
    labels: np.ndarray

    def __post_init__(self) -> None:
        depth = None
        if isinstance(self.structure, LabelTree):
            depth = len(self.structure.assignments(self.labels))
        else:
            require_choice("structure", self.structure, STRUCTURES)
        if self.structure == "fixed" and self.branching is not None:
            depth = len(_positive_integers("branching", self.branching))
        if isinstance(self.hidden_sizes, str) and self.hidden_sizes == "auto":
            usual = _STACKED_WIDTHS if self.stacked else _PLAIN_WIDTHS
            self.widths, self.per_label_widths = (
                (own + own[-1:] * (depth or 0))[: depth or len(own)]
                for own in (usual, _PER_LABEL_WIDTHS)
            )
        else:
            self.widths = _positive_integers("hidden_sizes", self.hidden_sizes)
            self.per_label_widths = self.widths
        if depth not in (None, len(self.widths)):
            raise InputError(f"The tree has {depth} layers but hidden_sizes {len(self.widths)}.")

    def grow(
        self, affinity: np.ndarray, support: np.ndarray, n_inputs: int, n_copies: int, seed: int
    ) -> tuple[LabelTree, list[Spectrum], int]:
        """Return the tree, each layer's spectrum, and the network's number of parameters."""

        def size(groups: np.ndarray) -> int:
            return n_copies * count_parameters(groups, self.widths, n_inputs)

        budget, rare = self.max_parameters or np.inf, np.zeros(len(support), dtype=bool)
        spectra: list[Spectrum] = []
        if isinstance(self.structure, LabelTree):
            groups = self.structure.assignments(self.labels)
            rare = np.isin(self.labels.astype(str), [str(label) for label in self.structure.rare])
        elif self.structure == "auto":
            rare = support < min(MIN_EXAMPLES, support.max())
            groups, spectra = automatic_groups(affinity, rare, len(rare), seed)
            while size(groups) > budget and (leaves := int((groups.max() + 1) * 0.8)):
                groups, spectra = automatic_groups(affinity, rare, leaves, seed)
        else:
            branching = (1, *[2] * len(affinity)) if self.branching is None else self.branching
            groups, spectra = published_groups(
                affinity, self.structure, self.gamma, branching, seed
            )
        if size(groups) > budget:
            raise InputError(
                f"The network needs {size(groups):,} parameters but max_parameters is "
                f"{budget:,}. Raise it, or choose smaller hidden_sizes."
            )
        # Four bytes each for the weights, gradients, two Adam moments and the best weights so far.
        require_memory(20 * size(groups), "Choose smaller hidden_sizes or fewer branches.")
        tree = LabelTree.from_assignments(groups, self.labels, self.labels[rare].tolist())
        return tree, spectra, size(groups)


def _positive_integers(name: str, values: Sequence[int]) -> tuple[int, ...]:
    valid = np.ndim(values) == 1 and all(isinstance(v, Integral) and v > 0 for v in values)
    if not valid or not len(values):
        raise InputError(f"{name} must be a sequence of positive whole numbers; got {values!r}.")
    return tuple(map(int, values))
