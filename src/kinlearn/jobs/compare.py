"""kinlearn's models and plain baselines, scored on the same rows."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib.parallel import get_active_backend, parallel_config
from scipy import sparse
from sklearn.base import clone

from kinlearn.core.errors import InputError, require_choice
from kinlearn.core.parallel import run_parallel
from kinlearn.core.scores import label_scores, probability_scores
from kinlearn.data.frames import is_frame, take_rows
from kinlearn.data.labels import LabelCodec
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.training import prepare
from kinlearn.io.dataset import Dataset
from kinlearn.io.later import read_labelled
from kinlearn.io.source import FileOptions
from kinlearn.jobs.baselines import BASELINES, TEXT_BASELINES, run_baseline
from kinlearn.jobs.train import build_model, check_labels

_RESAMPLES = 50
_MOST_BOOSTED = 6000  # labels x features; past this, boosting takes minutes


class _Result(NamedTuple):
    """One method's answers for one split."""

    chosen: np.ndarray
    P: np.ndarray | None
    seconds: float


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    times: Any = None,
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
    times : array of shape (n_rows,), optional
        Train on the earlier rows and score on the latest, in place of cross-validation.
    test : (X, y), optional
        Train once on all of `X` and score on these rows, in place of cross-validation.
    n_folds : int, default=5
    baselines : list of str, optional
        Some of "linear SVM", "logistic regression", "Euclidean k-NN", "extra trees" and "boosted
        trees". By default all, but no trees where they are slow: for text, and no boosted ones for
        many labels or columns.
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
        predict. The linear SVM has no probabilities, so NaN for the scores of those.
    """
    codec = LabelCodec()
    Y = codec.fit_encode(y)
    X = _checked_rows(X, Y)
    columns = ColumnEncoder(text_columns)
    training = prepare(columns, X, y, random_state, None, groups, times, max(2, n_folds))
    text_columns = columns.schema_.of_kind("text")
    if baselines is None:
        slow = Y.shape[1] * (len(columns.table_names_) + 50) > _MOST_BOOSTED
        baselines = TEXT_BASELINES if text_columns else BASELINES[: -1 if slow else None]
    for name in baselines:
        require_choice("A baseline", name, BASELINES)

    target = Y if codec.multilabel_ else Y.argmax(axis=1)
    if test is None:
        if n_folds < 2:
            raise InputError("Cross-validation needs at least two folds, rows and groups.")
        places = training.places
        splits = [(places[rest], X, places[held]) for rest, held in training.folds.splits()]
        truths = [Y[held] for *_, held in splits]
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
    measures = {name: name for name in ("micro_f1", "macro_f1", "exact_match")}
    if not codec.multilabel_:
        measures = {"accuracy": "exact_match", "macro_f1": "macro_f1"}
    measures |= {name: name for name in ("log_loss", "brier_score", "roc_auc")}
    lines = [
        _line(
            truths, [next(results) for _ in splits], measures, not codec.multilabel_, random_state
        )
        for _ in methods
    ]
    return pd.DataFrame(lines, pd.Index(methods, name="method"))


def compare_dataset(
    data: Dataset,
    methods: Sequence[str] | None,
    test: Dataset | None,
    n_folds: int,
    seed: int,
    **encoder: Any,
) -> pd.DataFrame:
    """Return what ``kinlearn compare`` prints; `encoder` holds settings of the branched method."""
    check_labels(data)
    methods = methods or ["branched", *([] if data.text_columns else ["auto-metric"])]
    models = {
        f"kinlearn {name}": build_model(
            name, data, random_state=seed, **(encoder if name == "branched" else {})
        )
        for name in methods
    }
    return compare(
        *(models, data.X, data.y),
        groups=data.groups,
        times=data.times,
        test=(test.X.to_frame(), test.y) if test else None,
        n_folds=n_folds,
        text_columns=data.text_columns,
        random_state=seed,
    )


def read_test(path: str, training: Dataset, options: FileOptions) -> Dataset:
    """Read a test file as it would be read for a model of `training`."""
    check_labels(training)
    return read_labelled(path, training.typed_rows().schema, LabelCodec().fit(training.y), options)


def _checked_rows(X: Any, Y: np.ndarray) -> Any:
    """Return a frame, CSR matrix or array; texts become a frame with the column "text"."""
    if sparse.issparse(X):
        X = sparse.csr_array(X)
    elif is_frame(X):
        X = X if isinstance(X, pd.DataFrame) else pa.table(X).to_pandas()
    else:
        texts = len(X) and np.ndim(next(iter(X))) == 0
        X = pd.DataFrame({"text": list(X)}) if texts else np.asarray(X)
    if X.shape[0] != len(Y):
        raise InputError(f"X has {X.shape[0]} rows, but the target has {len(Y)}.")
    return X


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
) -> _Result:
    X, y, X_test = take_rows(X, rows), target[rows], take_rows(X_test, test_rows)
    start = time.perf_counter()
    with parallel_config("threading"):  # on a cluster, a whole fit stays on its worker
        if isinstance(method, str):
            chosen, P = run_baseline(method, X, y, X_test, text_columns, seed, n_jobs)
        else:
            groups = None if groups is None else np.asarray(groups)[rows]
            # As a frame, a single label is not mistaken for two classes.
            model = clone(method).fit(X, pd.DataFrame(y) if y.ndim == 2 else y, groups=groups)
            chosen, P, *_ = model.decide(model.columns_.read(X_test))
    seconds = time.perf_counter() - start
    known = np.arange(chosen.shape[1]) if isinstance(method, str) else model.classes_.astype(int)

    def widen(matrix: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(matrix), n_labels), dtype=matrix.dtype)
        whole[:, known] = matrix
        return whole

    return _Result(widen(chosen), None if P is None else widen(P), seconds)


def _line(
    truths: list[np.ndarray],
    results: list[_Result],
    measures: dict[str, str],
    exclusive: bool,
    seed: int,
) -> dict[str, float]:
    def score(true: np.ndarray, result: _Result, rows: Any = slice(None)) -> dict[str, float]:
        scores = label_scores(true[rows], result.chosen[rows])
        return scores | (
            {} if result.P is None else probability_scores(true[rows], result.P[rows], exclusive)
        )

    scores = varied = pd.DataFrame(map(score, truths, results), columns=list(measures.values()))
    if len(truths) == 1:
        rng, (true,) = np.random.default_rng(seed), truths
        draws = (rng.integers(len(true), size=len(true)) for _ in range(_RESAMPLES))
        varied = pd.DataFrame(
            [score(true, results[0], rows) for rows in draws], columns=scores.columns
        )
    line: dict[str, float] = {}
    for name, key in measures.items():
        line |= {name: scores[key].mean(), f"{name}_sd": varied[key].std()}
    return line | {"seconds": float(np.median([result.seconds for result in results]))}
