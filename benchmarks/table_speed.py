"""Time to fit tables: beside CatBoost, with many categories, and on a million rows."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import best_time, measure, options, print_table
from table_data import TABLES, run_peer, split, with_surnames

import kinlearn as kl


def fit_time(part):
    return best_time(partial(kl.BranchedClassifier(random_state=0).fit, part.X, part.y), 1)


def tables(given):
    """Each side's fit alone, after its imports, on every core."""
    fit_time(split(given.data, "Chile", 1))  # imports, and compiles what is not cached
    times = {}
    for name in TABLES:
        part = split(given.data, name, 0)
        times[name] = fit_time(part), run_peer("CatBoost", part, 0)[1]
    times["total"] = np.sum(list(times.values()), axis=0)
    rows = [[name, f"{a:.1f} s", f"{b:.1f} s", f"{a / b:.2f}"] for name, (a, b) in times.items()]
    print_table("Fit", ["data", "kinlearn", "CatBoost", "ratio"], rows)


def categories(given):
    fit_time(with_surnames(1000, 100))
    rows = [[n, f"{fit_time(with_surnames(10_000, n)):.1f} s"] for n in (0, 100, 1000, 3000)]
    print_table("Fit of 10,000 rows with a surname", ["names", "time"], rows)


def generated(n_rows, seed):
    """Fifty numbers, of which ten set the class through sums, products and thresholds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 50)).round(4)
    logits = X[:, :4].sum(axis=1) + 2 * X[:, 4] * X[:, 5] + 3 * (X[:, 6] > 0.5) * (X[:, 7] < 0)
    logits += np.sin(2 * X[:, 8]) - abs(X[:, 9])
    table = pd.DataFrame(X).add_prefix("x")
    return table.assign(label=np.where(logits + rng.logistic(size=n_rows) > 0, "yes", "no")), logits


def large(given):
    """The whole process of `kinlearn train`, from a CSV file."""
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "large.csv"), Path(folder, "large.kin")
        pyarrow.csv.write_csv(pa.Table.from_pandas(generated(given.rows, 0)[0]), data)
        run = measure(sys.executable, "-m", "kinlearn", "train", data, "-o", model)
        test, logits = generated(50_000, 1)
        truth = test.pop("label")
        accuracies = kl.load(model).score(test, truth), ((logits > 0) == (truth == "yes")).mean()
    row = [f"{given.rows:,}", f"{run.seconds:.0f} s", f"{run.peak_mb:,.0f} MB"]
    header = ["rows", "time", "memory", "accuracy", "best possible"]
    print_table("kinlearn train", header, [row + [f"{value:.4f}" for value in accuracies]])


def main():
    parser, parts = options(__doc__), {part.__name__: part for part in (tables, categories, large)}
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large table")
    given = parser.parse_args()
    for name in given.only:
        parts[name](given)


if __name__ == "__main__":
    main()
