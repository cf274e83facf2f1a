"""From first labels to a better model: train, audit, suggest, predict and evaluate."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import kinlearn as kl


def blobs(n_rows, seed=0, spread=0.5):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(3, size=n_rows)
    X = pd.DataFrame(2 * np.eye(3)[kinds] + rng.normal(0, spread, (n_rows, 3)), columns=list("abc"))
    return X.round(3), np.array(["x", "y", "z"], dtype=object)[kinds]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    for name, n_rows in (("train", 300), ("test", 400)):
        X, y = blobs(n_rows, n_rows, 0.8)
        X.assign(label=y).to_csv(folder / f"{name}.csv", index=False)
    kl.save(kl.train(folder / "train.csv"), folder / "model.kin")
    return folder


def test_evaluate_is_the_command_and_matches_scikit_learn(folder, kinlearn):
    model, test = kl.load(folder / "model.kin"), pd.read_csv(folder / "test.csv")
    scores = kl.evaluate(model, folder / "test.csv")
    assert scores == json.loads(
        kinlearn("evaluate", folder / "model.kin", folder / "test.csv", "--json").out
    )
    P, Y = model.predict_proba(test), pd.get_dummies(test["label"]).to_numpy()
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(Y, P))
    assert scores["brier_score"] == pytest.approx(3 * metrics.mean_squared_error(Y, P))
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(Y, P))
    assert scores["ndcg_at_3"] == pytest.approx(metrics.ndcg_score(Y, P, k=3))
    wilson = binomtest(round(scores["accuracy"] * 400), 400).proportion_ci(method="wilson")
    assert scores["intervals"]["accuracy"] == pytest.approx(list(wilson))
    low, high = scores["intervals"]["macro_f1"]
    assert low < scores["macro_f1"] < high < low + 0.1


def test_withheld_rows_show_candidates_and_evaluate_scores_the_rest(folder, kinlearn):
    arguments = folder / "model.kin", folder / "test.csv", "--min-precision", 0.97
    rows = pd.read_csv(io.StringIO(kinlearn("predict", *arguments, "--keep-columns").out))
    held, kept = rows[rows["review"]], rows[~rows["review"]]
    assert len(held) > 20 < len(kept) and held["labels"].isna().all()
    assert (held["candidates"].str.count(";") == 2).all() and kept["candidates"].isna().all()
    scores = json.loads(kinlearn("evaluate", *arguments, "--json").out)
    assert scores["answered_share"] == len(kept) / 400
    assert scores["answered_precision"] == pytest.approx((kept["labels"] == kept["label"]).mean())


def test_against_tells_a_better_model_and_lists_what_changed(folder, kinlearn, tmp_path):
    kl.save(old := kl.train(folder / "train.csv", ignore=["b", "c"]), tmp_path / "old.kin")
    new, test = kl.load(folder / "model.kin"), pd.read_csv(folder / "test.csv")
    change = kl.evaluate(new, folder / "test.csv", against=old)["against"]
    before, now = (model.predict(test) for model in (old, new))
    assert [row["row"] for row in change["changed_rows"]] == (
        np.flatnonzero(before != now) + 1
    ).tolist()
    assert change["rows_gained"] == ((now == test["label"]) & (before != now)).sum()
    assert change["verdict"] == "better" and {"y", "z"} <= change["labels_gained"].keys()
    assert kl.evaluate(new, folder / "test.csv", against=new)["against"]["p_value"] == 1
    printed = kinlearn(
        "evaluate", tmp_path / "old.kin", folder / "test.csv", "--against", folder / "model.kin"
    )
    assert ": worse" in printed.out


def test_train_prints_the_held_out_score_beside_guessing(kinlearn, tmp_path):
    X, y = blobs(200)
    days = pd.date_range("2024-01-01", periods=200).strftime("%Y-%m-%d")
    drifted = np.where(np.arange(200) < 160, y, np.where(y == "x", "y", "x"))
    X.assign(label=drifted, day=days).to_csv(path := tmp_path / "rows.csv", index=False)
    command = "train", path, "-o", tmp_path / "m.kin"
    printed = kinlearn(*command, "--ignore", "day").err
    assert "On 200 held-out rows: accuracy 0.7" in printed and "commonest answer" in printed
    assert "learned nothing" not in printed
    printed = kinlearn(*command, "--time", "day").err
    assert "On 40 latest rows: accuracy 0." in printed and "learned nothing" in printed


@pytest.mark.parametrize("several", [False, True])
def test_audit_finds_changed_labels_and_conflicting_copies(several):
    X, y = blobs(300)
    y[:10] = [{"x": "y", "y": "z", "z": "x"}[name] for name in y[:10]]
    X.iloc[0] = X.iloc[20 + list(y[20:]).index({"y": "x", "z": "y", "x": "z"}[y[0]])]
    X.index = [f"r{n}" for n in range(300)]
    found = kl.audit(X, [[name, "all"] for name in y] if several else y)
    assert (
        list(found)[:4] == ["row", "given", "suggested", "score"]
        and found["score"].is_monotonic_decreasing
    )
    assert len(set(found["row"][:12]) & set(X.index[:10])) >= 9
    [copy] = found.loc["r0", "conflicts_with"]
    assert (X.loc[copy] == X.loc["r0"]).all() and found.loc["r0", "suggested"] == found.loc[
        copy, "given"
    ]


def test_the_audit_sheet_names_the_files_own_line(kinlearn, tmp_path):
    X, y = blobs(120, spread=0.2)
    y[50] = "x" if y[50] != "x" else "y"
    (tmp_path / "rows.csv").write_text("Title\n\n" + X.assign(label=y).to_csv(index=False))
    first = pd.read_csv(io.StringIO(kinlearn("audit", tmp_path / "rows.csv").out)).iloc[0]
    assert (first["row"], first["line"], first["given"], first["a"]) == (51, 54, y[50], X["a"][50])


def test_suggest_picks_doubtful_rows_and_no_copies(folder):
    model, X = kl.load(folder / "model.kin"), pd.concat([blobs(500, 9, 0.8)[0]] * 3)
    picked = X.iloc[kl.suggest(model, X, 20)]
    assert len(picked.drop_duplicates()) == 20
    assert (
        model.predict_proba(picked).max(axis=1).mean()
        < 0.7
        < model.predict_proba(X).max(axis=1).mean()
    )


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_train_reads_back_a_partly_filled_sheet(folder, kinlearn, tmp_path, suffix):
    blobs(200, 5)[0].to_csv(tmp_path / "new.csv", index=False)
    path = tmp_path / f"next{suffix}"
    kinlearn("suggest", folder / "model.kin", tmp_path / "new.csv", "-n", 10, "-o", path)
    sheet = pd.read_csv(path) if suffix == ".csv" else pd.read_excel(path, engine="openpyxl")
    assert len(sheet) == 10 and sheet["label"].isna().all()
    sheet["label"] = [*sheet["suggested labels"][:4], *[None] * 6]
    (sheet.to_csv if suffix == ".csv" else sheet.to_excel)(path, index=False)
    data = kl.read_dataset([folder / "train.csv", path])
    assert data.X.shape == (304, 3) and data.X["a"].tolist()[300:] == sheet["a"].tolist()[:4]


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_kept_cells_stay_as_they_were_typed(folder, kinlearn, write, tmp_path, suffix):
    cells = ["007", "=1+1", "1.50", " https://example.org ", "2.0", "0", "0", "mine"]
    path = write(f"id,note,price,link,a,b,c,labels\n{','.join(cells)}\n")
    kinlearn(
        "predict", folder / "model.kin", path, "--keep-columns", "-o", tmp_path / f"out{suffix}"
    )
    if suffix == ".xlsx":
        header, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
        assert {cell.data_type for cell in row[:9]} == {"s"}
        found = {name.value: cell.value for name, cell in zip(header, row, strict=True)}
    else:
        found = pd.read_parquet(tmp_path / "out.parquet").iloc[0].to_dict()
    assert list(found.values())[:8] == cells and list(found["predicted labels"]) == ["x"]


def test_every_id_is_copied(folder, kinlearn, write):
    path = write("shop,day,a,b,c\n01,Mon,2,0,0\n")
    out = kinlearn("predict", folder / "model.kin", path, "--id", "shop", "--id", "day").out
    assert out.startswith("shop,day,labels,scores\n01,Mon,x,")
    command = "train", folder / "train.csv", "-o", path.with_name("m"), "--id", "a", "--id", "b"
    assert "--id takes one column" in kinlearn(*command, code=2).err


def test_a_row_is_not_its_own_neighbour(folder, kinlearn):
    for data, more in (("train", ()), ("test", ("--in", folder / "test.csv"))):
        out = kinlearn(
            "neighbors", folder / "model.kin", folder / f"{data}.csv", "-k", 2, *more
        ).out
        found = pd.read_csv(io.StringIO(out))
        assert (found["row"] != found["neighbor"]).all() and found["rank"].mean() == 1.5


@pytest.mark.parametrize("useful", ["size", "both"])
def test_beside_a_text_only_columns_that_add_something_are_needed(tmp_path, useful):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 3)).round(3), columns=["size", "width", "seconds"])
    topic = rng.integers(2, size=600)
    frame["text"] = [
        f"{['wheat', 'oil'][t]} {rng.choice(list('abcdefgh'))} news {n}"
        for n, t in enumerate(topic)
    ]
    big = frame["size"] * (frame["width"] if useful == "both" else 1) > 0
    frame.assign(label=2 * topic + big).to_csv(tmp_path / "rows.csv", index=False)
    needed = set(kl.train(tmp_path / "rows.csv").feature_names_in_)
    assert needed == {"size", "text"} if useful == "size" else needed >= {"size", "width"}
