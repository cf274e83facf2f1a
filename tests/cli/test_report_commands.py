import json
import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from distributed import LocalCluster

import kinlearn as kl

TABLE_FLAGS = ("--label", "kind", "--id", "id")


def test_a_report_has_the_scores_that_evaluate_gives(kinlearn, files, tmp_path):
    for model, data in ((files.news, files.news_test), (files.table, files.table_test)):
        assert not kinlearn("report", model, data, "-o", tmp_path / "report.html").out
        scores = json.loads(kinlearn("evaluate", model, data, "--json").out)
        page = (tmp_path / "report.html").read_text("utf-8")
        assert f"<dt>macro-F1</dt><dd>{scores['macro_f1']:.1%}</dd>" in page
        assert f"the 30 rows of {data.name}" in page


@pytest.mark.parametrize(("name", "place"), [("a.csv", "line 7"), ("a.xlsx", "row 7")])
def test_a_suspect_is_named_by_its_id_and_its_place_in_the_file(
    kinlearn, files, tmp_path, name, place
):
    table, page = pd.read_csv(files.table_test, dtype=str), tmp_path / "report.html"
    table.loc[1, "kind"], table.loc[5, "kind"] = None, "small"  # an unlabelled row counts too
    (table.to_csv if name == "a.csv" else table.to_excel)(tmp_path / name, index=False)
    kinlearn("report", files.table, tmp_path / name, "-o", page)
    assert f"<header>id 0005, {place}</header>" in page.read_text("utf-8")
    assert f"<b>{table['size'][5]}</b>" in page.read_text("utf-8")
    kinlearn("report", files.table, tmp_path / name, "-o", page, "--no-examples")
    assert not any(cell in page.read_text("utf-8") for cell in ("id 0005", table["noise"][5]))


def test_train_and_its_report_give_one_held_out_figure(kinlearn, files, tmp_path):
    flags = ("--method", "auto-metric", "-o", tmp_path / "a.kin", "--report", tmp_path / "a.html")
    table = pd.read_csv(files.table_train, dtype=str)
    table.loc[:20, "kind"] = "mid"
    table.to_csv(tmp_path / "noisy.csv", index=False)
    said = kinlearn("train", tmp_path / "noisy.csv", *TABLE_FLAGS, *flags).err
    accuracy = float(re.search(r"rows: accuracy ([\d.]+),", said)[1])
    page = (tmp_path / "a.html").read_text("utf-8")
    assert f"it is right {accuracy:.1%} of the time" in page and "240 rows of noisy.csv" in page


def test_a_distance_from_pairs_is_held_against_plain_distance(kinlearn, files, tmp_path):
    pairs = [f"{a + 1},{a + step + 1},{step == 3}" for a in range(40) for step in (1, 3)]
    (tmp_path / "pairs.csv").write_text("\n".join(["first,second,similar", *pairs]))
    flags = ("--pairs", tmp_path / "pairs.csv", "--ignore", "kind", "--ignore", "id")
    kinlearn("train", files.table_train, *flags, "-o", model := tmp_path / "a.kin")
    kinlearn("report", model, files.table_test, "--label", "kind", "-o", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "40 similar and 40 dissimilar pairs" in page and "among 30 rows" in page


def test_the_tree_exports_and_its_json_trains(kinlearn, files, tmp_path):
    for suffix in ("svg", "dot", "json"):
        kinlearn("report", files.news, "-o", tmp_path / f"tree.{suffix}")
    assert "経済" in "".join(ElementTree.parse(tmp_path / "tree.svg").getroot().itertext())
    assert 'label="経済"' in (tmp_path / "tree.dot").read_text("utf-8")
    model, page = tmp_path / "again.kin", tmp_path / "again.html"
    flags = ("--tree", tmp_path / "tree.json", "--report", page)
    kinlearn("train", files.news_train, "-o", model, *flags)
    assert kl.load(model).label_tree_ == kl.load(files.news).label_tree_
    assert "held out from training" in page.read_text("utf-8")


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
