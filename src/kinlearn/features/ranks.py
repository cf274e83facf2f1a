"""A table's columns as standard scores, taken from ranks where a tail or wild number would rule."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks
from kinlearn.core.shortlists import as_dense
from kinlearn.core.state import Stateful
from kinlearn.features.columns import ColumnEncoder

MOST_VALUES = 64  # a category with more is wide: only its values in 1/64 of the rows get a feature
HEAVY_TAIL = 6  # kurtosis; a normal column has 3
_MOST_FEATURES = 1024
_QUANTILES = np.r_[0, ndtr(np.linspace(-3.5, 3.5, 29)), 1]
_FLAG_GAP = 1.4  # two categories then lie about as far apart as two random values of a number
_FITTED_ROWS = 50_000


class RankScaler(Stateful):
    """Picks the table features that are worth a dense column, and puts them on one scale.

    A heavy-tailed one becomes the normal score of its rank; any other is standardised.

    Attributes
    ----------
    kept_ : ndarray of shape (n_kept,)
        Their positions among the features.
    knots_, scores_ : ndarray of shape (n_kept, n_knots)
        Each one's increasing, piecewise linear curve, which is flat beyond the training range.
    """

    _tag = "ranks"
    _saved = ("kept_", "knots_", "scores_")

    def fit(self, features: Any, columns: ColumnEncoder) -> Self:
        """Learn the curves from `features`, which `columns` made, in a shuffled order."""
        table = features[:_FITTED_ROWS, : len(columns.table_names_)]
        shares = np.asarray((table != 0).mean(axis=0))
        for start, stop in wide_categories(columns):
            shares[start:stop] *= shares[start:stop] >= 1 / MOST_VALUES
        commonest = np.argsort(-shares, kind="stable")[:_MOST_FEATURES]
        self.kept_ = np.sort(commonest[: max(1, np.count_nonzero(shares))])
        table = table[:, self.kept_]
        table = table.tocsc() if sparse.issparse(table) else table
        curves = [_curve(as_dense(table[:, [place]])[:, 0]) for place in range(len(self.kept_))]
        self.knots_, self.scores_ = np.stack(curves, axis=1)
        return self

    def transform(self, features: Any) -> np.ndarray:
        """Return float32 rows x kept features."""
        result = np.empty((features.shape[0], len(self.kept_)), dtype=np.float32)
        for rows in row_chunks(len(result), 20_000):
            part = features if len(result) <= 20_000 else features[rows]
            values = np.ascontiguousarray(as_dense(part[:, self.kept_]), dtype=np.float64)
            _interpolate(values, self.knots_, self.scores_, result[rows])
        return result

    @property
    def graded_(self) -> np.ndarray:
        """Which kept features take more than two values."""
        return (np.diff(self.knots_, axis=1) > 0).sum(axis=1) > 1


def wide_categories(columns: ColumnEncoder) -> list[tuple[int, int]]:
    """Return where the features of each category with very many values start and stop."""
    sources = columns.sources_[: len(columns.table_names_)]
    blocks = [np.flatnonzero(sources == place) for place in columns.places("category")]
    return [(int(own[0]), int(own[-1]) + 1) for own in blocks if len(own) > MOST_VALUES]


def _curve(values: np.ndarray) -> np.ndarray:
    """Return 2 x n knots: values, and what they become. The last is repeated to fill n."""
    values = np.sort(values.astype(np.float64))
    knots = np.unique(values[(_QUANTILES * (len(values) - 1)).astype(int)])
    ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / 2
    if len(knots) <= 2:  # dividing a flag by its spread would favour rare values
        scores = _FLAG_GAP * np.arange(len(knots))
    else:
        scores = (knots - knots[0]) / np.ptp(knots)
        squares = (np.interp(values, knots, scores) - np.interp(values.mean(), knots, scores)) ** 2
        heavy = (squares**2).mean() > HEAVY_TAIL * squares.mean() ** 2
        scores = ndtri(ranks / len(values)) if heavy else scores / squares.mean() ** 0.5
    scored = np.interp(values, knots, scores)
    scores = (scores - scored.mean()) / (max(scored.std(), 0.5) if len(knots) > 2 else 1)
    return np.pad([knots, scores], ((0, 0), (0, len(_QUANTILES) - len(knots))), mode="edge")


@kernel
def _interpolate(
    values: np.ndarray, knots: np.ndarray, scores: np.ndarray, result: np.ndarray
) -> None:
    last = knots.shape[1] - 1
    for row in range(len(values)):
        for column in range(len(knots)):
            value, below = values[row, column], 0
            for knot in range(1, last):
                below += knots[column, knot] < value
            low, high = knots[column, below], knots[column, below + 1]
            along = min(max((value - low) / (high - low), 0.0), 1.0) if high > low else 0.0
            rise = scores[column, below + 1] - scores[column, below]
            result[row, column] = scores[column, below] + along * rise
