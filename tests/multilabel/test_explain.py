import numpy as np
import pandas as pd

import kinlearn as kl


def test_removing_the_top_terms_lowers_the_score_more_than_random_ones(corpus, model):
    texts, rng, falls = corpus.texts[2000:2030], np.random.default_rng(0), []
    for (row, label), terms in model.explain(texts, top=3).groupby(["row", "label"]):
        words = texts[row].split()
        removals = [[], terms["term"].tolist(), rng.choice(words, 3)]
        altered = [" ".join(word for word in words if word not in gone) for gone in removals]
        P = model.predict_proba(altered)[:, model.classes_.tolist().index(label)]
        falls.append(P[0] - P[1:])
    top, random = np.mean(falls, axis=0)
    assert top > random + 0.4


def test_passages_are_stretches_of_the_original_japanese_text():
    subjects, endings = (
        ["売上高", "営業利益", "エネルギー"],
        ["は増えた", "が減った", "について", "のこと"],
    )
    texts = [
        f"{start}{s}{end}。" for s in subjects for end in endings for start in ("", "その", "なお")
    ]
    model = kl.TextClassifier(random_state=0).fit(
        texts, np.repeat(["sales", "profit", "energy"], 12)
    )
    text = "㈱ではｴﾈﾙｷﾞｰが減った。"
    best = model.passages([text]).nlargest(1, "contribution").iloc[0]
    assert (best["label"], best["passage"]) == ("energy", "ｴﾈﾙｷﾞｰ")
    assert text[best["start"] : best["stop"]] == best["passage"]
    assert "売上高" in model.top_terms_[2]


def test_rows_keep_the_names_that_a_frame_gave_them(corpus, model):
    frame = pd.DataFrame({"text": corpus.texts[2000:2003]}, index=["c", "a", "b"])
    for found in (model.explain(frame), model.passages(frame)):
        assert found["row"].unique().tolist() == ["c", "a", "b"]


def test_the_deciding_column_comes_first():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    frame["kind"] = rng.choice(["x", "y", "z"], 300)
    Y = pd.DataFrame({"high": frame["b"] > 0.7, "is x": frame["kind"] == "x"})
    found = kl.BranchedClassifier(random_state=0).fit(frame, Y).explain(frame[:40], top=1)
    assert set(zip(found["label"], found["term"], strict=True)) == {
        ("high", "b"),
        ("is x", "kind=x"),
    }
