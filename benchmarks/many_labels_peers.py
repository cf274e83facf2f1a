"""Omikuji and napkinXC, each run in its own environment: many_labels_peers.py FOLDER PEER.

Both get TF-IDF rows of length 1, as their authors advise, and their default settings on all cores.
Fitting and predicting include TF-IDF, but not writing the file that Omikuji reads.
"""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np
from harness import best_time
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer


def omikuji(X, labels, folder):
    import omikuji

    started = time.perf_counter()
    X.sort_indices()
    with (folder / "rows.txt").open("w") as file:
        print(*X.shape, 1 + max(max(own, default=0) for own in labels), file=file)
        for row, own in zip(pairs(X), labels, strict=True):
            print(",".join(map(str, own)), *(f"{at}:{value:.5f}" for at, value in row), file=file)
    writing = time.perf_counter() - started
    model = omikuji.Model.train_on_data(str(folder / "rows.txt"))

    def predict(X):
        return [[label for label, _ in model.predict(row, top_k=5)] for row in pairs(X)]

    return predict, lambda: model.save(str(folder / "model")), writing


def napkinxc(X, labels, folder):
    from napkinxc.models import PLT

    model = PLT(str(folder / "model"))
    model.fit(X, labels)
    model.load()
    return lambda X: model.predict(X, top_k=5), lambda: None, 0


def pairs(X):
    X.sort_indices()
    for start, stop in zip(X.indptr, X.indptr[1:], strict=False):
        yield list(zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True))


def main(folder, peer):
    X, labels, X_test = pickle.loads((folder / "split.pickle").read_bytes())
    start = time.perf_counter()
    if isinstance(X, list):
        tfidf = TfidfVectorizer(sublinear_tf=True, min_df=2, dtype=np.float32)
    else:
        tfidf = TfidfTransformer()
    predict, save, untimed = globals()[peer](tfidf.fit_transform(X), labels, folder)
    seconds = {"fit": time.perf_counter() - start - untimed}
    best = predict(tfidf.transform(X_test))
    seconds["predict"] = best_time(lambda: predict(tfidf.transform(X_test)))
    save()
    size = sum(path.stat().st_size for path in (folder / "model").rglob("*"))
    print(json.dumps(seconds | {"best": best, "bytes": size}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
