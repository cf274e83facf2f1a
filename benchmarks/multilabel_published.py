"""The published comparison of branching rules on public data, and what each stage adds."""

import sys
from functools import cache
from unittest.mock import patch

import numpy as np
from harness import options, print_table
from multilabel_data import SEEDS, TEXT_SETS, load_split, three
from sklearn.metrics import log_loss

import kinlearn as kl
from kinlearn.decisions.rules import force_label
from kinlearn.multilabel import classifier
from kinlearn.multilabel.branching import published_groups

RULES = [("shared", 1), ("fixed", 1), ("eigengap", 1), *(("threshold", g) for g in (0.5, 1, 2))]
SCORES = ["exact match ± sd", "with a label forced"]


def fit_plain(split, seed, structure, affinity=None):
    """Fit the published method; with an `affinity`, spare it the per-label networks."""
    find = classifier.network_affinity if affinity is None else lambda *_: affinity
    with patch.object(classifier, "network_affinity", find):
        return split.fit(seed, structure=structure, base=None, affinity="networks")


def exact_match(split, model):
    """At a cut-off of 0.5, and with the likeliest label for a row that then has none."""
    chosen, P = model.predict_matrix(split.X_test, threshold=0.5)
    return [split.score(split.widen(model, own))[0] for own in (chosen, force_label(chosen, P))]


def runs_by_rule(split, seed):
    """Return each rule's exact match and branches. All share one seed's affinities."""
    shared = fit_plain(split, seed, "shared")
    affinity, labels = shared.affinity_, shared.classes_

    @cache
    def score(tree):
        tree = kl.LabelTree.from_json(tree)
        branched = max(tree.branch_counts) > 1
        return exact_match(split, fit_plain(split, seed, tree, affinity) if branched else shared)

    groups = {
        rule + f", gamma {gamma}" * (rule == "threshold"): published_groups(
            affinity, rule, gamma, (1, 2, 2, 2), seed
        )[0]
        for rule, gamma in RULES
    }
    order = np.random.default_rng(seed).permutation(len(labels))
    groups["threshold, gamma 1, shuffled"] = groups["threshold, gamma 1"][:, order]
    trees = {name: kl.LabelTree.from_assignments(own, labels) for name, own in groups.items()}
    means = [layer[np.triu_indices(len(labels), k=1)].mean() for layer in affinity]
    runs = {name: (score(tree.to_json()), tree.branch_counts) for name, tree in trees.items()}
    print(f"Seed {seed}: mean affinities {three(means)}; {runs}", file=sys.stderr)
    print(trees["threshold, gamma 1"], file=sys.stderr)
    return runs


def mean_and_spread(scores):
    return [f"{three([own.mean()])} ± {three([own.std(ddof=1)])}" for own in np.transpose(scores)]


def published_table(name, split, seeds):
    runs, rows = [runs_by_rule(split, seed) for seed in seeds], []
    for rule in runs[0]:
        scores, counts = zip(*(run[rule] for run in runs), strict=True)
        spans = zip(np.min(counts, axis=0), np.max(counts, axis=0), strict=True)
        branches = ", ".join(f"{a}" if a == b else f"{a}-{b}" for a, b in spans)
        rows.append([rule, *mean_and_spread(scores), branches])
    print_table(name, ["rule", *SCORES, "branches per layer"], rows)


def plain_table(splits, seeds):
    rows = []
    for name, split in splits.items():
        unrelated = np.stack([np.eye(len(split.labels))] * 4)
        models = (fit_plain(split, seed, "shared", unrelated) for seed in seeds)
        rows.append([name, *mean_and_spread([exact_match(split, model) for model in models])])
    print_table("The plain network without branches", ["data", *SCORES], rows)


def stages_table(splits):
    stages = {
        "default": {},
        "no branching": {"structure": "shared"},
    }
    rows = []
    for name, split in splits.items():
        for stage, parameters in stages.items():
            models = [split.fit(seed, **parameters) for seed in SEEDS]
            chances = [model.predict_proba(split.X_test) for model in models]
            scores = np.mean([split.score_model(model)[0] for model in models], axis=0)
            loss = np.mean([log_loss(split.Y_test.ravel(), P.ravel()) for P in chances])
            rows.append([name, stage, three(scores), f"{loss * split.Y.shape[1]:.3f}"])
            if not parameters:
                untuned = three(np.mean([split.score(P >= 0.5) for P in chances], axis=0))
        rows.append([name, "no decision rule: cut at 0.5", untuned, ""])
    header = ["data", "model", "exact match / micro-F1 / macro-F1", "log loss per row"]
    print_table("What each stage adds", header, rows)


def main():
    parser = options(__doc__)
    parser.add_argument("--only", choices=["published", "plain", "stages"])
    parser.add_argument("--sets", nargs="+", choices=["reuters-23", *TEXT_SETS], default=TEXT_SETS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    splits = {name: load_split(arguments.data, name.removesuffix("-23")) for name in arguments.sets}
    if "reuters-23" in splits:
        splits["reuters-23"] = splits["reuters-23"].commonest(23)
    if arguments.only in (None, "stages"):
        stages_table(splits)
    if arguments.only in (None, "plain"):
        plain_table(splits, arguments.seeds)
    if arguments.only in (None, "published"):
        for name, split in splits.items():
            published_table(name, split, arguments.seeds)


if __name__ == "__main__":
    main()
