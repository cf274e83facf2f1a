"""3-NN test error of kinlearn's metrics and of NCA, LMNN and ITML, and of automatic bag sizes.

The peers take over an hour, so `--peer-errors FILE` keeps their errors between runs.
"""

import json
from pathlib import Path

import numpy as np
from harness import options, print_table
from metric_data import (
    BY_MOLECULE,
    LARGE,
    PUBLISHED_BAGS,
    SMALL,
    mean_and_error,
    seeds,
    split,
    three_nn_error,
)
from metric_peer import fit_peer
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import kinlearn as kl

PEERS = ["NCA", "LMNN", "ITML"]


def errors_of(make, data, name):
    """The test errors, split by split, of the metric or classifier ``make(random_state=seed)``."""
    errors = []
    for seed in seeds(name):
        part = split(data, name, seed)
        model = make(random_state=seed).fit(part.X, part.y, groups=part.groups)
        if isinstance(model, kl.MetricKNN):
            errors.append(1 - model.score(part.X_test, part.y_test))
        else:
            errors.append(three_nn_error(model, part))
    return errors


def peer_error(method, part, seed):
    scaler = StandardScaler().fit(part.X)
    if method == "Euclidean":
        return three_nn_error(scaler, part)
    fitted = fit_peer(method, scaler.transform(part.X), part.y, seed)
    metric = FunctionTransformer(lambda X: scaler.transform(X) @ fitted[0].T)
    return fitted and three_nn_error(metric, part)


def peer_errors(method, args, name):
    """The peer's errors on the splits, up to the first that it could not finish."""
    store = args.peer_errors
    known = json.loads(store.read_text()) if store and store.exists() else {}
    errors = []
    for seed in [0] if name == "letter" else seeds(name):  # Letter has one split
        key = f"{method} {name} {seed}"
        if key not in known and method in ("Euclidean", *args.peers):
            known[key] = peer_error(method, split(args.data, name, seed), seed)
            if store:
                store.write_text(json.dumps(known, indent=1))
        if known.get(key) is None:
            break
        errors.append(known[key])
    return errors


def compare_metrics(args):
    ours = {"AutoMetric": kl.AutoMetric, "MetricKNN (own vote)": kl.MetricKNN}
    methods, table = ["Euclidean", *PEERS, *ours], {}
    for name in [*SMALL, *LARGE, BY_MOLECULE]:
        table[name] = {
            method: errors_of(ours[method], args.data, name)
            if method in ours
            else peer_errors(method, args, name)
            for method in methods
        }
    rows = [
        [name, *(mean_and_error(errors) if errors else "-" for errors in row.values())]
        for name, row in table.items()
    ]
    print_table("Test error, mean ± standard error", ["data", *methods], rows)
    rows = []
    for peer in ["Euclidean", *PEERS]:
        done = [table[name] for name in table if name != "musk" and table[name][peer]]
        ratios = [np.mean(row["AutoMetric"]) / np.mean(row[peer]) for row in done]
        if ratios:
            rows.append([peer, len(ratios), f"{np.exp(np.mean(np.log(ratios))):.2f}"])
    print_table(
        "AutoMetric's error over the peer's, with Musk split by molecule",
        ["peer", "data sets", "geometric mean"],
        rows,
    )


def compare_bag_sizes(args):
    rows = []
    for name, sizes in PUBLISHED_BAGS.items():
        makers = [kl.MMC, lambda sizes=sizes, **seed: kl.BaggedMMC(**sizes, **seed), kl.BaggedMMC]
        rows.append([name, *(mean_and_error(errors_of(make, args.data, name)) for make in makers)])
    header = ["data", "MMC", "bagged, published sizes", "bagged, automatic sizes"]
    print_table("Bag sizes: 3-NN test error", header, rows)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="those to run")
    parser.add_argument("--peer-errors", type=Path, help="a JSON file to read and extend")
    arguments = parser.parse_args()
    compare_metrics(arguments)
    compare_bag_sizes(arguments)
