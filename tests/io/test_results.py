import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

from kinlearn.io.results import render, write_results

AWKWARD = ["=1+1", "@SUM(A1)", " -2+3", "a;=cmd()", "\x1b[31mred\x9b", "-1", "+1.5e3", '日本,"語"']


def test_csv_cells_cannot_run_and_numbers_stay():
    header, rows = render({"=name": AWKWARD}, "csv")
    assert header == "'=name\n"
    assert [row[0] for row in csv.reader(io.StringIO(rows))] == [
        *("'=1+1", "'@SUM(A1)", "' -2+3", "a;'=cmd()", "\\x1b[31mred\\x9b"),
        *AWKWARD[-3:],
    ]


def test_json_lines_are_never_altered():
    scores = pd.DataFrame(np.full((len(AWKWARD), len(AWKWARD)), 0.25), columns=AWKWARD)
    text = render({"id": AWKWARD, "scores": scores}, "jsonl")[1]
    assert "\x1b" not in text and "\x9b" not in text
    rows = [json.loads(line) for line in text.splitlines()]
    assert rows == [{"id": name, "scores": dict.fromkeys(AWKWARD, 0.25)} for name in AWKWARD]


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz"])
def test_a_written_csv_is_marked_for_excel_and_reads_back(tmp_path, read, name):
    labels = [["経済", "a, b"], ["x;y", "経済"], []]
    part = render({"text": ["p", "q", "r"], "labels": labels}, "csv")
    write_results([part, part], tmp_path / name, "csv")
    content = (tmp_path / name).read_bytes()
    assert (gzip.decompress(content) if name.endswith("gz") else content)[:3] == b"\xef\xbb\xbf"
    assert read(content).y == labels * 2


def test_a_wide_table_of_numbers_reads_back_whole_and_its_text_stays_text():
    numbers = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    lead = {"id": ["=1+1", 'a,"b"\nc', "\ud800"], "review": np.array([True, False, True])}
    wide, narrow = (
        list(
            csv.reader(
                io.StringIO("".join(render(columns, "csv")).encode(errors="replace").decode())
            )
        )
        for columns in (lead | {f"z{n}": own for n, own in enumerate(numbers)}, lead)
    )
    assert [row[:2] for row in wide] == narrow
    assert np.array_equal(np.array([row[2:] for row in wide[1:]], dtype=np.float32), numbers.T)
