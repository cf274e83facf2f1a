"""Whole jobs on files whose cells, rows or words could be misread."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kinlearn as kl

HERE = Path(__file__).parent


@pytest.fixture
def trained(tmp_path):
    def train(name, method=None, **settings):
        kl.save(kl.train(HERE / name, method, **settings), tmp_path / "model.kin")
        return tmp_path / "model.kin"

    return train


def answers(kinlearn, model, name):
    return pd.read_csv(io.StringIO(kinlearn("predict", model, HERE / name).out))["labels"].tolist()


@pytest.mark.parametrize(
    ("training", "later", "expected"),
    [
        ("columns/codes-train.csv", "columns/codes-resaved.csv", ["a", "b", "c"]),
        ("columns/decimal-comma-train.tsv", "columns/decimal-comma-new.tsv", ["teuer"]),
    ],
)
def test_later_cells_mean_what_they_meant_in_training(kinlearn, trained, training, later, expected):
    model = trained(training)
    assert answers(kinlearn, model, later) == expected
    frame = pd.read_csv(HERE / later, sep=None, engine="python", dtype=str)
    assert kl.load(model).predict(frame).tolist() == expected


@pytest.mark.parametrize(
    ("training", "later", "least"),
    [
        ("columns/percent.xlsx", "columns/percent.csv", 0.98),
        ("columns/percent.csv", "columns/percent.xlsx", 0.98),
        ("columns/wild-number-train.csv", "columns/wild-number-test.csv", 0.97),
        ("rows/sorted-by-class.csv", "rows/sorted-by-class-test.csv", 0.83),
        ("labels/true-false.csv", "labels/true-false.parquet", 0.98),
        ("text/error-codes-train.csv", "text/error-codes-test.csv", 0.98),
        ("text/arabic-train.csv", "text/arabic-test.csv", 0.98),
    ],
)
def test_the_score_is_that_of_a_clean_file(training, later, least):
    assert kl.evaluate(kl.train(HERE / training), HERE / later)["exact_match"] >= least


@pytest.mark.parametrize(
    ("name", "column", "first"),
    [
        ("one-leading-zero.csv", "amount", 74),
        ("less-than.csv", "crp", 5),
        ("rupees.csv", "price", 488),
        ("durations.csv", "dur", (3 * 3600 + 55 * 60 + 11) / 86400),
        ("sorted-by-age.csv", "age", 0),
        ("vectors-without-points.jsonl", "v[3]", 0),
        ("nested.parquet", "m.inner.z", 0),
    ],
)
def test_numbers_are_read_as_numbers(name, column, first):
    data = kl.read_dataset(HERE / "columns" / name)
    assert set(data.kinds.values()) == {"number"}
    assert data.X[column][0] == pytest.approx(first)


def test_vectors_are_spread_in_every_batch(kinlearn, trained, monkeypatch):
    name = "columns/vectors-without-points.jsonl"
    model = trained(name)
    monkeypatch.setattr("kinlearn.io.chunks.CHUNK_ROWS", 1)
    assert answers(kinlearn, model, name) == ["a", "b"] * 30


def test_the_index_of_pandas_is_left_out():
    assert list(kl.read_dataset(HERE / "columns/pandas-index.parquet").X) == ["x"]


def test_the_date_decides_alike_from_a_file_and_from_frames():
    model = kl.train(path := HERE / "columns/dates.csv")
    assert model.held_out_scores_["exact_match"] > 0.95
    written = pd.read_csv(path)
    typed = written.assign(opened=pd.to_datetime(written["opened"]))
    european = written.assign(opened=typed["opened"].dt.strftime("%d/%m/%Y"))
    expected = model.predict_proba(written)
    for frame in (typed, european, pl.read_csv(path, try_parse_dates=True), pa.table(typed)):
        np.testing.assert_allclose(model.predict_proba(frame), expected)


def test_indices_that_could_start_at_0_or_1_ask(kinlearn, trained):
    command = (
        "evaluate",
        trained("columns/digits-train.npz"),
        HERE / "columns/digits-test-zero-based.svm",
    )
    assert "--first-index 0" in kinlearn(*command, code=2).err
    assert json.loads(kinlearn(*command, "--first-index", 0, "--json").out)["accuracy"] > 0.85


def test_copies_do_not_flatter_the_held_out_score():
    model = kl.train(HERE / "rows/each-row-twice.csv")
    rows = pd.read_csv(HERE / "rows/each-row-twice.csv")
    best = ((rows["a"] > 0) == (rows["class"] == "p")).mean()  # the rule behind the noisy labels
    assert model.held_out_scores_["exact_match"] == pytest.approx(best, abs=0.04)
    assert kl.evaluate(model, HERE / "rows/each-row-twice-test.csv")["accuracy"] > best - 0.04


def test_answers_line_up_with_the_rows(kinlearn, trained):
    model = trained("text/error-codes-train.csv")
    assert len(answers(kinlearn, model, "rows/blank-line.csv")) == 3
    assert len(answers(kinlearn, model, "rows/unquoted.tsv")) == 4


def test_the_encoding_is_found_and_printed(kinlearn, trained):
    model = trained("text/russian-train.csv")
    old, new = (
        kinlearn("predict", model, HERE / f"text/russian-{e}.csv") for e in ("cp1251", "utf8")
    )
    assert old.out == new.out and "oil" in old.out and "grain" in old.out
    assert "encoding 'cp1251'" in old.err and "encoding 'utf-8'" in new.err
