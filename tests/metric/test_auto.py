import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import kinlearn as kl
from kinlearn.metric import auto


def error(metric, X, y):
    """3-NN error on the second half of the rows, after learning from the first."""
    half = len(y) // 2
    Z = metric.fit(X[:half], y[:half]).transform(X)
    return 1 - KNeighborsClassifier(3).fit(Z[:half], y[:half]).score(Z[half:], y[half:])


def test_finds_a_ring_among_noise_columns():
    X = np.random.default_rng(0).standard_normal((800, 20))
    y = np.hypot(X[:, 0], X[:, 1]) > 1.18
    model = kl.AutoMetric(random_state=0)
    assert error(model, X, y) < 0.1 < 0.3 < error(StandardScaler(), X, y)
    assert model.feature_importances_[:2].sum() > 0.7
    errors = model.candidate_errors_
    assert {"raw Euclidean", "standardised Euclidean", "MMC", "bagged MMC"} < set(errors)
    assert errors[model.chosen_] < errors["standardised Euclidean"] / 2


def test_raw_distance_wins_where_standardising_enlarges_noise(blobs):
    X, y = blobs(80, width=300)
    X[:, 2:] *= 1e-3
    model = kl.AutoMetric(random_state=0)
    assert error(model, X, y) < 0.1 < 0.3 < error(StandardScaler(), X, y)
    assert model.candidate_errors_["raw Euclidean"] < 0.1


def test_two_learned_directions_beat_two_principal_ones():
    X, y = load_digits(return_X_y=True)
    assert error(kl.AutoMetric(2, random_state=0), X, y) < error(PCA(2), X, y) - 0.05


def test_groups_stop_siblings_from_flattering_the_error():
    rng, groups = np.random.default_rng(0), np.arange(240) // 6
    X = rng.standard_normal((40, 12))[groups] + 0.25 * rng.standard_normal((240, 12))
    y = groups % 2  # unrelated to X, but for the siblings
    leaky, grouped = (kl.MetricKNN(random_state=0).fit(X, y, given) for given in (None, groups))
    assert leaky.metric_.candidate_errors_[leaky.metric_.chosen_] < 0.1
    assert min(grouped.metric_.candidate_errors_.values()) > 0.25
    rows, predicted, _ = grouped.held_out_
    assert (predicted.argmax(axis=1) != y[rows]).mean() > 0.25
    assert grouped.predict_proba(X).max() < 0.7 < leaky.predict_proba(X).max(axis=1).mean()


def test_sampled_rows_and_n_jobs_keep_one_result(blobs, monkeypatch):
    monkeypatch.setattr(auto, "_MAX_ROWS", 900)
    X, y = blobs(2000, gap=5)
    one, two = (kl.MetricKNN(n_jobs=n_jobs, random_state=0).fit(X, y) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.references_, two.references_)
    rows, predicted, _ = one.held_out_
    assert rows.max() > 900 and (predicted.argmax(axis=1) == y[rows]).mean() > 0.98


def test_softened_tails_undo_a_skewing_of_the_columns(blobs):
    X, y = blobs(400, n_classes=6, gap=5)
    X[:, :4] = np.exp(3 * X[:, :4])
    softened = kl.AutoMetric(soften_tails=True, random_state=0)
    assert error(softened, X, y) < error(kl.AutoMetric(random_state=0), X, y) / 2
    assert list(softened.curves_) == [0, 1, 2, 3]


def test_one_class_is_refused(blobs):
    with pytest.raises(kl.InputError, match="two classes"):
        kl.AutoMetric().fit(blobs()[0], ["a"] * 120)
