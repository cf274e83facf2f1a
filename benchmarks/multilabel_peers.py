"""Fit one multi-label peer on a saved split; `multilabel_data.run_peer` calls this.

It runs in the peer's own environment, so it imports nothing of kinlearn's. It saves the test
predictions, and prints the seconds taken to train from raw input, to predict, and per single text.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from harness import best_time

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def tfidf(texts):
    from sklearn.feature_extraction.text import TfidfVectorizer

    if has_spaces(texts):
        return TfidfVectorizer(
            sublinear_tf=True, ngram_range=(1, 2), min_df=2, token_pattern=r"\w+|\S"
        )
    return TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 3), min_df=2, analyzer="char")


def has_spaces(texts):
    return np.mean([text.count(" ") for text in texts[:200]]) > 2


def at_least_one(scores, cut, Y):
    chosen = scores > cut
    if Y.any(axis=1).all():
        chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return chosen


def linear_svm(X, Y, C=1.0, balanced=False):
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    svm = LinearSVC(C=C, class_weight="balanced" if balanced else None, random_state=0)
    model = make_pipeline(tfidf(X), OneVsRestClassifier(svm)).fit(X, Y)
    return lambda rows: at_least_one(model.decision_function(rows), 0, Y)


def one_or_many(learner, features, Y):
    """Fit a scikit-learn model; return a function from features to a 0/1 matrix."""
    from sklearn.multiclass import OneVsRestClassifier

    if (Y.sum(axis=1) == 1).all():
        learner.fit(features, Y.argmax(axis=1))
        return lambda rows: np.eye(Y.shape[1], dtype=bool)[learner.predict(rows)]
    seen, each = Y.any(axis=0), OneVsRestClassifier(learner)
    each.fit(features, Y[:, seen])

    def predict(rows):
        scores = np.full((rows.shape[0], Y.shape[1]), -np.inf)
        scores[:, seen] = each.decision_function(rows)
        return at_least_one(scores, 0, Y)

    return predict


def character_svm(X, Y, C=1.0):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union
    from sklearn.svm import LinearSVC

    terms = make_union(
        TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, ngram_range=(2, 5), analyzer="char_wb"),
    )
    predict = one_or_many(LinearSVC(C=C, random_state=0), terms.fit_transform(X), Y)
    return lambda rows: predict(terms.transform(rows))


def encoder_regression(X, Y, C=30.0):
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    encoder = SentenceTransformer(ENGLISH if has_spaces(X) else MULTILINGUAL)
    vectors = encoder.encode(X, normalize_embeddings=True)
    predict = one_or_many(LogisticRegression(C=C, max_iter=1000), vectors, Y)
    return lambda rows: predict(encoder.encode(rows, normalize_embeddings=True))


def setfit(X, Y, max_steps=-1):
    import tempfile

    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    exclusive, seen = (Y.sum(axis=1) == 1).all(), Y.any(axis=0)
    strategy = {} if exclusive else {"multi_target_strategy": "one-vs-rest"}
    model = SetFitModel.from_pretrained(ENGLISH if has_spaces(X) else MULTILINGUAL, **strategy)
    rows = Dataset.from_dict({"text": X, "label": Y.argmax(axis=1) if exclusive else Y[:, seen]})
    with tempfile.TemporaryDirectory() as folder:
        settings = {"num_iterations": 20, "max_steps": max_steps, "save_strategy": "no"}
        arguments = TrainingArguments(folder, report_to="none", **settings)
        Trainer(model=model, args=arguments, train_dataset=rows).train()

    def predict(texts):
        scores = np.zeros((len(texts), Y.shape[1]))
        scores[:, seen] = model.predict_proba(texts, as_numpy=True)
        return at_least_one(scores, 1 if exclusive else 0.5, Y)

    return predict


def fine_tuned(X, Y, epochs=20, max_steps=3000):
    """Every layer and a linear head on the mean token vector, by AdamW with a linear decay."""
    import torch
    from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

    torch.manual_seed(0)
    name, exclusive = ENGLISH if has_spaces(X) else MULTILINGUAL, (Y.sum(axis=1) == 1).all()
    tokenizer, body = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    head = torch.nn.Linear(body.config.hidden_size, Y.shape[1])

    def logits(texts):
        batch = tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
        mask = batch["attention_mask"][..., None]
        return head((body(**batch)[0] * mask).sum(dim=1) / mask.sum(dim=1))

    groups = [{"params": body.parameters(), "lr": 1e-4}, {"params": head.parameters(), "lr": 1e-2}]
    steps = [rows for _ in range(epochs) for rows in torch.randperm(len(X)).split(32)][:max_steps]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(steps) // 10, len(steps))
    loss = torch.nn.CrossEntropyLoss() if exclusive else torch.nn.BCEWithLogitsLoss()
    body.train()
    for rows in steps:
        loss(logits([X[row] for row in rows]), torch.tensor(Y[rows.numpy()]).float()).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    body.eval()

    @torch.no_grad()
    def predict(texts):
        scores = torch.cat([logits(texts[at : at + 32]) for at in range(0, len(texts), 32)])
        return at_least_one(scores.numpy(), np.inf if exclusive else 0, Y)

    return predict


def libmultilabel(X, Y, mode):
    from libmultilabel import linear
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer() if has_spaces(X) else tfidf(X)  # its own default, if usable
    features = vectorizer.fit_transform(X)
    model = getattr(linear, mode)(sparse.csr_matrix(Y.astype(float)), features, verbose=False)
    return lambda rows: at_least_one(model.predict_values(vectorizer.transform(rows)), 0, Y)


def fasttext(X, Y):
    import tempfile

    import fasttext

    spaced = has_spaces(X)

    def line(text):
        return " ".join(text.lower().split() if spaced else "".join(text.split()))

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for text, row in zip(X, Y, strict=True):
            print(*(f"__label__{j}" for j in np.flatnonzero(row)), line(text), file=file)
        file.flush()
        settings = {"loss": "ova", "epoch": 25, "lr": 0.5, "wordNgrams": 2, "bucket": 200_000}
        model = fasttext.train_supervised(file.name, verbose=0, thread=2, **settings)

    def predict(rows):
        scores = np.zeros((len(rows), Y.shape[1]))
        for row, names, chances in zip(
            scores, *model.predict(list(map(line, rows)), k=5), strict=True
        ):
            row[[int(name.removeprefix("__label__")) for name in names]] = chances
        return at_least_one(scores, 0.5, Y)

    return predict


def extra_trees(X, Y):
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(300, n_jobs=-1, random_state=0).fit(X, Y).predict


def boomer(X, Y):
    from mlrl.boosting import BoomerClassifier

    return BoomerClassifier().fit(X, Y).predict


if __name__ == "__main__":
    folder, peer, settings = Path(sys.argv[1]), globals()[sys.argv[2]], json.loads(sys.argv[3])
    timed = settings.pop("timed", True)
    X, Y, X_test = json.loads((folder / "split.json").read_text())
    if not isinstance(X[0], str):
        X, X_test = np.array(X), np.array(X_test)
    start = time.perf_counter()
    predict = peer(X, np.array(Y), **settings)
    seconds = {"train": time.perf_counter() - start}
    np.save(folder / "predicted.npy", predict(X_test))
    if timed and isinstance(X, list):
        seconds["batch"] = best_time(lambda: predict(X_test))
        seconds["one"] = best_time(lambda: [predict([text]) for text in X_test[:50]]) / 50
    print(json.dumps(seconds))
