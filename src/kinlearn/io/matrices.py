"""Formats that hold a matrix: ARFF, LIBSVM and NumPy's arrays."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
import pyarrow as pa
from scipy import sparse

from kinlearn.core.errors import quote_some
from kinlearn.core.parallel import row_chunks
from kinlearn.io.source import Source
from kinlearn.io.table import CHUNK_ROWS, LABEL_NAMES, Table, batches, name_key, to_strings

MAX_LIBSVM_INDEX = 10_000_000


def read_arff(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read dense or sparse ARFF, with the labels that Mulan's XML file or MEKA's -C names."""
    lines, top, in_data = source.lines(), [], False
    for text in lines:  # down to the first row, which tells dense from sparse
        top.append(text if in_data else _plain_declaration(text))
        if in_data and text.strip() and not text.lstrip().startswith("%"):
            break
        in_data = in_data or text.lower().lstrip().startswith("@data")
    if not top:
        return
    is_sparse = top[-1].lstrip().startswith("{")
    decoder = arff.ArffDecoder()
    try:
        layout = arff.LOD_GEN if is_sparse else arff.DENSE_GEN
        content = decoder.decode(chain(top, lines), return_type=layout)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise source.error(f"the header is not valid ARFF ({str(error).rstrip('.')}).") from None
    attributes = dict(content["attributes"])
    labels = _arff_labels(source, content["relation"], list(attributes))
    try:
        for places, rows in batches(source, ((source.line, row) for row in content["data"])):
            if is_sparse:
                yield _sparse_arff_table(attributes, labels, rows, places)
                continue
            columns = zip(attributes.items(), zip(*rows, strict=True), strict=True)
            cells = {
                name: pa.array(values, pa.float64()) if kind == "NUMERIC" else to_strings(values)
                for (name, kind), values in columns
            }
            yield Table(cells, places, labels=labels, categories=_categories(attributes))
    except (arff.ArffException, pa.ArrowException):
        cause = "the row does not fit the attributes declared above @data."
        raise source.error(cause, source.line) from None


def read_libsvm(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read ``label,label index:value ...`` lines. Column n of the matrix holds index n."""
    texts = (text.partition("#")[0] for text in source.lines())
    numbered = (
        (source.line, _libsvm_row(source, text))
        for text in texts
        if text.strip() and not (source.line == 1 and re.fullmatch(r"\d+ \d+ \d+\s*", text))
    )
    for lines, rows in batches(source, numbered):
        labels, entries = zip(*rows, strict=True)
        width = 1 + max(chain([0], *entries))
        yield Table({"label": to_strings(labels)}, lines, _to_csr(entries, width))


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
        cells = {n: to_strings(c[rows].tolist()) for n, c in zip(labels, columns, strict=True)}
        if texts:
            cells["text"] = to_strings(X[rows].tolist())
        lines = 1 + np.arange(rows.start, rows.stop)
        yield Table(cells, lines, None if texts else X[rows], labels=labels)


def _plain_declaration(text: str) -> str:
    """Rewrite what the ARFF library lacks or mishandles: tabs, dates, and rounded integers."""
    text = re.sub(r"^\s*(@\w+)\s+", r"\1 ", text)
    if not text.lower().startswith("@attribute"):
        return text
    text = re.sub(r"(?i)\s(integer|real|numeric)\s*(%.*)?$", " numeric", text)
    return re.sub(r"""(?i)\sdate(\s+("[^"]*"|'[^']*'|[yMdHms:/.-]+))?\s*$""", " string", text)


def _arff_labels(source: Source, relation: str, names: list[str]) -> list[str]:
    # Mulan calls the label file of yeast-train.arff yeast.xml.
    files = [
        path
        for path in source.path.parent.glob("*.xml")
        if re.match(rf"{re.escape(path.stem)}[-_.]", source.path.name)
    ]
    if files:
        path = max(files, key=lambda path: len(path.name))
        try:
            labels = {node.get("name") for node in ElementTree.parse(path).iterfind(".//{*}label")}
        except ElementTree.ParseError as error:
            raise source.error(f"its label file {path} is not valid XML ({error}).") from None
        source.found["label file"] = path.name
        if absent := labels.difference(names):
            if absent == labels:
                return []  # a file of rows to predict
            raise source.error(f"{path.name} names {quote_some(absent)}, which is no attribute.")
        return [name for name in names if name in labels]
    if (option := re.search(r"-C\s+(-?\d+)", relation)) and (count := int(option[1])):
        return names[:count] if count > 0 else names[count:]
    return [name for name in names if name_key(name) in LABEL_NAMES][:1] or names[-1:]


def _sparse_arff_table(
    attributes: dict[str, Any], labels: list[str], rows: list[dict[int, Any]], lines: np.ndarray
) -> Table:
    # A value that a sparse row leaves out is 0, or the first of the attribute's declared values.
    numbers, cells = {}, {}
    for place, (name, kind) in enumerate(attributes.items()):
        if kind in ("NUMERIC", ["0", "1"]):
            numbers[name] = place
        else:
            default = kind[0] if isinstance(kind, list) else ""
            cells[name] = to_strings(row.get(place, default) for row in rows)
    if cells:
        kept = set(numbers.values())
        rows = [{place: row[place] for place in row if place in kept} for row in rows]
    matrix = _to_csr(rows, len(attributes))[:, list(numbers.values())]
    return Table(cells, lines, matrix, list(numbers), labels, _categories(attributes))


def _categories(attributes: dict[str, Any]) -> list[str]:
    return [name for name, kind in attributes.items() if isinstance(kind, list) and len(kind) > 2]


def _libsvm_row(source: Source, text: str) -> tuple[list[str], dict[int, float]]:
    words = text.split()
    labels = " ".join(word for word in words if ":" not in word).replace(",", " ").split()
    pairs = [word.split(":") for word in words if ":" in word and not word.startswith("qid:")]
    try:
        entries = {int(index): float(value) for index, value in pairs}
        labels = [repr(float(label)).removesuffix(".0") for label in labels]
        if min(entries, default=0) >= 0 and max(entries, default=0) <= MAX_LIBSVM_INDEX:
            return labels, entries
    except ValueError:
        pass
    raise source.error(
        f"expected numbered labels, then index:value pairs with indices up to "
        f"{MAX_LIBSVM_INDEX:,}. If this is not LIBSVM, pass --input-format.",
        source.line,
    )


def _to_csr(rows: Collection[dict[int, Any]], width: int) -> sparse.csr_array:
    values = np.array([value for row in rows for value in row.values()], dtype=object)
    indices = np.fromiter(chain.from_iterable(rows), np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    matrix = sparse.csr_array((values.astype(float), indices, starts), shape=(len(rows), width))
    return matrix.sorted_indices()
