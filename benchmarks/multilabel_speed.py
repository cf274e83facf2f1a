"""Speed and memory on words, through Python and the command line, beside peers."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from harness import best_time, measure, options, print_table
from multilabel_data import TEXT_SETS, load_split, run_peer
from table_speed import generated

from kinlearn.io.demo_data import generate_corpus

KINLEARN = (sys.executable, "-m", "kinlearn")
# The settings that multilabel_accuracy.py chooses for micro-F1.
FASTTEXT = {
    "reuters": {"epoch": 25, "lr": 0.8, "wordNgrams": 1},
    "goemotions": {"epoch": 5, "lr": 0.2, "wordNgrams": 1},
    "chabsa": {"epoch": 25, "lr": 0.8, "wordNgrams": 3},
}
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
SPIN = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**6))"
SEARCH = """
import sys, kinlearn as kl
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MultiLabelBinarizer
data = kl.read_dataset(sys.argv[1])
model = kl.TextClassifier(effort="fast", n_jobs=1 if sys.argv[2:] else None, random_state=0)
search = GridSearchCV(model, {"structure": ["auto", "shared"]}, cv=2, n_jobs=-1, refit=False)
search.fit(data.X["text"], MultiLabelBinarizer().fit_transform(data.y))
"""


def quickest(run, repeats=3):
    return min((run() for _ in range(repeats)), key=lambda done: done.seconds)


def train(folder, name, path, *flags, env=None):
    data = folder / f"text/{name}-train.jsonl.gz"
    return measure(*KINLEARN, "train", data, "-o", path, "--effort", "fast", *flags, env=env)


def training(folder, scratch):
    rows = []
    train(folder, "chabsa", scratch / "model.kin")  # compiles what is not cached
    for name in TEXT_SETS:
        peer = partial(run_peer, load_split(folder, name), "train")
        ours = train(folder, name, scratch / "model.kin")
        runs = [
            peer("libmultilabel", mode="thresholding", longest=2),
            peer("libmultilabel", mode="thresholding", longest=1),
            peer("linear_svm", C=1, balanced=True),
            peer("fasttext", **FASTTEXT[name]),
        ]
        cells = [
            f"{r.seconds:.1f} s ({r.seconds / ours.seconds:.1f}x), {r.peak_mb:.0f} MB" for r in runs
        ]
        rows.append([name, f"{ours.seconds:.1f} s, {ours.peak_mb:.0f} MB", *cells])
    peers = ["LibMultiLabel", "LibMultiLabel, no word pairs", "LinearSVC", "fastText"]
    print_table("One fit from raw text, whole process", ["data", "kinlearn", *peers], rows)


def predicting(folder, scratch):
    rows = []
    for name in TEXT_SETS:
        split = load_split(folder, name)
        model, texts = split.fit(0, effort="fast"), split.X_test
        one = best_time(lambda m=model, t=texts: [m.predict([text]) for text in t[:50]]) / 50
        alone, batch = (
            best_time(lambda m=model, t=texts, n=n_jobs: m.set_params(n_jobs=n).predict(t), 10)
            for n_jobs in (1, None)
        )
        svm = run_peer(split, "predict", "linear_svm", C=1, balanced=True).answer()
        fasttext = run_peer(split, "predict", "fasttext", **FASTTEXT[name]).answer()
        rates = [f"{len(texts) / seconds:,.0f}" for seconds in (batch, alone)]
        rates += [f"{len(texts) / p[0]:,.0f} ({p[0] / batch:.1f}x)" for p in (svm, fasttext)]
        rows.append(
            [name, *rates, " / ".join(f"{1000 * s:.2f}" for s in (one, svm[1], fasttext[1]))]
        )
    header = ["data", "kinlearn", "on one core", "LinearSVC", "fastText", "one text, ms"]
    print_table("Texts a second, from raw text to labels", header, rows)


def start_up(folder, scratch):
    model, cache = scratch / "cold.kin", {"NUMBA_CACHE_DIR": str(scratch)}
    cold, warm = (train(folder, "chabsa", model, env=cache).seconds for _ in range(2))
    (scratch / "one.jsonl").write_text(json.dumps({"text": "売上高は増加しました"}))
    commands = {
        "`import sklearn.svm`": [sys.executable, "-c", "import sklearn.svm"],
        "`kinlearn --help`": [*KINLEARN, "--help"],
        "`kinlearn predict`, one text": [*KINLEARN, "predict", model, scratch / "one.jsonl"],
    }
    rows = [
        [work, f"{quickest(partial(measure, *command, env=cache), 7).seconds:.2f} s"]
        for work, command in commands.items()
    ]
    rows.append(["compiling, in the first `train` on text", f"{cold - warm:.1f} s"])
    print_table("Start-up", ["work", "time"], rows)


def busy(folder, scratch):
    chabsa, model = folder / "text/chabsa-train.jsonl.gz", scratch / "busy.kin"
    generated(110_000, 0)[0].iloc[:, [*range(10), -1]].to_parquet(long := scratch / "long.parquet")
    run, one_job = [*KINLEARN, "train", "-o", model], ["--jobs", 1]
    metric = [*run, folder / "tabular/spambase.csv.gz", "--method", "auto-metric"]
    works = {
        "`train --effort fast`, chABSA": ([*run, chabsa, "--effort", "fast"], one_job),
        "`train --method auto-metric`, Spambase": (metric, one_job),
        "`train`, a table of 110,000 rows": ([*run, long], one_job),
        "`GridSearchCV(n_jobs=-1)`, chABSA": ([sys.executable, "-c", SEARCH, chabsa], [1]),
    }
    rows = []
    with ExitStack() as stack:
        for _ in range(os.cpu_count() + 1):  # each in a session of its own, as from a terminal
            spinner = subprocess.Popen([sys.executable, "-c", SPIN], start_new_session=True)
            stack.enter_context(spinner)
            stack.callback(spinner.kill)
        for work, (command, flags) in works.items():
            usual = measure(*command).seconds
            single = measure(*command, *flags, env=ONE_THREAD).seconds
            rows.append([work, f"{usual:.1f} s", f"{single:.1f} s", f"{usual / single:.2f}"])
    print_table("On a busy machine", ["work", "default", "one thread", "ratio"], rows)


def at_scale(folder, scratch):
    data, model, rows = scratch / "corpus.jsonl", scratch / "corpus.kin", []

    def run(work, size, command):
        corpus = generate_corpus(*size)
        with data.open("w") as file:
            for text, labels in zip(corpus.texts, corpus.labels, strict=True):
                print(json.dumps({"text": text, "labels": labels}), file=file)
        done = measure(*KINLEARN, work, *command)
        rows.append(
            [work, *map("{:,}".format, size), f"{done.seconds:.0f} s", f"{done.peak_mb:,.0f} MB"]
        )

    for size in [(217_697, 69, 200), (21_770, 69, 200)]:
        run("train", size, [data, "-o", model])
    for size in [(10_000, 69, 20), (1_000_000, 69, 20)]:
        run("predict", size, [model, data, "-o", scratch / "out.csv"])
    print_table("Generated corpora", ["command", "texts", "labels", "words", "time", "peak"], rows)


PARTS = {
    "train": training,
    "predict": predicting,
    "start": start_up,
    "busy": busy,
    "scale": at_scale,
}

if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.only:
            PARTS[part](arguments.data, Path(scratch))
