import numpy as np
import pytest
from sklearn.metrics import f1_score

from kinlearn import InputError
from kinlearn.decisions.rules import DecisionRules


def tuned(Y, P):
    return DecisionRules().fit(Y, np.arange(len(Y)), P, np.ones(len(Y)))


@pytest.fixture(scope="module")
def calibrated():
    rng = np.random.default_rng(0)
    P = rng.beta(0.3, [0.5, 1, 3, 8], size=(8000, 4)).clip(1e-6, 1 - 1e-6)
    return rng.random(P.shape) < P, P


def test_f1_rules_match_a_search_over_cutoffs(calibrated):
    Y, P = calibrated
    cuts = np.linspace(0.05, 0.6, 12)
    micro = max(f1_score(Y, cut <= P, average="micro") for cut in cuts)
    macro = np.max([f1_score(Y, cut <= P, average=None) for cut in cuts], axis=0).mean()
    rules = tuned(Y, P)
    assert f1_score(Y, rules.decide(P, "micro_f1"), average="micro") > micro - 0.003
    assert f1_score(Y, rules.decide(P, "macro_f1"), average="macro") > macro - 0.008


def test_the_exact_match_rule_keeps_labels_together_that_always_are():
    rng = np.random.default_rng(0)
    Y = np.tile(rng.random((500, 1)) < 0.5, 2)
    rules = tuned(Y, rng.uniform(0.3, 0.7, Y.shape))
    P = np.array([[0.7, 0.45], [0.3, 0.55]])
    assert rules.decide(P, "exact_match").tolist() == [[True, True], [False, False]]


def test_a_label_is_forced_only_if_no_training_row_lacked_one(calibrated):
    Y, P = calibrated
    low, labelled = np.array([[0.01, 0.02, 0.01, 0.01]]), Y.any(axis=1)
    assert not tuned(Y, P).decide(low).any()
    assert tuned(Y[labelled], P[labelled]).decide(low).tolist() == [[False, True, False, False]]


def test_top_k_and_threshold(calibrated):
    rules, P = tuned(*calibrated), np.array([[0.1, 0.9, 0.3, 0.2]])
    assert np.flatnonzero(rules.decide(P, top_k=3)).tolist() == [1, 2, 3]
    assert np.flatnonzero(rules.decide(P, threshold=0.25)).tolist() == [1, 2]
    assert np.flatnonzero(rules.decide(P, top_k=1, threshold=0.25)).tolist() == [1]
    for bad in ({"top_k": 0}, {"threshold": 2}, {"optimize": "f1"}):
        with pytest.raises(InputError, match=next(iter(bad))):
            rules.decide(P, **bad)
