"""The data sets and seeded splits that the metric benchmarks share."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import GroupShuffleSplit, train_test_split
from sklearn.neighbors import KNeighborsClassifier

SMALL = ["balance", "ionosphere", "wine", "breast_cancer", "digits"]
LARGE = ["spambase", "musk", "letter"]
BUNDLED = {"wine", "breast_cancer", "digits"}
# Training rows: the published counts, and Letter's customary first 16,000. Otherwise 75%.
TRAIN_ROWS = {"balance": 465, "ionosphere": 264, "musk": 4948, "letter": 16000}
# Rows per bag, columns per bag and bags, as published.
PUBLISHED_BAGS = {
    "balance": {"max_samples": 50, "max_features": 2, "n_estimators": 100},
    "ionosphere": {"max_samples": 50, "max_features": 6, "n_estimators": 200},
    "musk": {"max_samples": 100, "max_features": 10, "n_estimators": 500},
}


def seeds(name):
    return range(10 if name in SMALL else 3)


def load(data, name):
    """Return the rows, class numbers and molecules (or None) of a data set."""
    if name in BUNDLED:
        return *getattr(datasets, f"load_{name}")(return_X_y=True), None
    table = pd.read_csv(next(Path(data, "tabular").glob(f"{name}.csv*")))
    y = pd.factorize(table.pop("class"), sort=True)[0]
    molecules = table.pop("molecule").to_numpy() if "molecule" in table else None
    return table.to_numpy(float), y, molecules


def split(data, name, seed, by_molecule=False):
    """Return X_train, y_train, X_test, y_test and the training rows' groups."""
    X, y, molecules = load(data, name)
    rows = np.arange(len(y))
    if by_molecule:
        train, test = next(GroupShuffleSplit(test_size=0.25, random_state=seed).split(X, y, molecules))
    elif name == "letter":
        train, test = np.split(rows, [TRAIN_ROWS[name]])
    else:
        size = TRAIN_ROWS.get(name, 0.75)
        train, test = train_test_split(rows, train_size=size, stratify=y, random_state=seed)
    return X[train], y[train], X[test], y[test], molecules[train] if by_molecule else None


def three_nn_error(metric, X_train, y_train, X_test, y_test):
    """Score a fitted metric with scikit-learn's classifier, the same judge for every method."""
    knn = KNeighborsClassifier(3).fit(metric.transform(X_train), y_train)
    return 1 - knn.score(metric.transform(X_test), y_test)
