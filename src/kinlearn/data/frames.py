"""Whatever Python hands to an estimator, as a table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from kinlearn.features.columns import as_texts


def name_texts(X: Any) -> Any:
    """Return a list of texts as a table with the column "text", and a table as it is."""
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame({"text": as_texts(X)}, dtype=object)


def lone_column(X: Any) -> Sequence[str] | None:
    """Return the names of a table's columns, if it has only one."""
    return [str(X.columns[0])] if X.shape[1] == 1 else None
