"""kinlearn's models and plain baselines, scored on the same rows."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib.parallel import get_active_backend, parallel_config
from scipy import sparse
from sklearn.base import clone

from kinlearn.core.errors import InputError, require_choice
from kinlearn.core.parallel import run_parallel
from kinlearn.core.scores import label_scores
from kinlearn.data.labels import LabelCodec
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.training import prepare
from kinlearn.report.baselines import BASELINES, TEXT_BASELINES, run_baseline
from kinlearn.report.rows import take_rows

_RESAMPLES = 50


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    test: tuple[Any, Any] | None = None,
    n_folds: int = 5,
    baselines: Sequence[str] | None = None,
    text_columns: Sequence[str] | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Score unfitted kinlearn classifiers and plain baselines on the same splits.

    Parameters
    ----------
    models : dict of name to BranchedClassifier, TextClassifier or MetricKNN
    X : data frame, matrix or list of texts
    y : 0/1 matrix, lists of label names, or one class per row
    groups : array of shape (n_rows,), optional
        Rows of one group stay in one fold, and on one side of the models' own splits.
    test : (X, y), optional
        Train once on all of `X` and score on these rows, in place of cross-validation.
    n_folds : int, default=5
    baselines : list of str, optional
        Some of "linear SVM", "logistic regression", "Euclidean k-NN" and "extra trees". By
        default all, but no extra trees for text, where they are slow.
    text_columns : list of str, optional
        A frame's columns of free text, for the baselines; inferred by default.
    n_jobs : int, optional
        Cores for the baselines that can use several; all by default.
    random_state : int, default=0
        Seeds the splits and the baselines.

    Returns
    -------
    DataFrame with a row per method
        The scores, each followed by its standard deviation (``micro_f1``, ``micro_f1_sd``, ...)
        over the folds or over resamples of the test rows, and the median ``seconds`` to fit and
        predict.
    """
    codec = LabelCodec()
    Y = codec.fit_encode(y)
    X = _checked_rows(X, Y)
    text_columns = _text_columns(X) if text_columns is None else list(text_columns)
    if baselines is None:
        baselines = TEXT_BASELINES if text_columns else BASELINES
    for name in baselines:
        require_choice("A baseline", name, BASELINES)

    target = Y if codec.multilabel_ else Y.argmax(axis=1)
    if test is None:
        training = prepare(
            ColumnEncoder(text_columns), X, y, random_state, groups=groups, n_folds=max(1, n_folds)
        )
        folds = training.folds.numbers[np.argsort(training.places)]
        if not folds.any():
            raise InputError("Cross-validation needs at least two folds, rows and groups.")
        sides = [folds == fold for fold in np.unique(folds)]
        splits = [(np.flatnonzero(~held), X, np.flatnonzero(held)) for held in sides]
        truths = [Y[held] for held in sides]
    else:
        truths = [codec.align(test[1])[0]]
        X_test = _checked_rows(test[0], truths[0])
        splits = [(np.arange(len(Y)), X_test, np.arange(len(truths[0])))]
    if target.ndim == 1 and any(len(set(target[rows])) < 2 for rows, *_ in splits):
        raise InputError(
            "A comparison needs at least two classes among each split's training rows."
        )

    methods = {**models, **{name: name for name in baselines}}
    shared = (X, target, groups, Y.shape[1], text_columns, random_state, n_jobs)
    tasks = [(method, *split, *shared) for method in methods.values() for split in splits]
    # On one machine the fits take turns, so that each has all cores and its time means something.
    local = not hasattr(get_active_backend()[0], "client")
    results = iter(run_parallel(_fit_and_predict, tasks, 1 if local else None, "Comparing"))
    measures = {"micro_f1": "micro_f1", "macro_f1": "macro_f1", "exact_match": "exact_match"}
    if not codec.multilabel_:
        measures = {"accuracy": "exact_match", "macro_f1": "macro_f1"}
    lines = [
        _line(truths, [next(results) for _ in splits], measures, random_state) for _ in methods
    ]
    return pd.DataFrame(lines, pd.Index(methods, name="method"))


def _checked_rows(X: Any, Y: np.ndarray) -> Any:
    """Return a frame, CSR matrix or array; texts become a frame with the column "text"."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    elif not isinstance(X, pd.DataFrame):
        texts = len(X) and np.ndim(next(iter(X))) == 0
        X = pd.DataFrame({"text": list(X)}) if texts else np.asarray(X)
    if X.shape[0] != len(Y):
        raise InputError(f"X has {X.shape[0]} rows, but the target has {len(Y)}.")
    return X


def _text_columns(X: Any) -> list[str]:
    if not isinstance(X, pd.DataFrame):
        return []
    encoder = ColumnEncoder().fit(X.iloc[:: 1 + len(X) // 2000])
    return [X.columns[place] for place in encoder.places("text")]


def _fit_and_predict(
    method: Any,
    rows: np.ndarray,
    X_test: Any,
    test_rows: np.ndarray,
    X: Any,
    target: np.ndarray,
    groups: Any,
    n_labels: int,
    text_columns: list[str],
    seed: int,
    n_jobs: int | None,
) -> tuple[np.ndarray, float]:
    """Return one method's boolean answers for one split, and the seconds it took."""
    X, y, X_test = take_rows(X, rows), target[rows], take_rows(X_test, test_rows)
    start = time.perf_counter()
    with parallel_config("threading"):  # on a cluster, a whole fit stays on its worker
        if isinstance(method, str):
            answers = run_baseline(method, X, y, X_test, text_columns, seed, n_jobs)
        else:
            groups = None if groups is None else np.asarray(groups)[rows]
            # As a frame, a single label is not mistaken for two classes.
            model = clone(method).fit(X, pd.DataFrame(y) if y.ndim == 2 else y, groups=groups)
            answers = np.asarray(model.predict(X_test))
    seconds = time.perf_counter() - start
    return answers if y.ndim == 2 else answers[:, None] == np.arange(n_labels), seconds


def _line(
    truths: list[np.ndarray],
    results: list[tuple[np.ndarray, float]],
    measures: dict[str, str],
    seed: int,
) -> dict[str, float]:
    answers, seconds = zip(*results, strict=True)
    scores = varied = pd.DataFrame(map(label_scores, truths, answers))
    if len(truths) == 1:
        rng, (true,), (predicted,) = np.random.default_rng(seed), truths, answers
        draws = (rng.integers(len(true), size=len(true)) for _ in range(_RESAMPLES))
        varied = pd.DataFrame(label_scores(true[rows], predicted[rows]) for rows in draws)
    line: dict[str, float] = {}
    for name, key in measures.items():
        line |= {name: scores[key].mean(), f"{name}_sd": varied[key].std()}
    return line | {"seconds": float(np.median(seconds))}
