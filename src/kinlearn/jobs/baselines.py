"""What an analyst would try first: scikit-learn's standard models, untuned."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC

from kinlearn.core.errors import InputError
from kinlearn.core.parallel import core_count
from kinlearn.data.frames import as_texts
from kinlearn.decisions.rules import force_label
from kinlearn.features.columns import ColumnEncoder

TEXT_BASELINES = ("linear SVM", "logistic regression", "Euclidean k-NN")
BASELINES = (*TEXT_BASELINES, "extra trees", "boosted trees")

_WORDS = {"token_pattern": r"\w+"}
_CHARACTERS = {"analyzer": "char", "ngram_range": (1, 3)}
_UNSPACED_WORD = 12  # mean characters between spaces, past which a script has none between words


def run_baseline(
    name: str,
    X: Any,
    y: np.ndarray,
    X_test: Any,
    text_columns: Sequence[str],
    seed: int,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Fit on class numbers or a boolean matrix `y`; return boolean answers and probabilities.

    Like kinlearn's models, a baseline gives every row a label if every training row has one. An
    SVM has no probabilities.
    """
    train, test = _features(X, X_test, text_columns)
    Y = y if y.ndim == 2 else y[:, None] == np.arange(y.max() + 1)
    if name == "Euclidean k-NN":
        voters = KNeighborsRegressor(min(5, len(Y)), n_jobs=core_count(n_jobs))
        P = voters.fit(train, Y.astype(np.float32)).predict(test)
    elif name == "extra trees":
        P = _tree_votes(train, Y, test, seed, n_jobs)
    else:
        model = (
            LinearSVC(random_state=seed)
            if name == "linear SVM"
            else LogisticRegression(max_iter=1000)
        )
        if name == "boosted trees":
            model = HistGradientBoostingClassifier(
                min_samples_leaf=min(20, 1 + len(Y) // 20),
                random_state=seed,
                early_stopping=bool(Y.sum(axis=0).min() >= 50),
            )
            train, test = (X.toarray() if sparse.issparse(X) else X for X in (train, test))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if y.ndim == 2:
                P = expit(np.column_stack([_margin(model, train, has, test) for has in Y.T]))
            else:
                margins, P = (
                    model.fit(train, y).decision_function(test),
                    np.zeros((test.shape[0], Y.shape[1])),
                )
                P[:, model.classes_] = softmax(
                    np.c_[0 * margins, margins] if margins.ndim == 1 else margins, axis=1
                )
    chosen = (P > 0.5) & (y.ndim == 2)
    return force_label(chosen, P) if Y.any(
        axis=1
    ).all() else chosen, None if name == "linear SVM" else P


def _features(X: Any, X_test: Any, text_columns: Sequence[str]) -> tuple[Any, Any]:
    """Return both sets of rows as scaled numbers, one-hot categories and TF-IDF."""
    blocks = []
    for name in text_columns:
        old, new = as_texts(X[name]), as_texts(X_test[name])
        if any(re.search(_WORDS["token_pattern"], text) for text in old):
            sample = " ".join(old[:: 1 + len(old) // 500])
            unspaced = len(sample.replace(" ", "")) > _UNSPACED_WORD * len(sample.split())
            vectorizer = TfidfVectorizer(sublinear_tf=True, **(_CHARACTERS if unspaced else _WORDS))
            blocks.append((vectorizer.fit_transform(old), vectorizer.transform(new)))
    if len(text_columns) < X.shape[1]:
        if text_columns:
            X, X_test = X.drop(columns=text_columns), X_test.drop(columns=text_columns)
        encoder = ColumnEncoder(text_columns=[])
        train, test = encoder.fit_transform(X), encoder.transform(X_test)
        scaler = MaxAbsScaler() if sparse.issparse(train) else StandardScaler()
        blocks.append((scaler.fit_transform(train), scaler.transform(test)))
    if not blocks:
        raise InputError("There is nothing to learn from: the texts hold no words.")
    if not sparse.issparse(blocks[0][0]):
        return blocks[0]
    train, test = zip(*blocks, strict=True)
    return _joined(train), _joined(test)


def _joined(blocks: Sequence[Any]) -> sparse.csr_matrix:
    whole = sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr")
    # Rebuilding gives the 32-bit indices that scikit-learn's solvers need.
    return sparse.csr_matrix((whole.data, whole.indices, whole.indptr), whole.shape)


def _margin(model: Any, train: Any, has: np.ndarray, test: Any) -> np.ndarray:
    if has.all() or not has.any():
        return np.full(test.shape[0], np.inf if has[0] else -np.inf)
    return model.fit(train, has).decision_function(test)


def _tree_votes(train: Any, Y: np.ndarray, test: Any, seed: int, n_jobs: int | None) -> np.ndarray:
    """Average 100 trees, grown 20 at a time: each node holds a number for every label."""
    votes = np.zeros((test.shape[0], Y.shape[1]))
    for own_seed in np.random.default_rng(seed).integers(2**31, size=5):
        trees = ExtraTreesRegressor(
            20, max_features="sqrt", n_jobs=core_count(n_jobs), random_state=own_seed
        )
        votes += (
            trees.fit(train, Y if Y.shape[1] > 1 else Y[:, 0]).predict(test).reshape(votes.shape)
        )
    return votes / 5
