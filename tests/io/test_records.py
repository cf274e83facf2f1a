import json

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kinlearn import read_dataset

rows = st.lists(
    st.fixed_dictionaries(
        {
            "text": st.text('ab \n"\\é日{}[],\u2028', max_size=9).map(str.strip),
            "size": st.floats(-1e30, 1e30),
            "labels": st.lists(
                st.sampled_from(["a, b", "x;y", "日本", "NA"]), min_size=1, unique=True
            ),
        }
    ),
    min_size=1,
    max_size=6,
)
writers = {
    "lines": lambda rows, path: path.write_text("\n\n".join(map(json.dumps, rows))),
    "list": lambda rows, path: path.write_text(
        json.dumps(rows, indent=1, ensure_ascii=False), "utf-8"
    ),
    "wrapped": lambda rows, path: path.write_text(json.dumps({"version": 1, "data": rows})),
    "columns": lambda rows, path: path.write_text(json.dumps(pd.DataFrame(rows).to_dict("list"))),
    "parquet": lambda rows, path: pd.DataFrame(rows).to_parquet(path),
    "pandas csv": lambda rows, path: pd.DataFrame(rows).to_csv(path),
}


@pytest.mark.parametrize("writer", writers)
@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck))
@given(rows=rows)
def test_whatever_is_written_reads_back(tmp_path, writer, rows):
    writers[writer](rows, tmp_path / "data")
    data = read_dataset(tmp_path / "data", text="text")
    assert data.X.assign(labels=data.y).to_dict("records") == rows


def test_nested_objects_vectors_and_uneven_keys(read):
    data = read(
        '{"text": "cut \\ud83d", "meta": {"size": 1}, "vector": [0.5, 1], "label": 1}\n'
        '{"Text": "y", "vector": [2, 3], "label": 2}\n',
        "data.jsonl",
    )
    assert data.X.fillna(-1).to_dict("list") == {
        "text": ["cut ?", "y"],
        "vector[0]": [0.5, 2],
        "vector[1]": [1, 3],
        "meta.size": [1, -1],
    }


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"text": "a"}\n{"text": "b"}\n{"text": \n', "line 3: this is not valid JSON"),
        ('[\n{"text": "a"},\n{"text":\n oops}\n]', "line 4: this is not valid JSON"),
        ('{"text": "a"}\n{"text": "b"}\n[1]\n', "line 3: expected an object"),
        ('{"text": ' + "[" * 60 + "]" * 60 + "}", "nested past the limit"),
        ('{"text": ' + "[" * 100_000, "nested past the limit"),
        ('{"text": {"0": "a"}, "label": {"0": "b"}}', "orient='records'"),
        ("[]", "no rows"),
    ],
    ids=range(7),
)
def test_broken_json_is_refused_with_its_line(refusal, content, expected):
    assert expected in refusal(content, "data.json")


def test_fasttext_lines(read):
    data = read("__label__a __label__b first, text\n\nsecond __label__c\nno label\n", "data.train")
    assert data.X["text"].tolist() == ["first, text", "second", "no label"]
    assert data.y == [["a", "b"], ["c"], []]


def test_a_text_file_has_one_text_per_line(read):
    assert read("one, two\nthree\n", "new.txt").X["text"].tolist() == ["one, two", "three"]
