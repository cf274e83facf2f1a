import subprocess
import sys

import pytest

from kinlearn import InputError
from kinlearn.cli import expand_wildcards
from kinlearn.core import memory
from kinlearn.core.writing import check_output


@pytest.mark.parametrize("file", ["a/memory.max", "memory/a/b/memory.limit_in_bytes"])
def test_a_containers_memory_limit_counts(tmp_path, monkeypatch, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("123456\n")
    (tmp_path / "own").write_text("0::/a/b\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.memory_limit.__wrapped__() == 123456


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce it")
def test_a_process_limit_counts():
    script = """
import resource; resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
from kinlearn.core.memory import memory_limit; print(memory_limit())"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 10**9


@pytest.mark.skipif(sys.platform == "win32", reason="it has no /dev/stdout")
def test_writing_to_a_redirected_standard_output_appends(write):
    log = write("earlier\n", "log")
    script = """
from pathlib import Path; from kinlearn.core.writing import replacing
with replacing(Path("/dev/stdout")) as stream: stream.write(b"new")"""
    with log.open("ab") as stream:
        subprocess.run([sys.executable, "-c", script], stdout=stream, check=True)
    assert log.read_text() == "earlier\nnew"


def test_a_looping_link_is_refused(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="Cannot write"):
        check_output(tmp_path / "loop")


def test_an_arffs_label_file_is_an_input(kinlearn, write):
    data, labels = write("", "yeast-train.arff"), write("<labels/>", "yeast.xml")
    assert "is an input" in kinlearn("train", data, "-o", labels, code=2).err


def test_wildcards_expand_in_file_names_but_not_in_flags(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("", "tag_b.csv"), write("", "tag_a.csv")
    expanded = expand_wildcards(["train", "--keep-rows", "tag_*", "--label", "tag_*", "none*"])
    assert expanded == [
        "train",
        "--keep-rows",
        "tag_a.csv",
        "tag_b.csv",
        "--label",
        "tag_*",
        "none*",
    ]
