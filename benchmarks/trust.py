"""Whether the precision promise holds, how much it answers, and how well audit and suggest pick."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import table_data
from harness import options, print_table

import kinlearn as kl
from kinlearn.data.frames import take_rows
from kinlearn.decisions.precision import confidence

SETS = ("banking77", "nlupp-banking", "credit_data")
TARGETS = (0.90, 0.95)
SAMPLES = 20


@cache
def load(folder, name, part="train"):
    if name == "credit_data":
        split = table_data.split(folder, name, 0)
        return pd.concat([split.X, split.X_test], ignore_index=True), np.r_[split.y, split.y_test]
    data = kl.read_dataset(folder / f"text/{name}-{part}.jsonl.gz")
    return data.X, data.y


def fit(X, y, rows, effort, seed=0):
    model = kl.BranchedClassifier(effort=effort, random_state=seed)
    return model.fit(take_rows(X, rows), take_rows(y, rows))


def answered(model, X, y, target):
    """The share of rows answered, of those wholly right, and the best share in hindsight."""
    decided = model.decide(model.columns_.read(X), min_precision=target)
    chosen, P = model.decision_.decide(decided.probabilities), decided.probabilities
    true, unseen = model.labels_.align(y)
    right = (true == np.pad(chosen, ((0, 0), (0, len(unseen))))).all(axis=1)
    ranked = right[np.argsort(-confidence(P, chosen, not model.labels_.multilabel_))]
    reaching = np.flatnonzero(ranked.cumsum() >= target * np.arange(1, len(ranked) + 1))
    kept = ~decided.review
    return (
        kept.mean(),
        right[kept].mean() if kept.any() else 1.0,
        (reaching.max(initial=-1) + 1) / len(right),
    )


def sample_results(folder, name, size, seed, effort):
    X, y = load(folder, name)
    taught, rest = np.split(np.random.default_rng(seed).permutation(len(y)), [size])
    model = fit(X, y, taught, effort, seed)
    return [answered(model, take_rows(X, rest), take_rows(y, rest), target) for target in TARGETS]


def promise(folder, effort="fast", sizes=(150, 300, 1000), samples=SAMPLES, names=SETS):
    rows = []
    for name in names:
        for size in sizes:
            found = np.array(
                [sample_results(folder, name, size, n, effort) for n in range(samples)]
            )
            cells = [
                f"{(right < target - 0.01).sum()}; {share.mean():.0%} of {best.mean():.0%}"
                for target, (share, right, best) in zip(
                    TARGETS, found.transpose(1, 2, 0), strict=True
                )
            ]
            rows.append([name, size, *cells])
    title = f"{effort}, {samples} sample(s): over .01 short; answered, of the best in hindsight"
    print_table(title, ["data", "rows", *map(str, TARGETS)], rows)


def encoder(folder):
    promise(folder, "auto", [1000], 1, SETS[:2])


def unfamiliar(folder):
    (X, y), (X_test, y_test) = load(folder, "banking77"), load(folder, "banking77", "test")
    left_out = np.random.default_rng(0).permutation(np.unique(y))[:17]
    rows = []
    for effort in ("fast", "auto"):
        whole = fit(X, y, np.arange(len(y)), effort)
        part = fit(X, y, np.flatnonzero(~np.isin(y, left_out)), effort)
        share, precision, _ = answered(whole, X_test, y_test, 0.95)
        passing = [
            1 - whole.needs_review(load(folder, "goemotions", "test")[0]).mean(),
            1 - part.needs_review(X_test[np.isin(y_test, left_out)]).mean(),
        ]
        rows.append([effort, *(f"{value:.1%}" for value in (share, precision, *passing))])
    header = ["effort", "answered", "right", "GoEmotions passing", "unknown intents passing"]
    print_table("All of BANKING77 at .95", header, rows)


def audit(folder):
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    (X, y), rng = load(folder, "banking77"), np.random.default_rng(0)
    codes, changed = pd.factorize(y)[0], rng.permutation(len(y))[:500]
    codes[changed] = (codes[changed] + rng.integers(1, 77, 500)) % 77
    found = {"kinlearn": kl.audit(X, codes)["row"].to_numpy()}
    vectors = fit(X, codes, np.arange(0, len(y), 50), "auto").encoder_.vectors(X["text"].tolist())
    folds = StratifiedKFold(shuffle=True, random_state=0)
    P = cross_val_predict(
        LogisticRegression(C=30, max_iter=300), vectors, codes, cv=folds, method="predict_proba"
    )
    for method in ("self_confidence", "normalized_margin"):
        found[f"cleanlab, {method}"] = np.argsort(get_label_quality_scores(codes, P, method=method))
    rows = [[name, f"{np.isin(order[:500], changed).mean():.1%}"] for name, order in found.items()]
    print_table("500 changed BANKING77 labels", ["ranking", "changed, of the top 500"], rows)


def suggest(folder, effort="auto", seeds=(0,)):
    (X, y), test = load(folder, "banking77"), load(folder, "banking77", "test")
    rows = []
    for seed in seeds:
        order = np.random.default_rng(seed).permutation(len(y))
        taught, model = order[:200], fit(X, y, order[:200], effort)
        while len(taught) < 600:
            pool = np.setdiff1d(order, taught)
            taught = np.r_[taught, pool[kl.suggest(model, X.iloc[pool])]]
            model = fit(X, y, taught, effort)
        models = model, fit(X, y, order[:1000], effort)
        rows.append([seed, *(f"{one.score(*test):.3f}" for one in models)])
    print_table("BANKING77 accuracy", ["seed", "600 suggested", "1,000 random"], rows)


def main():
    parts = {part.__name__: part for part in (promise, encoder, unfamiliar, audit, suggest)}
    parser = options(__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.only or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
