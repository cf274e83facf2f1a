import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import kinlearn as kl


def expected_failures(estimator):
    reason = "repeating a row changes the folds and batches; weighting it does not"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks([kl.BranchedClassifier()], expected_failed_checks=expected_failures)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def table(n_rows=300, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 5))
    return X, np.c_[X[:, 0] > 0, X[:, 1] * X[:, 2] > 0, X[:, 0] > 0.5].astype(int)


def fit(X, Y, sample_weight=None, **parameters):
    kind = kl.TextClassifier if isinstance(X, list) else kl.BranchedClassifier
    return kind(random_state=0, **parameters).fit(X, Y, sample_weight)


def test_planted_groups_are_recovered_from_documents(corpus, model):
    layers = [sorted(layer) for layer in model.label_tree_.layers]
    assert sorted(map(sorted, corpus.groups)) in layers


def test_affinities_agree_between_seeds(corpus, model):
    other = kl.TextClassifier(random_state=1).fit(corpus.texts[:2000], corpus.labels[:2000])
    pairs = np.triu_indices(16, k=1)
    assert np.corrcoef(model.affinity_[-1][pairs], other.affinity_[-1][pairs])[0, 1] > 0.9


@pytest.mark.parametrize("n_rows", [200, 2000])
def test_it_beats_a_linear_svm(corpus, model, n_rows):
    Y = model.labels_.encode(corpus.labels)
    peer = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC(class_weight="balanced")))
    peer.fit(corpus.texts[:n_rows], Y[:n_rows])
    ours, theirs = (
        f1_score(Y[2000:], fitted.predict(corpus.texts[2000:]), average="micro")
        for fitted in (fit(corpus.texts[:n_rows], Y[:n_rows]), peer)
    )
    assert ours > theirs


def test_probabilities_are_calibrated(corpus, model):
    P, Y = model.predict_proba(corpus.texts[2000:]), model.labels_.encode(corpus.labels[2000:])
    for low, high in [(0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)]:
        band = (low < P) & (high >= P)
        error = Y[band].std() / band.sum() ** 0.5
        assert Y[band].mean() == pytest.approx(P[band].mean(), abs=0.02 + 3 * error)


def test_copies_of_a_text_do_not_vouch_for_each_other(corpus):
    labels = np.random.default_rng(0).random((150, 3)) < 0.5
    model = fit(corpus.texts[:150] * 4, np.tile(labels, (4, 1)))
    assert model.held_out_scores_["exact_match"] < 0.3


@pytest.mark.parametrize("structure", ["threshold", "eigengap", "fixed", "shared", "separate"])
def test_the_published_method_learns(structure):
    model = fit(
        *table(), structure=structure, base=None, affinity="networks", hidden_sizes=(32, 16)
    )
    assert model.affinity_.shape == (2, 3, 3)
    assert model.affinity_[-1, 0, 2] > model.affinity_[-1, 0, 1]
    assert model.score(*table(seed=1)) > 0.7


def test_the_plain_network_learns_from_sparse_text(corpus):
    model = fit(corpus.texts[:1000], corpus.labels[:1000], base=None, hidden_sizes=(32,))
    assert model.score(corpus.texts[2000:], corpus.labels[2000:]) > 0.3


def test_a_given_tree_is_used_and_must_fit_the_labels():
    tree = kl.LabelTree([[[0, 1], [2]], [[0], [1], [2]]])
    assert fit(*table(), structure=tree).label_tree_ == tree
    with pytest.raises(kl.InputError, match="lacks the label '2'"):
        fit(*table(), structure=kl.LabelTree([[[0, 1]]]))


def test_the_parameter_budget_is_kept(corpus, model):
    budget = model.n_parameters_ * 2 // 3
    smaller = fit(corpus.texts[:2000], corpus.labels[:2000], max_parameters=budget)
    assert smaller.n_parameters_ <= budget
    with pytest.raises(kl.InputError, match="max_parameters"):
        fit(*table(), max_parameters=10)


def test_odd_labels_and_odd_texts(corpus):
    texts = [*corpus.texts[:298], "", None]
    wheat = np.array(["wheat" in labels for labels in corpus.labels[:300]])
    once = np.arange(300) == 7
    Y = pd.DataFrame({"never": False, "always": True, "once": once, "a": wheat, "twin": wheat})
    model = fit(texts, Y)
    new = ["", "???", "未知の言葉", *corpus.texts[2000:2200]]
    assert ((model.predict_proba(new) > 0) & (model.predict_proba(new) < 1)).all()
    for optimize in ("micro_f1", "macro_f1", "exact_match"):
        predicted = model.predict(new, optimize)
        assert predicted["always"].all()
        assert not predicted["never"].any()
        assert predicted["once"].mean() < 0.05
        assert (predicted["a"] == predicted["twin"]).mean() > 0.98
    assert model.label_tree_.rare == ["never", "once"]


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("wrap", [str, lambda name: [name]])
def test_a_toy_corpus_is_learned(wrap, repeats):
    texts = ["小麦の収穫", "原油の価格", "cats purr", "dogs bark"]
    labels = [wrap(name) for name in ("wheat", "oil", "cat", "dog")]
    model = fit(texts * repeats, labels * repeats)
    assert list(model.predict(["小麦", "原油", "cats", "dogs"])) == labels


def test_a_table_of_few_distinct_rows_is_learned():
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    Y = np.c_[X[:, 0] ^ X[:, 1], X[:, 0]]
    assert fit(X, Y).score(X, Y) == 1


def test_column_units_do_not_matter():
    (X, Y), units = table(), np.array([1e-6, 1, 1e6, 3, 1e3])
    assert fit(X * units, Y).predict_proba(X * units) == pytest.approx(
        fit(X, Y).predict_proba(X), abs=0.02
    )


def test_text_numbers_and_categories_mix(corpus):
    X, Y = table(900)
    frame = pd.DataFrame({"note": corpus.texts[:900], "size": X[:, 0]})
    frame["kind"] = np.where(X[:, 1] > 0, "up", "down")
    Y = np.c_[Y[:, 0], X[:, 1] > 0, ["oil" in labels for labels in corpus.labels[:900]]]
    model = fit(frame[:700], Y[:700])
    assert f1_score(Y[700:], model.predict(frame[700:].iloc[:, ::-1]), average=None).min() > 0.6


def test_weights_decide_between_contradicting_rows():
    X, Y = table()
    weights = np.r_[np.ones(300), np.full(300, 0.02)]
    model = fit(np.r_[X, table(seed=2)[0]], np.r_[Y, 1 - table(seed=2)[1]], weights)
    assert model.score(*table(seed=1)) > 0.7


def test_one_seed_gives_one_model_whatever_n_jobs_is():
    X, Y = table()
    assert (fit(X, Y, n_jobs=1).predict_proba(X) == fit(X, Y, n_jobs=2).predict_proba(X)).all()


def test_a_model_that_has_answered_can_be_mapped_read_only(corpus, model, tmp_path):
    X, Y = table()
    for name, fitted, rows in (("text", model, corpus.texts[:50]), ("table", fit(X, Y[:, 0]), X)):
        before = fitted.predict_proba(rows)
        joblib.dump(fitted, tmp_path / name)  # as joblib hands large arrays to its workers
        assert joblib.load(tmp_path / name, "r").predict_proba(rows) == pytest.approx(before)


def test_divergence_is_explained():
    with pytest.raises(kl.InputError, match=r"diverged.*learning_rate"):
        fit(*table(), base=None, learning_rate=1e12)


@pytest.mark.parametrize(
    "bad",
    [
        {"structure": "tree"},
        {"gamma": -1},
        {"hidden_sizes": (0,)},
        {"device": "abacus"},
        {"base": 1},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(kl.InputError, match=next(iter(bad))):
        fit(*table(), **bad)


def test_one_string_is_not_taken_for_a_list_of_characters(model):
    with pytest.raises(kl.InputError, match="in a list"):
        model.predict("wheat")


def test_pipelines_and_grid_searches(corpus, model):
    pipeline = make_pipeline(StandardScaler(), kl.BranchedClassifier(random_state=0))
    assert pipeline.fit(*table()).score(*table(seed=1)) > 0.7
    search = GridSearchCV(
        kl.TextClassifier(random_state=0),
        {"structure": ["shared", "auto"]},
        scoring="f1_micro",
        cv=2,
    )
    search.fit(corpus.texts[:500], model.labels_.encode(corpus.labels[:500]))
    assert search.best_score_ > 0.6
