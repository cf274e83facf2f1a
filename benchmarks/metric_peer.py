"""Fit one peer on arrays saved by `fit_peer`, in the peer's own environment."""

import json
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import measure, peer_python

LIMIT_SECONDS = 600


def fit_peer(method, X, y, seed=0):
    """Return the peer's linear map of standardised columns and its seconds; None past the limit."""
    python = sys.executable if method == "NCA" else peer_python("metric-learn")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "rows.npz"), X=X, y=y)
        answer = measure(python, __file__, method, Path(folder, "rows.npz"), seed).answer()
    return answer and (np.array(answer["components"]), answer["seconds"])


def _fit(method, X, y, seed):
    if method == "NCA":
        from sklearn.neighbors import NeighborhoodComponentsAnalysis

        return NeighborhoodComponentsAnalysis(random_state=seed).fit(X, y)
    import metric_learn

    if method == "LMNN":
        return metric_learn.LMNN(n_neighbors=3, random_state=seed).fit(X, y)
    if method == "ITML":
        return metric_learn.ITML_Supervised(random_state=seed).fit(X, y)
    first, second = np.triu_indices(len(X), 1)
    pairs = np.stack([X[first], X[second]], axis=1)
    return metric_learn.MMC(random_state=seed).fit(pairs, np.where(y[first] == y[second], 1, -1))


def _give_up(*_):
    print("null")
    sys.exit()


if __name__ == "__main__":
    method, path, seed = sys.argv[1:]
    rows = dict(np.load(path))
    __import__("sklearn.neighbors" if method == "NCA" else "metric_learn")  # off the clock
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(LIMIT_SECONDS)
    start = time.perf_counter()
    model = _fit(method, rows["X"], rows["y"], int(seed))
    seconds = time.perf_counter() - start
    print(json.dumps({"components": model.components_.tolist(), "seconds": seconds}))
