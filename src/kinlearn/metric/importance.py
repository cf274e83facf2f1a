"""How much each column matters: how far held-out answers worsen when it is shuffled."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.scores import ratio
from kinlearn.core.shortlists import as_dense
from kinlearn.features.columns import ColumnEncoder
from kinlearn.metric.neighbors import NeighborIndex, vote
from kinlearn.metric.voting import neighbor_weights

_VOTERS, _POWER, _MOST_REFERENCES = 10, 2, 2000
_SEARCHES = 30_000  # over all columns and folds
_FEWEST_ROWS = 20
_MOST_COLUMNS = 300  # of a wider table, only those that move the rows farthest are tried


def column_importances(
    features: Any,
    columns: ColumnEncoder,
    Y: np.ndarray,
    folds: list[tuple[np.ndarray, np.ndarray]],
    maps: Iterable[np.ndarray],
) -> np.ndarray:
    """Return each input column's share of the rise in the Brier score of the neighbours' vote.

    `folds` holds training and held-out rows, both shuffled, and `maps` the components that were
    learned without the latter.
    """
    sources, rises = columns.sources_, np.zeros(len(columns.names_))
    order = np.argsort(sources, kind="stable")
    owned = np.split(order, sources[order].searchsorted(np.arange(1, len(rises))))
    for (train, test), components in zip(folds, maps, strict=True):
        train, test = train[:_MOST_REFERENCES], test[: _SEARCHES // len(folds)]
        held = features[test]
        # Only rows whose value changes need a new search, so sparse columns cost little.
        changing = min(
            len(rises),
            _MOST_COLUMNS,
            (held != held[np.roll(np.arange(len(test)), 1)]).sum() / len(test),
        )
        used = slice(max(_FEWEST_ROWS, int(_SEARCHES / len(folds) / max(changing, 1))))
        judge = _Judge(features[train] @ components.T, Y[train])
        rises += judge.rises(held[used], Y[test[used]], components, owned)
    return ratio(rises.clip(0), rises.clip(0).sum())


class _Judge:
    def __init__(self, references: np.ndarray, Y: np.ndarray) -> None:
        self.index, self.labels = NeighborIndex(references), sparse.csr_array(Y)

    def rises(
        self, held: Any, Y: np.ndarray, components: np.ndarray, owned: list[np.ndarray]
    ) -> np.ndarray:
        """Return the summed rise in loss as each column's features move on by one row."""
        Z = held @ components.T
        changes = held[np.roll(np.arange(len(Z)), 1)] - held
        changes = changes.tocsc() if sparse.issparse(changes) else changes
        before, rises = self.losses(Z, Y), np.zeros(len(owned))
        reach = np.ravel((changes * changes).sum(axis=0)) * (components**2).sum(axis=0)
        reach = np.array([reach[own].sum() for own in owned])
        for column in np.argsort(-reach)[: min(_MOST_COLUMNS, np.count_nonzero(reach))]:
            own = owned[column]
            moves = as_dense(changes[:, own] @ components[:, own].T)
            if len(rows := np.flatnonzero(moves.any(axis=1))):
                rises[column] = (self.losses(Z[rows] + moves[rows], Y[rows]) - before[rows]).sum()
        return rises

    def losses(self, Z: np.ndarray, Y: np.ndarray) -> np.ndarray:
        distances, found = self.index.query(Z, min(_VOTERS, len(self.index.references)))
        return ((vote(found, neighbor_weights(distances, _POWER), self.labels) - Y) ** 2).sum(
            axis=1
        )
