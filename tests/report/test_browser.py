"""The `visit` fixture also fails on anything cut off, too small to read, fetched or injected."""

import numpy as np
import pytest
from scipy import sparse

import kinlearn as kl
from kinlearn.report import report_html
from kinlearn.report.wording import shorten


def test_a_report_on_labels(news, visit):
    model = news.model
    names = [shorten(name, 99) for name in model.classes_]
    categories = {label: f"<img src={len(label) % 2}>" for label in model.classes_}
    page = report_html(model, news.X, news.y, categories=categories, title="</title>題")
    fewest = int(np.median(model.support_))
    seen = visit(page, {"words": "TOP up", "fewest": fewest})
    assert [view["outline"] for view in seen.values()][:2] == [0, 1]
    assert seen["paper"]["columns"] == seen["desktop"]["columns"]
    assert seen["phone"]["columns"] == seen["desktop"]["columns"][:-1]
    order = [shorten(name, 99) for name in model.label_tree_.labels]
    had = [("top_up\ufffe" in row) for row in news.y]
    given = [("top_up\ufffe" in row) for row in model.predict(news.X)]
    missed, added = np.greater(had, given).sum(), np.less(had, given).sum()
    for view in (seen["desktop"], seen["phone"]):
        assert view["title"] == "</title>題 · kinlearn"
        assert sorted(view["labels"]) == sorted(names)
        assert view["f1"] == sorted(view["f1"]) and len(set(view["f1"])) > 2
        assert view["nothing"] == [[], "No label matches."]
        assert set(view["common"]) == set(np.array(names)[model.support_ >= fewest])
        assert view["found"] == [view["panel"]["name"]] == ["top_up\\ufffe"]
        counts = [part.split(": ")[1].split()[0] for part in view["panel"]["parts"][-2:]]
        assert counts == [str(missed), str(added)]
        assert len(view["panel"]["cards"]) == min(missed, 3) + min(added, 3) > 0
        assert [opened for _, opened in view["leaves"]] == order * 2
        assert ["経済・金融", "経済・金融"] in view["leaves"]
        assert view["tip"] == f"{order[0]} × {order[-1]}"
        assert view["switched"] != view["outline"]
        assert sum("経済・金融" in chart for chart in view["charts"]) == len(model.affinity_)


def test_a_report_on_a_metric(wine, visit):
    X = wine.X.rename(columns={"proline": "プロリン"})
    model = kl.MetricKNN(random_state=0).fit(X, wine.y)
    seen = visit(report_html(model, X, wine.y, held_out=True), {"words": "BAROLO", "fewest": 0})
    for view in seen.values():
        assert set(view["labels"]) == set(wine.y)
        words = [" ".join(chart) for chart in view["charts"]]
        assert sum("<b>赤</b>" in chart for chart in words) == 3  # the matrix, before and after
        assert sum("プロリン" in chart for chart in words) == 1
    assert seen["phone"]["found"] == ["_barolo"]


def test_a_wheel_of_long_japanese_names_stays_legible(visit):
    names = np.array([f"海外送金の手数料について_{number}" for number in range(40)])
    rng, classes = np.random.default_rng(0), np.arange(400) % 40
    X = rng.normal(size=(40, 6))[classes] + rng.normal(0, 0.6, (400, 6))
    model = kl.BranchedClassifier(effort="fast", random_state=0).fit(X[:320], names[classes[:320]])
    seen = visit(
        report_html(model, X[320:], names[classes[320:]]), {"words": "ついて 39", "fewest": 0}
    )
    assert [len(view["labels"]) for view in seen.values()] == [25, 25, 40]
    assert seen["phone"]["found"] == [names[39]] and len(seen["phone"]["leaves"]) == 16


@pytest.fixture
def catalogue(news):
    """A made-up model of 10,000 labels without affinities, whose held-out answers are sparse."""
    n_labels, n_rows, rng = 10_000, 2000, np.random.default_rng(0)
    names = [f"家庭用品・台所用品の分類_{number:05}_with_a_long_tail" for number in range(n_labels)]
    model = kl.TextClassifier()
    vars(model).update(vars(news.model))
    model.labels_ = type(model.labels_)().fit([names])
    model.support_ = rng.integers(1, 500, n_labels)
    model.top_terms_ = [[f"特徴語{number}"] * 8 for number in range(n_labels)]
    layers = [[names[n : n + size] for n in range(0, n_labels, size)] for size in (500, 20)]
    model.label_tree_, model.affinity_, model.spectra_ = kl.LabelTree(layers), None, []
    model.history_, model.out_of_fold_ = {"train": [], "held_out": []}, None
    true = rng.integers(n_labels, size=n_rows)
    given = np.where(rng.random(n_rows) < 0.5, true, rng.integers(n_labels, size=n_rows))
    P = sparse.csr_array((rng.uniform(0.5, 1, n_rows), (range(n_rows), given)), (n_rows, n_labels))
    model.held_out_, model.n_held_out_ = (np.arange(n_rows), P > 0, P), n_rows
    Y = np.arange(n_labels) == true[:50, None]
    model.decision_ = type(model.decision_)().fit(
        Y, np.arange(50), P[:50].toarray(), np.ones(50), False
    )
    model.predict_proba = lambda rows: np.full((len(rows), n_labels), 1e-6)
    return (
        model,
        ["長い文章です。" * 100 + str(row) for row in range(n_rows)],
        [[names[n]] for n in true],
    )


def test_ten_thousand_labels_make_a_light_page(catalogue, visit):
    page = report_html(*catalogue, held_out=True)
    assert len(page.encode()) < 10_000_000 and "too large to draw" in page
    seen = visit(page, {"words": "09999", "fewest": 499})
    assert seen["phone"]["panel"]["name"] == catalogue[0].classes_[-1]
    assert "Closest relatives" in seen["phone"]["panel"]["parts"]
    assert seen["desktop"]["elements"] < 5000  # what the browser must lay out
    assert len(seen["paper"]["labels"]) == 500
