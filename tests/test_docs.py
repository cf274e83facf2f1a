"""Run each page's `python` and `sh` blocks in order. `console` blocks need more than a folder."""

import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest

from kinlearn.cli import run
from kinlearn.io.demo_data import generate_corpus

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    # That page needs a scheduler; tests/cli/test_cluster.py does what it shows.
    if page.name != "cluster.md" and (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """The files that the pages take their reader to have."""
    monkeypatch.chdir(tmp_path)
    corpus = generate_corpus(400)
    rows = pd.DataFrame({"text": corpus.texts, "labels": map(";".join, corpus.labels)})
    rows[:300].to_csv("tickets.csv", index=False)
    rows[300:].to_csv("labelled.csv", index=False)
    rows[300:][["text"]].to_csv("new.csv", index=False)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, users_folder):
    names = {}
    for language, code in PAGES[page]:
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, run(arguments)) == ("kinlearn", 0), line


def test_side_information_helps_in_the_clustering_example(capsys):
    runpy.run_path(str(ROOT / "examples/cluster_with_pairs.py"))
    raw, standardised, *learned = map(float, re.findall(r"-?\d\.\d\d", capsys.readouterr().out))
    assert min(learned) > max(raw, standardised)
