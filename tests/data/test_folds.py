import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

from kinlearn.core.scores import label_scores
from kinlearn.data.folds import deal_folds, sample_rows
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.training import prepare
from kinlearn.io.demo_data import generate_corpus


def folds_of(X, y, **settings):
    training = prepare(ColumnEncoder(), X, y, 0, **settings)
    return training.folds.take(np.argsort(training.places))


@pytest.mark.parametrize("seed", range(5))
def test_folds_spread_the_rarest_label_and_split_no_group(seed):
    rng = np.random.default_rng(seed)
    Y = rng.random((300, 4)) < [0.5, 0.3, 0.2, 0.04]
    folds = deal_folds(Y, np.arange(300), rng).numbers
    assert np.ptp(np.bincount(folds)) == 0
    assert np.ptp(np.bincount(folds[Y[:, 3]], minlength=5)) <= 1
    assert Y[sample_rows(Y, 100, rng), 3].sum() == pytest.approx(Y[:, 3].sum() / 3, abs=1)
    groups = rng.integers(40, size=300)
    folds = folds_of(rng.random((300, 5)), Y, groups=groups).numbers
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_and_near_copies_of_a_row_share_a_fold(container, jitter):
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(200, 6)), (3, 1)) + jitter * rng.normal(size=(600, 6))
    units = folds_of(container(X), np.arange(600) % 2).units.reshape(3, 200)
    assert (units == units[0]).all() and len(set(units[0])) > 195


@pytest.mark.parametrize("change", ["{}", "{} Thanks.", "Re: {}"])
def test_copies_and_near_copies_of_a_text_share_a_fold(change):
    texts = generate_corpus(300, n_words=12).texts
    frame = pd.DataFrame({"text": [*texts, *map(change.format, texts)]})
    units = folds_of(frame, np.arange(600) % 2).units.reshape(2, 300)
    assert (units[0] == units[1]).mean() > 0.97 and len(set(units[0])) > 290


def test_a_table_of_few_distinct_rows_is_not_folded_by_them():
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    assert len(set(folds_of(X, X[:, 0]).units)) == 200


def test_rows_without_a_group_stand_alone():
    X, groups = np.random.default_rng(0).random((6, 5)), ["a", "a", "", "", None, None]
    assert len(set(folds_of(X, [0, 1] * 3, groups=groups).units)) == 5


def test_by_time_only_the_latest_rows_are_scored():
    rng = np.random.default_rng(0)
    times = rng.integers(30, size=200).astype("datetime64[D]")
    [(earlier, later)] = folds_of(rng.random((200, 5)), np.arange(200) % 2, times=times).splits()
    assert times[earlier].max() < times[later].min() and 40 <= len(later) < 55


def test_scores_equal_scikit_learns():
    true, predicted = np.random.default_rng(0).random((2, 200, 5)) < 0.3
    scores = label_scores(true, predicted)
    assert scores["exact_match"] == pytest.approx(metrics.accuracy_score(true, predicted))
    for average in ("micro", "macro"):
        expected = metrics.f1_score(true, predicted, average=average)
        assert scores[f"{average}_f1"] == pytest.approx(expected)


def test_a_label_the_model_lacks_counts_as_missed():
    scores = label_scores(np.array([[True, True]]), np.array([[True]]))
    assert (scores["exact_match"], scores["recall"], scores["macro_f1"]) == (0, 0.5, 0.5)
