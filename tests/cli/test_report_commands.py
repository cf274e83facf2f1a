import json
from xml.etree import ElementTree

import pytest
from distributed import LocalCluster

import kinlearn as kl

TABLE_FLAGS = ("--label", "kind", "--id", "id")


def test_a_report_has_the_scores_that_evaluate_gives(kinlearn, files, tmp_path):
    for model, data in ((files.news, files.news_test), (files.table, files.table_test)):
        assert not kinlearn("report", model, data, "-o", tmp_path / "report.html").out
        scores = json.loads(kinlearn("evaluate", model, data, "--json").out)
        page = (tmp_path / "report.html").read_text("utf-8")
        assert f"<dt>macro-F1</dt><dd>{scores['macro_f1']:.3f}</dd>" in page
        assert "the 30 rows given" in page


def test_the_tree_exports_and_its_json_trains(kinlearn, files, tmp_path):
    for suffix in ("svg", "dot", "json"):
        kinlearn("report", files.news, "-o", tmp_path / f"tree.{suffix}")
    assert "経済" in "".join(ElementTree.parse(tmp_path / "tree.svg").getroot().itertext())
    assert 'label="経済"' in (tmp_path / "tree.dot").read_text("utf-8")
    model, page = tmp_path / "again.kin", tmp_path / "again.html"
    flags = ("--tree", tmp_path / "tree.json", "--report", page)
    kinlearn("train", files.news_train, "-o", model, *flags)
    assert kl.load(model).label_tree_ == kl.load(files.news).label_tree_
    assert "held out while fitting" in page.read_text("utf-8")


@pytest.mark.parametrize("header", ["", "label,category\n"])
def test_categories_are_read_with_or_without_a_header(kinlearn, files, tmp_path, header):
    table, picture = tmp_path / "categories.csv", tmp_path / "tree.svg"
    table.write_text(f'{header}"grain, raw",farming\n経済,economy\n', "utf-8")
    said = kinlearn("report", files.news, "-o", picture, "--categories", table).err
    assert "stay grey: 'money fx'." in said
    assert all(f">{name}<" in picture.read_text("utf-8") for name in ("farming", "economy"))


@pytest.mark.parametrize(
    ("content", "message"),
    [("a,b\nc,d\n", "none of the labels"), ("a,b\n経済,x\n経済,y\n", "more than one category")],
)
def test_unusable_categories_are_refused(kinlearn, files, tmp_path, content, message):
    (table := tmp_path / "categories.csv").write_text(content, "utf-8")
    flags = ("-o", tmp_path / "report.html", "--categories", table)
    assert message in kinlearn("report", files.news, *flags, code=2).err


def test_a_report_never_replaces_a_model_or_its_data(kinlearn, files, tmp_path):
    model = tmp_path / "model.kin"
    assert "both name" in kinlearn("train", "-", "-o", model, "--report", model, code=2).err
    flags = ("-o", model, "--report", files.news_train)
    assert "is an input" in kinlearn("train", files.news_train, *flags, code=2).err
    assert "Cannot tell" in kinlearn("report", files.news, "-o", files.table, code=2).err
    assert "no label tree" in kinlearn("report", files.knn, "-o", tmp_path / "a.svg", code=2).err
    assert not list(tmp_path.iterdir())


def test_compare_gives_what_train_and_evaluate_give(kinlearn, files):
    printed = kinlearn("compare", files.news_train, "--test", files.news_test, "--json")
    ours, *baselines = json.loads(printed.out)
    scores = json.loads(kinlearn("evaluate", files.news, files.news_test, "--json").out)
    assert (ours["method"], ours["micro_f1"]) == ("kinlearn branched", scores["micro_f1"])
    assert len(baselines) == 3


def test_compare_on_a_cluster_equals_compare_here(kinlearn, files):
    flags = (*TABLE_FLAGS, "--group", "site", "--folds", 3, "--method", "mmc")

    def scores(*more):
        lines = kinlearn("compare", files.table_train, *flags, *more).out.splitlines()
        return [line.rsplit(maxsplit=1)[0].strip() for line in lines]

    here = scores()
    assert len(here) == 7 and "±" in here[1]
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **settings) as cluster:
        assert scores("--scheduler", cluster.scheduler_address) == here


def test_the_demo_shows_both_jobs_and_writes_only_the_report(kinlearn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = kinlearn("demo", "--report", "demo.html").out
    for expected in ("generated", "└─", "linear SVM", "kinlearn auto-metric", "Euclidean k-NN"):
        assert expected in printed
    assert [path.name for path in tmp_path.iterdir()] == ["demo.html"]
