"""The public multi-label data sets, and the three measures as the benchmarks score them."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import HERE, PEERS, measure, peer_python
from sklearn.metrics import accuracy_score, f1_score

import kinlearn as kl
from kinlearn.data.labels import LabelCodec

TEXT_SETS = ("reuters", "goemotions", "chabsa")
MULAN_SETS = ("emotions", "yeast", "enron", "medical", "bibtex")
MEASURES = ("exact_match", "micro_f1", "macro_f1")
SEEDS = (0, 1, 2)


class Split(NamedTuple):
    """Training and test rows; X is a list of texts or a frame, and Y a 0/1 matrix."""

    X: Any
    Y: np.ndarray
    X_test: Any
    Y_test: np.ndarray
    labels: np.ndarray

    def fit(self, seed: int, **parameters: Any) -> kl.BranchedClassifier:
        kind = kl.TextClassifier if isinstance(self.X, list) else kl.BranchedClassifier
        return kind(random_state=seed, **parameters).fit(self.X, self.Y)

    def score(self, predicted: Any) -> list[float]:
        """Exact match, micro-F1 and macro-F1; a label with no test row scores 0 in the last."""
        f1 = [
            f1_score(self.Y_test, predicted, average=a, zero_division=0) for a in ("micro", "macro")
        ]
        return [accuracy_score(self.Y_test, predicted), *f1]

    def score_rules(self, model: kl.BranchedClassifier) -> list[float]:
        """Each measure under the model's own rule for it."""
        P = model.predict_proba(self.X_test)
        return [self.score(model.decision_.decide(P, m))[at] for at, m in enumerate(MEASURES)]

    def commonest(self, n_labels: int) -> "Split":
        """Only the commonest labels, and the texts that have one of them."""
        kept = np.argsort(-self.Y.sum(axis=0), kind="stable")[:n_labels]
        parts = []
        for texts, Y in ((self.X, self.Y), (self.X_test, self.Y_test)):
            rows = np.flatnonzero(Y[:, kept].any(axis=1))
            parts += [[texts[row] for row in rows], Y[rows][:, kept]]
        return Split(*parts, self.labels[kept])

    def sample(self, n_rows: int, seed: int) -> "Split":
        """Only some of the training texts."""
        rows = np.random.default_rng(seed).permutation(len(self.Y))[:n_rows]
        return self._replace(X=[self.X[row] for row in rows], Y=self.Y[rows])


def load_split(folder: Path, name: str) -> Split:
    pattern = "text/{}-{}.jsonl.gz" if name in TEXT_SETS else "arff/{}-{}.arff"
    train, test = (kl.read_dataset(folder / pattern.format(name, p)) for p in ("train", "test"))
    X, X_test = (d.X["text"].tolist() if name in TEXT_SETS else d.X for d in (train, test))
    codec = LabelCodec().fit(train.y)
    Y, Y_test = (codec.encode(d.y).astype(np.int8) for d in (train, test))
    return Split(X, Y, X_test, Y_test, codec.classes_)


def run_peer(split: Split, peer: str, **settings: Any) -> tuple[list[float], dict[str, float]]:
    """Return the scores of a function of multilabel_peers.py, and its seconds and peak memory."""
    python = peer_python(peer) if peer in PEERS else sys.executable
    parts = [p if isinstance(p, list) else np.asarray(p).tolist() for p in split[:3]]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "split.json").write_text(json.dumps(parts))
        run = measure(python, HERE / "multilabel_peers.py", folder, peer, json.dumps(settings))
        predicted = np.load(Path(folder, "predicted.npy"))
    return split.score(predicted), run.answer() | {"peak_mb": run.peak_mb}


def three(scores: Any) -> str:
    return " / ".join(f"{score:.3f}".removeprefix("0") for score in scores)
