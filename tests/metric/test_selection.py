import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier

from kinlearn.data.folds import Folds
from kinlearn.metric.selection import HeldOut


def folds(y):
    return Folds(np.arange(len(y)) % 5, np.arange(len(y)), 5)


@pytest.mark.parametrize(
    ("scoring", "share", "score"),
    [
        ("auto", 0.5, accuracy_score),
        ("auto", 0.1, balanced_accuracy_score),
        ("accuracy", 0.1, accuracy_score),
        ("balanced_accuracy", 0.4, balanced_accuracy_score),
    ],
)
def test_error_is_that_of_scikit_learn_3nn(scoring, share, score):
    rng = np.random.default_rng(0)
    y = (rng.random(300) < share).astype(int)
    X = rng.standard_normal((300, 3)) + y[:, None]
    held_out = HeldOut(np.eye(2, dtype=bool)[y], folds(y), scoring)
    predicted = np.empty_like(y)
    for train, test in held_out.folds:
        predicted[test] = KNeighborsClassifier(3).fit(X[train], y[train]).predict(X[test])
    losses = held_out.losses(X, [np.ones(3)] * len(held_out.folds))
    assert held_out.error(losses) == pytest.approx(1 - score(y, predicted))


def test_the_default_stands_unless_clearly_beaten():
    held_out = HeldOut(np.eye(2, dtype=bool)[np.arange(100) % 2], folds(range(100)), "auto")
    usual, close, clear = (np.arange(100) < wrong for wrong in (20.0, 19.0, 10.0))
    assert held_out.choose({"usual": 1.0 * usual, "close": 1.0 * close}, "usual") == "usual"
    assert held_out.choose({"usual": 1.0 * usual, "clear": 1.0 * clear}, "usual") == "clear"
