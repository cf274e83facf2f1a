import numpy as np
import pandas as pd
import pytest


def column(cells, separator=",", name="size"):
    return f"{name}{separator}class\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.234", "2e3", " 3 "], ",", [1.234, 2000, 3]),
        (["1,234.5", "1,234", "$2,000,000"], ",", [1234.5, 1234, 2e6]),
        (["1.234,5", "1.234", "1,234", "1\u00a0234"], ";", [1234.5, 1234, 1.234, 1234]),
        (["0.5", "1.234"], ";", [0.5, 1.234]),
        (["(5)", "−6", "7-", "１２", "1,23,456"], ",", [-5, -6, -7, 12, 123456]),
        (["50%", "0.25"], ",", [0.5, 0.25]),
        (["50%", "25", "12"], ",", [50, 25, 12]),
        (["Rs. 20", "5 zł", "<0.5", "1 day, 12:00:00"], ",", [20, 5, 0.5, 1.5]),
        (["1", "", "NA", "null", "#DIV/0!", "?"], ",", [1, *[np.nan] * 5]),
        (["$1,200", "£3"], ",", [1200, 3]),
        (["TRUE", "false"], ",", [1, 0]),
    ],
)
def test_numbers_as_people_write_them(read, cells, separator, expected):
    np.testing.assert_array_equal(read(column(cells, separator)).X["size"], expected)


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_a_number_that_could_be_either_asks(read, refusal, cell, separator):
    content = column(["5", cell], separator)
    message = refusal(content)
    assert "line 3" in message and "--decimal" in message
    for mark in ".,":
        assert read(content, decimal=mark).X["size"][1] == (1.234 if mark in cell else 1234)


@pytest.mark.parametrize(
    ("cells", "line"),
    [
        (["1", "2", "about 3", "4"], 4),
        (["1", "inf", "2"], 3),
        ([*range(0, 40, 2), *["refused"] * 5], 22),
        ([f"{n} kg" for n in range(20)], 2),
    ],
)
def test_words_among_numbers_do_not_silently_make_a_category(read, refusal, cells, line):
    assert f"line {line}" in refusal(column(cells))
    assert read(column(cells), category="size").X["size"].tolist() == list(map(str, cells))


def test_kinds_are_inferred_and_identifiers_left_out(read):
    n, rng = 60, np.random.default_rng(0)
    features = {
        "note": [f"some words about item {n}" for n in range(n)],
        "age": rng.integers(18, 80, n),
        "has_id": rng.integers(2, size=n),
        "zip": rng.choice(["007", "120"], n),
        "country": rng.choice(["NA", "US"], n),
    }
    others = {
        "n": rng.permutation(n) + 1,
        "customerId": rng.integers(10**6, size=n),
        "hash": [f"k{n}" for n in range(n)],
        "day": "2024-03-01",
        "blank": "",
    }
    data = read(pd.DataFrame(features | others).assign(label="a").to_csv())
    kinds = ["text", "number", "number", "category", "category"]
    assert data.kinds == dict(zip(features, kinds, strict=True))
    assert data.X.to_dict("list") == {name: list(cells) for name, cells in features.items()}
    assert all(any(f"'{name}'" in note for note in data.notes) for name in others)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_number_of_groups_is_left_out_and_a_measure_is_not(read, shuffled):
    rng, steps = np.random.default_rng(0), np.arange(400) // 8
    noise = rng.normal(size=(400, 3))
    for column, features in (
        ("molecule", rng.normal(size=(50, 3))[steps]),
        ("age", steps[:, None] / 9),
    ):
        frame = pd.DataFrame(features + noise / 2, columns=list("abc"))
        frame = frame.assign(**{column: steps}, label=steps > 20)
        data = read(
            (frame.sample(frac=1, random_state=0) if shuffled else frame).to_csv(index=False)
        )
        assert (column in data.kinds) == (column == "age")
        assert ("alone predicts" if column == "age" else "--group") in data.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01 15:30", "2024-01-31"],
        ["2024-02-02T00:30:00+09:00", "2024/01/31"],
        ["01/02/2024 15:30", "31/01/2024"],
        ["2/1/24 3:30 PM", "1/31/24"],
        ["1.2.2024 15:30", "31.1.2024"],
        ["01/Feb/24 3:30 PM", "Jan 31, 2024"],
        ["2024年2月1日 15:30", "2024年1月31日"],
    ],
)
def test_dates_as_people_write_them(read, cells):
    expected = pd.to_datetime(["2024-02-01 15:30", "2024-01-31 00:00", None])
    assert read(column([*cells, "NA"], name="day")).X["day"].tolist() == expected.tolist()


def test_a_date_that_could_be_either_asks_and_numbers_can_be_dates(read, refusal):
    content = column(["01/02/2024", "03/04/2024"], name="day")
    assert "line 2" in refusal(content) and "--date-order" in refusal(content)
    assert read(content, date_order="mdy").X["day"].dt.month.tolist() == [1, 3]
    numbered = column([45322, 20240131, 1706659200, 1706659200000], name="day")
    assert set(read(numbered, date="day").X["day"]) == {pd.Timestamp("2024-01-31")}


def test_named_columns_override_what_is_inferred(read, refusal):
    content = "id,batch,word,size,answer\n007,g,x,1,a\n8,h,y,2,b\n"
    data = read(content, label="Answer", text="word", ignore=["size"], id="id", group="batch")
    assert (data.kinds, data.ids, data.groups) == ({"word": "text"}, ["007", "8"], ["g", "h"])
    assert read(content, label="answer", number="id").X["id"].tolist() == [7, 8]
    assert "no column 'typo' for --ignore" in refusal(content, ignore="typo")
    assert "both as a label" in refusal(content, label="word", text="word")
    assert "no column is left" in refusal("id,label\n1,a\n2,b\n")


def test_a_vector_in_a_cell_becomes_columns(read, refusal):
    data = read(column(["[0.5, 1e-1]", "", "[2. 3.]"], name="v"))
    assert data.X.fillna(-1).to_dict("list") == {"v[0]": [0.5, -1, 2], "v[1]": [0.1, -1, 3]}
    assert "line 3: column 'v' holds no list of 2" in refusal(column(["[0.5, 1]", "[1]"], name="v"))
