"""Formats that hold a matrix: LIBSVM and NumPy's arrays."""

import io
import re
from collections.abc import Collection, Iterator

import numpy as np
from scipy import sparse

from kinlearn.core.errors import quote_some
from kinlearn.core.parallel import row_chunks
from kinlearn.data.table import LABEL_NAMES, Table, name_key, to_column
from kinlearn.io.chunks import CHUNK_ROWS, batches
from kinlearn.io.source import Source

MAX_LIBSVM_INDEX = 10_000_000


def read_libsvm(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read ``label,label index:value ...`` lines. Column n of the matrix holds index n."""
    numbered = (
        (source.line, re.sub(r", +", ",", text))
        for text in source.lines()
        if text.partition("#")[0].strip()
        and not (source.line == 1 and re.fullmatch(r"\d+ \d+ \d+\s*", text))
    )
    for lines, texts in batches(source, numbered):
        if (table := _libsvm_table(texts, lines)) is None:
            bad = next(
                n for n, text in enumerate(texts) if _libsvm_table([text], lines[:1]) is None
            )
            raise source.error(
                "expected numbered labels, then index:value pairs with rising indices up to "
                f"{MAX_LIBSVM_INDEX:,}. If this is not LIBSVM, pass --input-format.",
                lines[bad],
            )
        yield table


def read_arrays(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read one .npy array, SciPy's sparse .npz, or an .npz archive of X and y."""
    stream = source.binary()
    try:
        loaded = np.load(stream, allow_pickle=False)
        arrays = {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        if "indptr" in arrays or "row" in arrays:
            stream.seek(0)
            arrays = {"x": sparse.csr_array(sparse.load_npz(stream))}
    except (ValueError, MemoryError) as error:
        raise source.error(f"this is not a whole array of numbers or strings ({error})") from None
    targets = [key for key in arrays if name_key(key) in ("y", "target", *LABEL_NAMES)]
    others = [key for key in arrays if key not in targets]
    features = [key for key in others if key.lower() == "x"] or others
    if len(features) != 1 or len(targets) > 1:
        raise source.error(f"expected arrays called X and y, but found {quote_some(arrays)}.")
    X, y = arrays[features[0]], arrays[targets[0]] if targets else None
    texts = X.ndim == 1 and X.dtype.kind in "US"
    if not (texts or (X.ndim == 2 and X.dtype.kind in "biuf")):
        raise source.error(f"expected rows x columns of numbers; found {X.dtype} {X.shape}.")
    if y is not None and (y.ndim not in (1, 2) or len(y) != X.shape[0]):
        raise source.error(f"X has {X.shape[0]} rows, but y has the shape {y.shape}.")
    columns = [] if y is None else y.reshape(len(y), -1).T
    labels = ["label"] if len(columns) == 1 else [str(place) for place in range(len(columns))]
    for rows in row_chunks(X.shape[0], CHUNK_ROWS):
        cells = {n: to_column(c[rows].tolist()) for n, c in zip(labels, columns, strict=True)}
        if texts:
            cells["text"] = to_column(X[rows].tolist())
        lines = 1 + np.arange(rows.start, rows.stop)
        yield Table(cells, lines, None if texts else X[rows], labels=labels, named=texts)


def _libsvm_table(texts: list[str], lines: np.ndarray) -> Table | None:
    from sklearn.datasets import load_svmlight_file

    try:
        X, labels = load_svmlight_file(
            io.BytesIO("\n".join(texts).encode()), multilabel=True, zero_based=True
        )
    except (ValueError, OverflowError):
        return None
    if X.shape[1] > MAX_LIBSVM_INDEX + 1:
        return None
    matrix = sparse.csr_array((X.data, X.indices.astype("i4"), X.indptr.astype("i4")), X.shape)
    return Table({"label": to_column(labels)}, lines, matrix, notation="indexed", named=False)
