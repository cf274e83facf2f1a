import pytest

import kinlearn as kl


@pytest.fixture(scope="session")
def model(corpus):
    return kl.TextClassifier(random_state=0).fit(corpus.texts[:2000], corpus.labels[:2000])
