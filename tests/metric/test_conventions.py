import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import kinlearn as kl

ESTIMATORS = [
    kl.MMC(),
    kl.MMC(diagonal=True),
    kl.BaggedMMC(10, 30, 3),
    kl.AutoMetric(n_jobs=1),
    kl.MetricKNN(n_jobs=1),
]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def wine():
    data = load_wine(as_frame=True)
    return data.data, data.target_names[data.target]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_frames_names_and_saving(estimator, wine, tmp_path):
    X, y = wine
    model = clone(estimator).set_output(transform="pandas").fit(X, y)
    transformed = model.transform(X[X.columns[::-1]])
    assert list(transformed.columns) == list(model.get_feature_names_out())
    assert list(model.feature_names_in_) == list(X.columns)
    kl.save(model, tmp_path / "model.kin")
    loaded = kl.load(tmp_path / "model.kin")
    np.testing.assert_array_equal(loaded.transform(X), transformed)
    if isinstance(model, kl.MetricKNN):
        np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_grid_search_over_a_pipeline(wine):
    pipeline = make_pipeline(kl.BaggedMMC(20, 50, 4, random_state=0), KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"baggedmmc__n_components": [1, 4]}, cv=3).fit(*wine)
    assert search.best_params_ == {"baggedmmc__n_components": 4}
    assert search.best_score_ > 0.9


def test_the_metric_side_does_not_import_torch():
    code = "import sys, kinlearn as kl; kl.MetricKNN, kl.MMC; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
