"""Test-split accuracy on text, from five examples a label up, beside the peers."""

import numpy as np
from harness import options, print_table
from multilabel_data import SEEDS, load_case, score_peer, three

CURVE = [f"banking77:{size}" for size in ("5x", "10x", "20x", "50x")]
CASES = [*CURVE, "banking77", "nlupp:200", "nlupp", "reuters:200", "goemotions:200", "chabsa:200"]
EFFORTS = ("auto", "fast", "best")
PEERS = {
    "svm": ("LinearSVC", "character_svm"),
    "regression": ("encoder + logistic regression", "encoder_regression"),
    "tuned": ("fine-tuned encoder", "fine_tuned"),
    "setfit": ("SetFit", "setfit"),
}


def scores_of(split, model, seed):
    if model in EFFORTS:
        scores = split.score_model(split.fit(seed, effort=model))[0]
    else:
        scores = score_peer(split, PEERS[model][1])[0]
    return scores[:1] if split.exclusive else scores


def main():
    parser = options(__doc__)
    parser.add_argument("--cases", nargs="+", default=CASES, help="SET, SET:ROWS or SET:SHOTSx")
    models = [*EFFORTS, *PEERS]
    parser.add_argument("--only", nargs="+", choices=models, default=["auto", "fast", *PEERS])
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    arguments = parser.parse_args()
    rows = []
    for case in arguments.cases:
        splits = {seed: load_case(arguments.data, case, seed) for seed in arguments.seeds}
        means = [
            np.mean([scores_of(split, model, seed) for seed, split in splits.items()], axis=0)
            for model in arguments.only
        ]
        rows.append([case, *map(three, means)])
    header = [PEERS[model][0] if model in PEERS else f'`"{model}"`' for model in arguments.only]
    print_table(
        "Accuracy, or exact match / micro-F1 / macro-F1 of one answer", ["data", *header], rows
    )


if __name__ == "__main__":
    main()
