"""Columns that name rows or groups of rows, and so say nothing about new ones."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from kinlearn.data.table import name_key

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z]I[dD]$|[^\x00-\x7f](ID|番号)$")
_COUNTER_NAME = re.compile(r"index|idx|key|row( ?(id|no|num|number))?|no\.?|nr\.?|#|index level 0")
_FEWEST_GROUPS = 20
_JUMP = 0.25  # of a column's variance: a smooth trend cannot move this much in one step


def is_identifier_name(name: str) -> bool:
    """Whether a column is called as identifiers are, or not at all."""
    return bool(_ID_NAME.search(name)) or name.startswith("Unnamed: ") or not name


def is_identifier(name: str, values: np.ndarray | Sequence[str]) -> bool:
    """Whether a column's name and its filled cells show that it identifies something."""
    by_name = is_identifier_name(name)
    if not (by_name or _COUNTER_NAME.fullmatch(name_key(name))):
        return False
    n_distinct = len(set(values))
    return n_distinct == len(values) or (by_name and n_distinct > 2)


def numbers_rows(values: np.ndarray) -> bool:
    """Whether a column holds consecutive whole numbers, each once: from 0 or 1, or very many."""
    low = values.min()
    if len(values) < (10 if low in (0, 1) else 100) or values.max() - low != len(values) - 1:
        return False
    return bool((np.diff(np.sort(values)) == 1).all())


def numbers_groups(values: np.ndarray, answers: np.ndarray, others: np.ndarray) -> bool:
    """Whether a column counts up groups of rows, such as molecules, and measures nothing.

    All rows of a group then have one answer, and the `others` columns jump from each number to
    the next. Along a measure such as age they change smoothly, if at all.
    """
    low, high = values.min(), values.max()
    if low not in (0, 1) or not _FEWEST_GROUPS < high < len(values) / 2 or (values % 1).any():
        return False
    groups = (values - low).astype(int)
    sizes = np.bincount(groups)
    if not sizes.all() or pd.Series(answers).groupby(groups).nunique().max() > 1:
        return False
    by_group = pd.DataFrame(others).groupby(groups)
    noise = 2 * by_group.var().mean() * (1 / sizes).mean()
    jumps = ((by_group.mean().diff() ** 2).mean() - noise) / by_group.obj.var()
    return bool(jumps.median() > _JUMP + 1 / np.sqrt(len(sizes)))
