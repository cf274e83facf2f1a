import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import kinlearn as kl


def json_rows(text):
    return [json.loads(line) for line in text.splitlines()]


def csv_rows(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str, "neighbor": str})


def raw_table(path):
    return pd.read_csv(path, dtype={"id": str, "site": str})


def test_predict_agrees_with_the_loaded_estimator_on_raw_frames(files, kinlearn):
    out = kinlearn("predict", files.news, files.news_test, "--format", "jsonl", "--id", "id").out
    frame, model = pd.read_json(files.news_test, lines=True), kl.load(files.news)
    rows = json_rows(out)
    assert [row["id"] for row in rows] == frame["id"].tolist()
    assert [sorted(row["labels"]) for row in rows] == model.predict(frame)
    scores = pd.DataFrame(row["scores"] for row in rows)
    assert scores.columns.tolist() == ["grain, raw", "money fx", "経済"]
    np.testing.assert_allclose(scores, model.predict_proba(frame), atol=1e-6)


def test_a_table_model_remembers_its_label_and_id_columns(files, kinlearn):
    test = raw_table(files.table_test)
    predicted = csv_rows(kinlearn("predict", files.table, files.table_test, "--all-scores").out)
    assert predicted["id"].tolist() == test["id"].tolist()
    assert predicted["labels"].tolist() == test["kind"].tolist()
    np.testing.assert_allclose(predicted.filter(like="score:").sum(axis=1), 1, atol=1e-3)
    scores = json.loads(kinlearn("evaluate", files.table, files.table_test, "--json").out)
    assert (scores["rows"], scores["accuracy"], scores["recall_at_5"]) == (30, 1, 1)


def test_evaluate_matches_scikit_learn_and_counts_unseen_labels_as_missed(
    files, kinlearn, tmp_path
):
    frame = pd.read_json(files.news_test, lines=True)
    truth = [[*labels, "new"] if row < 5 else labels for row, labels in enumerate(frame["labels"])]
    frame.assign(labels=list(map("|".join, truth))).to_csv(tmp_path / "test.csv")
    printed = kinlearn("evaluate", files.news, tmp_path / "test.csv", "--json", "--per-label")
    scores, binarizer = json.loads(printed.out), MultiLabelBinarizer().fit(truth)
    true, predicted = map(binarizer.transform, (truth, kl.load(files.news).predict(frame)))
    for average in ("micro", "macro"):
        expected = f1_score(true, predicted, average=average)
        assert scores[f"{average}_f1"] == pytest.approx(expected)
    assert 0.7 < scores["exact_match"] == (true == predicted).all(axis=1).mean()
    assert scores["unseen_labels"] == ["new"] and "'new'" in printed.err
    assert scores["per_label"]["new"] == {"support": 5, "precision": 0, "recall": 0, "f1": 0}
    table = kinlearn("evaluate", files.news, tmp_path / "test.csv", "--per-label").out
    assert f"{scores['micro_f1']:.4f}" in table and "経済" in table


def test_decision_flags(files, kinlearn):
    def rows(*flags):
        return json_rows(
            kinlearn("predict", files.news, files.news_test, "--format=jsonl", *flags).out
        )

    for row in rows("--top-k", 2):
        assert [row["scores"][name] for name in row["labels"]] == sorted(row["scores"].values())[
            :0:-1
        ]
    for row in rows("--threshold", 0.9):
        assert set(row["labels"]) == {name for name, p in row["scores"].items() if p >= 0.9}
    assert all(row["review"] and not row["labels"] for row in rows("--min-precision", 1))


def test_many_files_go_to_one_output(files, kinlearn, tmp_path):
    output = tmp_path / "out.jsonl"
    assert not kinlearn("predict", files.news, files.news_test, files.news_train, "-o", output).out
    sources = [row["file"] for row in json_rows(output.read_text("utf-8"))]
    assert sources == [str(files.news_test)] * 30 + [str(files.news_train)] * 240


def test_neighbors_are_the_nearest_transformed_rows(files, kinlearn):
    train, test = (
        csv_rows(kinlearn("transform", files.table, path).out).set_index("id")
        for path in (files.table_train, files.table_test)
    )
    found = csv_rows(kinlearn("neighbors", files.table, files.table_test, "-k", 2).out)
    distances = pd.DataFrame(cdist(test, train), test.index, train.index)
    np.testing.assert_allclose(found["distance"], np.sort(distances)[:, :2].ravel(), rtol=1e-3)
    named = [distances.loc[row.id, row.neighbor] for row in found.itertuples()]
    np.testing.assert_allclose(found["distance"], named, rtol=1e-3)
    kinds = raw_table(files.table_train).set_index("id")["kind"]
    assert found["labels"].tolist() == kinds[found["neighbor"]].tolist()


def test_explain_highlights_words_and_names_columns(files, kinlearn, tmp_path):
    (tmp_path / "new.txt").write_text("said today\n" * 60 + "the \x1b[2J wheat said\n")
    last = kinlearn("explain", files.news, tmp_path / "new.txt").out.partition("row 61\n")[2]
    assert "grain, raw" in last and "wheat]" in last and "\x1b" not in last
    rows = csv_rows(kinlearn("explain", files.news, tmp_path / "new.txt", "--format", "csv").out)
    assert rows.query("row == 61").iloc[0]["term"] == "wheat"
    first = kinlearn("explain", files.knn, files.table_test).out.splitlines()
    assert first[0] == "id 0000" and "like rows" in first[1] and first[2].endswith("size")


def test_train_says_what_it_read_and_a_seed_repeats(files, kinlearn, tmp_path):
    flags = ["--label", "kind", "--method", "bagged-mmc", "--group", "site", "--seed", 3]
    for jobs in (1, 2):
        printed = kinlearn(
            "train", files.table_train, "-o", tmp_path / f"{jobs}", *flags, "--jobs", jobs
        )
    assert not printed.out
    assert all(part in printed.err for part in ("240 rows", "3 classes", "Left out column 'id'"))
    first, second = kl.load(tmp_path / "1"), kl.load(tmp_path / "2")
    assert first.columns_.names_ == ["size", "noise"]
    np.testing.assert_array_equal(first.references_, second.references_)


def test_train_on_an_edited_tree(files, kinlearn, tmp_path):
    tree = kl.LabelTree([[["grain, raw", "経済"], ["money fx"]]])
    (tmp_path / "tree.json").write_text(tree.to_json(), "utf-8")
    flags = ["--tree", tmp_path / "tree.json", "--optimize", "macro_f1", "--device", "cpu"]
    kinlearn("train", files.news_test, "-o", tmp_path / "model.kin", *flags)
    model = kl.load(tmp_path / "model.kin")
    assert (model.label_tree_, model.optimize) == (tree, "macro_f1")


def test_train_on_pairs(files, kinlearn, tmp_path):
    pairs, model = tmp_path / "pairs.csv", tmp_path / "model.kin"
    lines = [f"{row},{row + 3},yes\n{row},{row + 1},no\n" for row in range(1, 60)]
    pairs.write_text("first,second,similar\n5,5,yes\n" + "".join(lines))
    arguments = ["train", files.table_train, "-o", model, "--pairs", pairs, "--ignore", "kind"]
    assert "row with itself" in kinlearn(*arguments).err
    rows = np.arange(59)
    expected = kl.MMC(random_state=0).fit_pairs(
        raw_table(files.table_train)[["size", "noise", "site"]],
        np.c_[rows, rows + 3],
        np.c_[rows, rows + 1],
    )
    np.testing.assert_allclose(kl.load(model).components_, expected.components_, atol=1e-9)
    assert "kinlearn transform" in kinlearn("predict", model, files.table_test, code=2).err
    pairs.write_text("first,second,similar\n1,2,yes\n0,1,no\n")
    assert "line 3: '0' is not a row number" in kinlearn(*arguments, code=2).err


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("train {table_train} -o {new}", "--label"),
        (
            "train {table_train} -o {new} --label kind --method mmc --device cpu",
            "--method branched",
        ),
        ("train {table_train}", "--output"),
        ("train absent.csv -o {new}/folder/model.kin", "Cannot write"),
        ("train {news_train} -o {news_train}", "is an input"),
        ("train {news_train} -o {new} --tree absent.json", "absent.json: No such file"),
        ("predict {news} {news_test} -o {news}", "is an input"),
        ("predict {news} {news_test} -o {new}.xls", ".xlsx or .parquet"),
        ("predict {news_test} {news}", "not a kinlearn model"),
        ("predict {news} {table_test} -o {new}", "no column 'text'"),
        ("evaluate {news} {news_test} --optimize luck", "micro_f1"),
        ("neighbors {news} {news_test}", "--in"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(files, kinlearn, tmp_path, command, expected):
    words = [word.format(**vars(files), new=tmp_path / "new") for word in command.split()]
    printed = kinlearn(*words, code=2)
    assert expected in printed.err.splitlines()[-1]
    assert not printed.out and not list(tmp_path.iterdir())
