import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

import kinlearn as kl


def quick(**settings):
    return kl.MetricKNN(kl.BaggedMMC(30, 50, 3), random_state=0, **settings)


def test_a_given_k_is_plain_knn_on_the_transformed_rows(blobs):
    (X, y), (new, _) = blobs(gap=1), blobs(seed=1)
    names = np.array(["cat", "ant", "bee"])[y]
    model = quick(n_neighbors=5).fit(X, names)
    plain = KNeighborsClassifier(5).fit(model.transform(X), names)
    Z = model.transform(new)
    np.testing.assert_array_equal(model.predict(new), plain.predict(Z))
    np.testing.assert_allclose(model.predict_proba(new), plain.predict_proba(Z))
    np.testing.assert_allclose(model.kneighbors(new, 7), plain.kneighbors(Z, 7))
    with pytest.raises(kl.InputError, match="121 neighbours among 120"):
        model.kneighbors(new, 121)


def test_noisier_classes_get_more_neighbours(blobs):
    clean, noisy = (quick().fit(*blobs(400, gap=gap)) for gap in (8, 1))
    assert clean.n_neighbors_ < 15 <= noisy.n_neighbors_


def test_probabilities_match_the_true_ones_also_for_a_rare_class():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.06
    X = rng.standard_normal((4000, 3)) + y[:, None]
    true = expit(X.sum(axis=1) - 1.5 + np.log(0.06 / 0.94))[2000:]
    found = quick().fit(X[:2000], y[:2000]).predict_proba(X[2000:])[:, 1]
    assert found.mean() == pytest.approx(true.mean(), abs=0.012)
    assert log_loss(y[2000:], found) < 1.12 * log_loss(y[2000:], true)
    assert found.min() > 0 and found.max() < 1


@pytest.mark.parametrize("metric", [None, kl.MMC()], ids=["auto", "mmc"])
def test_pure_noise_gets_even_probabilities_and_an_honest_score(metric):
    X, y = np.random.default_rng(0).standard_normal((500, 40)), np.arange(200) % 2
    model = kl.MetricKNN(metric, random_state=0).fit(X[:200], y)
    assert np.abs(model.predict_proba(X[200:]) - 0.5).max() < 0.1
    assert model.held_out_scores_["exact_match"] < 0.62


def test_ties_between_equal_rows_do_not_follow_the_order_of_the_file():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1500, 2)).astype(float)
    y = (X[:, 0] > 0) ^ (rng.random(1500) < 0.15)
    order = np.argsort(y, kind="stable")
    given, ordered = (kl.MetricKNN(random_state=0).fit(X[o], y[o]) for o in (slice(None), order))
    np.testing.assert_array_equal(given.predict_proba(X), ordered.predict_proba(X))
    assert ordered.score(X, y) == pytest.approx(0.85, abs=0.03)
    np.testing.assert_allclose(ordered.references_, ordered.transform(X[order]))


@pytest.mark.parametrize("metric", [None, kl.MMC()], ids=["auto", "mmc"])
def test_copies_of_a_row_do_not_vouch_for_it(blobs, metric):
    (X, y), (new, true) = blobs(300, gap=1), blobs(1500, seed=1, gap=1)
    model = kl.MetricKNN(metric, random_state=0).fit(np.r_[X, X], np.r_[y, y])
    assert model.held_out_scores_["exact_match"] == pytest.approx(model.score(new, true), abs=0.07)


@pytest.mark.parametrize("metric", [None, kl.MMC()], ids=["auto", "mmc"])
def test_importance_follows_the_answers_and_not_the_scale(metric):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((900, 5))
    y = X[:, 0] + X[:, 1] > 0
    X[:, 2] = ~y * (rng.random(900) < 0.02) * rng.lognormal(0, 2, 900)  # telling, but seldom set
    shares = kl.MetricKNN(metric, random_state=0).fit(X, y).feature_importances_
    assert shares.sum() == pytest.approx(1) and shares[:2].min() > 0.35


def test_two_groups_or_one_row_a_class_still_give_a_working_vote(blobs):
    X, y = blobs(gap=6)
    assert quick().fit(X, y, groups=np.arange(len(y)) < 60).predict_proba(X).max(1).mean() > 0.9
    assert quick().fit(X, np.arange(len(X))).score(X, np.arange(len(X))) == 1


def test_label_sets_come_back_as_they_were_given():
    X = np.random.default_rng(0).standard_normal((500, 8))
    sets = [[name for name, value in zip("ab", row, strict=False) if value > 0] for row in X]
    model = kl.MetricKNN(random_state=0).fit(X[:350], sets[:350])
    predicted = model.predict(X[350:])
    exact = np.mean([a == b for a, b in zip(predicted, sets[350:], strict=True)])
    assert [] in predicted and ["a", "b"] in predicted
    assert model.score(X[350:], sets[350:]) == exact > 0.88
    assert model.recall_at_k(X[350:], sets[350:])[10] > 0.98


def test_recall_at_k(blobs):
    (X, y), (new, true) = blobs(gap=1), blobs(seed=1, gap=1)
    true[0] = 99  # a class that no reference has
    model = quick().fit(X, y)
    hits = y[cdist(model.transform(new), model.transform(X)).argsort(axis=1)] == true[:, None]
    expected = {k: hits[:, :k].any(axis=1).mean() for k in (1, 4, 500)}
    assert model.recall_at_k(new, true, list(expected)) == expected


def test_added_references_bring_a_new_class_and_leave_the_metric(blobs):
    X, y = blobs(200, n_classes=4, gap=6)
    names, old = np.array(["d", "c", "b", "another"])[y], y < 3
    model = quick(n_neighbors=3).fit(X[old], names[old])
    before = model.transform(X)
    model.add_references(X[~old], names[~old])
    np.testing.assert_array_equal(model.transform(X), before)
    assert list(model.classes_) == ["another", "b", "c", "d"]
    assert (model.predict(X) == names).mean() > 0.98


def test_explanations_name_the_voters_and_the_deciding_column(blobs):
    X, y = blobs(n_classes=2)
    frame = pd.DataFrame(X, columns=["signal", "a", "b", "c", "d"])
    model = quick(n_neighbors=5).fit(frame[20:], y[20:])
    lines = model.explain(frame[:20])
    np.testing.assert_allclose(lines.contribution.abs().groupby(lines.row).sum(), 1)
    first = lines.groupby("row").first()
    assert list(first.label) == list(model.predict(frame[:20]))
    assert (first.term == "signal").all()
    for line, near in zip(first.itertuples(), model.kneighbors(frame[:20])[1], strict=True):
        assert line.neighbors == [row for row in near if y[20 + row] == line.label]


@pytest.mark.parametrize("n_words", [6, 3000], ids=["narrow", "wide"])
def test_text_numbers_and_categories_in_one_frame(n_words):
    rng = np.random.default_rng(0)
    y = np.arange(160) % 4
    words = ["".join(letters) for letters in rng.choice(list("abcdefghij"), (n_words, 5))]
    topics = ["red apple pie " * 9, "blue sky above " * 9]
    frame = pd.DataFrame(
        {
            "text": [topics[c % 2] + " ".join(rng.choice(words, 20)) for c in y],
            "size": 1e6 + 1e-3 * (y // 2 + 0.1 * rng.standard_normal(160)),
            "shop": rng.choice(["north", "south"], 160),
        }
    )
    model = kl.MetricKNN(random_state=0).fit(frame[:120], y[:120])
    assert (model.metric_.components_.shape[1] > 2048) == (n_words > 6)
    assert model.score(frame[120:], y[120:]) > 0.9
    assert set(model.explain(frame[120:], n_terms=2).term) == {"text", "size"}
