"""The public multi-label data sets, and the three measures as the benchmarks score them."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import HERE, PEERS, Run, measure, peer_python
from peer_tuning import MEASURES
from sklearn.metrics import accuracy_score, f1_score

import kinlearn as kl
from kinlearn.data.frames import take_rows
from kinlearn.data.labels import LabelCodec

TEXT_SETS = ("reuters", "goemotions", "chabsa")
FILES = {name: name for name in (*TEXT_SETS, "banking77")} | {"nlupp": "nlupp-banking"}
MULAN_SETS = ("emotions", "yeast", "enron", "medical", "bibtex")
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

    def score_answers(self, answers: list[np.ndarray]) -> np.ndarray:
        """Given an answer for each measure: the scores of micro-F1's, and each measure's own."""
        scores = np.array([self.score(answer) for answer in answers])
        return np.array([scores[MEASURES.index("micro_f1")], scores.diagonal()])

    def score_model(self, model: kl.BranchedClassifier) -> np.ndarray:
        """The scores of plain `predict`, and of each measure under the model's own rule for it."""
        P = model.predict_proba(self.X_test)
        return self.score_answers(
            [self.widen(model, model.decision_.decide(P, m)) for m in MEASURES]
        )

    def score_rules(self, model: kl.BranchedClassifier) -> np.ndarray:
        return self.score_model(model)[1]

    def validation(self, seed: int) -> "Split":
        """A fifth of the training rows in place of the test rows."""
        held = np.random.default_rng(seed).permutation(len(self.Y)) % 5 == 0
        test = self._take(np.flatnonzero(held))
        return self._take(np.flatnonzero(~held))._replace(X_test=test.X, Y_test=test.Y)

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
        return self._replace(X=take_rows(self.X, rows), Y=self.Y[rows])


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


def run_peer(split: Split, task: str, peer: str, **setting: Any) -> Run:
    """Run a task of multilabel_peers.py in a process of its own."""
    python = peer_python(peer) if peer in PEERS else sys.executable
    parts = split.X, split.X_test[: 0 if task == "train" else None]
    with tempfile.TemporaryDirectory() as folder:
        rows = [p if isinstance(p, list) else np.asarray(p).tolist() for p in parts]
        Path(folder, "rows.json").write_text(json.dumps(rows))
        np.save(Path(folder, "Y.npy"), split.Y.astype(bool))
        return measure(
            python, HERE / "multilabel_peers.py", task, peer, folder, json.dumps(setting)
        )


def score_peer(split: Split, peer: str) -> np.ndarray:
    """`Split.score_model` for a peer whose settings and cut-offs are tuned on validation rows."""
    found = run_peer(split, "answer", peer).answer()
    answers = np.zeros((len(MEASURES), *split.Y_test.shape), dtype=bool)
    for answer, places in zip(answers, found["labels"], strict=True):
        answer[*np.reshape(places, (-1, 2)).astype(int).T] = True
    scores = split.score_answers(list(answers))
    print(f"{peer} chose {found['chosen']}: {'; '.join(map(three, scores))}", file=sys.stderr)
    return scores


def three(scores: Any) -> str:
    return " / ".join(f"{score:.3f}".removeprefix("0") for score in scores)
