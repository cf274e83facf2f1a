import bz2
import gzip
import io
import lzma
import sys
import zipfile

import pandas as pd
import pytest

from kinlearn import InputError, read_dataset
from kinlearn.io import source


def test_standard_input_is_told_by_its_content(monkeypatch):
    content = gzip.compress(b'{"text": "x", "labels": ["a", "b"]}\n')
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read_dataset("-").y == [["a", "b"]]


@pytest.mark.parametrize("word", ["Größe", "€5", "naïve", "😂😂😂", "São"])
def test_valid_utf8_is_never_taken_for_another_encoding(read, word):
    assert read(f"size,label\n0.12,{word}x\n0.5,{word}x\n").y.tolist() == [f"{word}x"] * 2


def test_a_late_byte_in_another_encoding_names_its_line(refusal, monkeypatch):
    monkeypatch.setattr(source, "HEAD_BYTES", 64)
    message = refusal(("text,label\n" + "plain,a\n" * 3000 + "café,b\n").encode("cp1252"))
    assert "line 3002" in message and "--encoding" in message


def test_a_missing_or_cut_file_is_explained(refusal, tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.csv: No such file"):
        read_dataset(tmp_path / "absent.csv")
    assert "cut short" in refusal(gzip.compress(b"text,label\n" + b"x,a\n" * 100)[:-12])
    assert "known" in refusal(bytes(range(0, 256, 3)) + b"\0" * 9)


def test_an_endless_line_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_CHARACTERS", 100)
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 20)
    assert "line 3: longer than the limit" in refusal(f"text,label\nx,a\n{'y' * 200},b\n")


def test_a_file_that_unpacks_enormously_is_refused_unread(refusal):
    assert "unpacks to more" in refusal(gzip.compress(b"\n" * 10**7) * 1000)


def test_so_is_such_a_workbook(refusal, monkeypatch):
    monkeypatch.setattr(source, "UNCHECKED_BYTES", 1000)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * 10**6)
    assert "unpacks to more" in refusal(stream.getvalue(), "data.xlsx")


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp932", word) for word in ("新聞", "はい、そうです。", "スポーツ")]
    + [("cp1252", word) for word in ("café", "Müller", "“quoted”", "it’s – fine")],
)
def test_one_cell_can_settle_the_encoding(read, encoding, word):
    assert read(f"text,label\nsome words,{word}\nother words,b\n".encode(encoding)).y[0] == word


def zipped(**files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize(
    "pack",
    [bz2.compress, lzma.compress, lambda data: zipped(**{"d.csv": data, "__MACOSX/._d": b"x"})],
)
def test_packed_files_are_read_within_the_limit(read, refusal, monkeypatch, pack):
    assert read(pack(b"text,label\nx,a\n"), "data").y.tolist() == ["a"]
    monkeypatch.setattr(source, "UNCHECKED_BYTES", 1000)
    assert "unpacks to more" in refusal(pack(b"\n" * 10**6), "data")


def test_a_zip_of_class_folders_and_a_folder_of_parquet_parts(read, tmp_path):
    files = {"set/README": "about", "set/b/1.txt": "one", "set/a/2.txt": "日本"}
    data = read(zipped(**files), "data.zip")
    assert (data.X["text"].tolist(), data.y.tolist()) == (["one", "日本"], ["b", "a"])
    frame = pd.DataFrame({"size": [1.5, 2.5, 4.0], "label": ["a", "b", "b"]})
    frame.to_parquet(tmp_path / "parts", partition_cols=["label"], index=False)
    data = read_dataset(tmp_path / "parts")
    assert data.X.assign(label=data.y).to_dict("list") == frame.to_dict("list")


def test_an_opendocument_sheet(read):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in (["text", "label"], ["x", "a"])
    )
    content = (
        f'<office:spreadsheet><table:table table:name="s">{rows}</table:table></office:spreadsheet>'
    )
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content}
    assert read(zipped(**parts, **{"META-INF/manifest.xml": "<m/>"}), "d.ods").y.tolist() == ["a"]
