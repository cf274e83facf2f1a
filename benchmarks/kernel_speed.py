"""Each hand-written kernel beside the library code that would replace it, on one core."""

import argparse
import warnings
from functools import cache

import lightgbm
import numpy as np
from harness import best_time, print_table
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from kinlearn.core.lanes import LANES, as_lanes, zero_lanes
from kinlearn.core.parallel import using_cores
from kinlearn.core.products import block_products, lane_blocks
from kinlearn.data import copies
from kinlearn.data.labels import LabelCodec
from kinlearn.features import ranks
from kinlearn.features.tfidf import TextVectorizer
from kinlearn.io.demo_data import generate_corpus
from kinlearn.metric import neighbors, pairs, refine
from kinlearn.multilabel.learners import forest, recipes, trees
from kinlearn.multilabel.learners.svm import fit_svms
from kinlearn.multilabel.pruned import clustering, landmarks, nodes, search
from kinlearn.multilabel.pruned.forest import _pool

RNG = np.random.default_rng(0)
CASES = {}


def case(job, library):
    """Register a function that returns the kernel's work and the library's."""
    return lambda function: CASES.setdefault(function.__name__, (job, library, function))


@cache
def documents():
    corpus = generate_corpus(8000, LANES, 80)
    X = TextVectorizer().fit(corpus.texts).transform(corpus.texts)
    return corpus.texts, X, LabelCodec().fit_encode(corpus.labels)


def normal(*shape):
    return RNG.standard_normal(shape, dtype=np.float32)


def random_sparse(shape, density):
    return sparse.random_array(shape, density=density, rng=RNG, format="csr", dtype=np.float32)


@case("terms and TF-IDF", "`TfidfVectorizer`")
def terms():
    texts = documents()[0][:3000]
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), min_df=2)
    peer = make_union(TfidfVectorizer(ngram_range=(1, 2), min_df=2), pieces)
    return lambda: TextVectorizer().fit(texts).transform(texts), lambda: peer.fit_transform(texts)


@case("32 SVMs, three passes", "`LinearSVC`")
def svms():
    _, X, Y = documents()
    costs, emphasis = np.ones(Y.shape, np.float32), zero_lanes(X.shape[1]) + 1
    wide, peer = X.astype(float), LinearSVC(dual=True, max_iter=3)
    return lambda: fit_svms(X, Y, costs, emphasis, 0, 3), lambda: [peer.fit(wide, y) for y in Y.T]


@case("the features' emphasis", "SciPy and NumPy")
def emphasis():
    _, X, Y = documents()
    weights, recipe = np.ones(len(Y), np.float32), recipes.Recipe(1, 0, 3, 1, False)

    def library():
        has, rates = (X > 0).astype(np.float32), Y.mean(axis=0, dtype=np.float32)
        hits = (has.T @ sparse.csr_array(Y)).toarray()
        odds = (hits / rates + 3) / (((weights @ has)[:, None] - hits) / (1 - rates) + 3)
        return as_lanes(1 + np.log(odds).clip(0) ** 2)

    return lambda: recipes.fit_recipes(X, Y, weights, [recipe], 0, 0), library


@case("sparse rows times weights", "SciPy")
def products():
    X, W = documents()[1], random_sparse((documents()[1].shape[1], 2 * LANES), 0.2)
    table, dense = lane_blocks(W, np.arange(3) * LANES), W.toarray()
    blocks = np.tile([0, 1], (X.shape[0], 1))
    return lambda: block_products(X, table, blocks), lambda: X @ dense


@case("near-copies among texts", "`NearestNeighbors`")
def near_copies():
    X = documents()[1][:4000]
    peer = NearestNeighbors(n_neighbors=4, metric="cosine")
    return lambda: copies._alike_texts(X), lambda: peer.fit(X).kneighbors()


@case("exact neighbours", "`NearestNeighbors`")
def nearest():
    references, queries = normal(10_000, 40).astype(float), normal(2000, 40).astype(float)
    index, peer = neighbors.NeighborIndex(references), NearestNeighbors().fit(references)
    return lambda: index.query(queries, 5), lambda: peer.kneighbors(queries)


@case("the neighbours' vote", "SciPy")
def votes():
    found, weights = RNG.integers(5000, size=(600, 15)), RNG.random((600, 15))
    labels = sparse.csr_array(np.eye(10, dtype=bool)[RNG.integers(10, size=5000)])

    def library():
        shares = (weights / weights.sum(axis=1, keepdims=True)).ravel()
        ballots = sparse.csr_array((shares, found.ravel(), np.arange(601) * 15), (600, 5000))
        return (ballots @ labels).toarray()

    return lambda: neighbors.vote(found, weights, labels), library


@case("MMC's sum over pairs, and its gradient", "`cdist`")
def pair_sums():
    X, ends = normal(1, 8, 3000), np.repeat([1500, 3000], 1500)[None]
    one, other = X[0].T[:1500], X[0].T[1500:]

    def library():
        pulls = 1 / cdist(one, other)
        return pulls @ other, pulls.T @ one, pulls.sum(axis=0), pulls.sum(axis=1)

    return lambda: pairs.ascend(X, ends, np.eye(8, dtype=np.float32)[None], False, 0, 1), library


@case("the neighbour loss", "NumPy")
def neighbor_loss():
    Z, alike = normal(1024, 16), (RNG.random((128, 1024)) < 0.3).view(np.uint8)
    inner, squares, groups = Z[:128] @ Z.T, (Z * Z).sum(axis=1), np.arange(1024, dtype=np.int32)
    others = groups, np.ones(1024, np.float32), *np.zeros((2, 1024), np.float32)

    def library():
        close = (groups[:128, None] != groups) / (1 + squares[:128, None] + squares - 2 * inner)
        picks = np.square(np.square(np.square(close / close.max(axis=1, keepdims=True))))
        picks /= picks.sum(axis=1, keepdims=True)
        chance = (picks * alike).sum(axis=1, keepdims=True)
        slopes = picks * close * (alike - chance) / (chance + 0.1)
        return slopes.sum(axis=0), slopes.sum(axis=1)

    return lambda: refine._weigh_pairs(inner.copy(), squares, alike, *others), library


@case("a curve for each column", "`np.interp`")
def curves():
    X, knots = normal(512, 100).astype(float), np.sort(normal(100, 31)).astype(float)
    return (
        lambda: ranks._interpolate(X, knots, knots, np.empty(X.shape, np.float32)),
        lambda: [np.interp(column, own, own) for column, own in zip(X.T, knots, strict=True)],
    )


@case("boosted trees' leaves", "LightGBM")
def boosted():
    X = normal(5000, 20)
    rows = lightgbm.Dataset(X, X[:, 0] * X[:, 1] + normal(5000))
    peer = lightgbm.train({"verbose": -1, "num_threads": 1}, rows, 300)
    flat = trees.read_trees(peer.model_to_string(), [0])
    return lambda: trees.sum_trees(flat, X, 1), lambda: peer.predict(X, num_threads=1)


@case("random trees' leaves", "`ExtraTreesRegressor`")
def random_trees():
    X = normal(2000, 20)
    Y, new = X[:, :5] + normal(2000, 5) > 0, normal(512, 20)
    flat = forest._grow(X, Y, np.ones(len(X)), 0)
    peer = ExtraTreesRegressor(len(flat["roots"]), max_features="sqrt").fit(X, Y)
    return lambda: forest._leaves(new, flat), lambda: peer.apply(new)


@case("a node's own columns", "`np.unique`")
def compacting():
    X = documents()[1][:1000]
    slots = np.full(X.shape[1], -1, dtype=np.int32)
    return lambda: nodes._compact(X.copy(), slots), lambda: np.unique(X.indices, False, True)


@case("halving a few labels", "SciPy")
def halving():
    P, labels, sides = (
        random_sparse((5000, 300_000), 250 / 300_000),
        np.arange(80),
        np.arange(80) % 2,
    )
    scratch = np.zeros((2, P.shape[1]), np.float32), np.empty(80)

    def library():
        centres = sparse.csr_array(np.eye(2, dtype=np.float32)[:, sides]) @ P[labels]
        return P[labels] @ centres.toarray().T

    return lambda: clustering._lean(labels, sides, P.data, P.indices, P.indptr, *scratch), library


@case("the beam's nodes, of 512", "SciPy")
def beam():
    X, starts = documents()[1][:256], np.arange(513) * 20
    W = random_sparse((X.shape[1], starts[-1]), 0.02)
    kept = np.sort(RNG.random((256, 512)).argsort()[:, :10]).astype(np.int32)
    parts = X.data, X.indices, X.indptr, kept, starts, W.data, W.indices, W.indptr
    return lambda: search._add_sparse(*parts, zero_lanes(kept.size)), lambda: X @ W


@case("pooling the trees' chances", "SciPy")
def pooling():
    labels, chances = RNG.integers(1000, size=(512, 960), dtype=np.int32), abs(normal(512, 960))
    places, starts = np.full(1000, -1, dtype=np.int32), np.arange(513, dtype=np.int32) * 960
    return (
        lambda: _pool(labels.copy(), chances.copy(), places),
        lambda: sparse.csr_array((chances.flatten(), labels.flatten(), starts)).sum_duplicates(),
    )


@case("likeness to landmarks", "SciPy")
def likeness():
    X, L = random_sparse((512, 500), 0.04), random_sparse((500, 1024), 0.1)
    parts = X.data, X.indices, X.indptr, L.data, L.indices, L.indptr
    return (
        lambda: landmarks._multiply(*parts, np.zeros((512, 1024), np.float32)),
        lambda: (X @ L).toarray(),
    )


def main():
    parser, rows = argparse.ArgumentParser(description=__doc__), []
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    warnings.simplefilter("ignore")  # three passes do not converge
    for name in parser.parse_args().only:
        job, library, function = CASES[name]
        with threadpool_limits(1), using_cores(1):
            ours, theirs = (best_time(work, 5) for work in function())
        rows.append([job, library, f"{ours * 1000:.2f} ms", f"{theirs / ours:.1f}"])
    print_table("Kernels", ["job", "library", "kernel", "times faster"], rows)


if __name__ == "__main__":
    main()
