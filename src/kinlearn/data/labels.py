"""Targets in any form to a boolean rows x labels matrix, and back."""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.memory import require_memory
from kinlearn.core.shortlists import Matrix, as_dense, marks
from kinlearn.core.state import Stateful
from kinlearn.data.frames import as_texts, is_frame
from kinlearn.data.taxonomy import LEVEL_SEPARATOR, Taxonomy, is_hierarchy, path_separator

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_TRUTH = ("true", "false")


class LabelCodec(Stateful):
    """Remembers the labels and the form in which they came.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        Label names; column numbers if the target was an unnamed matrix.
    form_ : {"classes", "lists", "matrix", "sparse", "frame", "targets"}
        "targets" is a frame of several columns, each with one class per row; its labels are called
        "column=class". If such columns are the levels of a hierarchy, its paths are "classes".
    columns_ : list or None
        The names of those columns.
    separator_ : str or None
        What separates the levels, if the classes are paths.
    """

    _tag = "labels"
    _saved = ("classes_", "form_", "dtype_", "columns_", "separator_")

    def fit(self, Y: Any) -> Self:
        """Learn the labels and the form of `Y`."""
        self.fit_sparse(Y)
        return self

    def fit_encode(self, Y: Any) -> np.ndarray:
        """Learn the labels and the form of `Y`, and return its boolean matrix."""
        return dense_labels(self.fit_sparse(Y))

    def fit_sparse(self, Y: Any) -> sparse.csr_array:
        """`fit_encode`, with a sparse matrix."""
        self.columns_: list[Any] | None = None
        if (names := _class_columns(Y)) is not None:
            self.columns_, self.form_ = list(names), "classes" if is_hierarchy(names) else "targets"
        form, self.classes_, matrix = _parse(self._joined(Y))
        self.form_ = self.form_ if self.columns_ else form
        self.separator_ = path_separator(self.classes_.tolist()) if form == "classes" else None
        self.separator_ = (
            LEVEL_SEPARATOR if self.columns_ and form == "classes" else self.separator_
        )
        if not len(self.classes_):
            raise InputError("No row has a label, so there is nothing to learn.")
        dtype = np.asarray(Y[:1]).dtype if self.form_ == "frame" else getattr(Y, "dtype", None)
        numeric = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        self.dtype_ = str(dtype) if numeric else "int64"
        return matrix

    @property
    def multilabel_(self) -> bool:
        """Whether a row may carry any number of labels, and not exactly one."""
        return self.form_ != "classes"

    @property
    def taxonomy_(self) -> Taxonomy | None:
        """The hierarchy among the classes, if they are paths."""
        if self.separator_ is None:
            return None
        return Taxonomy.of(
            self.classes_.tolist(), self.separator_, self.columns_ and list(map(str, self.columns_))
        )

    @property
    def targets_(self) -> np.ndarray | None:
        """For the form "targets", the position of the column that each label belongs to."""
        if self.form_ != "targets":
            return None
        starts = [f"{name}=" for name in self.columns_ or ()]
        by_length = sorted(range(len(starts)), key=lambda place: -len(starts[place]))
        return np.array(
            [next(p for p in by_length if name.startswith(starts[p])) for name in self.classes_]
        )

    def encode(self, Y: Any) -> np.ndarray:
        """Return the boolean matrix of `Y` in the order of `classes_`; a new label is an error."""
        matrix, unseen = self.align(Y)
        if unseen:
            raise InputError(f"The model does not know these labels: {quote_some(unseen)}.")
        return matrix

    def places(self, names: Iterable[Any]) -> list[int]:
        """Return the position of each of these labels in `classes_`."""
        known = {_name_key(name): place for place, name in enumerate(self.classes_)}
        if unknown := [name for name in names if _name_key(name) not in known]:
            raise InputError(f"There is no label {quote_some(unknown)}; try {quote_some(known)}.")
        return [known[_name_key(name)] for name in names]

    def align(self, Y: Any) -> tuple[np.ndarray, list[Any]]:
        """Match `Y` to `classes_` by name.

        Returns its boolean matrix, with one extra column for each label that occurs in `Y` but
        not in `classes_`, and the names of those labels.
        """
        matrix, unseen = self.align_sparse(Y)
        return dense_labels(matrix), unseen

    def align_sparse(self, Y: Any) -> tuple[sparse.csr_array, list[Any]]:
        """`align`, with a sparse matrix."""
        form, names, given = _parse(
            self._joined(Y), "lists" if self.form_ == "targets" else self.form_
        )
        known = len(self.classes_)
        if form in ("matrix", "sparse") and len(names) == known:
            return given, []
        places = {_name_key(name): place for place, name in enumerate(self.classes_)}
        # Formats differ in how they spell true and false.
        places = {key.lower(): p for key, p in places.items() if key.lower() in _TRUTH} | places
        keys = [_name_key(name) for name in names]
        keys = [key.lower() if key not in places and key.lower() in _TRUTH else key for key in keys]
        columns = np.array([places.get(key, -1) for key in keys], dtype=int)
        unseen = (columns < 0) & (given.sum(axis=0) > 0)
        columns[unseen] = known + np.arange(unseen.sum())
        rows, found = given.nonzero()
        shape = given.shape[0], known + int(unseen.sum())
        return marks(rows, columns[found], shape), names[unseen].tolist()

    def decode(self, matrix: Any, index: Any = None) -> Any:
        """Return a boolean matrix in the form of the training target; `index` is for frames.

        The matrix may be sparse. A row without a class gets None.
        """
        match self.form_:
            case "classes":
                rows, columns = matrix.nonzero()
                classes = self.classes_[columns]
                if len(rows) < matrix.shape[0]:
                    classes = np.full(matrix.shape[0], None)
                    classes[rows] = self.classes_[columns]
                return self.spread(classes, index)
            case "targets":
                rows, labels = matrix.nonzero()
                targets: Any = self.targets_
                names, cells = (
                    self.columns_ or [],
                    np.full((matrix.shape[0], targets.max() + 1), None),
                )
                values = [
                    name[len(str(names[at])) + 1 :]
                    for name, at in zip(self.classes_, targets, strict=True)
                ]
                cells[rows, targets[labels]] = np.array(values, dtype=object)[labels]
                return pd.DataFrame(cells, index, names, dtype=object)
            case "lists":
                return self.to_lists(matrix)
            case "sparse":
                return sparse.csr_array(matrix.astype(self.dtype_))
        dense = as_dense(matrix).astype(self.dtype_)
        return pd.DataFrame(dense, index, self.classes_) if self.form_ == "frame" else dense

    def spread(self, paths: np.ndarray, index: Any = None) -> Any:
        """Return whole or partial paths with a column per level, if that is how they came."""
        if not self.columns_:
            return paths
        width = len(self.columns_)
        parts: list[Any] = [
            path.split(LEVEL_SEPARATOR, width - 1) if path else [] for path in paths
        ]
        cells = [[*own, *[None] * (width - len(own))] for own in parts]
        return pd.DataFrame(cells, index, self.columns_, dtype=object)

    def _joined(self, Y: Any) -> Any:
        """Return columns of classes as paths, or as lists of "column=class"."""
        if not self.columns_ or not is_frame(Y):
            return Y
        names = _spelled(Y)
        if absent := [name for name in self.columns_ if name not in names]:
            raise InputError(f"The target has no column {quote_some(absent)}.")
        rows = names[self.columns_].to_numpy().tolist()
        if self.form_ == "classes":
            return np.array([LEVEL_SEPARATOR.join(filter(None, row)) for row in rows], dtype=object)
        return [[f"{n}={c}" for n, c in zip(self.columns_, row, strict=True) if c] for row in rows]

    def to_lists(self, matrix: Any) -> list[list[Any]]:
        """Return each row's label names."""
        if sparse.issparse(matrix):
            rows, columns = matrix.nonzero()
        else:  # several times as fast
            rows, columns = np.divmod(np.flatnonzero(matrix), matrix.shape[1])
        names = self.classes_[columns].tolist()
        bounds = np.searchsorted(rows, np.arange(matrix.shape[0] + 1)).tolist()
        return [names[start:stop] for start, stop in pairwise(bounds)]


def dense_labels(Y: sparse.csr_array) -> np.ndarray:
    """Return a sparse label matrix as an array, if there is room."""
    require_memory(Y.shape[0] * Y.shape[1], f"Is the target right? It has {Y.shape[1]:,} labels.")
    return Y.toarray()


def answer_keys(Y: Matrix) -> np.ndarray:
    """Return one value for each row of a boolean matrix, the same for the same set of labels."""
    if sparse.issparse(Y):  # sums of random 64-bit numbers, which wrap around
        return Y @ np.random.default_rng(0).integers(2**64, size=Y.shape[1], dtype=np.uint64)
    packed = np.ascontiguousarray(np.packbits(Y, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def commonest_answer(Y: Matrix) -> np.ndarray:
    """Return the row of `Y` that occurs most often."""
    _, firsts, counts = np.unique(answer_keys(Y), return_index=True, return_counts=True)
    return as_dense(Y[firsts[[counts.argmax()]]])[0]


def answer_codes(Y: Matrix) -> np.ndarray:
    """Number the different sets of labels from 0."""
    return np.unique(answer_keys(Y), return_inverse=True)[1]


def _class_columns(Y: Any) -> pd.DataFrame | None:
    """Return a frame of several columns of classes as strings; None for any other target."""
    if not is_frame(Y) or Y.shape[1] < 2:
        return None
    frame = Y if isinstance(Y, pd.DataFrame) else pa.table(Y).to_pandas()
    # Numbers with gaps or fractions are a faulty 0/1 frame, and get that error.
    if any(dtype.kind == "f" for dtype in frame.dtypes) or _is_binary(frame.to_numpy()):
        return None
    return _spelled(frame)


def _spelled(Y: Any) -> pd.DataFrame:
    frame = Y if isinstance(Y, pd.DataFrame) else pa.table(Y).to_pandas()
    return pd.DataFrame({name: as_texts(cells) for name, cells in frame.items()}, dtype=object)


def _name_key(name: Any) -> str:
    """One spelling for 1, 1.0 and "1": files do not keep the difference."""
    return str(int(name)) if isinstance(name, float) and name.is_integer() else str(name)


def _parse(Y: Any, expected: str | None = None) -> tuple[str, np.ndarray, sparse.csr_array]:
    """Return the form, the label names and the boolean matrix of a target."""
    if Y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if sparse.issparse(Y):
        return "sparse", np.arange(Y.shape[1]), _as_boolean(Y)
    if is_frame(Y) and not isinstance(Y, pd.DataFrame):
        Y = pa.table(Y).to_pandas()
    if isinstance(Y, pd.DataFrame):
        if Y.shape[1] == 1 and not _is_binary(Y.to_numpy()):
            return _parse(Y.iloc[:, 0], expected)
        return "frame", np.array(Y.columns.tolist(), dtype=object), _as_boolean(Y.to_numpy())
    if not isinstance(Y, Sequence):
        Y = np.asarray(Y)
    flat = isinstance(Y, np.ndarray) and (Y.ndim != 1 or Y.dtype != object)
    if not flat and any(issubclass(kind, _COLLECTIONS) for kind in set(map(type, Y))):
        if expected == "lists" or not _is_binary_table(Y):
            return "lists", *_parse_lists(Y)
        Y = np.array(list(Y))
    elif not flat and pd.isna(np.array(Y, dtype=object)).any():
        Y = np.array(Y, dtype=object)  # or NumPy would spell a missing class "nan"
    Y = np.asarray(Y)
    if Y.dtype.kind == "T":  # scikit-learn does not know NumPy's StringDType
        Y = Y.astype(object)
    if Y.ndim == 2 and Y.shape[1] != 1:
        return "matrix", np.arange(Y.shape[1]), _as_boolean(Y)
    from sklearn.utils.validation import column_or_1d

    return "classes", *_parse_classes(column_or_1d(Y, warn=True))


def _parse_classes(y: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    missing = np.flatnonzero(pd.isna(y))
    if len(missing):
        raise InputError(f"The target y contains NaN: row {missing[0]} has no class.")
    codes, classes = pd.factorize(y, sort=True)
    if y.dtype.kind not in "biuU" and not all(isinstance(name, str) for name in classes):
        from sklearn.utils.multiclass import check_classification_targets

        check_classification_targets(y)
    matrix = marks(np.arange(len(y)), codes, (len(y), len(classes)))
    return np.asarray(classes, dtype=y.dtype), matrix


def _parse_lists(rows: Any) -> tuple[np.ndarray, sparse.csr_array]:
    for number, row in enumerate(rows):
        if not isinstance(row, _COLLECTIONS):
            raise InputError(f"Row {number} of the target is {row!r}, but other rows hold lists.")
    codes, names = pd.factorize(np.array(list(chain(*rows)), dtype=object), sort=True)
    if (codes < 0).any():
        raise InputError("A list of labels holds a missing value; use [] for a row without labels.")
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    return names, marks(owners, codes, (len(rows), len(names)))


def _is_binary(values: np.ndarray) -> bool:
    if values.dtype == object:
        return all(isinstance(cell, int | float | np.number | np.bool_) and cell in (0, 1)
                   for cell in values.flat)  # fmt: skip
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def _is_binary_table(rows: Any) -> bool:
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    return len(widths) == 1 and 0 not in widths and _is_binary(np.array(list(rows)))


def _as_boolean(values: Matrix) -> sparse.csr_array:
    if not _is_binary(values.tocsr().data if sparse.issparse(values) else values):
        raise InputError(
            "A target with one column per label may hold only 0 and 1, with no empty cells. "
            "Otherwise give a list of label names, or one class, per row."
        )
    rows, labels = values.astype(bool).nonzero()
    return marks(rows, labels, values.shape)
