import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from kinlearn.cli import run

TOPICS = {
    "grain, raw": ["wheat", "harvest", "barley"],
    "money fx": ["dollar", "yen", "currency"],
    "経済": ["inflation", "growth", "deficit"],
}


def documents(n_rows, seed):
    rng = np.random.default_rng(seed)
    for row in range(n_rows):
        labels = rng.choice(list(TOPICS), rng.integers(1, 3), replace=False).tolist()
        words = [word for label in labels for word in rng.choice(TOPICS[label], 3)]
        words += rng.choice(["the", "said", "today", "report", "week"], 5).tolist()
        yield {"id": f"d{row}", "text": " ".join(rng.permutation(words)), "labels": labels}


def measurements(n_rows, seed):
    rng = np.random.default_rng(seed)
    classes = np.arange(n_rows) % 3
    return pd.DataFrame(
        {
            "id": [f"{row:04}" for row in range(n_rows)],
            "size": (3 * classes + rng.normal(0, 0.3, n_rows)).round(4),
            "noise": rng.normal(0, 50, n_rows).round(4),
            "site": rng.choice(["007", "07", "7"], n_rows),
            "kind": np.array(["small", "mid", "large"])[classes],
        }
    )


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Training and test files for both jobs, and a model trained on each."""
    folder = tmp_path_factory.mktemp("files")
    made = SimpleNamespace(**{name: folder / f"{name}.kin" for name in ("news", "table", "knn")})
    for part, n_rows in (("train", 240), ("test", 30)):
        texts, table = folder / f"{part}.jsonl", folder / f"{part}.csv"
        texts.write_text("".join(f"{json.dumps(row)}\n" for row in documents(n_rows, n_rows)))
        measurements(n_rows, n_rows).to_csv(table, index=False)
        vars(made).update({f"news_{part}": texts, f"table_{part}": table})
    assert not run(["train", str(made.news_train), "-o", str(made.news)])
    flags = ["--label", "kind", "--id", "id"]
    assert not run(["train", str(made.table_train), "-o", str(made.table), *flags])
    flags += ["--method", "auto-metric"]
    assert not run(["train", str(made.table_train), "-o", str(made.knn), *flags])
    return made
