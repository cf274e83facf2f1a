from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import kinlearn as kl
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.ranks import RankScaler
from kinlearn.features.training import prepare
from kinlearn.multilabel import rows as rows_module
from kinlearn.multilabel.learners.additive import AdditiveModels
from kinlearn.multilabel.learners.boosting import BoostedTrees
from kinlearn.multilabel.learners.protocol import Inputs
from kinlearn.multilabel.learners.table import table_learners
from kinlearn.multilabel.learners.trees import read_trees, sum_trees
from kinlearn.multilabel.learners.vote import NeighborVote
from kinlearn.multilabel.mixing import fit_mix
from kinlearn.multilabel.rows import TrainingRows, set_aside


def rows_of(X, y, **settings):
    source = prepare(ColumnEncoder(), X, y, 0, **settings)
    return TrainingRows.of(source, source.features)


def thresholds(n_rows, seed=0):
    """A table whose class needs two thresholds and a category at once, and the true chances."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("x")
    X["plan"] = rng.choice(["free", "pro", "team"], n_rows)
    chances = np.where((X.x0 > 0.3) & (X.x1 < 0.6) & (X.plan != "pro"), 0.92, 0.06)
    return X, rng.random(n_rows) < chances, chances


def surnames(n_rows, effect):
    rng = np.random.default_rng(0)
    X, names = pd.DataFrame({"x": rng.normal(size=n_rows)}), rng.integers(200, size=n_rows)
    y = rng.random(n_rows) < expit(2 * X.x * np.where(names % 2, 1, 1 - 2 * effect))
    return X.assign(name=[f"n{name}" for name in names]), y


@pytest.mark.parametrize("n_classes", [2, 4])
def test_flat_trees_give_lightgbms_own_scores(n_classes):
    X = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    y = (X[:, 0] > 0) + (n_classes - 2) * (X[:, 1] > 2.7)  # so rare that some trees are one leaf
    kind = {"objective": "multiclass", "num_class": 4} if n_classes > 2 else {"objective": "binary"}
    booster = lightgbm.train(kind | {"verbosity": -1}, lightgbm.Dataset(X, y), 15)
    outputs = range(booster.num_model_per_iteration())
    trees = read_trees(booster.model_to_string(), outputs)
    assert (trees["num_leaves"] == 1).any() == (n_classes > 2)
    expected = booster.predict(X, raw_score=True).reshape(300, -1)
    assert sum_trees(trees, X, len(outputs)) == pytest.approx(expected, abs=1e-4)


def test_additive_models_of_flags_equal_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 12)).astype(float)
    examples = rows_of(X, (X[:, :3] + rng.normal(size=(600, 3))).argmax(axis=1))
    views, seen = AdditiveModels().cross_fit(examples, 0, 1), examples.folds > 0
    peer = LogisticRegression(C=1 / 3, tol=1e-8).fit(examples.Z[seen], examples.Y[seen].argmax(1))
    expected = peer.predict_proba(examples.Z[~seen])
    assert softmax(views[1, ~seen], axis=1) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("kind", [BoostedTrees, AdditiveModels, lambda: NeighborVote(True)])
def test_no_row_is_scored_by_a_model_that_saw_its_class(kind, monkeypatch):
    monkeypatch.setattr("kinlearn.multilabel.learners.boosting._STAGE", 50)  # no early stop
    monkeypatch.setattr("kinlearn.multilabel.learners.boosting._MOST_ROUNDS", 40)
    examples = rows_of(*surnames(450, 0))
    own = examples.folds == 2
    Y = examples.Y ^ own[:, None]
    flipped = TrainingRows.of(replace(examples.source, Y=Y), examples.X)
    before, after = (kind().cross_fit(rows, 0, 1) for rows in (examples, flipped))
    assert after[:, own] == pytest.approx(before[:, own], abs=0.05)
    assert np.abs(after - before)[:, ~own].mean() > 0.15


def test_the_mix_of_classes_recovers_the_true_logits():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(3, 4000, 4)).astype(np.float32)
    logits = 2 * parts[0] + 0.5 * parts[1] + [1, 0, 0, -1]
    examples = rows_of(np.arange(4000.0)[:, None], (logits + rng.gumbel(size=(4000, 4))).argmax(1))
    views = np.r_[parts, 0 * parts[:1]][:, examples.source.places]
    mix, intercepts = fit_mix(views, examples, rng)
    assert mix[:, 0] == pytest.approx([2, 0.5, 0, 0], abs=0.1) and not mix[3].any()
    assert intercepts - intercepts.mean() == pytest.approx([1, 0, 0, -1], abs=0.15)


def test_standard_scores_ignore_units_and_one_wild_number():
    X = np.random.default_rng(0).normal(size=(400, 2))
    wild = X * [1e-9, 1] + [1, 0]
    wild[0, 1] = 1e30
    Z = RankScaler().fit(wild, ColumnEncoder().fit(wild)).transform(wild)
    assert Z[:, 0] == pytest.approx((X[:, 0] - X[:, 0].mean()) / X[:, 0].std(), abs=1e-4)
    assert np.corrcoef(Z[1:, 1], X[1:, 1])[0, 1] > 0.99 and Z.max() < 4


@pytest.fixture(scope="module")
def fitted():
    X, y, _ = thresholds(1200)
    return kl.BranchedClassifier(random_state=0, n_jobs=1).fit(X, y)


def test_interacting_thresholds_come_near_the_true_log_loss(fitted):
    X, y, chances = thresholds(4000, seed=1)
    loss = log_loss(y, fitted.predict_proba(X))
    assert loss < 1.15 * log_loss(y, chances)
    rows, _, P = fitted.held_out_
    assert log_loss(thresholds(1200)[1][rows], P) == pytest.approx(loss, rel=0.15)


def test_jobs_row_order_and_saving_change_nothing_and_nothing_is_printed(fitted, tmp_path, capfd):
    X, y, _ = thresholds(1200)
    other = kl.BranchedClassifier(random_state=0, n_jobs=2).fit(X[::-1], y[::-1])
    assert capfd.readouterr() == ("", "")
    kl.save(other, tmp_path / "model.kin")
    loaded = kl.load(tmp_path / "model.kin")
    np.testing.assert_allclose(loaded.predict_proba(X), fitted.predict_proba(X), atol=1e-6)
    np.testing.assert_array_equal(loaded.transform(X), fitted.transform(X))


def test_pure_noise_gets_even_probabilities_and_no_flattering_score():
    X, y = np.random.default_rng(0).normal(size=(900, 20)), np.arange(400) % 2
    model = kl.BranchedClassifier(random_state=0, n_jobs=1).fit(X[:400], y)
    assert np.abs(model.predict_proba(X[400:]) - 0.5).mean() < 0.1
    rows, _, P = model.held_out_
    assert log_loss(y[rows], P) > 0.66


def test_a_wide_category_does_no_harm_and_is_used_where_it_tells():
    def loss(X, y):
        model = kl.BranchedClassifier(random_state=0, n_jobs=1).fit(X[:1500], y[:1500])
        return log_loss(y[1500:], model.predict_proba(X[1500:]))

    X, y = surnames(4000, 0)
    assert loss(X, y) < 1.01 * loss(X[["x"]], y)
    odd = X.name.str[1:].astype(int) % 2 == 1
    assert loss(X, odd & (X.x > 0)) < 0.1  # without the name, .35 at best


def test_hundreds_of_labels_get_only_learners_that_serve_all_at_once():
    rng = np.random.default_rng(0)
    learners = table_learners(rows_of(rng.normal(size=(300, 5)), rng.random((300, 200)) < 0.1))
    assert [learner._tag for learner in learners] == ["kernel-ridge", "forest"]


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(rows_module, "MOST_KEPT_ROWS", 2000)
    return thresholds(3000)[:2]


def test_a_large_table_is_learned_whole_and_scored_on_a_sample(large):
    model = kl.BranchedClassifier(random_state=0, n_jobs=1).fit(*large)
    assert (model.n_rows_, model.n_held_out_, model.kept_rows_) == (3000, 600, None)
    X, y, chances = thresholds(4000, seed=1)
    assert log_loss(y, model.predict_proba(X)) < 1.15 * log_loss(y, chances)
    with pytest.raises(kl.InputError, match="keeps no training rows"):
        model.kneighbors(X)


def test_a_large_corpus_is_learned_whole_and_its_sample_is_scored_blind(large, corpus):
    texts, labels, new = corpus.texts[:3000], corpus.labels[:3000], corpus.texts[3000:]
    model = kl.TextClassifier(random_state=0).fit(texts, labels)
    assert (model.n_rows_, model.n_held_out_, model.out_of_fold_) == (3000, 600, None)
    score = model.score(new, corpus.labels[3000:])
    part = kl.TextClassifier(random_state=0).fit(texts[:600], labels[:600])
    assert score > part.score(new, corpus.labels[3000:]) + 0.05
    assert model.score(texts, labels) > score + 0.15
    assert model.held_out_scores_["exact_match"] == pytest.approx(score, abs=0.08)
    assert len(kl.audit(texts, labels)) > 0.8 * (1 - score) * 3000


def test_by_time_the_trees_score_the_sample_blind_to_the_latest_rows_and_then_learn_them(large):
    X, y = large
    y = np.where(X.index >= 2400, X.x5 > 0, y)
    X = X.assign(age=X.index)
    sample, surplus = set_aside(rows_of(X, y, times=X.age).source, 0, True)
    examples = replace(TrainingRows.of(sample, sample.features), surplus=surplus)
    trees, latest = BoostedTrees(), examples.folds == 0
    blind = trees.cross_fit(examples, 0, 1)[0]
    trees.finish(examples, np.ones((1, 2)), 0, 1)
    final = trees.scores(Inputs(None, sample.features, []))
    right = [(s.argmax(axis=1) == sample.Y.argmax(axis=1))[latest].mean() for s in (blind, final)]
    assert right[0] < 0.65 and right[1] > 0.9
