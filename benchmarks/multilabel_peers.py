"""Fit one multi-label peer on a saved split; `multilabel_data.run_peer` calls this.

It runs in the peer's own environment, so it imports nothing of kinlearn's. It saves the test
predictions, and prints the seconds taken to train from raw input, to predict, and per single text.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from harness import best_time


def tfidf(texts):
    from sklearn.feature_extraction.text import TfidfVectorizer

    if has_spaces(texts):
        return TfidfVectorizer(
            sublinear_tf=True, ngram_range=(1, 2), min_df=2, token_pattern=r"\w+|\S"
        )
    return TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 3), min_df=2, analyzer="char")


def has_spaces(texts):
    return np.mean([text.count(" ") for text in texts[:200]]) > 2


def at_least_one(scores, cut, Y):
    chosen = scores > cut
    if Y.any(axis=1).all():
        chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return chosen


def linear_svm(X, Y, C=1.0, balanced=False):
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    svm = LinearSVC(C=C, class_weight="balanced" if balanced else None, random_state=0)
    model = make_pipeline(tfidf(X), OneVsRestClassifier(svm)).fit(X, Y)
    return lambda rows: at_least_one(model.decision_function(rows), 0, Y)


def libmultilabel(X, Y, mode):
    from libmultilabel import linear
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer() if has_spaces(X) else tfidf(X)  # its own default, if usable
    features = vectorizer.fit_transform(X)
    model = getattr(linear, mode)(sparse.csr_matrix(Y.astype(float)), features, verbose=False)
    return lambda rows: at_least_one(model.predict_values(vectorizer.transform(rows)), 0, Y)


def fasttext(X, Y):
    import tempfile

    import fasttext

    spaced = has_spaces(X)

    def line(text):
        return " ".join(text.lower().split() if spaced else "".join(text.split()))

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for text, row in zip(X, Y, strict=True):
            print(*(f"__label__{j}" for j in np.flatnonzero(row)), line(text), file=file)
        file.flush()
        settings = {"loss": "ova", "epoch": 25, "lr": 0.5, "wordNgrams": 2, "bucket": 200_000}
        model = fasttext.train_supervised(file.name, verbose=0, thread=2, **settings)

    def predict(rows):
        scores = np.zeros((len(rows), Y.shape[1]))
        for row, names, chances in zip(
            scores, *model.predict(list(map(line, rows)), k=5), strict=True
        ):
            row[[int(name.removeprefix("__label__")) for name in names]] = chances
        return at_least_one(scores, 0.5, Y)

    return predict


def extra_trees(X, Y):
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(300, n_jobs=-1, random_state=0).fit(X, Y).predict


def boomer(X, Y):
    from mlrl.boosting import BoomerClassifier

    return BoomerClassifier().fit(X, Y).predict


if __name__ == "__main__":
    folder, peer, settings = Path(sys.argv[1]), globals()[sys.argv[2]], json.loads(sys.argv[3])
    X, Y, X_test = json.loads((folder / "split.json").read_text())
    if not isinstance(X[0], str):
        X, X_test = np.array(X), np.array(X_test)
    start = time.perf_counter()
    predict = peer(X, np.array(Y), **settings)
    seconds = {"train": time.perf_counter() - start}
    np.save(folder / "predicted.npy", predict(X_test))
    if isinstance(X, list):
        seconds["batch"] = best_time(lambda: predict(X_test))
        seconds["one"] = best_time(lambda: [predict([text]) for text in X_test[:50]]) / 50
    print(json.dumps(seconds))
