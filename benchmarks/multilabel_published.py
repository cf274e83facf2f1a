"""The published comparison of branching rules on public data, and what each stage adds."""

import numpy as np
from harness import options, print_table
from multilabel_data import SEEDS, TEXT_SETS, load_split, three
from sklearn.metrics import log_loss

import kinlearn as kl
from kinlearn.multilabel.branching import published_groups

RULES = ("shared", "fixed", "eigengap", "threshold")


def exact_match_by_rule(split, seed):
    """One plain network per rule, all from the same per-label networks' affinities."""
    shared = split.fit(seed, structure="shared", base=None, affinity="networks")
    found = []
    for rule in RULES:
        groups, _ = published_groups(shared.affinity_, rule, 1.0, (1, 2, 2, 2), seed)
        tree = kl.LabelTree.from_assignments(groups, shared.classes_)
        model = shared if rule == "shared" else split.fit(seed, structure=tree, base=None)
        chosen, _ = model.predict_matrix(split.X_test, threshold=0.5)
        found.append((split.score(split.widen(model, chosen))[0], tree))
    return found


def published_table(splits):
    rows = []
    for name, split in splits.items():
        row = [name]
        for runs in zip(*(exact_match_by_rule(split, seed) for seed in SEEDS), strict=True):
            scores, trees = zip(*runs, strict=True)
            counts = ",".join(map(str, trees[0].branch_counts))
            row.append(f"{three([np.mean(scores)])} ± {three([np.std(scores, ddof=1)])} ({counts})")
        rows.append(row)
    print_table("Exact match ± sd over seeds (first seed's branches)", ["data", *RULES], rows)


def stages_table(splits):
    stages = {
        "default": {},
        "no base models": {"base": None},
        "no branching": {"structure": "shared"},
    }
    rows = []
    for name, split in splits.items():
        for stage, parameters in stages.items():
            models = [split.fit(seed, **parameters) for seed in SEEDS]
            chances = [model.predict_proba(split.X_test) for model in models]
            scores = np.mean([split.score_rules(model) for model in models], axis=0)
            loss = np.mean([log_loss(split.Y_test.ravel(), P.ravel()) for P in chances])
            rows.append([name, stage, three(scores), f"{loss * split.Y.shape[1]:.3f}"])
            if not parameters:
                untuned = three(np.mean([split.score(P >= 0.5) for P in chances], axis=0))
        rows.append([name, "no decision rule (cut at 0.5)", untuned, ""])
    header = ["data", "model", "exact match / micro-F1 / macro-F1", "log loss per row"]
    print_table("What each stage adds", header, rows)


def main():
    parser = options(__doc__)
    parser.add_argument("--only", choices=["published", "stages"])
    arguments = parser.parse_args()
    splits = {name: load_split(arguments.data, name) for name in TEXT_SETS}
    if arguments.only != "published":
        stages_table(splits)
    if arguments.only != "stages":
        published_table(splits | {"reuters, 23 topics": splits["reuters"].commonest(23)})


if __name__ == "__main__":
    main()
