"""Speed and memory of text classification, through Python and the command line, beside peers."""

import json
import sys
import tempfile
from pathlib import Path

from harness import best_time, measure, options, print_table
from multilabel_data import TEXT_SETS, load_split, run_peer

import kinlearn as kl
from kinlearn.io.demo_data import generate_corpus

KINLEARN = (sys.executable, "-m", "kinlearn")


def beside_peers(folder, scratch):
    training, predicting = [], []
    for name in TEXT_SETS:
        split, path = load_split(folder, name), scratch / f"{name}.kin"
        modes = ("train_thresholding", "train_cost_sensitive")
        tuned = min((run_peer(split, "libmultilabel", mode=m)[1] for m in modes), key=_train)
        svm, fasttext = (run_peer(split, peer)[1] for peer in ("linear_svm", "fasttext"))
        fit = best_time(lambda split=split: split.fit(0), 2)
        command = measure(*KINLEARN, "train", folder / f"text/{name}-train.jsonl.gz", "-o", path)
        training.append(
            [
                name,
                f"{tuned['train']:.1f} s, {tuned['peak_mb']:.0f} MB",
                f"{fit:.1f} s ({tuned['train'] / fit:.1f}x)",
                f"{command.seconds:.1f} s, {command.peak_mb:.0f} MB",
            ]
        )

        model, texts = kl.load(path), split.X_test
        batch = best_time(lambda m=model, t=texts: m.predict(t), 5)
        one = best_time(lambda m=model, t=texts: [m.predict([text]) for text in t[:50]]) / 50
        command = measure(*KINLEARN, "predict", path, folder / f"text/{name}-test.jsonl.gz")
        predicting.append(
            [
                name,
                f"{len(texts) / batch:,.0f}",
                *(f"{peer['batch'] / batch:.1f}x" for peer in (svm, fasttext)),
                f"{one * 1000:.2f} ms ({svm['one'] / one:.0f}x)",
                f"{command.seconds:.1f} s",
            ]
        )
    header = ["data", "LibMultiLabel's faster tuned mode", "fit", "`kinlearn train`"]
    print_table("Training from raw text", header, training)
    header = ["data", "texts a second", "against LinearSVC", "against fastText", "one text"]
    print_table("Predicting from raw text", [*header, "`kinlearn predict`"], predicting)


def start_up(folder, scratch):
    numpy, usage = (
        min(measure(*command).seconds for _ in range(5))
        for command in ([sys.executable, "-c", "import numpy"], [*KINLEARN, "--help"])
    )
    train = [*KINLEARN, "train", folder / "text/chabsa-train.jsonl.gz", "-o", scratch / "cold.kin"]
    cold, warm = (measure(*train, env={"NUMBA_CACHE_DIR": str(scratch)}).seconds for _ in range(2))
    rows = [
        ["`kinlearn --help`", f"{usage:.2f} s, {usage / numpy:.1f}x `import numpy`"],
        ["compiling, in the first `train` on text", f"{cold - warm:.1f} s"],
    ]
    print_table("Start-up", ["work", "time"], rows)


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

    for size in [(50_000, 1000, 200), (217_697, 69, 200), (21_770, 69, 200)]:
        run("train", size, [data, "-o", model])
    for size in [(10_000, 69, 20), (1_000_000, 69, 20)]:
        run("predict", size, [model, data, "-o", scratch / "out.csv"])
    print_table("Generated corpora", ["command", "texts", "labels", "words", "time", "peak"], rows)


def _train(seconds):
    return seconds["train"]


PARTS = {"peers": beside_peers, "start": start_up, "scale": at_scale}

if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.only:
            PARTS[part](arguments.data, Path(scratch))
