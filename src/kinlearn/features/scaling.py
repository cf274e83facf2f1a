"""Putting table features on one scale with each other and with text terms."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from kinlearn.core.shortlists import as_dense
from kinlearn.core.state import Stateful
from kinlearn.features.tfidf import LENGTH_POWER

_LARGEST_Z = 4.0


class FeatureScaler(Stateful):
    """Scales the first `n_table` features so that a typical row of them has length 1.

    A feature that is zero in most rows is treated like a word count: damped, weighted by its
    rarity and left sparse. Any other is a measure, and is standardised. No unit matters.
    """

    _tag = "scaler"
    _saved = (
        "measures_",
        "counts_",
        "means_",
        "spreads_",
        "units_",
        "rarities_",
        "gain_",
        "limit_",
    )

    def __init__(self, n_table: int) -> None:
        self.n_table = n_table

    def fit(self, X: Any) -> Self:
        """Learn which features are measures, and every feature's scale."""
        table = X[:, : self.n_table]
        n_set = np.asarray((table != 0).sum(axis=0))
        is_measure = n_set > X.shape[0] / 2
        self.measures_, self.counts_ = np.flatnonzero(is_measure), np.flatnonzero(~is_measure)
        measures = as_dense(table[:, self.measures_]).astype(np.float64)
        self.means_, spreads = measures.mean(axis=0), measures.std(axis=0)
        self.spreads_ = np.where(spreads > 1e-12 * np.abs(self.means_), spreads, np.inf)

        n_set = n_set[self.counts_]
        totals = abs(table[:, self.counts_]).sum(axis=0)
        self.units_ = np.where(n_set > 0, totals / np.maximum(n_set, 1), np.inf)
        self.rarities_ = 1 + np.log((1 + X.shape[0]) / (1 + n_set))
        # Each kind's share of a row's length is its share of the row's non-zero entries.
        counts_per_row = n_set.sum() / X.shape[0]
        per_row = max(len(self.measures_) + counts_per_row, 1)
        self.spreads_ *= np.sqrt(per_row)
        self.gain_ = 1.0
        if counts_per_row:
            energy = (self._scale_counts(table).data ** 2).sum() / X.shape[0]
            self.gain_ = float(np.sqrt(counts_per_row / per_row / energy))
        self.limit_ = _LARGEST_Z / np.sqrt(per_row)
        return self

    def transform(self, X: Any) -> Any:
        """Return float32 features: measures, counts, then the text terms as they were."""
        if not self.n_table:
            return X
        measures = (as_dense(X[:, self.measures_]) - self.means_) / self.spreads_
        measures = measures.clip(-self.limit_, self.limit_)
        counts = self._scale_counts(X)
        if not sparse.issparse(X):
            return np.hstack([measures, counts.toarray()], dtype=np.float32)
        blocks = [sparse.csr_array(measures), counts, X[:, self.n_table :]]
        return sparse.hstack(blocks, format="csr", dtype=np.float32)

    @property
    def order_(self) -> np.ndarray:
        """The input position of each table feature that `transform` returns."""
        return np.r_[self.measures_, self.counts_]

    def _scale_counts(self, X: Any) -> sparse.csr_array:
        counts = sparse.csr_array(X[:, self.counts_], dtype=np.float64)
        sizes = np.log1p(np.abs(counts.data) / self.units_[counts.indices])
        counts.data = np.sign(counts.data) * sizes * self.rarities_[counts.indices]
        lengths = np.sqrt((counts * counts).sum(axis=1)).clip(1e-6)
        counts.data *= np.repeat(self.gain_ * lengths**-LENGTH_POWER, np.diff(counts.indptr))
        return counts
