"""Which reader a file needs."""

import re
from collections.abc import Collection, Iterable, Iterator
from os import PathLike

from kinlearn.core.errors import require_choice
from kinlearn.data.schema import PLAIN_TEXT_HINT
from kinlearn.data.table import LABEL_NAMES, Table, join_tables, name_key
from kinlearn.io.arff import read_arff
from kinlearn.io.delimited import read_csv
from kinlearn.io.folders import read_folder
from kinlearn.io.matrices import read_arrays, read_libsvm
from kinlearn.io.records import FASTTEXT_LABEL, read_fasttext, read_json, read_parquet
from kinlearn.io.source import FileOptions, Source, open_source
from kinlearn.io.workbooks import read_workbook

READERS = {
    "csv": read_csv,
    "xlsx": read_workbook,
    "json": read_json,
    "parquet": read_parquet,
    "arff": read_arff,
    "libsvm": read_libsvm,
    "npy": read_arrays,
    "text": read_fasttext,
    "folder": read_folder,
}
_LIBSVM_START = re.compile(
    r"(#.*\n|[-+\d., ]*\n)*[-+\d., \t]*?(qid:\d+ )?(?<!\S)(\d+:[-+.\deE]+([ \t]+|$))+(#|$)", re.M
)
_SAME_AS = {
    "ods": "xlsx",
    "tsv": "csv",
    "jsonl": "json",
    "ndjson": "json",
    "npz": "npy",
    "fasttext": "text",
}


def read_tables(source: Source, expected: Iterable[str]) -> Iterator[Table]:
    """Yield a file's rows in chunks, at least one. `expected` names its likely columns."""
    keys = {name_key(name) for name in (*expected, "text", *LABEL_NAMES)}
    name = source.options.input_format or _detect(source, keys)
    require_choice("--input-format", name, [*READERS, *_SAME_AS])
    source.found["format"] = name = _SAME_AS.get(name, name)
    empty = True
    for table in READERS[name](source, keys):
        if len(table):
            empty, table.origin, table.unit = False, source.name, source.unit
            yield table
    if empty:
        hint = f" {PLAIN_TEXT_HINT}" if name == "csv" and source.line == 1 else ""
        raise source.error(f"there are no rows of data.{hint}")


def read_whole(
    path: str | PathLike[str], options: FileOptions, expected: Iterable[str]
) -> tuple[Table, dict[str, str]]:
    """Return a file's rows down to the last filled one, and what was worked out about the file."""
    with open_source(path, options) as source:
        table = join_tables(read_tables(source, expected))
    if not len(table := table.take(slice(table.filled_length()))):
        raise source.error("there are no rows of data.")
    return table, source.found


def _detect(source: Source, expected: Collection[str]) -> str:
    """Go by the content, which a pipe has too; the extension only settles plain text."""
    head = source.head
    if source.path.is_dir():
        return "folder"
    if source.members:
        if all(name.endswith(".npy") for name in source.members):
            return "npy"
        workbook = {"mimetype", "[Content_Types].xml"}.intersection(source.members)
        return "xlsx" if workbook else "folder"
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "xlsx"
    suffix = re.sub(r"\.(gz|bz2|xz)$", "", source.path.name.lower()).rpartition(".")[2]
    text = source.start.lstrip()
    first = text.partition("\n")[0]
    if first.count("\0") > 1:
        raise source.error("this is not a data file in a known format, or it needs --encoding.")
    if suffix in ("json", "jsonl", "ndjson") or re.match(r'(\[\s*)?\{\s*"|\[\s*"', text):
        return "json"
    if suffix == "arff" or re.match(r"(?i)(%.*\n\s*)*+@relation\s", text):
        return "arff"
    if suffix in ("csv", "tsv"):
        return "csv"
    if FASTTEXT_LABEL.search(first):
        return "text"
    if _LIBSVM_START.match(text):
        return "libsvm"
    named = any(name_key(cell.strip('" ')) in expected for cell in re.split("[,;\t|]", first))
    return "text" if suffix == "txt" and not named and "\t" not in first else "csv"
