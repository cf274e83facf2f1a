"""Whatever Python hands to an estimator, as a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from kinlearn.core.errors import InputError, quote_some
from kinlearn.data.table import TEXT, Table, spell, to_column


def is_frame(X: Any) -> bool:
    """Whether `X` has named columns: a pandas, Polars or Arrow frame, or a `Table`."""
    arrow = hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", "..")) == 2
    return isinstance(X, pd.DataFrame | Table) or (arrow and not isinstance(X, pa.ChunkedArray))


def as_table(X: Any) -> Table:
    """Return a frame or a matrix of numbers as a table."""
    if isinstance(X, Table):
        return X
    if not is_frame(X):
        matrix = _as_matrix(X)
        return Table({}, np.arange(matrix.shape[0]), matrix, named=False)
    frame = X if isinstance(X, pd.DataFrame) else pa.table(X)
    if 0 in frame.shape:
        raise InputError(f"The table is empty: {frame.shape[0]} rows, {frame.shape[1]} columns.")
    names = pd.Index(
        frame.columns if frame is X and isinstance(X, pd.DataFrame) else frame.schema.names
    )
    if names.has_duplicates:
        raise InputError(f"More than one column is called {quote_some(names[names.duplicated()])}.")
    return _from_pandas(frame) if isinstance(frame, pd.DataFrame) else from_arrow(frame)


def from_arrow(frame: pa.Table) -> Table:
    """Return an Arrow table, with the fields of a struct named "outer.inner"."""
    while any(map(pa.types.is_struct, frame.schema.types)):
        frame = frame.flatten()
    columns = dict(zip(frame.schema.names, frame.columns, strict=True))
    index = (frame.schema.pandas_metadata or {}).get("index_columns", [])
    return Table(
        {name: _plain(column) for name, column in columns.items()},
        np.arange(len(frame)),
        categories=[name for name in columns if pa.types.is_dictionary(columns[name].type)],
        index=[name for name in index if isinstance(name, str)],
    )


def from_records(records: Sequence[Mapping[str, Any]], lines: np.ndarray) -> Table:
    """Return one JSON object per row as a table, with nested values named "outer.inner"."""
    rows = list(map(_flatten, records))
    names = dict.fromkeys(name for row in rows for name in row)
    cells = {
        name.strip().encode(errors="replace").decode(): to_column([row.get(name) for row in rows])
        for name in names
    }
    return Table(cells, lines, notation="typed")


def as_texts(cells: Any) -> list[str]:
    """Return one column of any library as strings: empty for a missing cell, and "1" for 1.0."""
    if isinstance(cells, str | bytes) or getattr(cells, "ndim", 1) != 1:
        raise InputError("Expected a list of texts, one per row; put a single text in a list.")
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        cells = cells.to_pylist()
    cells = cells.tolist() if hasattr(cells, "tolist") else cells
    if isinstance(cells, list) and set(map(type, cells)) == {str}:
        return cells.copy()
    return [cell if isinstance(cell, str) else _spell_scalar(cell) for cell in cells]


def name_texts(X: Any) -> Any:
    """Return a list of texts as a table with the column "text", and a table as it is."""
    if is_frame(X) or hasattr(X, "schema"):  # typed rows have one too
        return X
    return pd.DataFrame({"text": as_texts(X)}, dtype=object)


def lone_column(X: Any) -> Sequence[str] | None:
    """Return the names of a table's columns, if it has only one."""
    return as_table(X).names if is_frame(X) and X.shape[1] == 1 else None


def row_index(X: Any) -> pd.Index | None:
    """Return the index that answers about `X` should carry, if it has one."""
    return X.index if isinstance(X, pd.DataFrame | pd.Series) else None


def _from_pandas(frame: pd.DataFrame) -> Table:
    names, dtypes = list(map(str, frame.columns)), set(frame.dtypes)
    table = Table({}, np.arange(len(frame)), named=all(isinstance(name, str) for name in frame))
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        table.matrix, table.matrix_names = _as_matrix(frame.sparse.to_coo()), names
    elif all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in dtypes):
        single = dtypes == {np.dtype("f4")}
        table.matrix, table.matrix_names = frame.to_numpy("f4" if single else "f8"), names
    else:
        for name, (_, cells) in zip(names, frame.items(), strict=True):
            if isinstance(cells.dtype, pd.CategoricalDtype):
                table.categories.append(name)
            table.cells[name] = _pandas_column(cells)
            if cells.dtype == object and pd.api.types.infer_dtype(cells).startswith("mixed"):
                table.notation = "typed"
    return table


def _pandas_column(cells: pd.Series) -> pa.Array:
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    try:
        return _plain(pa.array(cells, from_pandas=True))
    except (pa.ArrowException, UnicodeError, OverflowError):  # values of several types
        return to_column(cells.astype(object).where(cells.notna(), None).tolist())


def _plain(column: pa.Array) -> pa.Array:
    """Return a column without a dictionary, and its strings in the one type that tables use."""
    if pa.types.is_dictionary(column.type):
        pieces = getattr(column, "chunks", [column])
        return pa.chunked_array([_plain(piece.dictionary).take(piece.indices) for piece in pieces])
    return (
        column.cast(TEXT) if column.type in (pa.string(), pa.string_view(), pa.null()) else column
    )


def _as_matrix(X: Any) -> np.ndarray | sparse.csr_array:
    from sklearn.utils.validation import check_array

    X = check_array(
        X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite="allow-nan"
    )
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _flatten(record: Mapping[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in record.items() if not isinstance(value, dict)}
    if len(flat) < len(record):
        for key in [key for key in record if key not in flat]:
            flat |= {f"{key}.{name}": value for name, value in _flatten(record[key]).items()}
    return flat


def _spell_scalar(cell: Any) -> str:
    if not pd.api.types.is_scalar(cell) or isinstance(cell, bytes):
        raise InputError(f"Expected text or a number in each cell; got a {type(cell).__name__}.")
    return "" if pd.isna(cell) else spell(cell)


def take_rows(X: Any, rows: Any) -> Any:
    """Return the rows at the given positions, in the form that `X` has."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if hasattr(X, "schema") and hasattr(X, "take"):  # typed rows, or an Arrow table
        return X.take(np.asarray(rows))
    return sparse.csr_array(X)[rows] if sparse.issparse(X) else X[rows]
