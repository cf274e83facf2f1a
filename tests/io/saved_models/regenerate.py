"""Rewrite the small saved models in this folder, and their expected answers.

Models that users have saved must keep loading, so run this only with a new format version.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import kinlearn as kl

FOLDER = Path(__file__).parent
ROWS = 45  # enough to bring in the kernel models, the trees and the tuned decision rules


def main():
    rng = np.random.default_rng(0)
    classes = np.arange(ROWS) % 3
    words = np.array(["wheat crop", "bank rate", "東京 株価"])
    table = pd.DataFrame(
        {
            "size": (classes + rng.normal(0, 0.4, ROWS)).round(2),
            "site": rng.choice(["007", "north"], ROWS),
            "text": [f"{words[c]} {rng.choice(words)}" for c in classes],
        }
    )
    lists = [["a", "b, c", "経済"][c : c + 2] for c in classes]
    numbers, small = table[["size", "site"]], {"hidden_sizes": (4, 3), "random_state": 0}
    fits = {
        "mmc": (kl.MMC(random_state=0), numbers, classes),
        "bagged": (kl.BaggedMMC(random_state=0), numbers, classes),
        "auto": (kl.AutoMetric(random_state=0), numbers, classes),
        "knn": (kl.MetricKNN(random_state=0), numbers, words[classes]),
        "branched": (kl.BranchedClassifier(**small), table, lists),
        "text": (kl.TextClassifier(**small), table["text"], lists),
    }
    expected = {}
    for name, (model, X, y) in fits.items():
        kl.save(model.fit(X, y), FOLDER / f"{name}.kin")
        method, rows = "predict_proba" if hasattr(model, "predict") else "transform", X[:4]
        expected[name] = {
            "rows": rows.tolist() if rows.ndim == 1 else rows.to_dict("list"),
            method: getattr(model, method)(rows).tolist(),
        }
    lines = (f"{json.dumps(name)}: {json.dumps(case)}" for name, case in expected.items())
    (FOLDER / "expected.json").write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    main()
