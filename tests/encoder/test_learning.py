import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from distributed import Client
from joblib import parallel_config
from scipy.linalg import sqrtm
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

import kinlearn as kl
from kinlearn.data.folds import Folds
from kinlearn.multilabel.learners import effort, tuning
from kinlearn.multilabel.learners.vectors import VectorModels
from kinlearn.multilabel.rows import TrainingRows


def test_the_encoder_understands_words_that_training_never_used(model, tiny, make_texts):
    assert model.tuned_ is not None
    assert model.score(*make_texts(100, seen=False, most_topics=2, seed=1)) > 0.9
    train, test = make_texts(12), make_texts(100, seen=False, seed=1)
    assert kl.TextClassifier(encoder=tiny, random_state=0).fit(*train).score(*test) > 0.8
    assert kl.TextClassifier(effort="fast", random_state=0).fit(*train).score(*test) < 0.5


def test_texts_of_another_kind_go_to_review(model, make_texts):
    texts = [*make_texts(20, most_topics=2, seed=1)[0], "Quantum chromodynamics explained"]
    unfamiliar = model.decide(model.columns_.read(texts), min_precision=0.5).unfamiliar
    assert unfamiliar[-1]
    assert unfamiliar[:-1].mean() < 0.2


def test_a_row_s_probabilities_do_not_depend_on_its_batch(model, make_texts):
    texts = make_texts(2500, seed=2)[0]
    alone = np.vstack([model.predict_proba([text]) for text in texts[::100]])
    np.testing.assert_allclose(model.predict_proba(texts)[::100], alone, atol=1e-5)


def test_the_model_file_predicts_alike_without_torch_or_the_hub(model, make_texts, tmp_path):
    texts = make_texts(5, seed=2)[0]
    expected = model.predict_proba(texts)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(texts), expected)
    kl.save(model, tmp_path / "model.kin")
    script = f"""
import sys, numpy, kinlearn as kl
numpy.save("found", kl.load("model.kin").predict_proba({texts!r}))
assert not {{"torch", "transformers", "huggingface_hub"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), expected)


def test_cores_and_a_cluster_change_nothing(model, tiny, make_texts):
    texts, labels = make_texts(80, most_topics=2)
    alone = kl.TextClassifier(encoder=tiny, random_state=0, n_jobs=1).fit(texts, labels)
    with Client(processes=False, dashboard_address=None), parallel_config("dask"):
        shared = kl.TextClassifier(encoder=tiny, random_state=0).fit(texts, labels)
    for other in (alone, shared):
        np.testing.assert_allclose(
            other.predict_proba(texts), model.predict_proba(texts), atol=1e-5
        )


@pytest.mark.parametrize("spare", [0, 1e15])
def test_no_held_out_logit_comes_from_layers_that_saw_the_row(tiny, make_texts, monkeypatch, spare):
    learned, scored = {}, []
    run, logits = tuning._Trainer.run, tuning._Trainer.logits

    def note_run(self, model, draws, *rest):
        learned.setdefault(model, set()).update(draws.tolist())
        run(self, model, draws, *rest)

    def note_logits(self, model, rows):
        assert learned[model].isdisjoint(rows.tolist())
        scored.extend(rows)
        return logits(self, model, rows)

    monkeypatch.setattr(tuning._Trainer, "run", note_run)
    monkeypatch.setattr(tuning._Trainer, "logits", note_logits)
    monkeypatch.setitem(effort.BUDGETS, "auto", effort.Budget(1e15, spare, (1, 2)))
    model = kl.TextClassifier(encoder=tiny, random_state=0).fit(*make_texts(50))
    assert len(scored) == (50 if spare else 10)
    assert model.n_held_out_ == 50
    assert set().union(*learned.values()) >= set(range(50))


def test_removing_the_top_word_matters_most(model, make_texts):
    texts, falls = make_texts(15, seen=False, seed=3)[0], []
    for row, label, word, _ in model.explain(texts, top=1).itertuples(index=False):
        words = texts[row].split()
        altered = [" ".join(w for w in words if w != gone) for gone in (word, *set(words) - {word})]
        P = model.predict_proba(altered)[:, model.classes_.tolist().index(label)]
        falls.append(P[1:].min() - P[0])
    assert min(falls) > 0.3


def test_columns_and_words_beyond_the_window_still_count(tiny, make_texts):
    def table(seen, seed):
        (texts, topics), rng = make_texts(150, seen, seed=seed), np.random.default_rng(seed)
        amounts, late = rng.normal(size=150), rng.random(150) < 0.5
        notes = ["today " * 30 + ("urgent" if is_late else "calm") for is_late in late]
        frame = pd.DataFrame({"note": notes, "text": texts, "amount": amounts})
        return frame, pd.DataFrame(
            {"fruit": np.equal(topics, "fruit"), "high": amounts > 0, "late": late}
        )

    model = kl.BranchedClassifier(encoder=tiny, text_columns=["note", "text"], random_state=0)
    X, Y = table(seen=False, seed=1)
    assert (model.fit(*table(seen=True, seed=0)).predict(X) == Y).mean().min() > 0.85
    found = model.explain(X[:12], top=1).groupby("label")["term"].agg(lambda t: t.mode()[0])
    assert (found["high"], found["late"]) == ("amount", "urgent")


def rows_of(Y, vectors=None):
    folds = Folds(np.arange(len(Y)) % 5, np.arange(len(Y)), 5)
    weights = np.linspace(0.5, 1.5, len(Y), dtype=np.float32)
    source = SimpleNamespace(folds=folds)
    return TrainingRows(None, Y, weights, folds.numbers, 0, False, False, source, vectors=vectors)


def test_the_kernel_view_is_a_ridge_regression_that_never_saw_the_fold():
    vectors = normalize(np.random.default_rng(0).normal(size=(100, 8))).astype(np.float32)
    rows, learner = rows_of(vectors[:, :3] > 0.1, vectors), VectorModels(np.zeros((3, 8)))
    views, seen = learner.cross_fit(rows, 0, 1), rows.folds != 2
    rates = np.average(rows.Y[seen], axis=0, weights=rows.weights[seen])
    landmarks = normalize(learner.landmarks_)
    among, kernel = (rbf_kernel(X, landmarks, learner.gamma_) for X in (landmarks, vectors))
    X = (kernel - kernel.mean(axis=0)) @ np.linalg.inv(sqrtm(among + 0.01 * np.eye(len(among))))
    ridge = Ridge(0.05, fit_intercept=False).fit(X[seen], rows.Y[seen] - rates, rows.weights[seen])
    np.testing.assert_allclose(views[0, ~seen], ridge.predict(X[~seen]) + rates, atol=5e-3)


def test_no_training_row_s_vector_is_kept():
    vectors = normalize(np.random.default_rng(0).normal(size=(60, 64))).astype(np.float32)
    vectors = vectors.repeat(3, axis=0)
    learner = VectorModels(np.zeros((3, 64)))
    learner.cross_fit(rows_of(vectors[:, :3] > 0, vectors), 0, 1)
    assert (normalize(learner.landmarks_) @ vectors.T).max() < 0.85


def test_work_and_the_cache_are_bounded_however_much_text_there_is():
    n_rows, n_weights, width = 1_000_000, 3_500_000, 384
    rows, lengths = rows_of(np.ones((n_rows, 1), dtype=bool)), np.full(n_rows, 50)
    assert effort.plan_tuning("auto", rows, lengths, n_weights, width) is None
    plan = effort.plan_tuning("best", rows, lengths, n_weights, width)
    tokens = lengths[plan.rows].sum()
    assert 0 < tokens * width * 2 < 1e9
    assert tokens * plan.epochs * 6 * n_weights < 30e12
    assert np.isin(plan.held_out[0], plan.rows).sum() > 1000


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_layers_tuned_on_cuda_predict_on_the_cpu(tiny, make_texts):
    model = kl.TextClassifier(encoder=tiny, device="cuda", random_state=0).fit(*make_texts(60))
    assert model.tuned_ is not None
    assert model.score(*make_texts(100, seen=False, seed=1)) > 0.9
