import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_digits

import kinlearn as kl
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.drift import DriftWarning


def shops(n_rows=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.normal(50, 10, n_rows).round(2),
            "region": rng.choice(["north", "south"], n_rows),
            "staff": rng.integers(1, 9, n_rows),
        }
    )
    return frame, np.where((frame["region"] == "north") ^ (frame["size"] > 55), "a", "b")


@pytest.fixture(scope="module")
def model():
    return kl.BranchedClassifier(random_state=0).fit(*shops())


def test_files_and_every_kind_of_frame_give_the_same_answers(model, kinlearn, tmp_path):
    X = shops(40, 1)[0]
    expected = model.predict_proba(X)
    later = X[["staff", "region", "size"]].assign(region=X["region"].str.title(), extra=1)
    later = later.rename(columns={"size": "SIZE"})
    for frame in (later, later.astype(str), pl.DataFrame(later.to_dict("list")), pa.table(later)):
        np.testing.assert_array_equal(model.predict_proba(frame), expected)
    kl.save(model, tmp_path / "m.kin")
    later.to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    out = kinlearn("predict", tmp_path / "m.kin", tmp_path / "new.csv", "--all-scores").out
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out)).filter(like=":"), expected, atol=1e-4)


def test_a_model_learns_alike_from_a_file_and_from_frames(model, tmp_path):
    X, y = shops()
    X.assign(label=y).to_csv(tmp_path / "rows.csv", index=False)
    polars = clone(model).fit(pl.DataFrame(X.to_dict("list")), pl.Series(y))
    for other in (polars, kl.train(tmp_path / "rows.csv")):
        np.testing.assert_allclose(other.predict_proba(X), model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("kind", [kl.BranchedClassifier, kl.MetricKNN])
def test_row_order_plays_no_part(kind):
    X, y = shops()
    X["text"] = [f"shop {'abcdefg'[n % 7]} in {place}" for n, place in enumerate(X["region"])]
    order = np.argsort(y, kind="stable")
    one, other = (kind(random_state=0).fit(X.iloc[rows], y[rows]) for rows in (order, order[::-1]))
    np.testing.assert_allclose(one.predict_proba(X), other.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"region": ["east"] * 30 + ["north"] * 10}, "'region' has a value .* in 30 of 40 rows"),
        ({"size": [5000.0] * 3 + [50.0] * 37}, "'size' lies far outside .* in 3 of 40 rows"),
        ({"staff": [None] * 7 + [2] * 33}, "'staff' is empty in 7 of 40 rows"),
    ],
)
def test_predict_says_which_column_is_unlike_training(model, kinlearn, tmp_path, change, message):
    X = shops(40, 1)[0]
    with warnings.catch_warnings(action="error"):
        model.predict(X)
    with pytest.warns(DriftWarning, match=message) as caught:
        model.predict(X.assign(**change))
    kl.save(model, tmp_path / "m.kin")
    X.assign(**change).to_csv(tmp_path / "new.csv", index=False)
    assert (
        str(caught[0].message) in kinlearn("predict", tmp_path / "m.kin", tmp_path / "new.csv").err
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(wild=st.floats(1e4, 1e300), sign=st.sampled_from([-1, 1]), count=st.integers(1, 3))
def test_wild_numbers_are_drawn_in_and_tame_ones_stay(wild, sign, count):
    X = np.random.default_rng(0).normal(size=(60, 1))
    X[:count, 0] = sign * wild / np.arange(1, count + 1)
    features = ColumnEncoder().fit_transform(X)
    assert (features[count:] == X[count:]).all()
    assert (sign * features[:count] > abs(X[count:]).min()).all() and abs(features).max() < 10


def test_an_ordinary_test_split_raises_no_warning():
    X, y = load_digits(return_X_y=True)
    fitted = kl.MetricKNN(kl.MMC(max_pairs=1000), 1).fit(X[::2], y[::2])
    with warnings.catch_warnings(action="error"):
        assert len(fitted.predict(X[1::2])) == 898


def test_a_wild_number_later_gives_probabilities(model):
    X = shops(2)[0].assign(size=[1e300, -1e300])
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("kind", [kl.BranchedClassifier, kl.MetricKNN, kl.MMC])
def test_a_failed_refit_leaves_the_old_model(kind):
    X, y = shops(60)
    fitted = kind(random_state=0).fit(X, y)
    before = fitted.transform(X)
    with pytest.raises(kl.InputError):
        fitted.fit(X[["size"]], ["other", "labels"] * 30, groups=[1] * 60)
    np.testing.assert_array_equal(fitted.transform(X), before)


def test_fit_works_without_gradients_on_all_but_one_core_with_numpy_strings():
    X, y = shops(60)
    with torch.inference_mode():
        fitted = kl.BranchedClassifier(n_jobs=-2).fit(X, y.astype(np.dtypes.StringDType()))
    assert fitted.classes_.tolist() == ["a", "b"] and fitted.history_["train"]


def test_a_gpu_that_cannot_run_is_passed_over(monkeypatch):
    from kinlearn.multilabel.devices import choose_device

    if torch.cuda.is_available():
        pytest.skip("needs a machine without a working GPU")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device("auto").type == "cpu"


def test_one_huge_libsvm_index_makes_no_huge_model(write, kinlearn, tmp_path):
    path = write("".join(f"{n % 2} {1 + n % 2}:1 9999999:{n % 3}.5\n" for n in range(40)), "d.svm")
    fitted = kl.train(path)
    assert fitted.n_features_in_ == 3
    assert kl.evaluate(fitted, write("0 1:1 70:2\n1 2:1\n", "new.svm"))["accuracy"] == 1
