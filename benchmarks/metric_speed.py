"""Speed, memory and scale of the metric side, each beside its peer in the same run."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import best_time, measure, options, print_table
from metric_data import LARGE, PUBLISHED_BAGS, SMALL, split
from metric_peer import fit_peer
from scipy.spatial.distance import pdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import kinlearn as kl

NCA_SCRIPT = """
import sys, pandas
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.preprocessing import StandardScaler
table = pandas.read_csv(sys.argv[1]).drop(columns="molecule")
y = table.pop("class")
NeighborhoodComponentsAnalysis(random_state=0).fit(StandardScaler().fit_transform(table), y)
"""
MUSK_SCRIPT = """
import sys, numpy, kinlearn as kl
kl.{}.fit(**numpy.load(sys.argv[1]))
"""
SCALE_SCRIPT = """
import sys, time, numpy, kinlearn as kl
rng = numpy.random.default_rng(0)
X = rng.standard_normal((int(sys.argv[2]), 50))
y = (X[:, :10] @ rng.standard_normal((10, 5))).argmax(axis=1)
model = getattr(kl, sys.argv[1])(random_state=0)
model.fit(X[:500], y[:500])
start = time.perf_counter()
model.fit(X, y)
print(time.perf_counter() - start)
"""
RATIO_HEADER = ["work", "kinlearn, s", "peer, s", "times faster", "target"]


def ratio_row(work, ours, theirs, target):
    return [work, f"{ours:.4f}", f"{theirs:.4f}", f"{theirs / ours:,.1f}", target]


def warm_time(model, X, y):
    return best_time(partial(model.fit, X, y), repeats=4)


def standardised(data, name):
    part = split(data, name, 0)
    return StandardScaler().fit_transform(part.X), part.y


def objective(components, X, y):
    """MMC's objective, once the metric is scaled to meet its constraint exactly."""
    distances, similar = pdist(X @ components.T), pdist(y[:, None]) == 0
    return distances[~similar].sum() / np.linalg.norm(distances[similar])


def against_metric_learn(data):
    X, y = standardised(data, "ionosphere")
    ours, (components, seconds) = kl.MMC(), fit_peer("MMC", X, y)
    row = ratio_row("MMC on all pairs of Ionosphere", warm_time(ours, X, y), seconds, "500")
    row += [f"{objective(found, X, y):.2f}" for found in (ours.components_, components)]
    print_table("Against metric-learn", [*RATIO_HEADER, "objective", "peer's objective"], [row])


def against_nca(data, letter):
    rows = []
    for name in [*SMALL, "spambase", "musk", *["letter"] * letter]:
        X, y = standardised(data, name)
        models = {"AutoMetric": (kl.AutoMetric(), "1, or under 1 s" if name in SMALL else "10")}
        if name == "musk":
            models["MMC"] = kl.MMC(), "75"
            models["BaggedMMC"] = kl.BaggedMMC(**PUBLISHED_BAGS[name]), "200"
        fitted = fit_peer("NCA", X, y)
        seconds = fitted[1] if fitted else np.inf
        for method, (model, target) in models.items():
            rows.append(ratio_row(f"{method} on {name}", warm_time(model, X, y), seconds, target))
    print_table("Fitting, against NCA", RATIO_HEADER, rows)


def against_knn(data):
    rows = []
    defaults = [(name, None) for name in ("digits", *LARGE)]
    for name, metric in [*defaults, ("musk", kl.MMC())]:
        part = split(data, name, 0)
        ours = kl.MetricKNN(metric, random_state=0).fit(part.X, part.y)
        theirs = KNeighborsClassifier(ours.n_neighbors_).fit(ours.references_, part.y)

        def predict(X, ours=ours, theirs=theirs):
            return theirs.predict(ours.transform(X))

        for X in (part.X_test, part.X_test[:1]):
            works = partial(ours.predict, X), partial(predict, X)
            work = f"{name}, {type(ours.metric_).__name__}, {len(X)} row(s)"
            rows.append(ratio_row(work, *(best_time(run, 30) for run in works), "2"))
    print_table(
        "Predicting, against scikit-learn's k-NN after the same transform", RATIO_HEADER, rows
    )


def wide_tables():
    rows = []
    for width in (500, 2040, 2060, 20_000):
        X = np.random.default_rng(0).standard_normal((300, width))
        fit = partial(kl.AutoMetric(random_state=0).fit, X, X[:, :5].sum(axis=1) > 0)
        rows.append([f"{width:,}", f"{best_time(fit, 1):.1f}"])
    print_table("AutoMetric on 300 rows", ["columns", "seconds"], rows)


def whole_process(data, folder):
    path = data / "tabular" / "musk.csv.gz"
    program = Path(sys.executable).with_name("kinlearn")
    flags = "--method", "auto-metric", "--ignore", "molecule", "-o", folder / "m.kin"
    train = partial(measure, program, "train", path, *flags)
    first, second = (train(env={"NUMBA_CACHE_DIR": str(folder / "cache")}) for _ in range(2))
    peer = measure(sys.executable, "-c", NCA_SCRIPT, path)
    rows = [
        [
            *ratio_row(work, run.seconds, peer.seconds, target),
            *(f"{r.peak_mb:.0f}" for r in (run, peer)),
        ]
        for work, run, target in [("first run, compiling", first, "-"), ("second run", second, "5")]
    ]
    print_table("kinlearn train on Musk", [*RATIO_HEADER, "peak MB", "peer's peak MB"], rows)


def memory_and_scale(data, folder):
    X, y = standardised(data, "musk")
    np.savez(folder / "musk.npz", X=X, y=y)
    rows = []
    for model in ("MMC()", "BaggedMMC(500, 100, 10)"):
        run = measure(sys.executable, "-c", MUSK_SCRIPT.format(model), folder / "musk.npz")
        rows.append([f"{model} on Musk", "-", f"{run.peak_mb:.0f}", "500 MB"])
    for model in ("AutoMetric", "MetricKNN"):
        for n_rows in (10_000, 100_000, 1_000_000):
            run = measure(sys.executable, "-c", SCALE_SCRIPT, model, n_rows)
            target = "60 s, 2,000 MB" if n_rows == 1_000_000 else "-"
            work = f"{model} on {n_rows:,} x 50, generated"
            rows.append([work, f"{run.answer():.2f}", f"{run.peak_mb:.0f}", target])
    print_table("Memory and scale", ["work", "seconds", "peak MB", "at most"], rows)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--letter", action="store_true", help="also NCA on Letter: minutes, 8 GB")
    args = parser.parse_args()
    against_metric_learn(args.data)
    against_nca(args.data, args.letter)
    against_knn(args.data)
    wide_tables()
    with tempfile.TemporaryDirectory() as scratch:
        whole_process(args.data, Path(scratch))
        memory_and_scale(args.data, Path(scratch))
