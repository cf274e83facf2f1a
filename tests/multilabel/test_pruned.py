import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss

import kinlearn as kl
from kinlearn.core.errors import InputError
from kinlearn.data.labels import LabelCodec
from kinlearn.multilabel.pruned import search
from kinlearn.multilabel.pruned.clustering import cluster_labels, label_profiles
from kinlearn.multilabel.pruned.nodes import RECIPES

N_LABELS, N_TRAIN = 400, 2400


def catalogue(n_rows, seed=0):
    """Each row has two labels of one of 16 shelves; a text names the shelf, and most labels."""
    rng = np.random.default_rng(seed)
    shelves = rng.integers(16, size=n_rows)
    places = 16 * rng.integers(N_LABELS // 16, size=(n_rows, 2)) + shelves[:, None]
    spell = str.maketrans("0123456789", "bcdfghjklm")
    texts = [
        f"shelf{shelf} " + " ".join(f"item{n}x" for n in own if rng.random() < 0.9)
        + "".join(f" noise{n}" for n in rng.integers(300, size=4))
        for shelf, own in zip(shelves, places, strict=True)
    ]  # fmt: skip
    return [text.translate(spell) for text in texts], [[f"L{n}" for n in own] for own in places]


TEXTS, TAGS = catalogue(3000)
KNOWN = [row for row in range(N_TRAIN, 3000) if TAGS[row][0] in {own[0] for own in TAGS[:N_TRAIN]}]
NEW, NEW_TAGS = [TEXTS[row] for row in KNOWN], [TAGS[row] for row in KNOWN]


def fit(y, **settings):
    model = kl.TextClassifier(structure="pruned", random_state=0, **settings)
    return model.fit(TEXTS[:N_TRAIN], y[:N_TRAIN])


@pytest.fixture(scope="module")
def tagger():
    return fit(TAGS)


@pytest.fixture(scope="module")
def sorter():
    return fit([own[0] for own in TAGS])


def test_the_tree_finds_the_shelves_and_the_search_the_labels(tagger):
    leaves = tagger.label_tree_.groups(-1)
    assert [len(group) for group in leaves] == [25] * 16
    shelves = [np.bincount([int(name[1:]) % 16 for name in group]) for group in leaves]
    assert np.mean([counts.max() / 25 for counts in shelves]) > 0.8
    best = tagger.predict(NEW, top_k=1)
    assert np.mean([a in own for [a], own in zip(best, NEW_TAGS, strict=True)]) > 0.9
    assert tagger.score(NEW, NEW_TAGS) > 0.6


@pytest.mark.parametrize("n_labels", [1, 32, 33, 1025, 2100])
def test_every_node_has_at_most_32_children_and_leaves_are_even(n_labels):
    X = sparse.random_array((n_labels, 40), density=0.2, rng=0, format="csr", dtype=np.float32)
    order, levels = cluster_labels(label_profiles(X, sparse.eye_array(n_labels, dtype=bool)), 0)
    assert sorted(order) == list(range(n_labels))
    assert [len(starts) - 1 for starts in levels] == [1, *(starts[-1] for starts in levels[:-1])]
    assert max(np.diff(starts).max() for starts in levels) <= 32
    assert np.ptp(np.diff(levels[-1])) <= 1


@pytest.mark.parametrize("most_dense", [0, 10**7])
def test_the_search_equals_multiplying_the_chances_down_each_path(tagger, most_dense, monkeypatch):
    monkeypatch.setattr(search, "_MOST_DENSE_WEIGHTS", most_dense)
    tree = search.SearchTree.from_state(tagger.pruned_.trees_[0].export_state())
    X = tagger.columns_.transform(NEW[:20])
    chances = np.ones((20, 1))
    for starts, W, intercepts in zip(tree.levels_, tree.weights_, tree.intercepts_, strict=True):
        scores = X @ W.toarray() + intercepts
        chances = chances.repeat(np.diff(starts), axis=1) / (1 + np.exp(-3 * scores))
    chances = chances[:, np.argsort(tree.order_)]
    for beam in (3, 16):
        labels, found = tree.search(X, beam)
        labels, found = (own[found >= 0].reshape(20, 25 * beam) for own in (labels, found))
        assert found == pytest.approx(np.take_along_axis(chances, labels, 1), rel=1e-3)
        assert found.max(axis=1) == pytest.approx(chances.max(axis=1), rel=1e-3)


@pytest.mark.parametrize("n_labels", [2, 33, 70, 150, 300, 1100])
def test_the_search_keeps_only_real_nodes_however_narrow_a_level_is(n_labels):
    X = sparse.eye_array(n_labels, dtype=np.float32, format="csr")
    Y, weights = X.astype(bool), np.ones(n_labels, dtype=np.float32)
    tree = search.SearchTree().fit(X, Y, weights, X, RECIPES[1], 0)
    labels, chances = tree.search(X, 10)
    leaves = np.diff(tree.levels_[-1])
    assert ((labels >= 0) == (chances >= 0)).all()
    assert (labels >= 0).sum(axis=1).min() >= min(10, len(leaves)) * leaves.min()
    assert labels[np.arange(n_labels), chances.argmax(axis=1)].tolist() == list(range(n_labels))


def test_probabilities_are_calibrated_on_new_rows(tagger, sorter):
    for model, y in ((tagger, NEW_TAGS), (sorter, [own[0] for own in NEW_TAGS])):
        P, Y = model.predict_proba(NEW), model.labels_.encode(y)
        for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 1)):
            band = (low < P) & (high >= P)
            found, expected = Y[band].sum(), P[band].sum()
            spread = (2 * expected) ** 0.5  # of these rows, and of as many that were held out
            assert found == pytest.approx(expected, abs=0.05 * expected + 2 * spread)
        assert model.beats_base_rates_
    assert P.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("name", ["tagger", "sorter"])
def test_evaluating_shortlists_equals_scoring_every_label(name, request, tmp_path):
    model = request.getfixturevalue(name)
    y = NEW_TAGS if name == "tagger" else [own[0] for own in NEW_TAGS]
    column = model.columns_.names_[0]
    pd.DataFrame({column: NEW, "labels": y}).to_json(
        path := tmp_path / "new.jsonl", orient="records", lines=True
    )
    found = kl.evaluate(model, path, label="labels", against=model, per_label=True)
    P, Y = model.predict_proba(NEW), model.labels_.encode(y)
    loss = log_loss(Y.ravel(), P.ravel()) * N_LABELS if name == "tagger" else log_loss(Y, P)
    assert found["log_loss"] == pytest.approx(loss, rel=1e-4)
    assert found["brier_score"] == pytest.approx(((P - Y) ** 2).sum(axis=1).mean())
    top = np.take_along_axis(Y, np.argsort(-P, axis=1)[:, :3], axis=1)
    assert found["precision_at_3"] == pytest.approx(top.mean())
    assert found["exact_match"] == model.score(NEW, y)


@pytest.mark.parametrize("name", ["tagger", "sorter"])
@pytest.mark.parametrize("measure", ["micro_f1", "macro_f1", "exact_match"])
def test_rules_decide_alike_on_shortlists_and_on_every_label(name, measure, request):
    model = request.getfixturevalue(name)
    chosen, P = model.predict_matrix(NEW, measure)
    assert np.array_equal(chosen, model.decision_.decide(P, measure))
    chosen, _ = model.predict_matrix(NEW, measure, threshold={"L7": 0.0, "L8": 1.0})
    assert chosen[:, model.labels_.places(["L7"])].all()
    assert not chosen[:, model.labels_.places(["L8"])].any()


def test_a_promised_precision_is_kept(tagger):
    answers = tagger.predict(NEW, min_precision=0.8)
    right = [set(own) == set(true) for own, true in zip(answers, NEW_TAGS, strict=True) if own]
    assert len(right) > 100
    assert np.mean(right) >= 0.8


def test_it_explains_and_finds_neighbours(tagger):
    row = next(n for n, text in enumerate(NEW) if text.count("item") == 2)
    reasons = tagger.explain([NEW[row]], top=1)
    assert len(reasons) and reasons["term"].str.match("item|shelf").all()
    assert tagger.kneighbors(NEW[:5], 1, False, among=NEW[:50]).ravel().tolist() == [0, 1, 2, 3, 4]


def test_it_suggests_the_rows_that_name_no_item(sorter):
    vague = {row for row, text in enumerate(NEW) if "item" not in text}
    assert len(vague) > 2
    assert vague & set(kl.suggest(sorter, NEW, 60))


def test_it_is_saved_whole_and_ignores_the_number_of_jobs(tagger, tmp_path):
    kl.save(fit(TAGS, n_jobs=1), tmp_path / "model.kin")
    loaded = kl.load(tmp_path / "model.kin")
    assert np.array_equal(loaded.predict_proba(NEW), tagger.predict_proba(NEW))
    assert loaded.label_tree_ == tagger.label_tree_
    assert loaded.predict([]) == []


def test_the_command_line_lists_only_the_shortlist(tagger, tmp_path):
    kl.save(tagger, tmp_path / "model.kin")
    pd.DataFrame({tagger.columns_.names_[0]: NEW[:3]}).to_csv(tmp_path / "new.csv", index=False)
    command = ["predict", "model.kin", "new.csv", "--format", "jsonl", "--min-precision", "0.8"]
    run = subprocess.run(
        [sys.executable, "-m", "kinlearn", *command], cwd=tmp_path, capture_output=True, check=True
    )
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert [len(line["scores"]) for line in lines] == [100] * 3
    assert [[next(iter(line["scores"]))] for line in lines] == tagger.predict(NEW[:3], top_k=1)


def test_paths_stop_at_the_level_that_is_sure():
    paths = [f"shelf {int(own[0][1:]) % 16} > {own[0]}" for own in TAGS]
    answers = fit(paths).predict(NEW, min_precision=0.9)
    pairs = [(a, true) for a, true in zip(answers, np.array(paths)[KNOWN], strict=True) if a]
    assert len(pairs) > 400
    assert np.mean([f"{true} > ".startswith(f"{a} > ") for a, true in pairs]) >= 0.9


def test_a_sparse_target_with_many_labels_is_pruned_unasked():
    rng = np.random.default_rng(0)
    kinds = rng.integers(200, size=1000)
    X = sparse.csr_array((np.ones(1000), (np.arange(1000), kinds)))
    Y = sparse.csr_array((np.ones(1000), (np.arange(1000), kinds * 20)), shape=(1000, 4000))
    model = kl.BranchedClassifier(random_state=0).fit(X, Y)
    assert len(model.label_tree_.branch_counts) == 2
    assert (model.predict(X, top_k=1) * Y).sum() > 900
    with pytest.raises(InputError, match="only from text"):
        model.transform(X)
    with pytest.raises(InputError, match="ranks 100 labels"):
        model.predict(X, top_k=101)


@pytest.mark.parametrize(
    ("n_rows", "n_labels", "settings", "pruned"),
    [
        (12_920, 983, {}, True),
        (12_920, 983, {"effort": "best"}, False),
        (12_920, 983, {"structure": "shared"}, False),
        (2200, 1100, {}, False),
        (1_000_000, 159, {}, False),
    ],
)
def test_when_it_prunes(n_rows, n_labels, settings, pruned):
    labels = LabelCodec().fit(np.arange(n_labels))
    assert kl.BranchedClassifier(**settings)._prunes(labels, n_rows) == pruned


def test_a_networks_setting_is_refused():
    with pytest.raises(InputError, match="takes no base"):
        fit(TAGS, base=None)
