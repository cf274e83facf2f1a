"""Similar rows of text: matching Abt's products to Buy's, and MAP@R on BANKING77."""

import numpy as np
import pandas as pd
from harness import options, print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

import kinlearn as kl


def matching(data, settings):
    """Train on the titles of half the products; match each other title in the other catalogue."""
    shops = [pd.read_csv(data / "matching" / f"{name}.csv.gz") for name in ("abt", "buy")]
    found = []
    for seed in range(3):
        ids = np.random.default_rng(seed).permutation(shops[0].unique_id.unique())
        known = [shop.unique_id.isin(ids[: len(ids) // 2]) for shop in shops]
        train = pd.concat([shop[rows] for shop, rows in zip(shops, known, strict=True)])
        abt, buy = (shop[~rows] for shop, rows in zip(shops, known, strict=True))
        model = kl.TextClassifier(random_state=seed, **settings)
        model.fit(train.title.tolist(), train.unique_id)
        plain = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
        plain.fit([*abt.title, *buy.title])
        for asked, among in ((abt, buy), (buy, abt)):
            ours = model.kneighbors(asked.title.tolist(), 1, among=among.title.tolist())[1][:, 0]
            theirs = (plain.transform(asked.title) @ plain.transform(among.title).T).argmax(axis=1)
            ids = among.unique_id.to_numpy()
            found.append([(ids[np.ravel(f)] == asked.unique_id).mean() for f in (ours, theirs)])
    means = np.reshape(found, (3, 2, 2)).mean(axis=0)
    names = "Abt in Buy", "Buy in Abt"
    rows = [[name, *(f"{x:.3f}" for x in row)] for name, row in zip(names, means, strict=True)]
    print_table("First match right", ["search", "kinlearn", "character TF-IDF"], rows)


def map_at_r(Z, labels):
    """Mean average precision over each row's R nearest, R being the other rows of its class."""
    y = pd.factorize(labels)[0]
    R = np.bincount(y)[y] - 1
    found, ranks = NearestNeighbors().fit(Z).kneighbors(None, R.max())[1], np.arange(R.max()) + 1
    hits = (y[found] == y[:, None]) & (ranks <= R[:, None])
    return ((hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / R).mean()


def intents(data, settings):
    train, test = (
        pd.read_json(data / "text" / f"banking77-{part}.jsonl.gz", lines=True)
        for part in ("train", "test")
    )
    new, rows = np.random.default_rng(1).permutation(np.unique(train.label))[:17], []
    for name, seen, asked in (
        ("all 77", train, test),
        ("17 left out of training", train[~train.label.isin(new)], test[test.label.isin(new)]),
    ):
        model = kl.TextClassifier(random_state=0, **settings).fit(seen.text.tolist(), seen.label)
        texts = asked.text.tolist()
        spaces = model.transform(texts), model.encoder_.vectors(texts)
        rows.append([name, *(f"{map_at_r(Z, asked.label):.3f}" for Z in spaces)])
    print_table("MAP@R on BANKING77's test rows", ["intents", "kinlearn", "encoder alone"], rows)


def main():
    parser, parts = options(__doc__), {part.__name__: part for part in (matching, intents)}
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    for name in given.only:
        parts[name](given.data, {"n_jobs": given.jobs})


if __name__ == "__main__":
    main()
