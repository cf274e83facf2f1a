import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

import kinlearn as kl
from kinlearn.features.sketch import TermSketch

BRANDS = ["Sony", "Canon", "Weber", "Garmin"]
THINGS = ["black digital camera", "silver home theater", "portable gas grill"]


def catalogue(first, last, spaced):
    """Product titles that only their part numbers tell apart; a shop may hyphenate those."""
    codes = np.random.default_rng(0).choice(list("ABCDEFGHKLMNPRSTWX0123456789"), (300, 7))
    titles = []
    for n in range(first, last):
        code, brand, thing = "".join(codes[n]), BRANDS[n % 4], THINGS[n % 3]
        titles.append(f"{brand} {code[:3]}-{code[3:]} {thing}" if spaced else f"{thing} {code}")
    return titles


def text_model(**settings):
    return kl.TextClassifier(effort="fast", random_state=0, n_jobs=1, **settings)


@pytest.fixture(scope="module")
def table():
    X = np.random.default_rng(0).normal(size=(500, 12))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    weights = np.arange(400) > 0
    return kl.BranchedClassifier(random_state=0, n_jobs=1).fit(X[:400], y[:400], weights), X, y


def test_neighbours_are_those_of_the_transformed_training_rows(table):
    model, X, y = table
    expected = cdist(model.transform(X[400:]), model.transform(X[:400]))
    expected[:, 0] = np.inf  # it weighed nothing
    distances, found = model.kneighbors(X[400:], 4)
    np.testing.assert_array_equal(found, expected.argsort(axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :4], rtol=1e-5)
    hits = y[found] == y[400:, None]
    recalls = model.recall_at_k(X[400:], y[400:], [1, 4])
    assert recalls == {1: hits[:, 0].mean(), 4: hits.any(axis=1).mean()}
    plain = (y[cdist(X[400:], X[:400]).argmin(axis=1)] == y[400:]).mean()
    assert recalls[1] > 0.9 > 0.75 > plain


def test_a_model_that_may_keep_no_rows_holds_none_and_still_searches_others(table):
    _, X, y = table
    model = kl.BranchedClassifier(keep_rows=False, random_state=0, n_jobs=1).fit(X[:400], y[:400])
    assert not {"vote", "kernel-ridge"} & {learner._tag for learner in model.base_.models_}
    with pytest.raises(kl.InputError, match="keeps no training rows"):
        model.kneighbors(X)
    found = model.kneighbors(X[400:], 1, among=X[:400])[1][:, 0]
    assert (y[found] == y[400:]).mean() > 0.9


def test_the_sketch_keeps_the_distances_of_weighted_letter_groups():
    titles = catalogue(0, 80, spaced=True)
    plain = [title.replace("-", "") for title in titles]
    groups = CountVectorizer(analyzer="char_wb", ngram_range=(2, 3), binary=True)
    counts = groups.fit_transform(plain).toarray()
    exact = normalize(counts * (1 + np.log(81 / (1 + counts.sum(axis=0)))) ** 2)
    sketched = TermSketch().fit([titles]).transform([[*titles, "", "?!"]])
    assert cdist(sketched[:80], sketched[:80]) == pytest.approx(cdist(exact, exact), abs=0.13)
    assert np.abs(sketched[:80] @ sketched[:80].T - exact @ exact.T).mean() < 0.03
    assert not sketched[80:].any()


def test_products_that_training_never_saw_are_matched_by_their_rare_words(tmp_path):
    model = text_model().fit(catalogue(0, 60, True) + catalogue(0, 60, False), [*range(60)] * 2)
    kl.save(model, tmp_path / "model.kin")
    model = kl.load(tmp_path / "model.kin")
    with pytest.raises(kl.InputError, match="--in"):
        model.kneighbors(["a camera"])
    index = model.index(catalogue(100, 300, False))
    found = model.kneighbors(catalogue(100, 300, True), 1, among=index)[1]
    np.testing.assert_array_equal(found[:, 0], np.arange(200))


def test_texts_of_one_label_come_near_without_a_word_in_common():
    rng = np.random.default_rng(0)
    words = np.array(["".join(word) for word in rng.choice(list("abcdefghijklmnop"), (24, 6))])
    y = np.arange(240) % 3
    texts = [" ".join(rng.choice(words[label::3], 2, replace=False)) for label in y]
    model = text_model(keep_rows=True).fit(texts, y)
    found = model.kneighbors(listed := words.tolist(), 7, among=listed)[1]
    assert (found % 3 == np.arange(24)[:, None] % 3).mean() > 0.95
    assert model.kneighbors(texts[:9], 1)[0].max() < 1e-3


def test_a_column_of_noise_beside_the_text_counts_for_little():
    titles, y = catalogue(0, 60, True) + catalogue(0, 60, False), np.arange(120) % 60
    noise = np.random.default_rng(0).normal(size=120)
    weights = [
        text_model(text_columns=["title"])
        .fit(pd.DataFrame({"title": titles, "price": price}), y)
        .similarity_.weights_["table"]
        for price in (noise, y + noise / 10)
    ]
    assert weights[0] < 0.1 < weights[1]
