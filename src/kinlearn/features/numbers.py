"""Measurements as features: gaps filled and flagged, and wild values drawn in."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from kinlearn.core.errors import InputError
from kinlearn.core.state import Stateful

DATE_PARTS = ("", " (weekday)", " (month)", " (hour)")

_WILD_GAP = 20  # a value this many times the others' span away from them is a slip or a code
_FARTHEST = 1e6  # spans past the training values; farther would overflow single precision
_LARGEST = 1e140  # squares must stay finite


class NumberBlock(Stateful):
    """The numbers, with the median in empty cells, then a flag for each column that had such.

    Attributes
    ----------
    medians_ : ndarray of shape (n_columns,)
    flagged_ : ndarray
        The columns that had empty cells.
    ranges_, limits_ : ndarray of shape (2, n_columns)
        The lowest and highest training values that are not wild, and where values are cut off.
    """

    _tag = "numbers"
    _saved = ("medians_", "flagged_", "ranges_", "limits_")

    def fit(self, numbers: Any, names: list[str]) -> Self:
        """Learn each column's median and range."""
        width = numbers.shape[1]
        if sparse.issparse(numbers):  # counts or weights, which share one scale
            found = np.tile(_describe(np.append(numbers.data, 0)), (width, 1))
            found[:, 0], self.flagged_ = 0, np.array([], dtype=int)
        else:
            found = np.reshape([_describe(column) for column in numbers.T], (width, 5))
            self.flagged_ = np.flatnonzero(np.isnan(numbers).any(axis=0))
        self.medians_, self.ranges_, self.limits_ = found[:, 0], found.T[1:3], found.T[3:]
        if (huge := np.abs(self.ranges_).max(axis=0) > _LARGEST).any():
            raise InputError(
                f"Column {names[huge.argmax()]!r} holds numbers past {_LARGEST:g}. Rescale it."
            )
        return self

    def transform(self, numbers: Any) -> list[Any]:
        """Return the block of numbers and, if any column is flagged, the block of flags."""
        flags = numbers[:, self.flagged_] if len(self.flagged_) else None
        if sparse.issparse(numbers):
            values = self._mend(numbers.data, numbers.indices)
            numbers = sparse.csr_array((values, numbers.indices, numbers.indptr), numbers.shape)
            flags = None if flags is None else flags.toarray()
        else:
            numbers = self._mend(numbers, slice(None))
        return [numbers] if flags is None else [numbers, np.isnan(flags).astype(numbers.dtype)]

    def _mend(self, values: np.ndarray, columns: Any) -> np.ndarray:
        low, high = self.limits_[:, columns]
        if ((low <= values) & (values <= high)).all():
            return values
        mended = values.clip(low, high, out=np.empty_like(values), casting="unsafe")
        np.copyto(mended, self.medians_[columns], "unsafe", np.isnan(mended))
        return mended


def date_parts(days: np.ndarray) -> np.ndarray:
    """Return the time, weekday, month and hour of each date, given as days since 1970."""
    moments = pd.DatetimeIndex(np.round(days * 86_400).astype("datetime64[s]"))
    return np.column_stack([days, moments.day_of_week, moments.month, moments.hour])


def _describe(column: np.ndarray) -> list[float]:
    """Return a column's median, its lowest and highest tame values, and its two limits."""
    values = np.sort(column).astype(float, copy=False)
    values = values[: values.searchsorted(np.nan)]
    if not len(values):
        return [0, 0, 0, -_FARTHEST, _FARTHEST]
    median = values[len(values) // 2] / 2 + values[(len(values) - 1) // 2] / 2
    distinct = values[np.r_[True, values[1:] != values[:-1]]].clip(-10 * _LARGEST, 10 * _LARGEST)
    most = max(len(distinct) // 20, min(3, len(distinct) // 4))  # wild values at either end
    core = distinct[most : len(distinct) - most]
    ends = []
    for outward, other in ((distinct[most::-1], core[-1]), (distinct[-1 - most :], core[0])):
        gaps = np.abs(np.diff(outward)) > _WILD_GAP * np.abs(outward[:-1] - other)
        ends.append((outward[gaps.argmax()], 1) if gaps.any() else (outward[-1], _FARTHEST))
    (low, below), (high, above) = ends
    span = high - low or max(abs(high), 1)
    return [
        median,
        low,
        high,
        max(low - below * span, -_LARGEST),
        min(high + above * span, _LARGEST),
    ]
