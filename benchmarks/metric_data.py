"""The data sets and seeded splits that the metric benchmarks share."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import StratifiedGroupKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier

SMALL = ["balance", "ionosphere", "wine", "breast_cancer", "digits"]
LARGE = ["spambase", "musk", "letter"]
BY_MOLECULE = "musk_by_molecule"
BUNDLED = {"wine", "breast_cancer", "digits"}
# Training rows: the published counts, and Letter's customary first 16,000. Otherwise 75%.
TRAIN_ROWS = {"balance": 465, "ionosphere": 264, "musk": 4948, "letter": 16000}
# Rows per bag, columns per bag and bags, as published.
PUBLISHED_BAGS = {
    "balance": {"max_samples": 50, "max_features": 2, "n_estimators": 100},
    "ionosphere": {"max_samples": 50, "max_features": 6, "n_estimators": 200},
    "musk": {"max_samples": 100, "max_features": 10, "n_estimators": 500},
}


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    groups: np.ndarray | None


def seeds(name):
    return range(10 if name in SMALL else 4 if name == BY_MOLECULE else 3)


def load(data, name):
    """Return the rows, class numbers and molecules (or None) of a data set."""
    if name in BUNDLED:
        return *getattr(datasets, f"load_{name}")(return_X_y=True), None
    table = pd.read_csv(next(Path(data, "tabular").glob(f"{name}.csv*")))
    y = pd.factorize(table.pop("class"), sort=True)[0]
    molecules = table.pop("molecule").to_numpy() if "molecule" in table else None
    return table.to_numpy(float), y, molecules


def split(data, name, seed):
    """Return one seeded split; for Musk by molecule, `seed` numbers one of four folds."""
    X, y, molecules = load(data, name.removesuffix("_by_molecule"))
    rows, groups = np.arange(len(y)), None
    if name == BY_MOLECULE:
        folds = StratifiedGroupKFold(4, shuffle=True, random_state=0).split(X, y, molecules)
        train, test = list(folds)[seed]
        groups = molecules[train]
    elif name == "letter":
        train, test = np.split(rows, [TRAIN_ROWS[name]])
    else:
        size = TRAIN_ROWS.get(name, 0.75)
        train, test = train_test_split(rows, train_size=size, stratify=y, random_state=seed)
    return Split(X[train], y[train], X[test], y[test], groups)


def three_nn_error(metric, part):
    """Score a fitted metric with scikit-learn's classifier, the same judge for every method."""
    knn = KNeighborsClassifier(3).fit(metric.transform(part.X), part.y)
    return 1 - knn.score(metric.transform(part.X_test), part.y_test)


def mean_and_error(values):
    """Format a mean with its standard error."""
    spread = f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.4f}" if len(values) > 1 else ""
    return f"{np.mean(values):.4f}{spread}"
