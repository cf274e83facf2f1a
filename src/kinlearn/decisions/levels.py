"""In a hierarchy, how deep a doubtful row's answer can still be promised."""

from dataclasses import dataclass

import numpy as np

from kinlearn.core.state import Stateful
from kinlearn.decisions.precision import lowest_cutoff


@dataclass
class LevelRecord(Stateful):
    """How held-out answers fared at each level. The arrays are rows x levels, from the top down."""

    _tag = "levels"

    sureness: np.ndarray
    right: np.ndarray
    evidence: np.ndarray  # each row's weight, as for a `PrecisionRecord`

    def depths(self, sureness: np.ndarray, full_cutoff: float, min_precision: float) -> np.ndarray:
        """Return how many levels can be promised of rows whose whole path cannot.

        Each level is judged on the held-out rows that no deeper level would have answered, so
        that easy rows do not vouch for hard ones.
        """
        depths, left = np.zeros(len(sureness), dtype=int), self.sureness[:, -1] < full_cutoff
        for level in range(self.sureness.shape[1] - 2, -1, -1):
            cutoff = lowest_cutoff(
                self.sureness[left, level],
                self.right[left, level],
                self.evidence[left],
                min_precision,
            )
            depths[(depths == 0) & (sureness[:, level] >= cutoff)] = level + 1
            left &= self.sureness[:, level] < cutoff
        return depths
