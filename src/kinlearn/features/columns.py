"""Arrays, sparse matrices and raw frames of numbers, categories and text as one feature matrix."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.state import Stateful
from kinlearn.features.tfidf import MAX_TERMS, TextVectorizer

MAX_CATEGORIES = 1000  # per column; rarer values are treated like ones never seen
_MAX_DENSE_CATEGORIES = 500


class ColumnEncoder(Stateful):
    """Learns how to treat each column, and applies that treatment to later rows.

    Features come in this order: the numbers, unscaled, with the median in empty cells; a 0/1 flag
    for each number column that had empty cells; one 0/1 feature per category; each text column's
    TF-IDF terms. The matrix is sparse if the input was, or has text or very many categories.

    Parameters
    ----------
    text_columns : list of str, optional
        Columns of free text. By default they are told from categories by their contents.
    max_terms : int, default=300_000
        The largest vocabulary of a text column.

    Attributes
    ----------
    names_ : list of str
        The input columns; "x0", "x1", ... for an array.
    kinds_ : list of {"number", "category", "text"}
    """

    _tag = "columns"
    _saved = ("names_", "named_", "kinds_", "medians_", "flagged_", "categories_", "vectorizers_")

    def __init__(
        self,
        text_columns: Sequence[str] | None = None,
        max_terms: int = MAX_TERMS,
    ) -> None:
        self.text_columns = text_columns
        self.max_terms = max_terms

    def fit(self, X: Any) -> Self:
        """Learn each column's kind, median, categories or vocabulary."""
        self.named_ = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X)
        if isinstance(X, pd.DataFrame):
            _require_cells(X)
            self.names_ = [str(name) for name in X.columns]
        else:
            X = _as_matrix(X)
            self.names_ = [f"x{column}" for column in range(X.shape[1])]
        self.kinds_ = self._choose_kinds(X)
        X = self._arrange(X)
        self.medians_, self.flagged_ = _find_gaps(self._numbers(X))
        self.categories_ = [_common_values(cells) for cells in self._cells(X, "category")]
        self.vectorizers_ = [
            TextVectorizer(self.max_terms).fit(cells) for cells in self._cells(X, "text")
        ]
        return self

    def transform(self, X: Any) -> np.ndarray | sparse.csr_array:
        """Return the feature matrix. A frame's columns are matched by name, in any order."""
        X = self._arrange(X)
        blocks = []
        if "number" in self.kinds_:
            blocks += _fill_gaps(self._numbers(X), self.medians_, self.flagged_)
        dense = sum(map(len, self.categories_)) <= _MAX_DENSE_CATEGORIES
        for cells, known in zip(self._cells(X, "category"), self.categories_, strict=True):
            block = _one_hot(cells, known)
            blocks.append(block.toarray() if dense else block)
        for cells, vectorizer in zip(self._cells(X, "text"), self.vectorizers_, strict=True):
            blocks.append(vectorizer.transform(cells))
        if len(blocks) == 1:
            return blocks[0]
        if any(map(sparse.issparse, blocks)):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack(blocks)

    def fit_transform(self, X: Any) -> np.ndarray | sparse.csr_array:
        """Learn the treatment and return the feature matrix."""
        return self.fit(X).transform(X)

    def texts(self, X: Any) -> list[list[str]]:
        """Return the cells of each text column."""
        return self._cells(self._arrange(X), "text")

    def places(self, kind: str) -> list[int]:
        """Return the positions of the input columns of one kind."""
        return [place for place, found in enumerate(self.kinds_) if found == kind]

    @property
    def n_numbers_(self) -> int:
        """How many leading features are measurements."""
        return self.kinds_.count("number")

    @property
    def sources_(self) -> np.ndarray:
        """For each feature, the position of the input column that it comes from."""
        numbers = np.array(self.places("number"), dtype=int)
        widths = [*map(len, self.categories_), *(len(v.weights_) for v in self.vectorizers_)]
        expanded = np.array(self.places("category") + self.places("text"), dtype=int)
        return np.concatenate([numbers, numbers[self.flagged_], expanded.repeat(widths)])

    @property
    def table_names_(self) -> list[str]:
        """Names of the features that come before the text terms."""
        numbers = [self.names_[place] for place in self.places("number")]
        values = zip(self.places("category"), self.categories_, strict=True)
        return [
            *numbers,
            *(f"{numbers[place]} is empty" for place in self.flagged_),
            *(f"{self.names_[place]}={value}" for place, known in values for value in known),
        ]

    def _choose_kinds(self, X: Any) -> list[str]:
        wanted = [self.text_columns] if isinstance(self.text_columns, str) else self.text_columns
        if absent := [name for name in wanted or () if name not in self.names_]:
            raise InputError(f"There is no text column {quote_some(absent)}.")
        if not isinstance(X, pd.DataFrame):
            return ["number"] * X.shape[1]
        return [
            "text" if name in (wanted or ()) else _infer_kind(name, cells, wanted is None)
            for name, (_, cells) in zip(self.names_, X.items(), strict=True)
        ]

    def _arrange(self, X: Any) -> Any:
        """Return the fitted columns, in the fitted order, as a frame, matrix or list of texts."""
        if isinstance(X, pd.DataFrame):
            if self.named_ and list(X.columns) != self.names_:
                if missing := [name for name in self.names_ if name not in X.columns]:
                    raise InputError(f"The model needs the missing column {quote_some(missing)}.")
                X = X[self.names_]
            _require_cells(X)
        elif self.kinds_ == ["text"]:
            return as_texts(X)
        elif set(self.kinds_) == {"number"}:
            X = _as_matrix(X)
        else:
            X = pd.DataFrame(X)
        if X.shape[1] != len(self.names_):
            raise InputError(
                f"X has {X.shape[1]} features, but kinlearn is expecting {len(self.names_)} "
                "features as input."
            )
        return X

    def _numbers(self, X: Any) -> np.ndarray | sparse.csr_array:
        if not isinstance(X, pd.DataFrame):
            return X
        frame = X.iloc[:, self.places("number")]
        dtypes = set(frame.dtypes)
        if dtypes and all(isinstance(d, pd.SparseDtype) and d.fill_value == 0 for d in dtypes):
            return _as_matrix(frame.sparse.to_coo())
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            numbers = frame.to_numpy(np.float32 if dtypes == {np.dtype("f4")} else np.float64)
        else:
            numbers = np.column_stack([_as_numbers(cells) for _, cells in frame.items()])
        if (infinite := np.isinf(numbers).any(axis=0)).any():
            raise InputError(f"Column {quote_some(frame.columns[infinite])} contains infinity.")
        return np.ascontiguousarray(numbers)

    def _cells(self, X: Any, kind: str) -> list[list[str]]:
        if isinstance(X, list):
            return [X] if kind == "text" else []
        return [as_texts(X.iloc[:, place]) for place in self.places(kind)]


class ReadsColumns:
    """scikit-learn's input attributes, for an estimator that keeps a fitted `columns_`."""

    columns_: ColumnEncoder

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return len(self.columns_.names_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The input columns' names, if the estimator was fitted on a frame."""
        if not self.columns_.named_:
            raise AttributeError("The estimator was fitted without column names.")
        return np.array(self.columns_.names_, dtype=object)


def as_texts(cells: Any) -> list[str]:
    """Return a column as strings: empty for a missing cell, and "1" for 1.0."""
    if isinstance(cells, str | bytes) or getattr(cells, "ndim", 1) != 1:
        raise InputError("Expected a list of texts, one per row; put a single text in a list.")
    cells = cells.tolist() if hasattr(cells, "tolist") else cells
    return [cell if isinstance(cell, str) else _spell(cell) for cell in cells]


def _spell(cell: Any) -> str:
    if not pd.api.types.is_scalar(cell) or isinstance(cell, bytes):
        raise InputError(f"Expected text or a number in each cell; got a {type(cell).__name__}.")
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _infer_kind(name: str, cells: pd.Series, may_be_text: bool) -> str:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    if cells.dtype.kind in "biufmM" or pd.api.types.infer_dtype(cells) in (
        "integer", "floating", "mixed-integer-float", "decimal", "boolean"
    ):  # fmt: skip
        return "number"
    return "text" if may_be_text and looks_like_text(name, cells) else "category"


def looks_like_text(name: str, cells: pd.Series) -> bool:
    """Tell free text from categories: it is called "text", or is long, or varied and wordy."""
    values = [cell for cell in as_texts(cells.iloc[:: 1 + len(cells) // 2000]) if cell]
    if name.strip().lower() == "text" or not values:
        return bool(values)
    varied = len(set(values)) > max(10, len(values) / 5)
    wordy = np.mean([" " in cell or (len(cell) > 5 and not cell.isascii()) for cell in values])
    return bool((varied and wordy > 0.5) or np.mean([len(cell) for cell in values]) > 60)


def _require_cells(frame: pd.DataFrame) -> None:
    if frame.empty:
        raise InputError(f"The table is empty: {frame.shape[0]} rows, {frame.shape[1]} columns.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()]
        raise InputError(f"More than one column is called {quote_some(repeated)}.")


def _as_matrix(X: Any) -> np.ndarray | sparse.csr_array:
    X = check_array(
        X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite="allow-nan"
    )
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _as_numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind in "mM":
        origin = pd.Timestamp(0, tz=cells.dt.tz) if cells.dtype.kind == "M" else pd.Timedelta(0)
        cells = (cells - origin) / pd.Timedelta(days=1)
    try:
        return pd.to_numeric(cells).to_numpy(np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(f"Column {cells.name!r} held numbers in training: {error}.") from None


def _find_gaps(numbers: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's filler, and the columns that have empty cells."""
    if sparse.issparse(numbers):
        return np.zeros(numbers.shape[1]), np.array([], dtype=int)
    sample = numbers[:: 1 + len(numbers) // 20_000]
    medians = pd.DataFrame(sample).median().fillna(0).to_numpy(np.float64)
    return medians, np.flatnonzero(np.isnan(numbers).any(axis=0))


def _fill_gaps(numbers: Any, medians: np.ndarray, flagged: np.ndarray) -> list[Any]:
    if sparse.issparse(numbers):
        gaps = np.isnan(numbers.data)
        flags = np.isnan(numbers[:, flagged].toarray()) if len(flagged) else None
        if gaps.any():
            numbers = numbers.copy()
            numbers.data[gaps] = medians[numbers.indices[gaps]]
    else:
        gaps = np.isnan(numbers)
        flags = gaps[:, flagged] if len(flagged) else None
        if gaps.any():
            numbers = np.where(gaps, medians.astype(numbers.dtype), numbers)
    return [numbers] if flags is None else [numbers, flags.astype(numbers.dtype)]


def _common_values(cells: list[str]) -> list[str]:
    counts = pd.Series(cells).str.strip().value_counts()
    if (counts > 1).any():
        counts = counts[counts > 1]  # a value seen once can only be memorised
    return sorted(counts.index[:MAX_CATEGORIES])


def _one_hot(cells: list[str], known: list[str]) -> sparse.csr_array:
    columns = pd.Index(known).get_indexer([cell.strip() for cell in cells])
    rows = np.flatnonzero(columns >= 0)
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows, columns[rows])), shape=(len(cells), len(known)))
