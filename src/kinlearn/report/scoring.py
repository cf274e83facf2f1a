"""A model's answers for rows that it did not learn from, beside the truth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from kinlearn.core.errors import InputError
from kinlearn.core.shortlists import as_dense, widen
from kinlearn.data.frames import take_rows
from kinlearn.data.schema import Rows
from kinlearn.decisions.classifier import Classifier
from kinlearn.decisions.familiarity import unfamiliar

_MOST_CELLS = 50_000_000  # rows x labels; past this, a random sample of the rows is scored


@dataclass
class Scored:
    """The matrices are scored rows x labels; `true` and `chosen` also have the unseen labels."""

    places: np.ndarray  # positions among the rows given to the report
    names: list[Any]  # the model's labels, then any that it never saw
    true: np.ndarray
    chosen: np.ndarray
    probabilities: np.ndarray
    sureness: np.ndarray  # the probability that each answer is wholly right
    strange: np.ndarray  # rows unlike the training rows, which are never promised
    held_out: bool  # the answers are those of the models that the fit made without these rows
    n_offered: int  # rows, of which these may be a sample

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def right(self) -> np.ndarray:
        """Which rows have exactly their labels."""
        return (self.true == self.chosen).all(axis=1)

    @cached_property
    def missed(self) -> sparse.csc_array:
        """The labels that rows have and were not given."""
        return sparse.csc_array(self.true & ~self.chosen)

    @cached_property
    def added(self) -> sparse.csc_array:
        """The labels that rows were given and do not have."""
        return sparse.csc_array(self.chosen & ~self.true)


def score_rows(model: Classifier, rows: Rows, y: Any, held_out: bool) -> Scored | None:
    """Predict `rows`, or with `held_out` recall what the fit on them answered for some."""
    if (n_labelled := y.shape[0] if sparse.issparse(y) else len(y)) != len(rows):
        raise InputError(f"X has {len(rows)} rows, but the target has {n_labelled}.")
    if held_out and ("held_out_" not in vars(model) or not model.n_held_out_):
        return None  # a model file does not keep those answers
    places = model.held_out_[0] if held_out else np.arange(len(rows))
    n_rows, most = len(places), max(1, _MOST_CELLS // len(model.classes_))
    kept = np.sort(np.random.default_rng(0).permutation(n_rows)[:most])
    places = places[kept]
    if held_out:
        chosen, P = (matrix[kept] for matrix in model.held_out_[1:])
        strange = np.zeros(len(places), dtype=bool)
    else:
        chosen, P, *_ = model.decide_sparse(rows := rows.take(places))
        model.columns_.drift(rows).warn(model.columns_.usual_)
        strange = unfamiliar(model.columns_, model.familiarity_, rows)
    sureness = model.decision_.sureness(P, chosen)
    if sparse.issparse(P):
        P = np.maximum(P.toarray(), model.unlisted(P).astype(P.dtype)[:, None])
    true, unseen = model.labels_.align(take_rows(y, places))
    names = [*model.classes_.tolist(), *unseen]
    chosen = widen(as_dense(chosen), len(names))
    return Scored(places, names, true, chosen, P, sureness, strange, held_out, n_rows)


def rows_with(matrix: sparse.csc_array, label: int) -> np.ndarray:
    """Return the rows that are set in one column."""
    return matrix.indices[matrix.indptr[label] : matrix.indptr[label + 1]]
