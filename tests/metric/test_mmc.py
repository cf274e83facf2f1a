import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.exceptions import ConvergenceWarning

import kinlearn as kl
from kinlearn.metric import mmc


def lengths(steps, model):
    return np.linalg.norm(steps @ model.components_.T, axis=1)


def small_problem(seed):
    """Blobs, random labels or XOR, in correlated columns."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((24, rng.integers(2, 12)))
    y = (X[:, 0] * X[:, 1] > 0) if seed % 3 == 2 else rng.integers(rng.integers(2, 5), size=24)
    if seed % 3 == 0:
        X[:, 0] += y
    return X @ (np.eye(X.shape[1]) + 0.3 * rng.standard_normal((X.shape[1],) * 2)), y


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("seed", range(9))
def test_reaches_cvxpy_optimum_and_bounds_it(seed, diagonal, exact_mmc, differences):
    X, y = small_problem(seed)
    similar, dissimilar = differences(X, y)
    optimum = exact_mmc(similar, dissimilar, diagonal)[0]
    model = kl.MMC(diagonal=diagonal).fit(X, y)
    assert model.objective_ == pytest.approx(optimum, rel=1e-3)
    assert model.objective_ == pytest.approx(lengths(dissimilar, model).sum(), rel=1e-4)
    assert (lengths(similar, model) ** 2).sum() <= 1 + 1e-5
    assert optimum <= model.objective_ * (1 + model.optimality_gap_)

    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        early = kl.MMC(diagonal=diagonal, max_iter=1, tol=1e-6).fit(X, y)
    assert early.objective_ < optimum <= early.objective_ * (1 + early.optimality_gap_)


def test_finds_an_optimum_of_higher_rank_than_its_start():
    # One pair of each kind along each of 12 axes: the optimum is A = I / 12.
    X, axes = np.vstack([np.eye(12), -np.eye(12), np.zeros(12)]), np.arange(12)
    model = kl.MMC().fit_pairs(X, np.c_[axes, [24] * 12], np.c_[12 + axes, [24] * 12])
    assert model.objective_ == pytest.approx(12**0.5, rel=1e-3)
    np.testing.assert_allclose(model.get_mahalanobis_matrix(), np.eye(12) / 12, atol=5e-3)


def test_objective_is_the_sum_over_all_pairs_across_strips(blobs):
    X, y = blobs(1300, n_classes=4)
    model = kl.MMC().fit(X, y)
    distances, similar = pdist(model.transform(X)), pdist(y[:, None]) == 0
    assert model.objective_ == pytest.approx(distances[~similar].sum(), rel=1e-4)
    assert (distances[similar] ** 2).sum() == pytest.approx(1, rel=1e-4)
    assert 0 < model.optimality_gap_ < 1e-3


def test_diagonal_weights_the_useful_columns(blobs):
    model = kl.MMC(diagonal=True).fit(*blobs())
    A = model.get_mahalanobis_matrix()
    np.testing.assert_array_equal(A, np.diag(A.diagonal()))
    assert model.feature_importances_[:2].sum() > 0.95


def test_label_sets_count_a_row_in_each_of_its_classes(blobs):
    X, y = blobs(60)
    sets = [[label, "extra"] if row < 20 else [label] for row, label in enumerate(map(str, y))]
    repeated = kl.MMC().fit(np.vstack([X, X[:20]]), np.append(y, [3] * 20))
    assert kl.MMC().fit(X, sets).objective_ == pytest.approx(repeated.objective_, rel=1e-3)


def test_pair_budget_and_warning_of_a_long_fit(blobs, monkeypatch):
    X, y = blobs(900)
    monkeypatch.setattr(mmc, "_LONG_FIT_PAIRS", 100_000)
    with pytest.warns(UserWarning, match="270,000 pairs.*max_pairs"):
        full = kl.MMC().fit(X, y)
    sampled = kl.MMC(max_pairs=30_000, random_state=0).fit(X, y)
    # The objective grows with the root of the number of pairs.
    assert sampled.objective_ == pytest.approx(full.objective_ / 3, rel=0.1)
    assert np.corrcoef(pdist(full.transform(X)), pdist(sampled.transform(X)))[0, 1] > 0.9


def test_fit_pairs_reaches_cvxpy_optimum(blobs, exact_mmc):
    X, y = blobs(40)
    pairs = np.random.default_rng(0).permutation(np.column_stack(np.triu_indices(40, 1)))[:150]
    same, steps = y[pairs[:, 0]] == y[pairs[:, 1]], X[pairs[:, 0]] - X[pairs[:, 1]]
    model = kl.MMC().fit_pairs(X, pairs[same], pairs[~same])
    optimum = exact_mmc(steps[same], steps[~same])[0]
    assert model.objective_ == pytest.approx(optimum, rel=1e-3)
    assert optimum <= model.objective_ * (1 + model.optimality_gap_)
    assert not any(model.pair_report_.values())


def test_faulty_pairs_are_reported_and_dropped(blobs):
    X, _ = blobs(10)
    close, far = [(0, 1), (1, 2)], [(0, 2), (3, 4)]
    with pytest.warns(UserWarning, match="itself.*repeated.*both.*chain"):
        model = kl.MMC().fit_pairs(X, [*close, (1, 0), (5, 5), (6, 7)], [*far, (7, 6)])
    assert model.pair_report_ == {"self_pairs": 1, "repeats": 1, "contradictions": 1, "chained": 1}
    with pytest.warns(UserWarning, match="chain"):
        clean = kl.MMC().fit_pairs(X, close, far)
    np.testing.assert_array_equal(model.components_, clean.components_)


@pytest.mark.parametrize(
    ("similar", "message"),
    [
        ([], "Both kinds"),
        ([(0, 10)], "row 10"),
        ([(0, -1)], "row -1"),
        ([0.5, 1], "two row numbers"),
    ],
)
def test_unusable_pairs_are_refused(blobs, similar, message):
    with pytest.raises(kl.InputError, match=message):
        kl.MMC().fit_pairs(blobs(10)[0], similar, [(1, 2)])
