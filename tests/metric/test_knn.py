import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import balanced_accuracy_score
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
    assert clean.n_neighbors_ <= 3 and noisy.n_neighbors_ >= 15


def test_a_rare_class_is_not_voted_away():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.06
    X = rng.standard_normal((3000, 3)) + y[:, None]
    scores = [
        balanced_accuracy_score(y[1000:], model.fit(X[:1000], y[:1000]).predict(X[1000:]))
        for model in (quick(), quick(n_neighbors=5))
    ]
    assert scores[0] > scores[1] + 0.03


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
