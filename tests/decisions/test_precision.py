import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score, get_scorer, recall_score, roc_auc_score

import kinlearn as kl
from kinlearn.decisions import precision
from kinlearn.decisions.rules import DecisionRules
from kinlearn.io.demo_data import generate_corpus


def simulate(rng, n_rows, n_labels, exclusive, flattery=1.0):
    """Labels drawn from their probabilities, and those made `flattery` times as sure."""
    logits = rng.normal(size=(n_rows, n_labels)) * 8
    if exclusive:
        winners = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        P = np.exp(flattery * logits)
        return np.eye(n_labels, dtype=bool)[winners], P / P.sum(axis=1, keepdims=True)
    Y = logits + rng.logistic(size=logits.shape) > 0
    return Y, (1 / (1 + np.exp(-flattery * logits))).clip(1e-9, 1 - 1e-9)


def test_a_rungs_bound_is_clopper_and_pearsons():
    sureness, right = np.linspace(0.5, 1, 60), np.arange(60) % 7 > 0
    cuts, bounds = precision._ladder(sureness, right, np.ones(60))
    test = binomtest(int(right.sum()), 60 + precision.FLATTERY, alternative="greater")
    assert cuts[0] == 0.5
    assert bounds[0] == pytest.approx(test.proportion_ci(1 - precision.RISK).low)


@pytest.mark.parametrize("exclusive", [True, False])
@pytest.mark.parametrize("flattery", [1, 2])
def test_the_promise_is_kept_even_by_overconfident_probabilities(exclusive, flattery):
    rng, short, shares = np.random.default_rng(0), 0, []
    new_Y, new_P = simulate(rng, 20_000, 4, exclusive, flattery)
    for _ in range(40):
        Y, P = simulate(rng, 500, 4, exclusive, flattery)
        rules = DecisionRules(exclusive=exclusive).fit(Y, np.arange(500), P, np.ones(500))
        chosen = rules.decide(new_P)
        sureness = precision.confidence(new_P, chosen, exclusive)
        kept = ~rules.records_["micro_f1"].too_doubtful(chosen, sureness, 0.9)
        short += kept.any() and (chosen == new_Y).all(axis=1)[kept].mean() < 0.89
        shares.append(kept.mean())
    assert short <= 4 and np.mean(shares) > 0.1


@pytest.mark.parametrize("target", [0.8, 0.95, 0.99])
def test_the_stated_number_of_rows_is_just_enough(target):
    needed = int(precision.rows_to_promise(target))
    cutoffs = [
        precision.lowest_cutoff(np.ones(n), np.ones(n, bool), np.ones(n), target)
        for n in (needed - 1, needed)
    ]
    assert cutoffs == [np.inf, 1]


def test_copies_are_one_piece_of_evidence():
    Y = np.eye(3, dtype=bool)[np.arange(300) % 3]
    arguments = Y, np.arange(300), Y * 0.97 + 0.01, np.ones(300)
    alone, copied = (
        DecisionRules(exclusive=True).fit(*arguments, units=units).records_["micro_f1"].best_
        for units in (None, np.arange(300) % 15)
    )
    assert copied < 0.9 < 0.98 < alone


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(3000) < 0.06, "bad", "good")
    X = rng.normal(size=(3000, 2)) + np.outer(y == "bad", [1.2, 0])
    return kl.BranchedClassifier(random_state=0).fit(X[:1500], y[:1500]), X[1500:], y[1500:]


@pytest.mark.parametrize("kind", [kl.BranchedClassifier, kl.MetricKNN])
def test_a_majority_class_alone_promises_nothing(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 2)), rng.random(1000) < 0.05
    model = kind(random_state=0).fit(X, y)
    assert not model.beats_base_rates_
    with pytest.warns(UserWarning, match="Every row goes to review"):
        assert model.predict(X[:50], min_precision=0.9).tolist() == [None] * 50


def test_rare_classes_can_be_caught(skewed):
    model, X, y = skewed
    plain = model.predict(X)
    f1 = [
        f1_score(y, answers, average="macro") for answers in (plain, model.predict(X, "macro_f1"))
    ]
    assert f1[1] > f1[0] + 0.05
    cut = model.predict(X, threshold={"bad": 0.1})
    np.testing.assert_array_equal(cut == "bad", model.predict_proba(X)[:, 0] >= 0.1)
    found = model.predict(X, min_recall={"bad": 0.8})
    assert recall_score(y, found, pos_label="bad") == pytest.approx(0.8, abs=0.1)
    with pytest.raises(kl.InputError, match="no label 'worse'"):
        model.predict(X, min_recall={"worse": 0.8})


def test_class_weight_shifts_the_answers(skewed):
    _, X, y = skewed
    model = kl.BranchedClassifier(class_weight="balanced", random_state=0).fit(X[:900], y[:900])
    assert recall_score(y[900:], model.predict(X[900:]), pos_label="bad") > 0.5
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(0.06, abs=0.02)


def test_scikit_learns_roc_auc_scorer_takes_exactly_two_labels():
    X = np.random.default_rng(0).normal(size=(120, 3))
    Y = (X[:, :2] + X[:, 2:] > 0).astype(int)
    model = kl.BranchedClassifier(random_state=0).fit(X[:80, :2], Y[:80])
    expected = roc_auc_score(Y[80:], model.predict_proba(X[80:, :2]))
    assert get_scorer("roc_auc")(model, X[80:, :2], Y[80:]) == pytest.approx(expected)


def test_unfamiliar_texts_go_to_review():
    corpus = generate_corpus(1200, n_labels=4, n_words=60)
    model = kl.TextClassifier(random_state=0).fit(corpus.texts[:1000], corpus.labels[:1000])
    strange = ["", "  ", "???", "東京の天気は晴れです", "How do I cook a lasagne for twelve?"]
    rows = model.columns_.read(strange + corpus.texts[1000:])
    found = model.decide(rows, min_precision=0.5).unfamiliar
    assert found[:5].all() and found[5:].mean() < 0.05


def test_unfamiliar_table_rows_go_to_review():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=300), "site": rng.choice(["a", "b"], 300)})
    model = kl.MetricKNN(random_state=0).fit(X, X["site"])
    new = pd.DataFrame({"size": [0, 500, None, 0], "site": ["a", "a", "a", "elsewhere"]})
    assert model.needs_review(new, 0.9).tolist() == [False, True, True, True]
