"""How stable the label tree is, and its cost and score beside that of per-label networks."""

import time

import numpy as np
from harness import options, print_table
from multilabel_data import TEXT_SETS, load_split, three

import kinlearn as kl
from kinlearn.multilabel import classifier


def timed(name, seconds):
    """Record how long the classifier spends in one of its affinity functions."""
    function = getattr(classifier, name)

    def wrapper(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        seconds[name] = time.perf_counter() - start
        return result

    setattr(classifier, name, wrapper)


def agreement(one, other):
    pairs = np.triu_indices(len(one.classes_), k=1)
    return f"{np.corrcoef(one.affinity_[-1][pairs], other.affinity_[-1][pairs])[0, 1]:.2f}"


def main():
    folder, seconds, rows = options(__doc__).parse_args().data, {}, []
    timed("score_affinity", seconds)
    timed("network_affinity", seconds)
    for name in TEXT_SETS:
        split = load_split(folder, name)
        auto = [split.fit(seed) for seed in (0, 1)]
        networks = split.fit(0, affinity="networks")
        rival = split.fit(0, structure=kl.LabelTree(networks.label_tree_.layers))
        slow, fast = seconds["network_affinity"], seconds["score_affinity"]
        scores = [three(split.score_rules(model)) for model in (auto[0], rival)]
        rows.append([name, agreement(*auto), f"{slow / fast:.0f}x ({slow:.0f} s)", *scores])
    header = ["data", "two seeds' correlation", "cheaper by", "its tree", "the networks' tree"]
    print_table('affinity="auto"', header, rows)


if __name__ == "__main__":
    main()
