import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kinlearn as kl


@pytest.fixture
def metric():
    X = np.random.default_rng(0).normal(size=(60, 4))
    return kl.MMC().fit_pairs(X, [(0, 1), (2, 3)], [(0, 5), (1, 6), (2, 7)]), X


def test_a_metric_from_pairs_counts_them_and_searches_other_rows(metric):
    model, X = metric
    assert model.n_pairs_ == {"similar": 2, "dissimilar": 3}
    expected = cdist(model.transform(X[:9]), model.transform(X[20:])).argsort(axis=1)[:, :5]
    for among in (X[20:], model.index(X[20:])):
        np.testing.assert_array_equal(model.kneighbors(X[:9], among=among)[1], expected)
    with pytest.raises(kl.InputError, match="keeps no training rows"):
        model.kneighbors(X)


def test_a_row_is_not_its_own_neighbour_but_its_copy_is(metric):
    model, X = metric
    X[1] = X[0]
    distances = cdist(*[model.transform(X)] * 2) + np.diag(np.full(60, np.inf))
    found = model.kneighbors(X, 3, among=X)
    np.testing.assert_allclose(found[0], np.sort(distances)[:, :3], atol=1e-9)
    assert found[1][:2, 0].tolist() == [1, 0]
    batch = model.kneighbors(X[5:7], 1, False, among=model.index(X), exclude=[5, -1])
    assert batch[:, 0].tolist() == [found[1][5, 0], 6]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"n_neighbors": 60}, "59 other rows"), ({"exclude": [1]}, "each of 60 rows")],
)
def test_impossible_searches_are_refused(metric, settings, message):
    model, X = metric
    with pytest.raises(kl.InputError, match=message):
        model.kneighbors(X, among=X, **settings)


def test_a_share_keeps_the_fewest_directions_that_hold_it(blobs):
    whole, cut = (kl.AutoMetric(n, random_state=0).fit(*blobs(gap=1)) for n in (None, 0.8))
    width = len(cut.components_)
    assert whole.spectrum_[: width - 1].sum() < 0.8 <= whole.spectrum_[:width].sum() < 1
    np.testing.assert_allclose(cut.components_, whole.components_[:width])
    with pytest.raises(kl.InputError, match="share between 0 and 1"):
        kl.MMC(1.5).fit(*blobs())
