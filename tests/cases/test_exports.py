"""The labels in files as annotation tools, trackers, surveys and Weka write them."""

import json
from pathlib import Path

import numpy as np
import pytest

import kinlearn as kl

LABELS, ARFF = (Path(__file__).parent / name for name in ("labels", "arff"))
PLAIN = [sorted(row) for row in kl.read_dataset(LABELS / "plain.csv").y]
NUMBERED = ["billing", "login", "shipping", "crash", "privacy"]


def label_sets(y):
    rows = y if isinstance(y, list) else [y.columns[row].tolist() for row in y.to_numpy(bool)]
    return [sorted(row) for row in rows]


def refusal(path, **settings):
    with pytest.raises(kl.InputError) as caught:
        kl.train(path, **settings)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("joined-by-hash.csv", None),
        ("joined-by-space.csv", None),
        ("label-studio-min.json", "topic"),
        ("label-studio-full.json", "annotations.result.value.choices"),
        ("github-issues.json", None),
        ("github-issues.json", "labels.name"),
        ("jira.csv", None),
        ("spacy-cats.jsonl", "cats"),
        ("spacy-cats.jsonl", None),
    ],
)
def test_an_export_gives_the_plain_files_labels(name, label):
    assert label_sets(kl.read_dataset(LABELS / name, label).y) == PLAIN


@pytest.mark.parametrize(
    ("name", "label", "first"),
    [
        ("true-false-lists.jsonl", None, 0),
        ("columns-copy-the-labels.jsonl", None, 0),
        ("qualtrics.csv", "Q2", 1),
    ],
)
def test_numbered_labels_stand_for_the_plain_ones(name, label, first):
    y = kl.read_dataset(LABELS / name, label).y
    assert [sorted(NUMBERED[int(n) - first] for n in row) for row in y] == PLAIN


@pytest.mark.parametrize(
    ("name", "label", "needed"),
    [
        ("label-studio-min.json", "topic", ["text"]),
        ("label-studio-full.json", "annotations.result.value.choices", ["data.text"]),
        ("qualtrics.csv", "Q2", ["Q1"]),
        ("columns-copy-the-labels.jsonl", None, ["text"]),
        ("prodigy.jsonl", None, ["text"]),
    ],
)
def test_only_the_text_is_needed_later(name, label, needed):
    model = kl.train(LABELS / name, label=label)
    assert model.feature_names_in_.tolist() == needed
    assert kl.evaluate(model, LABELS / name)["micro_f1"] > 0.95


def test_copies_of_the_labels_are_noted():
    notes = kl.read_dataset(LABELS / "columns-copy-the-labels.jsonl").notes
    assert sum("repeats a label's indicator" in note for note in notes) == 5


def test_objects_without_a_name_ask_for_a_path():
    assert "annotations.KEY" in refusal(LABELS / "label-studio-full.json", label="annotations")


def test_a_missing_header_is_named_and_a_flag_reads_the_file():
    assert "--header-line 0" in refusal(LABELS / "no-header.tsv")
    y = kl.read_dataset(LABELS / "no-header.tsv", header_line=0).y
    assert [sorted(name.split("/")[-1][:-1] for name in row) for row in y] == PLAIN


def test_only_accepted_rows_are_taught():
    rows = [json.loads(line) for line in (LABELS / "prodigy.jsonl").read_text().splitlines()]
    accepted = [row["label"] for row in rows if row["answer"] == "accept"]
    assert kl.read_dataset(LABELS / "prodigy.jsonl").y.tolist() == accepted
    assert "same answer" in refusal(LABELS / "one-class.jsonl")


def test_folder_names_are_classes():
    data = kl.read_dataset(LABELS / "folder-per-class")
    assert data.kinds == {"text": "text"}
    assert data.y.tolist() == [path.parent.name for path in sorted(LABELS.glob("folder*/*/*"))]


@pytest.mark.parametrize(
    ("name", "first"), [("comma-in-class.csv", "Portland, OR"), ("decimal-class.csv", "1,0")]
)
def test_a_comma_inside_a_class_does_not_split_it(name, first):
    assert kl.read_dataset(LABELS / name).y[0] == first


def test_doubts_stop_and_their_flags_settle_them():
    stray, sparse = LABELS / "one-stray-semicolon.csv", LABELS / "mostly-unlabelled.csv"
    assert "line 9" in refusal(stray) and "--label-separator none" in refusal(stray)
    assert kl.read_dataset(stray, label_separator="none").y.ndim == 1
    assert "--blank skip" in refusal(sparse)
    assert len(kl.read_dataset(sparse, blank="skip").y) == 100
    assert kl.read_dataset(sparse, blank="none").y.count([]) == 400


def test_error_cells_are_left_out_and_counted():
    data = kl.read_dataset(LABELS / "error-cells.xlsx")
    assert all(len(row) and not row[0].startswith("#") for row in data.y)
    assert f": {data.rows[-1] - len(data.rows)}," in data.notes[0] and "error" in data.notes[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nominal-split", ["[0,10]", "(10,20]", "R|D"]),
        ("weka-filter", ["a", "b", "b"]),
        ("nominal-comment", ["A", "B"]),
        *((name, ["a", "b"]) for name in ("escape", "range", "weights", "row-comment")),
    ],
)
def test_arff_classes(name, expected):
    assert kl.read_dataset(ARFF / f"{name}.arff").y.tolist() == expected


def test_arff_targets_names_and_weights():
    targets = kl.read_dataset(ARFF / "meka-multitarget.arff").y
    assert targets[:2].to_dict("list") == {"size": ["0", "2"], "colour": ["2", "0"]}
    assert list(kl.read_dataset(ARFF / "apos.arff").y) == ["Swainson's Thrush", "Wren"]
    np.testing.assert_array_equal(kl.read_dataset(ARFF / "weights.arff").weights, [5, 1])
