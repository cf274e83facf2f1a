"""The rows to label next."""

from typing import Any

import numpy as np

from kinlearn.core.shortlists import Shortlists
from kinlearn.data.schema import Rows
from kinlearn.jobs.evaluate import require_classifier
from kinlearn.metric.references import require_count
from kinlearn.storage.model_file import Model

_CANDIDATES = 4  # rows looked at for each one that is picked
_REDUNDANCY = 0.5


def suggest(model: Model, X: Any, n: int = 100) -> np.ndarray:
    """Return the positions of `n` rows that the model is unsure of, and that are unlike each other.

    Parameters
    ----------
    model : fitted classifier
    X : rows without labels
    n : int, default=100

    Returns
    -------
    ndarray of int
        The most useful first. Of several copies of a row only one is picked, and no empty row is.
    """
    require_count("n", n)
    model = require_classifier(model)
    rows = model.columns_.read(X)
    doubts = doubt(
        Shortlists.of(model.decide_sparse(rows).probabilities).values, model.labels_.multilabel_
    )
    texts = model.columns_.texts(rows)
    usable = np.unique(model.columns_.fingerprints(rows), return_index=True)[1]
    if set(model.columns_.kinds_) == {"text"}:
        usable = usable[[any(cells[row].strip() for cells in texts) for row in usable]]
    pool = usable[np.argsort(-doubts[usable], kind="stable")[: _CANDIDATES * n]]
    return (
        pool[_spread_out(model.columns_, rows.take(pool), doubts[pool], min(n, len(pool)))]
        if len(pool)
        else pool
    )


def doubt(P: np.ndarray, multilabel: bool) -> np.ndarray:
    """Return, from 0 to 1, how close each row's likeliest answer is to its runner-up."""
    if multilabel or P.shape[1] < 2:
        return 1 - np.abs(2 * P - 1).min(axis=1)
    second, best = np.partition(P, -2, axis=1)[:, -2:].T
    return 1 - (best - second)


def _spread_out(columns: Any, rows: Rows, doubts: np.ndarray, n: int) -> list[int]:
    """Pick by doubt, less a share of the likeness to the most like row that is picked already."""
    from sklearn.preprocessing import normalize, scale

    features = columns.transform(rows)
    points = normalize(scale(features) if isinstance(features, np.ndarray) else features)
    likeness, picked = np.zeros(len(doubts)), []
    for _ in range(n):
        picked.append(best := int(np.argmax(doubts - _REDUNDANCY * likeness)))
        cosines = points @ points[[best]].T
        cosines = cosines if isinstance(cosines, np.ndarray) else cosines.toarray()
        likeness = np.maximum(likeness, cosines.ravel().clip(0) ** 2)
        likeness[best] = np.inf
    return picked
