"""Which reader a file needs."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from os import PathLike

from kinlearn.core.errors import require_choice
from kinlearn.io.delimited import read_csv, read_workbook
from kinlearn.io.matrices import read_arff, read_arrays, read_libsvm
from kinlearn.io.records import FASTTEXT_LABEL, read_fasttext, read_json, read_parquet
from kinlearn.io.source import FileOptions, Source, open_source
from kinlearn.io.table import LABEL_NAMES, Table, join_tables, name_key

READERS = {
    "csv": read_csv,
    "xlsx": read_workbook,
    "json": read_json,
    "parquet": read_parquet,
    "arff": read_arff,
    "libsvm": read_libsvm,
    "npy": read_arrays,
    "text": read_fasttext,
}
_LIBSVM_START = re.compile(
    r"(#.*\n|[-+\d., ]*\n)*[-+\d., \t]*?(qid:\d+ )?(?<!\S)(\d+:[-+.\deE]+([ \t]+|$))+(#|$)", re.M
)
PLAIN_TEXT_HINT = "For one text per line and no header, pass --input-format text."
_SAME_AS = {"tsv": "csv", "jsonl": "json", "ndjson": "json", "npz": "npy", "fasttext": "text"}


def read_tables(source: Source, expected: Iterable[str]) -> Iterator[Table]:
    """Yield a file's rows in chunks, at least one. `expected` names its likely columns."""
    keys = {name_key(name) for name in (*expected, "text", *LABEL_NAMES)}
    name = source.options.input_format or _detect(source, keys)
    require_choice("--input-format", name, [*READERS, *_SAME_AS])
    source.found["format"] = name = _SAME_AS.get(name, name)
    empty = True
    for table in READERS[name](source, keys):
        empty = False
        yield table
    if empty:
        hint = f" {PLAIN_TEXT_HINT}" if name == "csv" and source.line == 1 else ""
        raise source.error(f"there are no rows of data.{hint}")


def read_whole(
    path: str | PathLike[str], options: FileOptions, expected: Iterable[str]
) -> tuple[Source, Table, Table]:
    """Return a file, its first chunk (which settles how numbers are written) and all its rows."""
    with open_source(path, options) as source:
        chunks = read_tables(source, expected)
        first = next(chunks)
        return source, first, join_tables(chain([first], chunks))


def _detect(source: Source, expected: Collection[str]) -> str:
    """Go by the content, which a pipe has too; the extension only settles plain text."""
    head = source.head
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"\x93NUMPY") or (head.startswith(b"PK\3\4") and b".npy" in head[:200]):
        return "npy"
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return "xlsx"
    suffix = source.path.name.lower().removesuffix(".gz").rpartition(".")[2]
    text = source.start.lstrip()
    first = text.partition("\n")[0]
    if first.count("\0") > 1:
        raise source.error("this is not a data file in a known format, or it needs --encoding.")
    if suffix in ("json", "jsonl", "ndjson") or re.match(r'(\[\s*)?\{\s*"|\[\s*"', text):
        return "json"
    if suffix == "arff" or re.match(r"(?i)(%.*\n\s*)*@relation\s", text):
        return "arff"
    if suffix in ("csv", "tsv"):
        return "csv"
    if FASTTEXT_LABEL.search(first):
        return "text"
    if _LIBSVM_START.match(text):
        return "libsvm"
    named = any(name_key(cell.strip('" ')) in expected for cell in re.split("[,;\t|]", first))
    return "text" if suffix == "txt" and not named and "\t" not in first else "csv"
