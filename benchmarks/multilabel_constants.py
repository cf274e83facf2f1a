"""Where the constants come from: each beside its neighbours, on validation rows of every data set.

No test row is read. A constant should move only if another value is ahead over all the sets, by
more than the seeds differ.
"""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
from harness import options, print_table
from multilabel_data import load_case

from kinlearn.features import tfidf
from kinlearn.features.terms import TermRules
from kinlearn.multilabel import architecture, training
from kinlearn.multilabel.learners import linear

CASES = ["reuters", "goemotions:15000", "chabsa", "nlupp", "banking77:2000"]


def rules(**fields):
    return tfidf, "TermRules", lambda: TermRules(**fields)


def recipes(field, factor):
    scaled = [own._replace(**{field: getattr(own, field) * factor}) for own in linear.RECIPES]
    return linear.LinearModels, "_recipes", tuple(scaled)


def schedule(**fields):
    return training, "STACKED", replace(training.STACKED, **fields)


def widths(factor):
    usual = architecture._STACKED_WIDTHS
    return architecture, "_STACKED_WIDTHS", tuple(int(width * factor) for width in usual)


def kinds(factor):
    return tfidf, "_KIND_WEIGHTS", tfidf._KIND_WEIGHTS * [1, *[factor] * 4]


# Each constant's trials: what is tried, and the (owner, name, value) that stands in.
TRIALS = {
    "length": {f"power {power}": (tfidf, "LENGTH_POWER", power) for power in (0.4, 0.8)},
    "kinds": {f"other terms' weight x {factor}": kinds(factor) for factor in (0.7, 1.4)},
    "lead": {f"{n} opening words": rules(lead_tokens=n) for n in (6, 24)},
    "pieces": {f"pieces of {n} characters": rules(piece_length=n) for n in (3, 5)},
    "cost": {f"SVM costs x {factor}": recipes("cost", factor) for factor in (0.5, 2)},
    "smoothing": {f"smoothing x {factor}": recipes("smoothing", factor) for factor in (0.3, 3)},
    "negligible": {f"weights from {n}": (linear, "_NEGLIGIBLE", n) for n in (0.03, 0.3)},
    "widths": {f"layers x {factor}": widths(factor) for factor in (0.5, 2)},
    "rate": {f"learning rate {rate}": schedule(learning_rate=rate) for rate in (3e-3, 3e-2)},
    "decay": {f"weight decay {decay}": schedule(weight_decay=decay) for decay in (0.1, 1.5)},
}


def merits(splits):
    """Return seeds x sets: the mean of the three measures, each under its own rule."""
    return np.array(
        [
            [split.score_rules(split.fit(seed, effort="fast")).mean() for split in own]
            for seed, own in splits.items()
        ]
    )


def main():
    parser = options(__doc__)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=TRIALS)
    parser.add_argument("--cases", nargs="+", default=CASES, help="SET or SET:ROWS")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    given = parser.parse_args()
    splits = {
        seed: [load_case(given.data, case, seed).validation(seed) for case in given.cases]
        for seed in given.seeds
    }
    usual, rows = merits(splits), []
    for constant in given.only:
        for trial, stand_in in TRIALS[constant].items():
            with patch.object(*stand_in):
                gains = 100 * (merits(splits) - usual)
            spread = gains.std(ddof=1) / gains.size**0.5
            cells = [f"{gain:+.2f}" for gain in gains.mean(axis=0)]
            rows.append([trial, *cells, f"{gains.mean():+.2f} ± {spread:.2f}"])
    print_table("Points gained over the constants in use", ["trial", *given.cases, "mean"], rows)


if __name__ == "__main__":
    main()
