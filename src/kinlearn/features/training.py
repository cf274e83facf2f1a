"""The first step of every fit: rows and labels as features, in an order and folds of their own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from kinlearn.core.errors import InputError
from kinlearn.core.shortlists import Matrix
from kinlearn.data.copies import copy_groups, join_groups
from kinlearn.data.folds import N_FOLDS, Folds, content_order, deal_folds, group_codes
from kinlearn.data.inference import fit_rows
from kinlearn.data.labels import LabelCodec, dense_labels
from kinlearn.features.columns import ColumnEncoder

_FEWEST_ROWS_TO_TUNE = 30


@dataclass(frozen=True)
class Training:
    """Labelled rows, shuffled by their content so that the caller's order plays no part."""

    columns: ColumnEncoder
    labels: LabelCodec
    features: Any  # rows x features, dense or CSR, as `columns` gives them
    texts: list[list[str]]  # the cells of each text column
    Y: Matrix  # rows x labels, boolean; dense unless `prepare` was told otherwise
    weights: np.ndarray  # float32, positive, mean 1
    folds: Folds
    places: np.ndarray  # each row's position in the caller's data
    scant: bool  # too few distinct rows for held-out ones to say anything: tune nothing on them

    def take(self, rows: np.ndarray) -> Self:
        """Return some of the rows."""
        return replace(
            self,
            features=self.features[rows],
            texts=[[cells[row] for row in rows.tolist()] for cells in self.texts],
            Y=self.Y[rows],
            weights=self.weights[rows],
            folds=self.folds.take(rows),
            places=self.places[rows],
        )


def draw_seed(random_state: Any) -> int:
    """Return the one number from which a fit draws all its chance."""
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**30))


def prepare(
    columns: ColumnEncoder,
    X: Any,
    y: Any,
    seed: int,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    n_folds: int = N_FOLDS,
    keeps_sparse: Callable[[LabelCodec, int], bool] | None = None,
) -> Training:
    """Fit `columns`, drop the rows that weigh nothing, and deal the rest into folds.

    ``keeps_sparse(labels, n_rows)`` says whether the labels stay a sparse matrix.
    """
    labels = LabelCodec()
    Y = labels.fit_sparse(y)
    n_rows = Y.shape[0]
    if not (keeps_sparse and keeps_sparse(labels, n_rows)):
        Y = dense_labels(Y)
    rows = fit_rows(X, columns.text_columns)
    if len(rows) != n_rows:
        raise InputError(f"X has {len(rows)} rows, but the target has {n_rows}.")
    weights = _checked_weights(_per_row("sample_weight", sample_weight, n_rows), n_rows)
    groups, times = _per_row("groups", groups, n_rows), _per_row("times", times, n_rows)
    if times is not None and pd.isna(times).any():
        raise InputError(f"Every row needs a time; row {pd.isna(times).argmax()} has none.")

    prints = columns.learn_columns(rows).fingerprints(rows)
    order = content_order(prints, Y, groups, times, None if sample_weight is None else weights)
    order = order[weights[order] > 0]
    rows, Y, weights, prints = rows.take(order), Y[order], weights[order], prints[order]
    features = columns.first_transform(rows)  # only now, so that they are never copied
    if not features.shape[1]:
        raise InputError("There is nothing to learn from: no word or value occurs in two rows.")
    units = np.arange(len(order)) if groups is None else group_codes(groups[order])
    if not units.any():
        what = "1 sample" if groups is None else "1 group"
        raise InputError(f"Training holds some rows out, so it needs more than {what}.")
    copies = copy_groups(features, len(columns.table_names_), prints)
    if (joined := join_groups(units, copies)).any():
        units = joined
    rng, times = np.random.default_rng(seed), None if times is None else times[order]
    folds = deal_folds(Y, units, rng, times, n_folds)
    telling = copies.max() + 1
    if not labels.multilabel_:
        telling = min(telling, _findable_rows(Y.nonzero()[1], folds.numbers))
    return Training(
        *(columns, labels, features, columns.texts(rows)),
        Y=Y,
        weights=(weights / weights.mean()).astype(np.float32),
        folds=folds,
        places=order,
        scant=bool(telling < _FEWEST_ROWS_TO_TUNE),
    )


def _findable_rows(classes: np.ndarray, folds: np.ndarray) -> int:
    """Count the rows whose class also lies in another fold. No other can be found out of fold."""
    return int((pd.Series(folds).groupby(classes).transform("nunique") > 1).sum())


def _per_row(name: str, values: Any, n_rows: int) -> np.ndarray | None:
    if values is not None and (values := np.asarray(values)).shape != (n_rows,):
        raise InputError(f"{name} needs one entry for each of {n_rows} rows; got {values.shape}.")
    return values


def _checked_weights(given: np.ndarray | None, n_rows: int) -> np.ndarray:
    weights = np.ones(n_rows) if given is None else given.astype(float)
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise InputError("Sample weights must be finite, not negative and not all zero.")
    return weights
