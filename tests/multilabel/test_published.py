import numpy as np
import pytest
from scipy import sparse

import kinlearn as kl


@pytest.fixture(scope="module")
def words():
    """Labels 0 and 1 follow the same words; each of the others follows words of its own."""
    rng = np.random.default_rng(0)
    Y = (rng.random((1200, 5)) < 0.15)[:, [0, 0, 1, 2, 3, 4]]
    chances = np.c_[0.01 + 0.4 * Y[:, 1:].repeat(10, axis=1), np.full((1200, 950), 0.02)]
    return sparse.csr_array(rng.random(chances.shape) < chances, dtype=float), Y


def test_the_threshold_rule_parts_unrelated_labels_and_finds_twins_alike(words):
    X, Y = words
    published = {"base": None, "affinity": "networks", "structure": "threshold"}
    model = kl.BranchedClassifier(random_state=0, **published)
    model.fit(X[:1000], Y[:1000])
    pairs = model.affinity_[-1][np.triu_indices(6, k=1)]
    assert pairs[0] > 2 * pairs[1:].max()
    assert model.label_tree_.branch_counts[-1] >= 4
    assert model.score(X[1000:], Y[1000:]) > (~Y[1000:].any(axis=1)).mean() + 0.1
