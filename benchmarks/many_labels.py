"""Thousands of labels: precision, time, memory and model size, beside Omikuji and napkinXC."""

import json
import pickle
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import HERE, best_time, measure, options, peer_python, print_table
from many_labels_data import generate
from scipy import sparse

import kinlearn as kl

METHODS = ("kinlearn", "omikuji", "napkinxc")
CORPORA = {
    "tags-10000": (10_000, False),
    "tags-1000": (1000, False),
    "classes-2000": (2000, True),
    "classes-200": (200, True),
}
N_TRAIN, N_TEST = 100_000, 5000


def load(folder, name):
    """Return training rows, their label numbers, test rows and theirs."""
    if name == "delicious":
        parts = []
        for part in ("train", "test"):
            data = kl.read_dataset(folder / f"arff/delicious-{part}.arff.gz")
            parts.append(sparse.csr_matrix(data.X.to_numpy(np.float32)))
            parts.append([np.flatnonzero(row).tolist() for row in data.y.to_numpy()])
        return parts
    texts, labels = generate(N_TRAIN + N_TEST, *CORPORA[name])
    return texts[:N_TRAIN], labels[:N_TRAIN], texts[N_TRAIN:], labels[N_TRAIN:]


def run_kinlearn(folder):
    """In a process of its own. A small fit comes first, to load the compiled kernels."""
    X, labels, X_test = pickle.loads((folder / "split.pickle").read_bytes())
    y = [own[0] for own in labels] if set(map(len, labels)) == {1} else labels
    kind = kl.TextClassifier if isinstance(X, list) else kl.BranchedClassifier
    kind(structure="pruned", random_state=0).fit(X[:200], y[:200])
    start = time.perf_counter()
    model = kind(random_state=0).fit(X, y)
    seconds = {"fit": time.perf_counter() - start}
    seconds["predict"] = best_time(lambda: model.predict(X_test, top_k=5))
    n_rows = len(X_test) if isinstance(X_test, list) else X_test.shape[0]
    parts = (X_test[at : at + 1000] for at in range(0, n_rows, 1000))
    best = np.vstack([np.argsort(-model.predict_proba(part), axis=1)[:, :5] for part in parts])
    kl.save(model, folder / "model.kin")
    size = (folder / "model.kin").stat().st_size
    print(json.dumps(seconds | {"best": model.classes_[best].tolist(), "bytes": size}))


def line(method, split):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "split.pickle").write_bytes(pickle.dumps(split[:3]))
        if method == "kinlearn":
            run = measure(sys.executable, __file__, "--fit", folder)
        else:
            run = measure(peer_python(method), HERE / "many_labels_peers.py", folder, method)
    found = run.answer()
    answers = list(zip(found["best"], split[3], strict=True))
    precisions = [
        np.mean([len({*best[:k]} & {*true}) for best, true in answers]) / k for k in (1, 3, 5)
    ]
    return [
        method,
        " / ".join(f"{precision:.3f}" for precision in precisions),
        *(f"{found['fit']:.1f} s", f"{found['predict']:.2f} s"),
        *(f"{run.peak_mb:,.0f} MB", f"{found['bytes'] / 1e6:.0f} MB"),
    ]


def main():
    parser = options(__doc__)
    names = ["delicious", *CORPORA]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    arguments = parser.parse_args()
    header = ["method", "precision at 1 / 3 / 5", "fit", "top five", "peak memory", "model"]
    for name in arguments.only:
        split = load(arguments.data, name)
        print_table(name, header, [line(method, split) for method in arguments.methods])


if __name__ == "__main__":
    run_kinlearn(Path(sys.argv[2])) if sys.argv[1:2] == ["--fit"] else main()
