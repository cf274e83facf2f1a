import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import load_wine

import kinlearn as kl
from kinlearn.io.demo_data import generate_corpus

# Names that a careless page, SVG, Graphviz file or Matplotlib would take for instructions.
ODD_NAMES = {
    "wheat": "<script>document.title='run'</script>",
    "rice": "経済・金融",
    "oil": "$5 to $\\10",
    "gas": '_a "b" &amp; c',
    "solar": "top_up\ufffe",
}
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
WIDTHS = {"desktop": 1200, "phone": 390, "paper": 688}  # A4 within the report's margins


@pytest.fixture(scope="session")
def news():
    """A model of eight labels, and new rows of which the first lacks its most obvious label."""
    corpus = generate_corpus(700, n_labels=8, seed=1)
    labels = [[ODD_NAMES.get(name, name) for name in row] for row in corpus.labels]
    model = kl.TextClassifier(random_state=0).fit(corpus.texts[:500], labels[:500])
    X, y = corpus.texts[500:], labels[500:]
    surest = model.predict_proba(X)[:, model.classes_.tolist().index("coffee")].argmax()
    X[0], y[0] = f"<img src=x> {X[surest]}", []
    training = corpus.texts[:500], labels[:500]
    return SimpleNamespace(model=model, X=X, y=y, training=training, odd=[*ODD_NAMES.values()][:4])


@pytest.fixture(scope="session")
def wine():
    """A nearest-neighbour model, and new rows of which the first has a wrong class."""
    X, y = load_wine(return_X_y=True, as_frame=True)
    y = np.array(["_barolo", "<b>赤</b>", "barbera"])[y]
    model = kl.MetricKNN(random_state=0).fit(X[::2], y[::2])
    return SimpleNamespace(model=model, X=X[1::2], y=np.r_[["barbera"], y[3::2]])


@pytest.fixture
def visit(tmp_path):
    """Open a page in Chromium at each of `WIDTHS`, and return what visit.js saw there."""
    chromium = shutil.which("chromium")
    if not chromium and os.environ.get("CI") != "true":
        pytest.skip("needs Chromium")

    def look(page, search):
        printed = page.replace("@media screen", "@media speech").replace(
            "@media print", "@media all"
        )
        frames = "".join(
            f"<iframe name={name} width={width} height=800 "
            f'srcdoc="{html.escape(printed if name == "paper" else page)}"></iframe>'
            for name, width in WIDTHS.items()
        )
        script = Path(__file__).with_name("visit.js").read_text("utf-8")
        script = f"const SEARCH = {json.dumps(search)};{script}"
        path = tmp_path / "visit.html"
        path.write_text(f"<meta charset=utf-8><script>{script}</script>{frames}", "utf-8")
        command = [chromium, *CHROMIUM_FLAGS.split(), f"--user-data-dir={tmp_path}/profile"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            command.append("--no-sandbox")
        done = subprocess.run(
            [*command, path.as_uri()], capture_output=True, check=True, timeout=120
        )
        seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode())[1]))
        for name, view in seen.items():
            assert not any(view["faults"].values()), (name, view["faults"])
        return seen

    return look
