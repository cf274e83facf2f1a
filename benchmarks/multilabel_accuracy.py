"""Test-split accuracy of the default classifier beside its peers."""

import sys

import numpy as np
from harness import options, print_table
from multilabel_data import MULAN_SETS, SEEDS, TEXT_SETS, load_split, run_peer, three

SVMS = [("linear_svm", {"C": C, "balanced": b}) for C in (0.3, 1, 3) for b in (False, True)]
TEXT_PEERS = {
    "LinearSVC": SVMS,
    "LibMultiLabel": [
        ("libmultilabel", {"mode": f"train_{m}"}) for m in ("thresholding", "cost_sensitive")
    ],
    "fastText": [("fasttext", {})],
}
TABLE_PEERS = {"BOOMER": [("boomer", {})], "extra trees": [("extra_trees", {})]}


def best_of(split, runs):
    """Each figure from whichever setting does best on the test rows, which flatters the peer."""
    scores = []
    for peer, settings in runs:
        try:
            scores.append(run_peer(split, peer, **settings)[0])
        except RuntimeError as error:  # fastText sometimes aborts with NaN
            print(str(error)[-300:], file=sys.stderr)
    return np.max(scores, axis=0) if scores else [np.nan] * 3


def main():
    folder = options(__doc__).parse_args().data
    title = "exact match / micro-F1 / macro-F1"
    for kind, names, peers in (
        ("Text", TEXT_SETS, TEXT_PEERS),
        ("Tables", MULAN_SETS, TABLE_PEERS),
    ):
        rows = []
        for name in names:
            split = load_split(folder, name)
            ours = np.mean([split.score_rules(split.fit(seed)) for seed in SEEDS], axis=0)
            rows.append([name, three(ours), *(three(best_of(split, r)) for r in peers.values())])
        print_table(f"{kind}: {title}", ["data", "kinlearn", *peers], rows)


if __name__ == "__main__":
    main()
