import pytest

import kinlearn as kl
from kinlearn.io.demo_data import generate_corpus


@pytest.fixture(scope="session")
def corpus():
    """Rows from 2,000 on are kept for testing."""
    return generate_corpus(3500, seed=1)


@pytest.fixture(scope="session")
def model(corpus):
    return kl.TextClassifier(random_state=0).fit(corpus.texts[:2000], corpus.labels[:2000])
