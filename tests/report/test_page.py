import html
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

import kinlearn as kl
from kinlearn.report import plot_affinity, report_html, scoring
from kinlearn.report.examples import _excerpt
from kinlearn.report.summary import read_sample, summarise
from kinlearn.report.wording import percent

FORMAT_1 = Path(__file__).parents[1] / "storage/format1"


def summary_of(model, X=None, y=None, held_out=False, row_names=None):
    return summarise(model, read_sample(model, X, y, row_names, held_out))


def text_of(page):
    page = re.sub(r"(?s)<(style|script)\b.*?</\1>|</?(wbr|mark)>", "", page)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def two_classes(n_rows, n_noise, seed=0):
    """One column tells the class, and the others are noise."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    return np.c_[4 * y + rng.normal(size=n_rows), rng.normal(size=(n_rows, n_noise))], y


@pytest.fixture(scope="module")
def new(news):
    return summary_of(news.model, news.X, news.y)


@pytest.fixture(scope="module")
def held_out(news):
    return summary_of(news.model, *news.training, held_out=True)


def test_the_table_matches_scikit_learn_and_lists_unseen_labels(news):
    y = [["brand new"], *news.y[1:]]
    found = summary_of(news.model, news.X, y)
    binarize = MultiLabelBinarizer(classes=[*news.model.classes_, "brand new"]).fit_transform
    true, given = binarize(y), binarize(news.model.predict(news.X))
    expected = precision_recall_fscore_support(true, given, zero_division=np.nan)
    for key, values in zip(["precision", "recall", "f1", "support"], expected, strict=True):
        ours = [line.get(key, np.nan) for _, line in sorted(found.lines.items())]
        np.testing.assert_allclose(ours, values, atol=1e-4)
    assert found.quality.scores[0].value == pytest.approx(f1_score(true, given, average="micro"))
    assert found.lines[8]["name"] == "brand new" and found.lines[8]["trained"] == 0


def test_the_promises_are_those_that_min_precision_makes(news):
    X, y = [*news.X, ""], [*news.y, []]  # an empty text is withheld, however sure the answer
    promises = summary_of(news.model, X, y).quality.promises[::10]
    promises = [promise for promise in promises if promise.answered]
    assert len({promise.answered for promise in promises}) > 2
    right = np.array([set(a) == set(b) for a, b in zip(news.model.predict(X), y, strict=True)])
    for promise in promises:
        answered = ~news.model.needs_review(X, promise.precision)
        assert (promise.answered, promise.right) == (answered.sum(), right[answered].sum())


def test_confusions_are_counted_with_several_labels_a_row(news, new):
    expected = Counter(
        (missed, added)
        for true, given in zip(news.y, news.model.predict(news.X), strict=True)
        for missed in set(true) - set(given)
        for added in set(given) - set(true)
    )
    names = news.model.classes_
    ours = {(names[pair.true], names[pair.given]): len(pair.rows) for pair, _ in new.confusions}
    assert ours.items() <= expected.items()
    assert list(ours.values()) == [count for _, count in expected.most_common(10)] != []


def test_a_wrong_label_is_a_suspect_with_its_reasons(news):
    names = [f"id{row}" for row in range(len(news.X))]
    found = summary_of(news.model, news.X, news.y, row_names=names)
    [card] = [card for card in found.suspects.cards if card.where == "row id0"]
    assert not card.true and found.names[card.answer[0][0]] == "coffee"
    assert "".join(text for text, _ in card.texts[0]).strip("…") in news.X[0]
    assert any(marked for _, marked in card.texts[0])


def test_held_out_rows_give_the_models_own_figures_and_audits_total(news, held_out):
    scores = {score.name: score.value for score in held_out.quality.scores}
    assert list(scores.values()) == [
        news.model.held_out_scores_[key] for key in ("micro_f1", "macro_f1", "exact_match")
    ]
    assert held_out.quality.scores == summary_of(news.model).quality.scores
    audited = kl.audit(*news.training)
    assert held_out.suspects[:3] == (500, len(audited), (audited.score > 0.99).sum())
    assert held_out.suspects.cards[0].where == f"row {audited.row.iloc[0] + 1}"


def test_a_held_out_mistake_is_not_explained_by_a_model_that_no_longer_makes_it(news, held_out):
    now = news.model.predict_matrix(news.training[0])[0]
    cards = [card for _, cards in held_out.confusions for card in cards] + held_out.suspects.cards
    cured = [
        card
        for card in cards
        if {label for label, _ in card.answer} != set(np.flatnonzero(now[int(card.where[4:]) - 1]))
    ]
    assert cured and not any(marked for card in cured for _, marked in card.texts[0])


def test_more_rows_help_only_while_there_is_something_left_to_learn(held_out):
    assert held_out.doubling[:2] == (250, 500) and held_out.doubling.verdict == "Yes, probably."
    X, y = two_classes(400, 0)
    model = kl.MetricKNN(kl.MMC(), random_state=0).fit(X + 9 * y[:, None], y)
    assert summary_of(model, X + 9 * y[:, None], y, held_out=True).doubling.verdict == "Hardly."


def test_the_second_fit_takes_half_of_the_groups():
    (X, y), groups = two_classes(200, 2), np.r_[np.arange(100), np.arange(100) // 20 + 100]
    model = kl.MetricKNN(kl.MMC(), random_state=0).fit(X, y, groups=groups)
    page = text_of(report_html(model, X, y, held_out=True, groups=groups))
    half = int(re.search(r"Going from (\d+) rows to 200", page)[1])
    assert (half - 52) % 19 == 0  # 52 of the 105 groups, each of 1 row or of 20


def test_rows_of_which_none_has_a_label_can_be_scored():
    X, y = two_classes(60, 1)
    model = kl.MetricKNN(kl.MMC(), random_state=0).fit(X, [["a"] * own for own in y])
    assert "On the 12 rows given" in text_of(report_html(model, X[:24:2], [[]] * 12))


@pytest.mark.parametrize("metric", [kl.AutoMetric, kl.MMC])
def test_a_metric_is_held_against_plain_distance(metric):
    X, y = two_classes(400, 30)
    model = kl.MetricKNN(metric(), random_state=0).fit(X, y)
    for found in (
        summary_of(model, X, y, True),
        summary_of(model.metric_, *two_classes(400, 30, 1)),
    ):
        assert any(sentence.startswith("Learning beat plain") for sentence in found.sentences)
    alone = metric(random_state=0).fit(X[:, :1], y)  # one column leaves nothing to learn
    assert summary_of(alone, X[:, :1], y).sentences[1].startswith("Learning did not beat")


def test_the_gain_over_plain_distance_is_not_taken_from_a_refined_one(wine):
    metric = kl.AutoMetric(random_state=0).fit(wine.X, wine.y)
    metric.chosen_ = "MMC"
    metric.candidate_errors_ = {"raw Euclidean": 0.4, "refined Euclidean": 0.2, "MMC": 0.1}
    assert "75% less often" in summary_of(metric).sentences[1]


def test_a_model_of_noise_says_so():
    (X, y), (other, _) = two_classes(200, 3), two_classes(200, 3, 1)
    model = kl.MetricKNN(kl.MMC(), random_state=0).fit(X[:, 1:], y)
    assert "learned nothing" in summary_of(model).quality.warning
    page = text_of(report_html(model, other[:, 1:], y))
    assert "would do about as well" in page and "a person should check them all" in page


def test_cards_show_a_tables_values():
    X, y = two_classes(120, 0)
    days = pd.date_range("2024-01-01", periods=120)
    frame = pd.DataFrame(
        {"size": X[:, 0].round(2), "site": ["東京", "Oslo", None] * 40, "day": days}
    )
    model = kl.MetricKNN(kl.MMC(), random_state=0).fit(frame, y)
    frame.index, frame["size"], y[0] = frame.index + 1000, [-1.25, *frame["size"][1:]], 1
    [card] = [c for c in summary_of(model, frame, y).suspects.cards if c.where == "index 1000"]
    assert card.values[0] == ("size", "-1.25", True)
    assert [cell[:2] for cell in card.values[1:]] == [("site", "東京"), ("day", "2024-01-01")]


def test_without_examples_nothing_comes_from_a_row(news, wine):
    names = [f"secret{row}" for row in range(len(news.X))]
    words = {word for text in [*news.X, *news.training[0]] for word in text.split()}
    private, shared = (
        report_html(news.model, news.X, news.y, row_names=names, examples=examples)
        for examples in (True, False)
    )
    words -= set(re.findall(r"\w+", report_html(wine.model, wine.X, wine.y)))  # the page's own
    words -= set(news.model.classes_)
    for page, expected in ((private, True), (shared, False)):
        found = re.findall(r"\w+", re.sub('data:image[^"]*', "", page))
        assert bool(words.intersection(found)) == ("secret" in page) == expected
    assert "taken for" in shared and "in doubt" in shared
    for given in ((), (wine.X, wine.y)):
        page = report_html(wine.model, *given, examples=False)
        assert "<article" not in page and "After" not in page


def test_the_report_shows_where_the_data_disagrees_with_a_hierarchy():
    rng = np.random.default_rng(0)
    classes = np.array(["a > 1", "a > 2", "a > stray", "b > 1", "b > 2", "c > 1", "c > 2"])
    centres = np.array([[0, 0], [0, 1], [9, 1], [9, 0], [9, -1], [0, 9], [1, 9]])
    y = np.arange(420) % 7
    X = centres[y] + rng.normal(0, 0.6, (420, 2))
    model = kl.BranchedClassifier(effort="fast", random_state=0).fit(X, classes[y])
    found = summary_of(model, X, classes[y])
    assert found.kin.given and found.kin.strays[0].label == 2
    assert classes[found.kin.strays[0].outsider].startswith("b")
    assert {stray.label for stray in found.kin.strays} <= {2, 3, 4}
    right = np.mean([a[0] == b[0] for a, b in zip(model.predict(X), classes[y], strict=True)])
    page = text_of(report_html(model, X, classes[y]))
    assert "a > stray is more like b >" in page and f"{percent(right)} down to “level 1”" in page


def test_too_many_rows_are_sampled_and_the_page_says_so(news, monkeypatch):
    monkeypatch.setattr(scoring, "_MOST_CELLS", 8 * 50)
    assert "a random 50 of the 200 rows" in summary_of(news.model, news.X, news.y).sentences[1]


def test_without_rows_a_page_has_what_the_model_holds(news, wine):
    page = text_of(report_html(news.model))
    assert "held out from training" in page and "What should I fix" not in page
    page = text_of(report_html(wine.model))
    assert "After" in page and "Before" not in page
    pairs = kl.MMC().fit_pairs(wine.X, [[1, 2], [3, 4], [80, 81]], [[1, 80], [3, 50]])
    page = text_of(report_html(pairs, wine.X, held_out=True))
    assert "3 similar and 2 dissimilar pairs" in page and "has not been measured" in page


@pytest.mark.parametrize("name", ["auto", "bagged", "branched", "knn", "mmc", "text"])
def test_a_format_1_model_claims_no_held_out_facts_that_it_lacks(name):
    page = text_of(report_html(model := kl.load(FORMAT_1 / f"{name}.kin")))
    assert "it learned to read" in page
    assert "Guessing" not in page and "allowing for chance" not in page
    assert ("is not known" in page) == (name == "knn")
    if name == "text":
        y = [model.classes_[:1].tolist()] * 2
        assert "On the 2 rows given" in text_of(report_html(model, ["wheat crop", "oil"], y))


def test_a_plain_network_on_a_given_tree_with_numbered_classes(wine):
    y, tree = np.unique(wine.y, return_inverse=True)[1], kl.LabelTree([[["0", "1"], ["2"]]])
    model = kl.BranchedClassifier(tree, base=None, random_state=0).fit(wine.X.to_numpy(), y)
    page = report_html(model, wine.X.to_numpy(), y, categories={0: "red"})
    assert "your own tree" in page and "Where it branched" not in page
    assert json.loads(re.search('id="data">(.*)</script>', page)[1])["order"] == [0, 1, 2]


def test_rows_labels_and_names_must_be_as_many(wine):
    with pytest.raises(kl.InputError, match="the target has 5"):
        report_html(wine.model, wine.X, wine.y[:5])
    with pytest.raises(kl.InputError, match="row_names has 1"):
        report_html(wine.model, wine.X, wine.y, row_names=["a"])


def test_a_mark_covers_a_whole_japanese_compound():
    runs = _excerpt("は前連結会計年度に", [(1, 5)], 320)
    assert runs == [("は", False), ("前連結会計年度", True), ("に", False)]


def test_a_share_is_never_rounded_to_all_or_nothing():
    shares = [0, 0.001, 0.5, 0.999, 1]
    assert [percent(share, 0) for share in shares] == ["0%", "under 1%", "50%", "over 99%", "100%"]


def test_notebooks_show_trees_and_models(news, wine):
    for piece in (news.model.label_tree_._repr_html_(), news.model._repr_html_()):
        assert "<script" not in piece
        assert all(name in html.unescape(piece.replace("<wbr>", "")) for name in news.odd)
    for model in (wine.model, wine.model.metric_):
        assert ">proline<" in model._repr_mimebundle_()["text/html"]
    assert "n_neighbors=3" in kl.MetricKNN(n_neighbors=3)._repr_html_()


def test_a_pruned_tree_is_reported_with_the_promises_that_it_makes(news, corpus):
    model = kl.TextClassifier("pruned", effort="fast", random_state=0).fit(*news.training)
    promise = summary_of(model, news.X, news.y).quality.promises[20]
    assert promise.answered == (~model.needs_review(news.X, promise.precision)).sum() > 0
    # A pruned fit holds out one fold, so it takes more rows for two fits to share enough of them.
    rows = corpus.texts[:2000], corpus.labels[:2000]
    page = text_of(report_html(model.fit(*rows), *rows, held_out=True))
    assert "Going from 1,000 rows to 2,000" in page and "Affinity" not in page
    with pytest.raises(kl.InputError, match="no affinities"):
        plot_affinity(model)
