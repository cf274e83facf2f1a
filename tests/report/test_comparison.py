import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.svm import LinearSVC

import kinlearn as kl
from kinlearn.jobs.baselines import BASELINES
from kinlearn.report import compare


def test_the_svm_is_scikit_learns_usual_pipeline(news):
    texts, labels = news.training
    labels = [[], *labels[1:]]
    line = compare({}, texts, labels, test=(news.X, news.y)).loc["linear SVM"]
    binarizer = MultiLabelBinarizer().fit(labels)
    words = TfidfVectorizer(sublinear_tf=True)
    svm = make_pipeline(words, OneVsRestClassifier(LinearSVC(random_state=0)))
    predicted = svm.fit(texts, binarizer.transform(labels)).predict(news.X)
    true = binarizer.transform(news.y)
    assert line.micro_f1 == pytest.approx(f1_score(true, predicted, average="micro"))
    assert line.exact_match == pytest.approx(right := accuracy_score(true, predicted))
    assert line.exact_match_sd == pytest.approx(np.sqrt(right * (1 - right) / len(true)), rel=0.3)


def test_scores_match_direct_fits():
    X, y = load_wine(return_X_y=True)
    model, test = kl.MetricKNN(kl.MMC(), 3), (X[1::2], y[1::2])
    results = compare({"ours": model}, X[::2], y[::2], test=test)
    knn = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(X[::2], y[::2])
    assert results.index.tolist() == ["ours", *BASELINES]
    assert results.accuracy["ours"] == model.fit(X[::2], y[::2]).score(*test)
    assert results.accuracy["Euclidean k-NN"] == knn.score(*test)


def test_methods_share_splits_that_keep_groups_whole():
    calls = []

    class Recorder(kl.MetricKNN):
        def fit(self, X, y, groups):
            assert (groups == X[:, 0] // 5).all()
            self.seen = set(groups)
            return super().fit(X, y, groups)

        def predict_proba(self, X):
            assert not self.seen & set(X.numbers[:, 0] // 5)
            calls.append(X.numbers[:, 0].tolist())
            return np.full((len(X), 2), 0.5)

    rows = np.arange(60)
    models = {"one": Recorder(kl.MMC()), "two": Recorder(kl.MMC())}
    compare(models, rows[:, None], rows % 2, groups=rows // 5, n_folds=3, baselines=[])
    assert calls[:3] == calls[3:]
    assert sorted(np.concatenate(calls[:3])) == rows.tolist()


def test_baselines_read_japanese_beside_a_table():
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    filler = ["".join(rng.choice(list("あいうえおかきくけこ"), 12)) for _ in y]
    texts = [f"{start}{['増収', '減益'][kind]}です" for start, kind in zip(filler, y, strict=True)]
    X = pd.DataFrame({"text": texts, "site": "a", "size": np.r_[np.nan, np.ones(79)]})
    assert compare({}, X, y, n_folds=2).accuracy["linear SVM"] == 1


@pytest.mark.parametrize("others", [0, 2])
def test_a_single_label_and_constant_labels_can_be_compared(others):
    X = np.random.default_rng(0).normal(size=(60, 1))
    Y = pd.DataFrame(np.c_[X > 0, np.ones(60), np.zeros(60)][:, : 1 + others])
    models = {"ours": kl.MetricKNN(kl.MMC())}
    assert (compare(models, sparse.coo_array(X), Y, n_folds=2).exact_match > 0.8).all()


def test_unusable_comparisons_are_refused():
    X = np.eye(6)
    with pytest.raises(kl.InputError, match="two classes"):
        compare({}, X, ["a"] * 6)
    with pytest.raises(kl.InputError, match="more than 1 group"):
        compare({}, X, [0, 1] * 3, groups=[7] * 6)
    with pytest.raises(kl.InputError, match="6 rows"):
        compare({}, X, [0, 1])
    with pytest.raises(kl.InputError, match="6 rows"):
        compare({}, X, [0, 1] * 3, test=(X, [0, 1]))
