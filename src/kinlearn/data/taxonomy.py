"""Classes that are paths in the user's own hierarchy, given in one cell or one column per level."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

LEVEL_SEPARATOR = " > "

_SEPARATORS = (LEVEL_SEPARATOR, ">", " » ", " → ", "::", " / ", "/", "\\")
_OWN_PARENT = 0.9  # of a name's rows; the rest are slips
_NESTED = 0.7  # of a level's names; the rest are such as "Other", found under every parent


@dataclass(frozen=True)
class Taxonomy:
    """The hierarchy among some classes.

    Attributes
    ----------
    paths : list of tuple of str
        Each class's names, from the top level down. Paths may differ in length.
    levels : list of str
        What each level is called.
    """

    paths: list[tuple[str, ...]]
    separator: str
    levels: list[str]

    @classmethod
    def of(cls, classes: Sequence[str], separator: str, levels: list[str] | None) -> "Taxonomy":
        """Split the names of classes into paths."""
        paths = [tuple(name.split(separator)) for name in classes]
        depth = max(map(len, paths))
        return cls(paths, separator, levels or [f"level {n}" for n in range(1, depth + 1)])

    @cached_property
    def nodes(self) -> np.ndarray:
        """Levels x classes: the number of the branch that each class lies in."""
        prefixes = [[path[: depth + 1] for path in self.paths] for depth in range(len(self.levels))]
        return np.array([pd.factorize(pd.Series(level))[0] for level in prefixes])

    def sureness(self, P: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Return rows x levels: the probability of the branch in which each row's answer lies."""
        return np.column_stack(
            [(P * (own == own[answers, None])).sum(axis=1) for own in self.nodes]
        )

    def agrees(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return rows x levels: whether two classes share their path down to each level."""
        return (self.nodes[:, one] == self.nodes[:, other]).T

    def name(self, answer: int, depth: int) -> str | None:
        """Return a class's path down to a depth; None at 0."""
        return self.separator.join(self.paths[answer][:depth]) or None


def path_separator(classes: Sequence[Any]) -> str | None:
    """Return what separates the levels, if most classes are paths and some start alike."""
    if not all(isinstance(name, str) for name in classes):
        return None
    for separator in _SEPARATORS:
        paths = [name.split(separator) for name in classes if separator in name]
        tops = {path[0] for path in paths}
        if 2 * len(paths) > len(classes) and all(map(all, paths)) and 1 < len(tops) < len(paths):
            return separator
    return None


def is_hierarchy(levels: pd.DataFrame) -> bool:
    """Whether each column of names refines the one before; "" is a level that a path leaves out."""
    for upper, lower in pairwise(cells for _, cells in levels.items()):
        given = lower != ""
        if not given.any() or (upper[given] == "").any() or lower.nunique() < upper.nunique():
            return False
        pairs = pd.DataFrame({"lower": lower, "upper": upper})[given].value_counts()
        by_name = pairs.groupby(level="lower")
        if (by_name.max() >= _OWN_PARENT * by_name.sum()).mean() < _NESTED:
            return False
    return bool((levels.iloc[:, 0] != "").all())
