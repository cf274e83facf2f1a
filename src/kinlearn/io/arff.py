"""Weka's ARFF, dense or sparse, with the labels that Mulan's XML file or MEKA's -C names."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from scipy import sparse

from kinlearn.core.errors import quote_some
from kinlearn.data.table import LABEL_NAMES, TEXT, Table, name_key
from kinlearn.io.chunks import batches
from kinlearn.io.source import Source

_TOKEN = re.compile(
    r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|(%.*)|([{}]|[^\s,{}%'"][^\s,{}%]*+)|(['"])"""
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_OPEN, _CLOSE, _MISSING = object(), object(), None


class _Attribute(NamedTuple):
    name: str
    kind: str  # "number", "nominal" or "string"
    values: tuple[str, ...] = ()


class _Row(NamedTuple):
    places: list[int] | None  # None for a dense row
    values: list[str | None]
    weight: float


def read_arff(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read the header, and then the rows in chunks."""
    lines = ((source.line, tokens) for text in source.lines() if (tokens := tokenise(source, text)))
    relation, attributes = "", []
    for line, (keyword, *rest) in lines:
        if (keyword := str(keyword).lower()) == "@data":
            break
        if keyword == "@relation":
            relation = " ".join(map(str, rest))
        elif keyword == "@attribute" and len(rest) > 1:
            attributes.append(_attribute(source, rest))
        else:
            raise source.error("expected @relation, @attribute NAME TYPE, or @data.", line)
    names = [attribute.name for attribute in attributes]
    if len(set(names)) < len(names):
        raise source.error("two attributes have the same name. Rename one.")
    labels = _labels(source, relation, names)
    rows = ((line, _row(source, tokens, len(names))) for line, tokens in lines)
    is_sparse = None
    for numbers, chunk in batches(source, rows):
        is_sparse = chunk[0].places is not None if is_sparse is None else is_sparse
        table = _table(source, attributes, chunk, numbers, is_sparse)
        weights = np.array([row.weight for row in chunk])
        table.labels, table.weights = labels, weights if (weights != 1).any() else None
        yield table


def tokenise(source: Source, text: str) -> list:
    """Return a line's values, as Weka cuts it: at commas and spaces, with % starting a comment."""
    if not re.search("['\"%?{]", text):
        return text.replace(",", " ").split()
    tokens: list = []
    for found in _TOKEN.finditer(text):
        if found.lastindex == 5:
            raise source.error("a quoted value is not closed.", source.line)
        if found.lastindex == 4:
            tokens.append({"{": _OPEN, "}": _CLOSE, "?": _MISSING}.get(found[4], found[4]))
        elif found.lastindex != 3:
            tokens.append(
                re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), found[1] or found[2] or "")
            )
    return tokens


def _attribute(source: Source, tokens: list) -> _Attribute:
    name, kind = str(tokens[0]), str(tokens[1]).lower()
    if tokens[1] is _OPEN and _CLOSE in tokens:
        return _Attribute(
            name, "nominal", tuple(v or "?" for v in tokens[2 : tokens.index(_CLOSE)])
        )
    if kind.partition("[")[0] in ("numeric", "real", "integer"):
        return _Attribute(name, "number")
    if kind in ("string", "date"):
        return _Attribute(name, "string")
    raise source.error(f"attribute {name!r} is not numeric, nominal, string or date.", source.line)


def _row(source: Source, tokens: list, width: int) -> _Row:
    try:
        weight, places = 1.0, None
        if len(tokens) > 3 and tokens[-3] is _OPEN and tokens[-1] is _CLOSE:
            weight, tokens = float(tokens[-2]), tokens[:-3]
        if tokens[0] is _OPEN and tokens[-1] is _CLOSE:
            places, tokens = list(map(int, tokens[1:-1:2])), tokens[2:-1:2]
            if len(set(places)) == len(tokens) == len(places) and all(
                0 <= p < width for p in places
            ):
                return _Row(places, tokens, weight)
        elif len(tokens) == width:
            return _Row(None, tokens, weight)
    except (ValueError, TypeError):
        pass
    raise source.error("the row does not fit the attributes declared above @data.", source.line)


def _table(
    source: Source,
    attributes: list[_Attribute],
    rows: list[_Row],
    lines: np.ndarray,
    is_sparse: bool,
) -> Table:
    entries: list[tuple[list[int], list]] = [([], []) for _ in attributes]
    if any(row.places is not None for row in rows):
        for number, row in enumerate(rows):
            for place, value in zip(row.places or range(len(row.values)), row.values, strict=True):
                entries[place][0].append(number)
                entries[place][1].append(value)
    else:
        everywhere = list(range(len(rows)))
        entries = [
            (everywhere, list(own)) for own in zip(*(row.values for row in rows), strict=True)
        ]
    table, columns = Table({}, lines), {}
    for (name, kind, declared), (places, values) in zip(attributes, entries, strict=True):
        allowed = {*declared, _MISSING}
        for value in dict.fromkeys(values) if kind != "number" else ():
            if not (value in allowed if declared else isinstance(value, str | None)):
                cause = f"{value!r} is not among the values of attribute {name!r}."
                raise source.error(cause, lines[places[values.index(value)]])
        if kind == "number" or (is_sparse and declared == ("0", "1")):
            columns[name] = places, _numbers(source, name, values, lines[places])
            continue
        # A value that a sparse row leaves out is 0, or the first of the declared values.
        cells = np.full(len(rows), declared[0] if declared else "", dtype=object)
        cells[places] = values
        table.cells[name] = pa.array(cells, TEXT)
        if declared and set(declared) != {"0", "1"}:
            table.categories.append(name)
    if is_sparse and columns:
        positions, data = zip(*columns.values(), strict=True)
        parts = (
            np.concatenate(data),
            np.concatenate(positions).astype("i4"),
            np.cumsum([0, *map(len, data)], dtype="i4"),
        )
        table.matrix, table.matrix_names = (
            sparse.csc_array(parts, (len(rows), len(data))).tocsr(),
            list(columns),
        )
        return table
    for name, (places, numbers) in columns.items():
        whole = np.zeros(len(rows))
        whole[places] = numbers
        table.cells[name] = pa.array(whole, from_pandas=True)
    table.cells = {attribute.name: table.cells[attribute.name] for attribute in attributes}
    return table


def _numbers(source: Source, name: str, values: list, lines: np.ndarray) -> np.ndarray:
    numbers = np.full(len(values), np.nan)
    for place, value in enumerate(values):
        try:
            numbers[place] = value
        except (ValueError, TypeError):
            raise source.error(f"attribute {name!r} needs a number.", lines[place]) from None
    return numbers


def label_file(data: Path) -> Path | None:
    """Return the XML file beside a data file, by Mulan's rule: yeast.xml for yeast-train.arff."""
    files = [
        p for p in data.parent.glob("*.xml") if re.match(rf"{re.escape(p.stem)}[-_.]", data.name)
    ]
    return max(files, key=lambda path: len(path.name), default=None)


def _labels(source: Source, relation: str, names: list[str]) -> list[str]:
    if path := label_file(source.path):
        try:
            labels = {node.get("name") for node in ElementTree.parse(path).iterfind(".//{*}label")}
        except ElementTree.ParseError as error:
            raise source.error(f"its label file {path} is not valid XML ({error}).") from None
        if labels:
            source.found["label file"] = path.name
            if (absent := labels.difference(names)) and absent != labels:
                raise source.error(
                    f"{path.name} names {quote_some(absent)}, which is no attribute."
                )
            return [name for name in names if name in labels]  # none, in a file of rows to predict
    # MEKA's options follow a colon, and end where Weka appends the name of a filter.
    options = relation.partition("-weka.filters")[0].partition(":")[2]
    if (option := re.search(r"(?<!\S)-[Cc]\s+(-?\d+)(?!\S)", options)) and (
        count := int(option[1])
    ):
        return names[:count] if count > 0 else names[count:]
    return [name for name in names if name_key(name) in LABEL_NAMES][:1] or names[-1:]
