"""The multi-label peers, and the settings that each may choose among.

``multilabel_peers.py TASK PEER FOLDER SETTING`` runs in the peer's own environment, so this file
imports nothing of kinlearn's. `multilabel_data` calls it.
"""

import json
import string
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import best_time
from peer_tuning import MEASURES, decide, tune

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

NEVER = -1e9  # the score of a label that no training row had


class Fitted(NamedTuple):
    score: Callable  # from raw rows to rows x labels scores
    answer: Callable | None = None  # the peer's own quickest way from raw rows to labels


def tfidf(texts, longest=2):
    """Words and punctuation marks, up to `longest` in a row; without spaces, one more character."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    shared = {"sublinear_tf": True, "min_df": 2}
    if has_spaces(texts):
        return TfidfVectorizer(ngram_range=(1, longest), token_pattern=r"\w+|\S", **shared)
    return TfidfVectorizer(ngram_range=(1, longest + 1), analyzer="char", **shared)


def has_spaces(texts):
    return np.mean([text.count(" ") for text in texts[:200]]) > 2


def linear(learner, encode, features, Y):
    """Fit a scikit-learn linear model, and score all labels by one matrix product."""
    from sklearn.multiclass import OneVsRestClassifier

    seen = Y.any(axis=0)
    if (Y.sum(axis=1) == 1).all():
        fitted = [learner.fit(features, Y.argmax(axis=1))]
    else:
        n_jobs = -1 if len(Y) > 2000 else 1
        fitted = OneVsRestClassifier(learner, n_jobs=n_jobs).fit(features, Y[:, seen]).estimators_
    weights, intercepts = np.zeros((features.shape[1], len(seen))), np.full(len(seen), NEVER)
    weights[:, seen] = np.vstack([one.coef_ for one in fitted]).T
    intercepts[seen] = np.concatenate([one.intercept_ for one in fitted])
    return Fitted(lambda rows: encode(rows) @ weights + intercepts)


def linear_svm(X, Y, C, balanced):
    from sklearn.svm import LinearSVC

    svm, terms = LinearSVC(C=C, class_weight="balanced" if balanced else None), tfidf(X)
    return linear(svm.set_params(random_state=0), terms.transform, terms.fit_transform(X), Y)


def character_svm(X, Y, C):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union
    from sklearn.svm import LinearSVC

    terms = make_union(
        TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, ngram_range=(2, 5), analyzer="char_wb"),
    )
    return linear(LinearSVC(C=C, random_state=0), terms.transform, terms.fit_transform(X), Y)


@cache
def remembering_encoder(name):
    """Trying settings needs each text's vector only once."""
    from sentence_transformers import SentenceTransformer

    encoder, known = SentenceTransformer(name), {}

    def encode(texts):
        new = list({*texts} - known.keys())
        known.update(zip(new, encoder.encode(new, normalize_embeddings=True), strict=True))
        return np.array([known[text] for text in texts])

    return encode


def encoder_regression(X, Y, C):
    from sklearn.linear_model import LogisticRegression

    encode = remembering_encoder(ENGLISH if has_spaces(X) else MULTILINGUAL)
    return linear(LogisticRegression(C=C, max_iter=1000), encode, encode(X), Y)


def setfit(X, Y, max_steps=-1):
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

    def score(texts):
        scores = np.zeros((len(texts), Y.shape[1]))
        scores[:, seen] = model.predict_proba(texts, as_numpy=True)
        return scores

    return Fitted(score)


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
    def score(texts):
        return torch.cat([logits(texts[at : at + 32]) for at in range(0, len(texts), 32)]).numpy()

    return Fitted(score)


def libmultilabel(X, Y, mode, longest, C=1, positive=1):
    from libmultilabel import linear
    from scipy import sparse

    terms, labels = tfidf(X, longest), sparse.csr_matrix(Y.astype(float))
    options = f"-B 1 -c {C}" + f" -w1 {positive}" * (positive != 1)  # it has no bias unless asked
    train = getattr(linear, f"train_{mode}")
    model = train(labels, terms.fit_transform(X), options=options, verbose=False)
    return Fitted(lambda rows: model.predict_values(terms.transform(rows)))


def fasttext(X, Y, **settings):
    import fasttext

    spaced = has_spaces(X)

    def line(text):
        if not spaced:
            return " ".join(text.replace("\n", " "))
        text = text.lower().replace("\n", " ")
        for mark in string.punctuation:  # several times as fast as a regular expression
            text = text.replace(mark, f" {mark} ") if mark in text else text
        return text

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for text, row in zip(X, Y, strict=True):
            print(*(f"__label__{j}" for j in np.flatnonzero(row)), line(text), file=file)
        file.flush()
        # With under ten threads it leaves part of its weights uninitialised, and may meet NaN.
        settings |= {"loss": "ova", "bucket": 200_000, "thread": 12, "verbose": 0}
        model = fasttext.train_supervised(file.name, **settings)

    def answer(rows, threshold=0.5):
        return model.predict(list(map(line, rows)), k=-1, threshold=threshold)

    def score(rows):
        scores = np.zeros((len(rows), Y.shape[1]))
        for row, names, chances in zip(scores, *answer(rows, 0), strict=True):
            row[[int(name.removeprefix("__label__")) for name in names]] = chances
        return scores

    return Fitted(score, answer)


def extra_trees(X, Y, **settings):
    from sklearn.ensemble import ExtraTreesRegressor

    trees = ExtraTreesRegressor(300, n_jobs=-1, random_state=0, **settings)
    return Fitted(trees.fit(X, Y).predict)


def boomer(X, Y):
    from mlrl.boosting import BoomerClassifier

    model = BoomerClassifier().fit(X, Y.astype(np.uint8))
    return Fitted(lambda rows: model.predict(rows, predict_scores=True))


def grid(**choices):
    return [dict(zip(choices, own, strict=True)) for own in product(*choices.values())]


SETTINGS = {
    linear_svm: grid(C=[0.1, 0.3, 1, 3], balanced=[False, True]),
    character_svm: grid(C=[0.3, 1, 3]),
    encoder_regression: grid(C=[3, 10, 30, 100, 300]),
    libmultilabel: [
        *grid(mode=["1vsrest"], longest=[1, 2], C=[0.25, 1, 4], positive=[1, 4]),
        *grid(mode=["thresholding", "cost_sensitive"], longest=[1]),
    ],
    fasttext: [
        *grid(epoch=[5, 15], lr=[0.2], wordNgrams=[1, 2]),
        *grid(epoch=[25, 75], lr=[0.8], wordNgrams=[1, 3]),
    ],
    extra_trees: grid(max_features=["sqrt", 0.2], min_samples_leaf=[1, 3]),
}
SLOW = (setfit, fine_tuned, boomer)  # these keep their authors' settings, and tune only cut-offs


def answer_task(peer, X, Y, X_test, setting):
    """Tune, refit on all rows, and answer under each measure's setting and cut-off."""
    settings = [setting] if setting else SETTINGS.get(peer, [{}])
    chosen = tune(peer, settings, X, Y, peer not in SLOW)
    scores = cache(lambda own: peer(X, Y, **json.loads(own)).score(X_test))
    answers = [decide(scores(json.dumps(chosen[m][0])), chosen[m][1], Y) for m in MEASURES]
    return {
        "labels": [np.argwhere(own).tolist() for own in answers],
        "chosen": chosen["micro_f1"][0],
    }


def train_task(peer, X, Y, X_test, setting):
    """One fit, for the caller to time as a whole process."""
    peer(X, Y, **setting)


def predict_task(peer, X, Y, X_test, setting):
    """The seconds from raw rows to labels: for all test rows, and for one."""
    fitted = peer(X, Y, **setting)
    answer = fitted.answer or (lambda rows: (fitted.score(rows) > 0).nonzero())
    one = best_time(lambda: [answer([text]) for text in X_test[:50]]) / 50
    return best_time(lambda: answer(X_test), 10), one


if __name__ == "__main__":
    task, peer, folder, setting = sys.argv[1:]
    X, X_test = json.loads(Path(folder, "rows.json").read_text())
    if not isinstance(X[0], str):
        X, X_test = np.array(X), np.array(X_test)
    arguments = globals()[peer], X, np.load(Path(folder, "Y.npy")), X_test, json.loads(setting)
    print(json.dumps(globals()[f"{task}_task"](*arguments)))
