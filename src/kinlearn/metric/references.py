"""Rows to search among, and the search that every kind of model offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import using_cores
from kinlearn.core.state import Stateful
from kinlearn.metric.neighbors import NeighborIndex


class References(Stateful):
    """Transformed rows. Of two that are equally near, the one stored first wins.

    Parameters
    ----------
    points : ndarray of shape (n_rows, n_components)
    places : ndarray of shape (n_rows,)
        Each row's position in the caller's data.
    labels : boolean sparse array of shape (n_rows, n_labels), optional
    """

    _tag = "references"

    def __init__(self, points: np.ndarray, places: np.ndarray, labels: Any = None) -> None:
        self.points = points
        self.places = places
        self.labels = labels

    def __len__(self) -> int:
        return len(self.places)

    def nearest(self, Z: np.ndarray, k: int, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances to each row's k nearest points, and where those are stored."""
        self.require(k)
        return self._index.query(Z, k, n_jobs)

    def require(self, k: int) -> None:
        """Refuse to look for more neighbours than there are rows."""
        if k > len(self):
            raise InputError(f"Cannot find {k} neighbours among {len(self)} rows.")

    def recall(self, Z: np.ndarray, Y: np.ndarray, ks: Sequence[int]) -> dict[int, float]:
        """Return, for each k, the share of rows with a like-labelled row among their k nearest.

        Columns of `Y` past the references' own are labels that none of them has.
        """
        for k in ks:
            require_count("k", k)
        found = self.nearest(Z, min(max(ks), len(self)), None)[1]
        true, bare = sparse.csr_array(Y[:, : self.labels.shape[1]]), ~Y.any(axis=1)
        hit, recalls = np.zeros(len(Z), dtype=bool), []
        for offered in (self.labels[rows] for rows in found.T):
            hit |= ((offered * true).sum(axis=1) > 0) | (bare & (np.diff(offered.indptr) == 0))
            recalls.append(float(hit.mean()))
        return {k: recalls[min(k, len(recalls)) - 1] for k in ks}

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.points)


class FindsNeighbors(ABC):
    """Searching under a model's learned distance."""

    def kneighbors(
        self,
        X: Any,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        among: Any = None,
        exclude: Any = None,
    ) -> Any:
        """Return the distances to, and positions of, each row's nearest rows, nearest first.

        Parameters
        ----------
        n_neighbors : int, optional
            By default 5, or for a `MetricKNN` as many as vote.
        among : rows like `X`, or what `index` made of them, optional
            The rows to search; by default the training rows, if the model keeps them.
            Given `X` itself, a row is not its own neighbour.
        exclude : array of shape (n_rows,), optional
            For each row, one position that must not be its neighbour, or -1.
        """
        require_count("n_neighbors", n_neighbors, None)
        Z, searched = self._project(X), among
        if among is None:
            searched = self._kept_rows()
        elif among is X:
            searched = References(Z, np.arange(len(Z)))
            exclude = searched.places if exclude is None else exclude
        elif not isinstance(among, References):
            searched = self.index(among)
        if searched.points.shape[1] != Z.shape[1]:
            raise InputError("This index was made by another model; call index again.")
        barred = np.full(len(Z), -1) if exclude is None else np.asarray(exclude)
        if barred.shape != (len(Z),) or barred.dtype.kind not in "iu":
            raise InputError(f"exclude needs one position for each of {len(Z)} rows.")
        spare = int((barred >= 0).any())
        k = n_neighbors or max(1, min(self._usual_neighbors(), len(searched) - spare))
        if spare and k >= len(searched):
            raise InputError(f"Cannot find {k} neighbours among {len(searched) - 1} other rows.")
        with using_cores(getattr(self, "n_jobs", None)):
            distances, found = searched.nearest(Z, k + spare, None)
        places = searched.places[found]
        kept = np.argsort(places == barred[:, None], axis=1, kind="stable")[:, :k]
        distances, places = (np.take_along_axis(part, kept, 1) for part in (distances, places))
        return (distances, places) if return_distance else places

    def index(self, X: Any) -> References:
        """Prepare rows once, to be searched many times through `kneighbors`'s `among`."""
        Z = self._project(X)
        return References(Z, np.arange(len(Z)))

    @abstractmethod
    def _project(self, X: Any) -> np.ndarray:
        """`transform`, but always an array, whatever `set_output` asked for."""

    def _kept_rows(self) -> References:
        raise InputError(
            "This model keeps no training rows. Give it rows to search, with among= or --in."
        )

    def _usual_neighbors(self) -> int:
        return 5


def require_count(name: str, value: Any, *others: Any) -> None:
    """Refuse a setting that is neither a positive whole number nor one of `others`."""
    if value not in others and not (isinstance(value, Integral) and int(value) > 0):
        choices = "".join(f" or {other!r}" for other in others)
        raise InputError(f"{name} must be a positive whole number{choices}; got {value!r}.")
