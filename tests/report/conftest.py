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
}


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
    return SimpleNamespace(model=model, X=X, y=y, training=training, odd=[*ODD_NAMES.values()])


@pytest.fixture(scope="session")
def wine():
    """A nearest-neighbour model, and new rows of which the first has a wrong class."""
    X, y = load_wine(return_X_y=True, as_frame=True)
    y = np.array(["_barolo", "<b>赤</b>", "barbera"])[y]
    model = kl.MetricKNN(random_state=0).fit(X[::2], y[::2])
    return SimpleNamespace(model=model, X=X[1::2], y=np.r_[["barbera"], y[3::2]])
