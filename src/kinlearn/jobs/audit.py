"""The rows whose labels are probably wrong."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from kinlearn.data.frames import is_frame
from kinlearn.data.labels import answer_codes
from kinlearn.data.schema import Rows
from kinlearn.data.table import name_key
from kinlearn.decisions.classifier import Classifier
from kinlearn.multilabel.classifier import BranchedClassifier, TextClassifier

LIKELY_WRONG = 0.99  # the score from which a suspect is counted as such
_MOST_COPIES = 10  # listed beside one row


def audit(X: Any, y: Any, groups: Any = None, **parameters: Any) -> pd.DataFrame:
    """Rank rows by how much a model that never saw them doubts their labels.

    Parameters
    ----------
    X : list of texts, data frame or matrix
    y : 0/1 matrix, lists of label names, or one class per row
    groups : array of shape (n_rows,), optional
        Rows that must not vouch for each other.
    **parameters
        `BranchedClassifier`'s, with ``random_state=0`` by default.

    Returns
    -------
    DataFrame of row, given, suggested, score, conflicts_with
        The rows for which the model suggests another answer, and those that have copies with
        another label, most suspect first. `row` is a frame's index, or else a position. `score`
        is the probability that the given class is wrong, or with several labels the likeliest slip.
        `conflicts_with` lists the row's copies that have another answer.
    """
    texts = not is_frame(X) and not isinstance(X, Rows) and not sparse.issparse(X)
    texts = texts and np.ndim(next(iter(X), "")) == 0
    model = (TextClassifier if texts else BranchedClassifier)(
        structure="shared", random_state=0
    ).set_params(**parameters)
    model._samples_text = False  # a model of words would vouch for the rows that it saw
    rows, Y = model.fit(X, y, groups=groups).columns_.read(X), model.labels_.encode(y)
    P = model.out_of_fold_
    if P is None:  # a very large table: the model has hardly memorised any one row
        P = model.predict_proba(rows)
        P[model.held_out_[0]] = model.held_out_[2]
    found = suspects(model, rows, Y, P)
    if rows.index is not None:
        found["row"] = rows.index[found["row"]]
        found["conflicts_with"] = [rows.index[own].tolist() for own in found["conflicts_with"]]
        found.index = pd.Index(found["row"].tolist())
    return found


def suspects(model: Classifier, rows: Rows, Y: np.ndarray, P: np.ndarray) -> pd.DataFrame:
    """Return `audit`'s frame, by position; `P` comes from models that never saw the rows."""
    exclusive = not model.labels_.multilabel_
    if exclusive:
        suggested = np.arange(P.shape[1]) == P.argmax(axis=1)[:, None]
        scores = 1 - (P * Y).sum(axis=1)
    else:
        suggested = model.decision_.decide(P, "exact_match")
        scores = np.abs(Y - P).max(axis=1)
    conflicts = _conflicts(model, rows, Y)
    listed = np.flatnonzero(
        (suggested != Y).any(axis=1) | np.isin(np.arange(len(Y)), list(conflicts))
    )
    listed = listed[np.argsort(-scores[listed], kind="stable")]

    def answers(matrix: np.ndarray) -> list[Any]:
        names = model.labels_.to_lists(matrix[listed])
        return [next(iter(row), None) for row in names] if exclusive else names

    return pd.DataFrame({
        "row": listed,
        "given": pd.Series(answers(Y), dtype=object),
        "suggested": pd.Series(answers(suggested), dtype=object),
        "score": scores[listed],
        "conflicts_with": pd.Series([conflicts.get(n, []) for n in listed.tolist()], dtype=object),
    })  # fmt: skip


def _conflicts(model: Classifier, rows: Rows, Y: np.ndarray) -> dict[int, list[int]]:
    """Return, for each row that has them, its copies with another answer."""
    texts = [[name_key(text) for text in cells] for cells in model.columns_.texts(rows)]
    copies = pd.factorize(model.columns_.fingerprints(rows, texts))[0]
    if not texts and copies.max() < len(copies) / 4:
        return {}  # in a table of few distinct rows, equal rows are no copies
    answers = answer_codes(Y)
    found: dict[int, list[int]] = {}
    mixed = np.flatnonzero(pd.Series(answers).groupby(copies).transform("nunique") > 1)
    for members in pd.Series(mixed).groupby(copies[mixed]).unique():
        for answer in np.unique(answers[members]):
            same = answers[members] == answer
            found |= dict.fromkeys(members[same].tolist(), members[~same][:_MOST_COPIES].tolist())
    return found
