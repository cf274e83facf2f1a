import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinlearn as kl

TRAINING, TEST = (Path(__file__).parent / f"labels/levels-{part}.csv" for part in ("train", "test"))
LEVELS = ["level1", "level2", "level3"]


@pytest.fixture(scope="module")
def model():
    return kl.train(TRAINING, label="level*")


def as_paths(frame):
    return [" > ".join(filter(None, row)) for row in frame[LEVELS].to_numpy()]


def test_every_answer_is_a_path_in_the_form_it_came_in(model, kinlearn, tmp_path):
    valid, answers = set(as_paths(pd.read_csv(TRAINING))), model.predict(pd.read_csv(TEST))
    assert list(answers) == LEVELS and set(as_paths(answers)) <= valid
    kl.save(model, tmp_path / "m.kin")
    printed = pd.read_csv(io.StringIO(kinlearn("predict", tmp_path / "m.kin", TEST).out))
    assert as_paths(printed) == as_paths(answers) == printed["labels"].tolist()


def test_the_network_branches_along_the_hierarchy(model):
    for depth, groups in enumerate(model.label_tree_.layers, 1):
        starts = [{tuple(name.split(" > ")[:depth]) for name in group} for group in groups]
        assert {len(own) for own in starts} == {1} and len(set().union(*starts)) == len(groups)


def test_each_level_is_scored(model):
    test, levels = pd.read_csv(TEST), kl.evaluate(model, TEST)["levels"]
    right = (model.predict(test) == test[LEVELS]).cumprod(axis=1).mean()
    assert [levels[name]["accuracy"] for name in LEVELS] == pytest.approx(right.tolist())


def test_an_answer_stops_at_the_deepest_level_that_is_sure():
    rng = np.random.default_rng(0)
    top, leaf = rng.integers(3, size=(2, 2400))
    X = np.c_[top + rng.normal(0, 0.1, 2400), leaf + rng.normal(0, 1, 2400) * (top > 0)]
    y = np.array([f"top{t} > leaf{n}" for t, n in zip(top, leaf, strict=True)])
    answers = (
        kl.BranchedClassifier(random_state=0)
        .fit(X[:1200], y[:1200])
        .predict(X[1200:], min_precision=0.95)
    )
    depths = np.array([0 if path is None else path.count(">") + 1 for path in answers])
    assert (depths[top[1200:] == 0] == 2).mean() > 0.9 and (
        depths[top[1200:] > 0] == 1
    ).mean() > 0.7
    right = [true.startswith(path) for true, path in zip(y[1200:], answers, strict=True) if path]
    assert np.mean(right) >= 0.95


def test_columns_that_are_no_hierarchy_get_one_answer_each(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    grades = np.array(["bad", "fair", "good"])
    y = pd.DataFrame(
        {
            name: grades[np.digitize(X[c], [-0.5, 0.5])]
            for name, c in (("food", "a"), ("staff", "b"))
        }
    )
    X.join(y).to_csv(tmp_path / "rows.csv", index=False)
    model = kl.train(tmp_path / "rows.csv", label=["food", "staff"])
    assert model.taxonomy_ is None
    answers = model.predict(X + 0.01)
    assert answers.notna().all(axis=None) and (answers == y).mean().min() > 0.9
    assert list(kl.evaluate(model, tmp_path / "rows.csv")["levels"]) == ["food", "staff"]
