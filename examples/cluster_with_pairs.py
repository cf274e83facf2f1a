"""Cluster with side information, the purpose MMC was made for.

Someone says of a few pairs of wines whether they come from one grower. MMC turns that into a
distance, and k-means under it is scored against plain k-means on the wines in no pair.
"""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import kinlearn as kl

X, grower = load_wine(return_X_y=True)
rng = np.random.default_rng(0)
# Real tables also hold columns that have nothing to do with the question: here, ten generated
# ones that follow some other grouping of the wines.
other = rng.integers(3, size=len(X))
X = np.hstack([X, 4 * rng.standard_normal((3, 10))[other] + rng.standard_normal((len(X), 10))])

judged, unseen = np.split(rng.permutation(len(X)), [90])
pairs = rng.permutation(judged[np.column_stack(np.triu_indices(len(judged), 1))])[:300]
same = grower[pairs[:, 0]] == grower[pairs[:, 1]]
metric = kl.MMC().fit_pairs(X, similar=pairs[same], dissimilar=pairs[~same])
weights = kl.MMC(diagonal=True).fit_pairs(X, similar=pairs[same], dissimilar=pairs[~same])

print("Adjusted Rand index against the growers (1 is perfect)")
for name, rows in {
    "k-means, raw columns": X,
    "k-means, standardised": scale(X),
    "k-means after diagonal MMC": weights.transform(X),
    "k-means after MMC": metric.transform(X),
}.items():
    clusters = KMeans(3, n_init=10, random_state=0).fit_predict(rows)
    print(f"  {name:<28}{adjusted_rand_score(grower[unseen], clusters[unseen]):.2f}")
