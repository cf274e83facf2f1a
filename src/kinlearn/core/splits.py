"""Stratified folds that keep related rows together."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinlearn.core.errors import InputError


def assign_folds(Y: np.ndarray, n_folds: int, groups: Any, rng: np.random.Generator) -> np.ndarray:
    """Give each row a fold number, spreading every label evenly and splitting no group.

    `Y` is a boolean rows x labels matrix or one class code per row. Groups are sorted by their
    rarest label and dealt out in turn, so there are fewer folds if there are fewer groups.
    """
    units = group_codes(groups, len(Y))
    sizes = np.bincount(units)
    if Y.ndim == 1:
        rarity = _rarity_ranks(np.bincount(Y))[Y]
    else:
        by_rarity = Y[:, np.argsort(Y.sum(axis=0), kind="stable")]
        rarity = np.where(Y.any(axis=1), by_rarity.argmax(axis=1), Y.shape[1])
    strata = np.full(len(sizes), rarity.max())
    np.minimum.at(strata, units, rarity)
    order = np.lexsort((rng.random(len(sizes)), -sizes, strata))
    folds = np.empty(len(sizes), dtype=np.intp)
    folds[order] = np.arange(len(sizes)) % n_folds
    return folds[units]


def group_codes(groups: Any, n_rows: int) -> np.ndarray:
    """Number the groups from 0. A row without a group stands alone."""
    if groups is None:
        return np.arange(n_rows)
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise InputError(f"groups needs one entry for each of {n_rows} rows; got {groups.shape}.")
    codes, names = pd.factorize(groups)
    alone = codes < 0
    codes[alone] = len(names) + np.arange(alone.sum())
    return codes


def group_repeats(X: Any) -> np.ndarray:
    """Return group codes in which identical rows of `X` share a group."""
    probe = np.random.default_rng(0).random(X.shape[1], dtype=np.float32)
    if sparse.issparse(X):
        # Two probes, since single precision alone would join some unequal rows of a large corpus.
        prints = X @ probe + 1j * (X @ probe[::-1])
    else:
        prints = pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()
    return pd.factorize(prints)[0]


def join_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return group codes in which rows are together if either set of codes links them."""
    n_rows = len(first)
    links = sparse.coo_array((np.ones(n_rows), (first, n_rows + second)), shape=(2 * n_rows,) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]


def _rarity_ranks(counts: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(counts, kind="stable"))
