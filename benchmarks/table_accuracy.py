"""Test log loss and error on tables, beside CatBoost's and LightGBM's defaults."""

import numpy as np
from harness import options, print_table
from metric_data import BY_MOLECULE
from scipy.stats import gmean
from table_data import BUSINESS, PEERS, TABLES, peer_probabilities, split, with_surnames

import kinlearn as kl

OURS = {"kinlearn": kl.BranchedClassifier, "MetricKNN": kl.MetricKNN}


def scores(data, name, n_jobs):
    """Return methods x (log loss, error), each the mean over the splits."""
    found = []
    for seed in range(4 if name == BY_MOLECULE else 3):
        part = split(data, name, seed)
        models = [kind(n_jobs=n_jobs, random_state=seed) for kind in OURS.values()]
        ours = [
            m.fit(part.X, part.y, groups=part.groups).predict_proba(part.X_test) for m in models
        ]
        theirs = [peer_probabilities(peer, name, part, seed) for peer in PEERS]
        found.append([part.score(P) for P in ours + theirs])
    return np.mean(found, axis=0)


def tables(data, names, n_jobs):
    results, rows = {name: scores(data, name, n_jobs) for name in names}, []
    ratios = {name: found[:, 0] / found[len(OURS), 0] for name, found in results.items()}
    for name, found in results.items():
        cells = zip(found, ratios[name], strict=True)
        rows.append([name, *(f"{a:.4f} ({ratio:.2f}) / {b:.4f}" for (a, b), ratio in cells)])
    if set(BUSINESS) <= set(names):
        means = gmean([ratios[name] for name in BUSINESS])
        errors = np.mean([results[name][:, 1] for name in BUSINESS], axis=0)
        cells = zip(means, errors, strict=True)
        rows.append(["first eight", *(f"({ratio:.3f}) / {error:.4f}" for ratio, error in cells)])
    print_table("Log loss (times CatBoost's) / error", ["data", *OURS, *PEERS], rows)


def surnames(n_jobs):
    rows = []
    for n_names, effect in ((0, 0), (100, 0), (1000, 0), (3000, 0), (100, 1.5), (1000, 1.5)):
        part = with_surnames(10_000, n_names, effect)
        model = kl.BranchedClassifier(n_jobs=n_jobs, random_state=0).fit(part.X, part.y)
        rows.append([n_names, effect, f"{part.score(model.predict_proba(part.X_test))[0]:.4f}"])
    print_table("A column of surnames", ["names", "effect", "log loss"], rows)


def main():
    parser, choices = options(__doc__), [*TABLES, BY_MOLECULE, "surnames"]
    parser.add_argument("--only", nargs="+", choices=choices, default=choices)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    if names := [name for name in given.only if name != "surnames"]:
        tables(given.data, names, given.jobs)
    if "surnames" in given.only:
        surnames(given.jobs)


if __name__ == "__main__":
    main()
