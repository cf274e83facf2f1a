import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

import kinlearn as kl
from kinlearn.report import report_html, summary

CHROMIUM = shutil.which("chromium")
in_browser = pytest.mark.skipif(
    not CHROMIUM and os.environ.get("CI") != "true", reason="needs Chromium"
)
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
# Uses the report as a reader would, at a desktop's and a phone's width.
VISIT = """
onload = () => document.body.textContent = JSON.stringify([...Array(2).keys()].map((frame) => {
  const view = frames[frame], all = (query) => [...view.document.querySelectorAll(query)];
  const shown = (query) => all(query).filter((element) => element.checkVisibility());
  const column = (query) => shown(`tbody ${query}`).map((cell) => cell.textContent);
  const seen = {
    title: view.document.title,
    overflow: view.document.documentElement.scrollWidth > view.innerWidth,
    foreign: all("img, b b, th b, script:not(body > script)").length,
    fetched: view.performance.getEntriesByType("resource").length,
    charts: shown("figure svg").length,
    labels: column("th"),
    outline: shown(".outline").length,
  };
  all("thead th").find((heading) => heading.textContent === "F1").click();
  seen.f1 = column(".f1").map(Number);
  all("input")[0].value = SEARCH;
  all("input")[0].dispatchEvent(new Event("input"));
  seen.found = column("th");
  for (const image of all("[id=cells]").slice(-1)) {
    const box = image.getBoundingClientRect();
    const place = {clientX: box.right - 2, clientY: box.top + 2};
    image.dispatchEvent(new PointerEvent("pointermove", {bubbles: true, ...place}));
    seen.tip = shown("output")[0].textContent;
    all("#tree button")[0].click();
    seen.switched = shown(".outline").length;
  }
  return seen;
}));
"""


def visit(page, search, folder):
    frames = "".join(
        f'<iframe width={width} srcdoc="{html.escape(page)}"></iframe>' for width in (1200, 340)
    )
    script = VISIT.replace("SEARCH", json.dumps(search))
    path = folder / "visit.html"
    path.write_text(f"<meta charset=utf-8><script>{script}</script>{frames}", "utf-8")
    command = [CHROMIUM or "chromium", *CHROMIUM_FLAGS.split(), f"--user-data-dir={folder}/profile"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    done = subprocess.run([*command, path.as_uri()], capture_output=True, check=True, timeout=120)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode())[1]))


@in_browser
def test_a_label_report_works_in_a_browser(news, tmp_path):
    categories = {label: f"<img src={len(label) % 2}>" for label in news.model.classes_}
    page = report_html(news.model, news.X, news.y, categories=categories, title="</title>題")
    order = news.model.label_tree_.labels
    desktop, phone = visit(page, "経済", tmp_path)
    assert (desktop["outline"], phone["outline"]) == (0, 1)
    for seen in (desktop, phone):
        assert seen["title"] == "</title>題 · kinlearn"
        assert not (seen["overflow"] or seen["foreign"] or seen["fetched"])
        assert seen["charts"] == len(news.model.affinity_) + 2
        assert sorted(seen["labels"]) == sorted(order)
        assert seen["f1"] == sorted(seen["f1"]) and len(set(seen["f1"])) > 2
        assert "経済・金融" in seen["found"] and "coffee" not in seen["found"]
        assert seen["tip"] == f"{order[0]} × {order[-1]}"
        assert seen["switched"] != seen["outline"]


@in_browser
def test_a_metric_report_works_in_a_browser(wine, tmp_path):
    for seen in visit(report_html(wine.model, wine.X, wine.y), "BAROLO", tmp_path):
        assert not (seen["overflow"] or seen["foreign"] or seen["fetched"])
        assert seen["charts"] == 6
        assert set(seen["labels"]) == set(wine.y)
        assert seen["found"] == ["_barolo"]


def test_the_table_matches_scikit_learn_and_lists_unseen_labels(news):
    y = [["brand new"], *news.y[1:]]
    table = summary.label_table(news.model, summary.score_rows(news.model, news.X, y, False))
    binarize = MultiLabelBinarizer(classes=[line["label"] for line in table]).fit_transform
    expected = precision_recall_fscore_support(
        binarize(y), binarize(news.model.predict(news.X)), zero_division=np.nan
    )
    for key, values in zip(["precision", "recall", "f1", "support"], expected, strict=True):
        np.testing.assert_allclose(np.array([line[key] for line in table], dtype=float), values)
    assert "brand new" in report_html(news.model, news.X, y)


def test_a_wrong_label_is_the_most_confident_mistake(news):
    scored = summary.score_rows(news.model, news.X, news.y, False)
    names = [f"id{row}" for row in range(len(news.X))]
    first = summary.confident_mistakes(news.model, news.X, scored, True, names)[0]
    assert (first["row"], first["label"], first["given"]) == ("id0", "coffee", [])
    assert "".join(text for text, _ in first["excerpt"]).strip("…") in news.X[0]
    assert any(text and marked for text, marked in first["excerpt"])
    for dropped in summary.confident_mistakes(news.model, news.X, scored, False, None):
        assert dropped["label"] in news.y[dropped["row"] - 1]
        assert dropped["label"] not in news.model.predict([news.X[dropped["row"] - 1]])[0]


def test_training_rows_are_scored_as_they_were_when_held_out(news):
    model = news.model
    honest, flattered = (
        summary.headline_scores(model, summary.score_rows(model, *news.training, held_out))
        for held_out in (True, False)
    )
    assert honest["micro-F1"] == f"{model.held_out_scores_['micro_f1']:.3f}"
    assert honest["micro-F1"] < flattered["micro-F1"]


def test_a_model_that_held_nothing_out_reports_no_score_on_its_own_rows(wine):
    model = kl.MetricKNN(kl.MMC()).fit(wine.X, wine.y)
    page = report_html(model, wine.X, wine.y, held_out=True)
    assert "Before" in page and "accuracy" not in page and "Confusion" not in page


def test_without_rows_a_page_has_what_the_model_holds(news, wine):
    page = report_html(news.model)
    assert "Cut-off" in page and "Precision" not in page and "confident mistakes" not in page
    page = report_html(wine.model)
    assert "After" in page and "Before" not in page
    assert "Label by label" not in report_html(wine.model.metric_)


def test_a_plain_network_on_a_given_tree_with_numbered_classes(wine):
    y, tree = np.unique(wine.y, return_inverse=True)[1], kl.LabelTree([[["0", "1"], ["2"]]])
    model = kl.BranchedClassifier(tree, base=None, random_state=0).fit(wine.X.to_numpy(), y)
    page = report_html(model, wine.X.to_numpy(), y, categories={0: "red"})
    assert "Confusion matrix" in page and "Where it branched" not in page


def test_notebooks_show_trees_and_models(news, wine):
    for piece in (news.model.label_tree_._repr_html_(), news.model._repr_html_()):
        assert "<script" not in piece
        assert all(name in html.unescape(piece) for name in news.odd)
    for model in (wine.model, wine.model.metric_):
        assert ">proline<" in model._repr_mimebundle_()["text/html"]
    assert "n_neighbors" in kl.MetricKNN()._repr_html_()
