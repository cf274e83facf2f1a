import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics

from kinlearn.core.scores import label_scores
from kinlearn.core.splits import assign_folds, group_repeats, join_groups


@pytest.mark.parametrize("seed", range(5))
def test_folds_spread_the_rarest_label_and_split_no_group(seed):
    rng = np.random.default_rng(seed)
    Y = rng.random((300, 4)) < [0.5, 0.3, 0.2, 0.04]
    folds = assign_folds(Y, 5, None, rng)
    assert np.ptp(np.bincount(folds)) == 0
    assert np.ptp(np.bincount(folds[Y[:, 3]], minlength=5)) <= 1
    groups = rng.integers(40, size=300)
    folds = assign_folds(Y, 5, groups, rng)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_identical_rows_join_their_groups(container):
    X = container([[1.0, 0], [0, 1], [0, 1], [2, 2], [3, 0]])
    assert group_repeats(X).tolist() == [0, 1, 1, 2, 3]
    assert join_groups(np.array([0, 0, 1, 1, 2]), group_repeats(X)).tolist() == [0, 0, 0, 0, 1]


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
