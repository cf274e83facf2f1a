import json
from itertools import permutations

import numpy as np
import pytest

from kinlearn.data import target

LISTS = [["a", "b c"], ["a"], [], ["b c", "d"]]


def table(cells, name="labels"):
    quoted = (cell.replace('"', '""') for cell in cells)
    return f"text,{name}\n" + "".join(f'x,"{cell}"\n' for cell in quoted)


@pytest.mark.parametrize("name", ["labels", "class"])
@pytest.mark.parametrize(
    "spell",
    [
        *(separator.join for separator in (";", "|", ", ", "、", " ; ")),
        str,
        lambda row: str(tuple(row)),
        lambda row: str(row).replace("'", '"'),
        lambda row: str(row).replace(",", ""),
        lambda row: "{" + ",".join(row) + "}",
    ],
)
def test_every_way_to_write_several_labels(read, spell, name):
    assert read(table(map(spell, LISTS), name)).y == LISTS


NAMES = ["billing", "log in", "crash", "privacy"]
COMBINED = [[*row] for size in (1, 2, 3) for row in permutations(NAMES, size)]


@pytest.mark.parametrize(
    "spell",
    [
        *(separator.join for separator in ("#", "/", " + ", "\n", "||", ";#", " and ", "_")),
        lambda row: "".join(map("<{}>".format, row)),
        lambda row: f"[{', '.join(row)}]",
        lambda row: f"c({json.dumps(row)[1:-1]})" if row[1:] else row[0],
        lambda row: repr(list(np.array(row))),
        lambda row: json.dumps({"choices": row}) if row[1:] else row[0],
        lambda row: json.dumps([[0, 5, name] for name in row]),
    ],
)
def test_any_separator_or_structure_splits_combinations_of_few_names(read, spell):
    assert read(table(map(spell, COMBINED), "class")).y == COMBINED


@pytest.mark.parametrize(
    "classes",
    [
        ["very good", "good", "neutral", "bad", "very bad"],
        ["A", "A+", "A-", "B", "B+"],
        ["18-24", "25-34", "45+"],
        ["B-PER", "I-PER", "B-LOC", "I-LOC", "O"],
        ["(0, 10]", "[10, 20]"],
        ["card_lost", "card_stolen", "pin_lost", "pin_stolen", "card"],
    ],
)
def test_classes_that_only_share_words_stay_whole(read, classes):
    assert read(table(classes * 5, "class")).y.tolist() == classes * 5


def test_a_choice_with_a_comma_stays_one_among_choices_joined_by_commas(read):
    rows = [[name.replace("crash", "slow, on the whole") for name in row] for row in COMBINED]
    assert read(table(map(", ".join, rows), "class")).y == rows


def test_a_surveys_second_header_is_no_row(read):
    rows = "".join(
        f"{n * 7},some words {n},{'a' * (n % 2)},{'b' * (n % 3 > 0)}\n" for n in range(12)
    )
    data = read(
        f"Respondent,Comment,Areas,\n,Open-Ended,a,b\n{rows}", label=["Areas", "Unnamed: 3"]
    )
    assert len(data.y) == 12 and data.y[1] == ["a", "b"]


def test_scores_are_no_labels(refusal):
    row = '{"text": "x", "cats": {"a": 0.9, "b": 0.1}}\n'
    assert "is not 0, 1, yes or no" in refusal(row * 2, "d.jsonl", label="cats")


def test_names_keep_their_commas(read):
    assert read(table(["Food, drink", "Travel"], "class")).y.tolist() == ["Food, drink", "Travel"]
    assert read(table(["Food, drink;a", "a"])).y == [["Food, drink", "a"], ["a"]]
    assert read(table(["['top 10 2020' 'a, b']"])).y == [["top 10 2020", "a, b"]]


def test_a_comma_that_could_be_either_asks(read, refusal):
    content = table(["Yes", "Yes, partly", "No"], "class")
    message = refusal(content)
    assert "line 3" in message and "--label-separator" in message
    assert read(content, label_separator="none").y.tolist() == ["Yes", "Yes, partly", "No"]
    assert read(content, label_separator=",").y[1] == ["Yes", "partly"]


def test_one_column_per_label(read, refusal):
    content = "id,text,tag_a,tag_b\n1,x,yes,0\n2,y,No,1\n3,z,TRUE,\n"
    expected = {"tag_a": [1, 0, 1], "tag_b": [0, 1, 0]}
    for label in (None, ["tag_a", "TAG_B"], "tag_*"):
        assert read(content, label=label).y.to_dict("list") == expected
    assert "line 5: 'maybe'" in refusal(content + "4,w,maybe,1\n", label="tag_*")


def test_names_spread_over_columns_and_multi_hot_lists(read):
    assert read("text,t1,t2\nx,a,b\ny,b,\n", label=["t1", "t2"]).y == [["a", "b"], ["b"]]
    assert read(table(["[1, 0, 1]", "[0, 1, 0]"])).y == [["0", "2"], ["1"]]
    assert read(table(["[0, 1]", "[1]"])).y == [["0", "1"], ["1"]]


def test_rows_without_a_class_are_left_out_and_reported(read):
    data = read("name,size,class\np,1.5,1.0\nq,2.5,\nr,3.5,2.0\n", id="name")
    assert (data.y.tolist(), data.ids, data.rows.tolist()) == ([1, 2], ["p", "r"], [1, 3])
    assert data.X["size"].tolist() == [1.5, 3.5]
    assert "first on line 3" in data.notes[0]


def test_a_row_of_totals_is_no_example(read):
    assert read("text,size,labels\nx,1,a;b\ny,2,\nTotal,3,\n").y == [["a", "b"], []]


def test_lookalike_labels_are_kept_apart_and_reported(read):
    data = read(table(["Spam", "spam", "e\u0301", "é"], "class"))
    assert data.y.tolist() == ["Spam", "spam", "é", "é"]
    assert "'Spam', 'spam' look alike" in data.notes[0]


def test_unusable_labels(refusal, monkeypatch):
    assert "no row has a label" in refusal(table(["", ""]))
    assert "no classes" in refusal(table([f"{n}.5" for n in range(30)], "class"))
    assert "Pick with --label" in refusal("text,label,class\nx,a,b\n")
    monkeypatch.setattr(target, "MAX_LABELS", 2)
    assert "past the limit of 2" in refusal(table(["a;b", "c"]))
