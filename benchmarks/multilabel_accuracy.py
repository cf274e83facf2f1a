"""Test-split accuracy of the default classifier beside its tuned peers."""

import numpy as np
from harness import options, print_table
from multilabel_data import MULAN_SETS, SEEDS, TEXT_SETS, load_split, score_peer, three

TEXT_PEERS = {"LinearSVC": "linear_svm", "LibMultiLabel": "libmultilabel", "fastText": "fasttext"}
TABLE_PEERS = {"BOOMER": "boomer", "extra trees": "extra_trees"}
TITLES = ("one answer, tuned for micro-F1", "an answer tuned for each measure")


def scores_of(split, method):
    if method == "kinlearn":
        return np.mean([split.score_model(split.fit(seed)) for seed in SEEDS], axis=0)
    return score_peer(split, (TEXT_PEERS | TABLE_PEERS)[method])


def main():
    parser, everyone = options(__doc__), ["kinlearn", *TEXT_PEERS, *TABLE_PEERS]
    parser.add_argument("--sets", nargs="+", default=TEXT_SETS + MULAN_SETS)
    parser.add_argument("--only", nargs="+", choices=everyone, default=everyone)
    given = parser.parse_args()
    for names, peers in ((TEXT_SETS, TEXT_PEERS), (MULAN_SETS, TABLE_PEERS)):
        methods = [method for method in ("kinlearn", *peers) if method in given.only]
        splits = {name: load_split(given.data, name) for name in names if name in given.sets}
        found = {name: [scores_of(own, m) for m in methods] for name, own in splits.items()}
        for place, title in enumerate(TITLES if found and methods else ()):
            rows = [[name, *(three(own[place]) for own in found[name])] for name in found]
            print_table(f"Exact match / micro-F1 / macro-F1: {title}", ["data", *methods], rows)


if __name__ == "__main__":
    main()
