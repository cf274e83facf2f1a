"""Folders, and zip archives of them: one folder of texts per class, or Parquet parts."""

import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa

from kinlearn.core.errors import quote_some
from kinlearn.core.parallel import row_chunks
from kinlearn.data.frames import from_arrow
from kinlearn.data.table import Table, to_column
from kinlearn.io.chunks import CHUNK_ROWS
from kinlearn.io.source import Source, is_hidden, text_encoding


def read_folder(source: Source, expected: Collection[str]) -> Iterator[Table]:
    """Read Parquet parts as one table, or else each file as a text named by its folder."""
    if source.members:
        yield from _texts(source, source.members, zipfile.ZipFile(source.binary()).read)
        return
    found = (
        path.relative_to(source.path).as_posix()
        for path in source.path.rglob("*")
        if path.is_file()
    )
    names = sorted(name for name in found if not is_hidden(name))
    if parts := [str(source.path / name) for name in names if name.endswith(".parquet")]:
        yield from _parquet_parts(source, parts)
    else:
        yield from _texts(source, names, lambda name: (source.path / name).read_bytes())


def _parquet_parts(source: Source, paths: list[str]) -> Iterator[Table]:
    from pyarrow import dataset

    done = 0
    try:
        parts = dataset.dataset(paths, partitioning="hive", partition_base_dir=str(source.path))
        for batch in parts.to_batches(batch_size=CHUNK_ROWS):
            table = from_arrow(pa.table(batch))
            table.lines, done = table.lines + done + 1, done + len(table)
            yield table
    except pa.ArrowException as error:
        raise source.error(f"these are not readable Parquet files ({error}).") from None


def _texts(source: Source, names: Sequence[str], read: Callable[[str], bytes]) -> Iterator[Table]:
    paths = [PurePosixPath(name) for name in names]
    if tables := [
        p for p in paths if p.suffix in (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".arff")
    ]:
        raise source.error(f"it holds several files. Name one, such as {quote_some(tables, 3)}.")
    # A README beside the folders is no example.
    deepest = max((len(path.parts) for path in paths), default=0)
    paths = [path for path in paths if len(path.parts) == deepest]
    if len({path.parent.parent for path in paths}) > 1:
        found = quote_some(sorted({path.parent.parent for path in paths}))
        raise source.error(f"it holds several sets of class folders. Name one of {found}.")
    for rows in row_chunks(len(paths), CHUNK_ROWS):
        texts = []
        for path in paths[rows]:
            content = read(str(path))
            try:
                text = content.decode(source.options.encoding or text_encoding(content))
            except (UnicodeError, LookupError):
                text = "\0"
            if "\0" in text:
                raise source.error(f"{path} is not text. Remove it, or pass --encoding.")
            texts.append(text.lstrip("\ufeff"))
        cells = {"path": list(map(str, paths[rows])), "text": texts}
        if deepest > 1:
            cells["label"] = [path.parent.name for path in paths[rows]]
        columns = {name: to_column(values) for name, values in cells.items()}
        yield Table(
            columns,
            1 + np.arange(rows.start, rows.stop),
            categories=["label"],
            index=["path"],
            named=False,
        )
