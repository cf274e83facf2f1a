import csv
import gzip
import io

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

CLEAN = 'text,size,label\nNA,1.5,null\n"two\nlines, ""quoted""",-20,b\n'
ROWS = [["NA", 1.5], ['two\nlines, "quoted"', -20.0]]
JAPANESE = "text,label\n東京の株価は大きく上昇した。,経済\n昨日の試合で日本が勝った。,スポーツ\n"
FRENCH = "text,label\nL’été à Besançon coûte 5 €,déjà vu\nUn café très léger,thé\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("null\n", "null\n\ufefftext,size,label\n"),
        "Sales report,,\n,,\n# exported today\n" + CLEAN,
        CLEAN.replace("null\n", "null\n\n,,\n   \n"),
        CLEAN.replace("text,size,label", " TEXT , Size,Label "),
        'text;size;label\nNA;1,5;null\n"two\nlines, ""quoted""";-20;b\n',
        'sep=|\ntext|size|label\nNA|1.5|null\n"two\nlines, ""quoted"""|-20|b\n',
        'text\tsize\tlabel\nNA\t1.5\tnull\n"two\nlines, ""quoted"""\t-20\tb\n',
        'text, size, label,\nNA, 1.5, null,\n "two\nlines, ""quoted""", -20, b,\n',
        ',text,size,label\n0,NA,1.5,null\n1,"two\nlines, ""quoted""",-20,b\n',
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(read, content):
    data = read(content)
    assert data.X.to_numpy().tolist() == ROWS
    assert data.y.tolist() == ["null", "b"]


@pytest.mark.parametrize(("text", "encoding"), [(JAPANESE, "cp932"), (FRENCH, "cp1252")])
def test_legacy_encodings(read, text, encoding):
    data = read(text.encode(encoding))
    rows = [line.split(",") for line in text.splitlines()[1:]]
    assert [list(pair) for pair in zip(data.X["text"], data.y, strict=True)] == rows
    assert data.found["encoding"] == encoding


cells = st.text("ab ,;|\t\"'\n\\é日#=0", max_size=12).map(str.strip)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(
        st.tuples(cells, st.floats(-1e9, 1e9), st.sampled_from(["a b", "NA", "日本"])),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.booleans(),
    decimal=st.sampled_from(".,"),
)
def test_whatever_is_written_reads_back(
    read, rows, separator, quoting, ending, encoding, title, decimal
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([["A title"], []] * title + [["text", "size", "label"]])
    writer.writerows([cell, f"{size:.4f}".replace(".", decimal), name] for cell, size, name in rows)
    data = read(text.getvalue().encode(encoding), text="text")
    assert data.X["text"].tolist() == [row[0] for row in rows]
    assert data.X["size"].tolist() == [float(f"{row[1]:.4f}") for row in rows]
    assert data.y.tolist() == [row[2] for row in rows]


def test_a_tsv_without_quoting_keeps_its_quotation_marks(read):
    data = read('text\tlabel\n"Hello\ta\n"Yes" she said\tb\n', "data.tsv")
    assert data.X["text"].tolist() == ['"Hello', '"Yes" she said']


def test_a_single_column_keeps_commas_and_empty_texts(read):
    data = read('text\none, two\n""\n\nthree, four\nfive, six\n')
    assert data.X["text"].tolist() == ["one, two", "", "", "three, four", "five, six"]
    assert data.y is None


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("text,label\nx,y,a\nz,b\n", ["data.csv, line 2", "3 cells", "--separator"]),
        ('text,label\n"x\ny",a\nz\n', ["line 4", "1 cells"]),
        ("text,label,\nx,a,\ny,z,b\n", ["line 3", "3 cells"]),
        ("size,label\n1,2,a\n2,3,b\n3,4,c\n", ["line 2", "the header has 2"]),
        ('text,label\nx,a\n"open,b\ny,c\n', ["line 3", "quoted cell"]),
        ("1,2,a\n3,4,b\n", ["line 1", "--header-line"]),
        ('text,label\n"open,b\ny,c\n"other" said,d\n', ["line 2", "quoted cell"]),
        ("text,label\n", ["no rows"]),
        ("", ["no rows"]),
    ],
)
def test_a_broken_table_is_refused_with_its_line(refusal, content, expected):
    message = refusal(content)
    assert all(part in message for part in expected), message


def test_rows_keep_their_lines_however_the_file_is_cut(read, monkeypatch):
    content = "Title\n\ntext,label\n" + '"a\n""b""\nc",x\n\nplain,y\n' * 20
    for size in (7, 30, 10_000):
        monkeypatch.setattr("kinlearn.io.source.BLOCK_CHARACTERS", size)
        data = read(content)
        assert data.X["text"].tolist() == ['a\n"b"\nc', "plain"] * 20
        assert data.lines.tolist() == [5 * row + line for row in range(20) for line in (4, 8)]


def test_a_cell_past_the_limit_is_reported_as_that(refusal, monkeypatch):
    monkeypatch.setattr("kinlearn.io.source.BLOCK_CHARACTERS", 20)
    monkeypatch.setattr("kinlearn.io.delimited.MAX_LINE_CHARACTERS", 100)
    monkeypatch.setattr("kinlearn.io.source.HEAD_BYTES", 50)
    message = refusal('text,label\nx,a\n"' + "long\n" * 100 + '",b\n')
    assert "line 3: a cell is longer than the limit" in message


def test_flags_settle_what_cannot_be_worked_out(read):
    text = "first~second\nignored~too\ntext~label\nПривет~а\n"
    data = read(text.encode("cp1251"), encoding="cp1251", separator="~", header_line=3)
    assert (data.X["text"].tolist(), data.y.tolist()) == (["Привет"], ["а"])


def workbook(merged=None, **sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merged:
            sheet.merge_cells(merged)
    book.save(stream)
    return stream.getvalue()


def test_a_workbook_is_read_from_the_sheet_with_the_data(read, refusal):
    table = [
        ["Title"],
        [],
        [None, "code", "size", "class"],
        [None, "007", 1.234, 1],
        [None, 7, 2, 2],
    ]
    data = read(workbook(notes=[["Read me", "first"], ["a", "b"]], rows=table), "data.xlsx")
    assert data.X.to_dict("list") == {"code": ["007", "7"], "size": [1.234, 2]}
    assert data.y.tolist() == [1, 2]

    both = workbook(old=table, new=table[:-1])
    assert "--sheet" in refusal(both, "data.xlsx")
    assert len(read(both, "data.xlsx", sheet="new").X) == 1
    assert "cut short" in refusal(both[:-100], "data.xlsx")


def test_a_stray_cell_far_from_the_table_is_named(refusal):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["text", "label"])
    book.active["Z1048576"] = "x"
    book.save(stream)
    assert "Z1048576" in refusal(stream.getvalue(), "data.xlsx")


def test_a_label_merged_over_rows_holds_for_each(read):
    rows = [["text", "labels"], ["x", "a;b"], ["y"], ["z"]]
    assert read(workbook("B2:B3", rows=rows), "data.xlsx").y == [["a", "b"], ["a", "b"], []]
