"""Beside a text, the columns that explain none of its held-out mistakes."""

import numpy as np
import pandas as pd
from scipy import sparse

from kinlearn.data.frames import take_rows
from kinlearn.data.schema import Rows, drop_columns
from kinlearn.features.columns import ColumnEncoder
from kinlearn.io.dataset import Dataset
from kinlearn.multilabel.classifier import BranchedClassifier

_FEWEST_ROWS, _MOST_ROWS = 50, 4000
_MOST_COLUMNS, _MOST_LABELS = 50, 100
_SHUFFLES = 200


def idle_columns(data: Dataset, rows: Rows) -> list[str]:
    """Return the columns that add nothing to a quick model of the words, alone or together."""
    schema = rows.schema
    others = [name for name in schema.names if name not in schema.of_kind("text")]
    doubted = [name for name in others if name not in data.chosen]
    if others == schema.names or not 0 < len(doubted) <= _MOST_COLUMNS or len(rows) < _FEWEST_ROWS:
        return []
    rng = np.random.default_rng(0)
    sample = pd.util.hash_pandas_object(data.X, index=False).to_numpy().argsort(kind="stable")
    sample = sample[:_MOST_ROWS]  # by content, so that the order of the rows plays no part
    rows, y = rows.take(sample), take_rows(data.y, sample)
    words = BranchedClassifier(effort="fast", random_state=0).fit(drop_columns(rows, others), y)
    held, _, P = words.held_out_
    misses = (words.labels_.encode(y)[held] - P)[:, np.argsort(-words.support_)[:_MOST_LABELS]]
    misses = (misses - misses.mean(axis=0)) / (misses.std(axis=0) + 0.02)

    columns = ColumnEncoder()
    features = columns.fit_transform(drop_columns(rows, set(schema.names) - set(doubted)))[held]
    owners = np.array(columns.names_)[columns.sources_]
    idle = [name for name in doubted if not _explains(features[:, owners == name], misses, rng)]
    if not idle or len(doubted) == 1:
        return idle
    kept = features[:, ~np.isin(owners, idle)]
    gains = _errors_left(kept, misses) - _errors_left(features, misses)
    return [] if gains.sum() > 3 * np.linalg.norm(gains) else idle


def _explains(features: np.ndarray, misses: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether misses differ between a column's values, or its quartiles, more than by chance."""
    if sparse.issparse(features) or np.isin(features, (0, 1)).all():
        bins = sparse.csr_array(features, dtype=float)
    else:
        cuts = np.quantile(features, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
        bins = sparse.csr_array((features[:, None] > cuts).reshape(len(misses), -1), dtype=float)
    sizes = bins.sum(axis=0)
    scales = (sizes * (1 - sizes / len(misses))).clip(1)[:, None]

    def strength(order: np.ndarray) -> tuple[float, float]:
        squares = (bins.T @ misses[order]) ** 2 / scales
        return squares.sum(), squares.max()  # many labels a little, or one a lot

    chance = np.max([strength(rng.permutation(len(misses))) for _ in range(_SHUFFLES)], axis=0)
    return bool((strength(np.arange(len(misses))) > chance).any())


def _errors_left(features: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """Return each row's squared misses, less what trees that did not see the row foresee."""
    from sklearn.ensemble import RandomForestRegressor

    if features.shape[1]:
        trees = RandomForestRegressor(
            30, min_samples_leaf=10, max_samples=0.5, oob_score=True, random_state=0
        )
        misses = misses - trees.fit(features, misses.squeeze()).oob_prediction_.reshape(
            misses.shape
        )
    return (misses**2).sum(axis=1)
