"""Picking rows out of features in any form that the estimators take."""

from typing import Any

import pandas as pd
from scipy import sparse


def take_rows(X: Any, rows: Any) -> Any:
    """Return the rows at the given positions, in the form that `X` has."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return sparse.csr_array(X)[rows] if sparse.issparse(X) else X[rows]
