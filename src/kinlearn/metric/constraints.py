"""Checking the similar and dissimilar pairs that a user gives."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinlearn.core.errors import InputError

_FINDINGS = {
    "self_pairs": "pair(s) of a row with itself, dropped",
    "repeats": "repeated pair(s), counted once",
    "contradictions": "pair(s) given as both similar and dissimilar, dropped",
    "chained": "dissimilar pair(s) joined by a chain of similar ones, kept",
}


def clean_pairs(
    similar: Any, dissimilar: Any, n_rows: int
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """Return the usable pairs of each kind and counts of what was wrong, which is also warned."""
    given = [_as_pairs("similar", similar, n_rows), _as_pairs("dissimilar", dissimilar, n_rows)]
    distinct = [pairs[pairs[:, 0] != pairs[:, 1]] for pairs in given]
    keys = [np.unique(pairs.min(axis=1) * n_rows + pairs.max(axis=1)) for pairs in distinct]
    both = np.intersect1d(keys[0], keys[1], assume_unique=True)
    close, far = (np.column_stack(np.divmod(k[~np.isin(k, both)], n_rows)) for k in keys)
    if not len(close) or not len(far):
        raise InputError(
            f"Both kinds of pair are needed, but {len(close)} similar and {len(far)} dissimilar "
            "ones are usable."
        )
    links = sparse.coo_array((np.ones(len(close)), tuple(close.T)), shape=(n_rows, n_rows))
    chains = connected_components(links, directed=False)[1]
    report = {
        "self_pairs": sum(map(len, given)) - sum(map(len, distinct)),
        "repeats": sum(map(len, distinct)) - sum(map(len, keys)),
        "contradictions": len(both),
        "chained": int((chains[far[:, 0]] == chains[far[:, 1]]).sum()),
    }
    if findings := [f"{count} {_FINDINGS[kind]}" for kind, count in report.items() if count]:
        warnings.warn(f"Found {'; '.join(findings)}.", UserWarning, stacklevel=3)
    return close, far, report


def _as_pairs(name: str, pairs: Any, n_rows: int) -> np.ndarray:
    pairs = np.asarray(pairs)
    if not pairs.size:
        return np.empty((0, 2), dtype=np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise InputError(
            f"{name} must hold two row numbers per pair; got {pairs.dtype} of shape {pairs.shape}."
        )
    if len(outside := pairs[(pairs < 0) | (pairs >= n_rows)]):
        raise InputError(f"{name} names row {outside[0]}, but rows run from 0 to {n_rows - 1}.")
    return pairs.astype(np.int64)
