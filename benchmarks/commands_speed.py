"""Every command as a whole process, on small and large generated files of text and of numbers."""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import measure, print_table
from table_speed import generated

from kinlearn.io.demo_data import generate_corpus

CASES = {"text-300": 300, "text-30000": 30_000, "table-300": 300, "table-30000": 30_000}
EXPLAINED_ROWS = 100


def rows_of(case):
    if case.startswith("table"):
        return generated(2 * CASES[case], 0)[0]
    corpus = generate_corpus(2 * CASES[case])
    return pd.DataFrame({"text": corpus.texts, "labels": map(";".join, corpus.labels)})


def commands(case, folder):
    """As many new rows as training rows."""
    rows, size = rows_of(case), CASES[case]
    old, new, few, model = (folder / name for name in ("old.csv", "new.csv", "few.csv", "m.kin"))
    for path, part in ((old, rows[:size]), (new, rows[size:]), (few, rows[-EXPLAINED_ROWS:])):
        part.to_csv(path, index=False)
    out = "-o", folder / "out.csv"
    return {
        "train": [old, "-o", model],
        "predict": [model, new, *out],
        "evaluate": [model, new],
        "audit": [old, *out],
        "suggest": [model, new, *out],
        "explain": [model, few, *out],
        "neighbors": [model, new, "--in", old, *out],
        "transform": [model, new, *out],
        "report": [model, new, "-o", folder / "report.html"],
        "compare": [old, "--test", new],
    }


def main():
    parser, cells = argparse.ArgumentParser(description=__doc__), {}
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    cases = parser.parse_args().only
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            for name, arguments in commands(case, Path(folder)).items():
                run = measure(sys.executable, "-m", "kinlearn", name, *arguments)
                cells.setdefault(name, []).append(f"{run.seconds:.1f} s, {run.peak_mb:,.0f} MB")
    print_table("Commands", ["command", *cases], [[f"`{n}`", *own] for n, own in cells.items()])


if __name__ == "__main__":
    main()
