"""What the pretrained encoder costs: training beside SetFit, predicting beside `encode`."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import best_time, measure, options, print_table
from multilabel_data import load_case, run_peer, three

import kinlearn as kl

CASES = ["banking77:5x", "banking77:10x", "banking77", "nlupp:200", "nlupp", "reuters:200"]
BEST_CASES = ["banking77:10x", "chabsa", "goemotions"]
FEW_SHOT = "banking77:10x"
SETFIT_STEPS = 770 * 20 * 2 // 16  # 20 iterations of two pairs a row, in batches of 16


class Fits:
    """Fits each case once, in a process of its own, so that imports and loading count."""

    def __init__(self, folder, scratch):
        self.folder, self.scratch, self.done = folder, scratch, {}

    def __call__(self, case, effort="auto"):
        """Return the model's file, and the process's seconds and peak memory."""
        if (case, effort) not in self.done:
            path = self.scratch / f"{len(self.done)}.kin"
            run = measure(
                sys.executable, __file__, "--data", self.folder, "--fit", case, effort, path
            )
            self.done[case, effort] = path, run.seconds, run.peak_mb
        return self.done[case, effort]


def fit_one(folder, case, effort, path):
    kl.save(load_case(folder, case, 0).fit(0, effort=effort), path)


def training(fits, arguments, effort="auto", cases=CASES):
    rows = []
    for case in arguments.cases or cases:
        path, seconds, peak_mb = fits(case, effort)
        sizes = f"{peak_mb:,.0f} MB", f"{path.stat().st_size / 1e6:.0f} MB"
        rows.append([case, f"{seconds:.0f} s", *sizes])
        if arguments.scores:
            rows[-1].append(three(load_case(arguments.data, case, 0).score_model(kl.load(path))[0]))
    header = ["data", "fit", "peak", "model file", *["scores"] * arguments.scores]
    print_table(f'Training with effort="{effort}"', header, rows)


def best(fits, arguments):
    training(fits, arguments, "best", BEST_CASES)


def beside_setfit(fits, arguments):
    split, steps = load_case(arguments.data, FEW_SHOT, 0), arguments.setfit_steps
    ours, train = fits(FEW_SHOT)[1], partial(run_peer, split, "train", "setfit")
    if steps:  # two short runs tell the cost of a step from that of loading and of the head
        one, more = (train(max_steps=n).seconds for n in (1, 1 + steps))
        theirs, how = (
            one + (more - one) / steps * (SETFIT_STEPS - 1),
            f"projected from {steps} steps",
        )
    else:
        theirs, how = train().seconds, "run in full"
    row = [FEW_SHOT, f"{theirs:.0f} s ({how})", f"{ours:.0f} s ({theirs / ours:.1f}x)"]
    print_table("Training beside SetFit", ["data", "SetFit", "kinlearn"], [row])


def predicting(fits, arguments):
    from sentence_transformers import SentenceTransformer

    rows = []
    for case in arguments.cases or [FEW_SHOT, "banking77", "reuters:200"]:
        model, texts = kl.load(fits(case)[0]), load_case(arguments.data, case, 0).X_test
        texts = texts[:: 1 + sum(map(len, texts)) // 120_000]
        peer = SentenceTransformer(model.encoder_.name, device="cpu")
        batch, one = [], []
        for work in (model.predict, peer.encode):
            batch.append(len(texts) / best_time(lambda w=work, t=texts: w(t), 2))
            one.append(best_time(lambda w=work, t=texts: [w([text]) for text in t[:30]]) / 0.03)
        rows.append(
            [
                case + (" (tuned)" if model.tuned_ else ""),
                f"{batch[0]:,.0f} against {batch[1]:,.0f} ({batch[0] / batch[1]:.1f}x)",
                f"{one[0]:.1f} ms against {one[1]:.1f} ({one[1] / one[0]:.1f}x)",
            ]
        )
    header = ["data", "texts a second", "one text"]
    print_table("`predict` beside sentence-transformers' `encode`", header, rows)


PARTS = {"fit": training, "predict": predicting, "setfit": beside_setfit, "best": best}

if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--cases", nargs="+", help="SET, SET:ROWS or SET:SHOTSx")
    parser.add_argument("--scores", action="store_true", help="also score each fit's test split")
    parser.add_argument("--setfit-steps", type=int, help="project SetFit's time from so many steps")
    parser.add_argument("--fit", nargs=3, metavar=("CASE", "EFFORT", "FILE"), help="fit one model")
    arguments = parser.parse_args()
    if arguments.fit:
        fit_one(arguments.data, *arguments.fit)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            fits = Fits(arguments.data, Path(scratch))
            for part in arguments.only:
                PARTS[part](fits, arguments)
