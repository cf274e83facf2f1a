import numpy as np
import pytest

import kinlearn as kl
from kinlearn.metric import bagging


def test_metric_is_the_mean_of_padded_member_optima(blobs, exact_mmc, differences):
    X, y = blobs(60, gap=1.5)
    X *= [1, 10, 0.1, 1, 100]
    model = kl.BaggedMMC(8, 20, 3, random_state=0).fit(X, y)
    scales, total = X.std(axis=0), np.zeros((5, 5))
    for rows, columns in zip(model.estimators_samples_, model.estimators_features_, strict=True):
        assert len(rows) == 20 and len(set(columns)) == 3
        sample = (X / scales)[np.ix_(rows, columns)]
        _, member = exact_mmc(*differences(sample, y[rows]), ridge=bagging.MEMBER_RIDGE)
        total[np.ix_(columns, columns)] += member
    learned = model.get_mahalanobis_matrix() * np.outer(scales, scales)
    assert np.linalg.norm(learned - total / 8) < 0.02 * np.linalg.norm(learned)


def test_one_seed_gives_one_result_whatever_n_jobs(blobs, monkeypatch):
    monkeypatch.setattr(bagging, "_TASK_WORK", 100_000)
    one, two, other = (
        kl.BaggedMMC(max_samples=30, n_jobs=n_jobs, random_state=seed).fit(*blobs()).components_
        for n_jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_every_bag_has_two_classes_though_one_is_a_single_row(blobs):
    X, y = blobs(300)[0], np.arange(300) == 7
    model = kl.BaggedMMC(30, 5, 2, random_state=0).fit(X, y)
    assert (np.ptp(y[model.estimators_samples_].astype(int), axis=1) == 1).all()
    assert np.isfinite(model.components_).all() and model.components_.any()


def test_automatic_sizes_take_many_columns_when_the_class_needs_them():
    X = np.random.default_rng(0).standard_normal((700, 12))
    model = kl.BaggedMMC(max_samples=80, random_state=0).fit(X, X.sum(axis=1) > 0)
    assert (model.max_samples_, model.max_features_) == (80, 12)
    assert model.estimators_samples_.shape == (model.n_estimators_, 80)
    errors = model.candidate_errors_
    assert errors["80 rows, 12 columns, 50 bags"] < errors["80 rows, 3 columns, 80 bags"] / 2


@pytest.mark.parametrize("setting", [{"n_estimators": 0}, {"max_features": 0.5}, {"scoring": "f1"}])
def test_bad_settings_are_named(blobs, setting):
    with pytest.raises(kl.InputError, match=next(iter(setting))):
        kl.BaggedMMC(**setting).fit(*blobs())
