"""What holds for every metric."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import mahalanobis, pdist
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier

import kinlearn as kl

INVARIANT = [kl.MMC(), kl.MMC(diagonal=True), kl.BaggedMMC(20, 30, 3, random_state=0)]
METRICS = [*INVARIANT, kl.AutoMetric(random_state=0, n_jobs=1)]
AWKWARD = {
    "constant column": lambda X, y: (np.c_[X, np.full(len(X), 0.1)], y),
    "all constant": lambda X, y: (np.ones_like(X), y),
    "copied column": lambda X, y: (np.c_[X, X[:, 0], -3 * X[:, 0]], y),
    "class as a column": lambda X, y: (np.c_[X, y], y),
    "bad scales": lambda X, y: (X * [1e-30, 1e30, 1, 1, 1] + [0, 0, 1e12, 0, 0], y),
    "repeated rows": lambda X, y: (X[np.arange(len(X)) % 4], y),
    "more columns than rows": lambda X, y: (np.sin(X[:8] @ X.T), y[:8]),
    "tiny class": lambda X, y: (X, np.append(y[1:], 9)),
    "two rows": lambda X, y: (X[:2], [0, 1]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_awkward_data_gives_a_finite_psd_metric(metric, case, blobs):
    X, y = AWKWARD[case](*blobs(40))
    model = kl.MetricKNN(metric).fit(X, y)
    scales = X.std(axis=0)
    A = model.metric_.get_mahalanobis_matrix() * np.outer(scales, scales)
    assert np.isfinite(A).all() and A.any() == (case != "all constant")
    assert np.linalg.eigvalsh(A)[0] >= -1e-9 * A.max()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("metric", INVARIANT, ids=repr)
@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(powers=st.lists(st.integers(-8, 8), min_size=5, max_size=5), seed=st.integers(0, 99))
def test_rescaling_columns_keeps_the_distances(metric, blobs, powers, seed):
    X, y = blobs(seed=seed)
    before, after = (
        pdist(clone(metric).fit_transform(rows, y))
        for rows in (X, (X + 5) * 10.0 ** np.array(powers))
    )
    np.testing.assert_allclose(after, before, atol=1e-3 * before.mean())


@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_every_view_of_the_metric_agrees(metric, blobs):
    X, y = blobs()
    X *= [100, 0.01, 1, 10, 1]
    model = clone(metric).fit(X, y)
    A, Z = model.get_mahalanobis_matrix(), model.transform(X)
    np.testing.assert_allclose(Z, X @ model.components_.T)
    expected = [mahalanobis(a, b, A) for a, b in zip(X[:5], X[5:10], strict=True)]
    np.testing.assert_allclose(model.pair_distance(X[:5], X[5:10]), expected)
    np.testing.assert_allclose(model.spectrum_, Z.var(axis=0) / Z.var(axis=0).sum(), atol=1e-9)
    assert (np.diff(model.spectrum_) <= 0).all()
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}
    assert clone(metric).set_params(n_components=2).fit_transform(X, y).shape == (120, 2)


def test_n_components_keeps_the_leading_directions(blobs):
    full, cut = (kl.BaggedMMC(20, 30, 3, n_components=n, random_state=0) for n in (None, 2))
    np.testing.assert_array_equal(cut.fit(*blobs()).components_, full.fit(*blobs()).components_[:2])
    with pytest.raises(kl.InputError, match="n_components is 6"):
        kl.MMC(6).fit(*blobs())


def test_importance_is_per_input_column_of_a_mixed_frame(blobs):
    X, y = blobs(gap=0)
    frame = pd.DataFrame({"size": X[:, 0], "shade": np.array(["red", "blue", "green"])[y]})
    frame.loc[::7, "size"] = np.nan
    importances = kl.BaggedMMC(20, 30, 3, random_state=0).fit(frame, y).feature_importances_
    assert importances.shape == (2,) and importances[1] > 0.9


@pytest.mark.parametrize("metric", [METRICS[0], *METRICS[2:]], ids=repr)
def test_wide_sparse_rows_are_reduced(metric):
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    X = sparse.random_array((150, 50_000), density=2e-4, rng=rng, format="lil")
    X[np.arange(150)[:, None], 10 * y[:, None] + rng.integers(10, size=(150, 6))] = 1
    X = X.tocsr()
    model = clone(metric).fit(X[:90], y[:90])
    Z = model.transform(X)
    assert KNeighborsClassifier(3).fit(Z[:90], y[:90]).score(Z[90:], y[90:]) > 0.85
    with pytest.raises(kl.InputError, match="use components_"):
        model.get_mahalanobis_matrix()
