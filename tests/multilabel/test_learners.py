from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import LinearSVC

from kinlearn.core.lanes import as_lanes
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.training import prepare
from kinlearn.multilabel.learners.forest import ForestModels
from kinlearn.multilabel.learners.kernel_ridge import KernelModels
from kinlearn.multilabel.learners.linear import LinearModels
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.learners.svm import fit_svms
from kinlearn.multilabel.rows import TrainingRows


@pytest.fixture
def examples():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 6)).astype(np.float32) / 2
    Y = X[:, :3] + rng.normal(size=(120, 3)) / 4 > 0.2
    source = prepare(ColumnEncoder(), X, Y, 0, rng.uniform(0.5, 2, 120))
    return TrainingRows.of(source, source.features)


def test_svms_equal_liblinears_on_rescaled_features(examples):
    X, Y = examples.X, examples.Y
    emphasis = np.random.default_rng(1).uniform(0.2, 3, (6, 3)).astype(np.float32)
    costs = np.tile(examples.weights[:, None], 3)
    weights, intercepts = fit_svms(sparse.csr_array(X), Y, costs, as_lanes(emphasis), 0, 2000, 1e-5)
    for label, scale in enumerate(np.sqrt(emphasis.T)):
        peer = LinearSVC(intercept_scaling=0.1**0.5, tol=1e-8)
        peer.fit(X * scale, Y[:, label], examples.weights)
        assert weights[:, label] == pytest.approx(peer.coef_[0] * scale, abs=2e-3)
        assert intercepts[label] == pytest.approx(peer.intercept_[0], abs=2e-3)


def test_kernel_models_equal_kernel_ridge(examples):
    models = KernelModels()
    models.cross_fit(examples, 0, 1)
    models.finish(examples, np.array([[1.0] * 3, [0.0] * 3]), 0, 1)
    means = np.average(examples.Y, axis=0, weights=examples.weights)
    peer = KernelRidge(alpha=0.5, kernel="rbf", gamma=models.gammas_[0])
    peer.fit(examples.X, examples.Y - means, examples.weights)
    new = examples.X[:20] * 0.9
    assert models.scores(Inputs(new, new, [])) == pytest.approx(peer.predict(new) + means, abs=2e-3)


@pytest.mark.parametrize("kind", [LinearModels, KernelModels, ForestModels])
def test_no_row_is_scored_by_a_model_that_saw_its_labels(examples, kind):
    own = examples.folds == 2
    flipped = replace(examples, Y=examples.Y ^ own[:, None])
    before, after = (kind().cross_fit(rows, 0, 1) for rows in (examples, flipped))
    assert after[:, own] == pytest.approx(before[:, own], abs=1e-4)
    assert np.abs(after - before)[:, ~own].mean() > 0.02
