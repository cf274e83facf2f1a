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
FILES = {name: name for name in (*TEXT_SETS, "banking77")} | {"nlupp": "nlupp-banking"}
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
    exclusive: bool = False  # whether each row has exactly one class

    def fit(self, seed: int, **parameters: Any) -> kl.BranchedClassifier:
        """Fit on the labels by name, as a user's file has them."""
        if not isinstance(self.X, list):
            return kl.BranchedClassifier(random_state=seed, **parameters).fit(self.X, self.Y)
        y = [self.labels[row.astype(bool)].tolist() for row in self.Y]
        model = kl.TextClassifier(random_state=seed, **parameters)
        return model.fit(self.X, [names[0] for names in y] if self.exclusive else y)

    def widen(self, model: kl.BranchedClassifier, columns: np.ndarray) -> np.ndarray:
        """A model's rows x labels answers, with zeros for the labels that it never saw."""
        if not isinstance(self.X, list):
            return columns
        wide = np.zeros((len(columns), len(self.labels)), dtype=columns.dtype)
        wide[:, [self.labels.tolist().index(label) for label in model.classes_]] = columns
        return wide

    def score(self, predicted: Any) -> list[float]:
        """Exact match, micro-F1 and macro-F1; a label with no test row scores 0 in the last."""
        f1 = [
            f1_score(self.Y_test, predicted, average=a, zero_division=0) for a in ("micro", "macro")
        ]
        return [accuracy_score(self.Y_test, predicted), *f1]

    def score_rules(self, model: kl.BranchedClassifier) -> list[float]:
        """Each measure under the model's own rule for it."""
        P = model.predict_proba(self.X_test)
        answers = [self.widen(model, model.decision_.decide(P, measure)) for measure in MEASURES]
        return [self.score(answer)[at] for at, answer in enumerate(answers)]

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
        return self._take(np.random.default_rng(seed).permutation(len(self.Y))[:n_rows])

    def shots(self, per_label: int, seed: int) -> "Split":
        """Only so many training texts of each class."""
        order = np.random.default_rng(seed).permutation(len(self.Y))
        return self._take(np.concatenate([order[has[order] > 0][:per_label] for has in self.Y.T]))

    def _take(self, rows: np.ndarray) -> "Split":
        return self._replace(X=[self.X[row] for row in rows], Y=self.Y[rows])


def load_split(folder: Path, name: str) -> Split:
    pattern = f"text/{FILES[name]}-{{}}.jsonl.gz" if name in FILES else f"arff/{name}-{{}}.arff"
    train, test = (kl.read_dataset(folder / pattern.format(part)) for part in ("train", "test"))
    X, X_test = (d.X["text"].tolist() if name in FILES else d.X for d in (train, test))
    codec = LabelCodec().fit(train.y)
    Y, Y_test = (codec.encode(d.y).astype(np.int8) for d in (train, test))
    return Split(X, Y, X_test, Y_test, codec.classes_, not codec.multilabel_)


def load_case(folder: Path, case: str, seed: int) -> Split:
    """A text set by name, or part of one: "reuters:200" has 200 rows, "banking77:5x" 5 a class."""
    name, _, size = case.partition(":")
    split = load_split(folder, name)
    if size.endswith("x"):
        return split.shots(int(size[:-1]), seed)
    return split.sample(int(size), seed) if size else split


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
