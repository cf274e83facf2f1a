"""An input file or standard input, as bytes or numbered lines, within stated limits."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Any

import chardetng_py

from kinlearn.core.errors import InputError
from kinlearn.data.table import located_error

BLOCK_CHARACTERS = 2**22
HEAD_BYTES = 2**21  # what is looked at to tell the format and the encoding
MAX_LINE_CHARACTERS = 50_000_000
MAX_EXPANSION_RATIO = 250  # real data compresses 3 to 30 times
UNCHECKED_BYTES = 250_000_000  # anything may unpack to this much

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_MARKED = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# The detector uses the web's names, which stand for these supersets.
_CODECS = {
    "Shift_JIS": "cp932",
    "EUC-KR": "cp949",
    "GBK": "gb18030",
    "Big5": "big5hkscs",
    "windows-874": "cp874",
    "ISO-8859-8-I": "iso8859-8",
}


@dataclass(frozen=True)
class FileOptions:
    """How a file is written. Whatever is left as None is worked out from the file."""

    input_format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header_line: int | None = None
    first_index: int | None = None
    sheet: str | None = None
    label_separator: str | None = None
    blank: str | None = None


class Source:
    """An open input. `line` is the last line read, and `found` lists what was worked out."""

    def __init__(self, path: str, stream: IO[bytes], options: FileOptions):
        self.path, self.options = Path(path), options
        self.name = "standard input" if path == "-" else path
        self.found: dict[str, str] = {}
        self.line = self.characters = 0
        self._seekable: IO[bytes] | None
        self.members: list[str] = []  # of a zip archive
        self._take(stream, stream.seekable())
        for magic, unpack in _PACKINGS.items():
            if self.head.startswith(magic) and not re.match(b"BZh(?!.1AY)", self.head):
                self._require_sane_size(len(self.head), _unpacked_size(unpack, self.head))
                self._take(unpack(self._stream), False)
        if self.head.startswith(b"PK\3\4"):
            self._enter(zipfile.ZipFile(self.binary()))

    def error(self, cause: str, line: int | None = None) -> InputError:
        """Return the error for a fault in this file."""
        return located_error(cause, self.name, f"{self.unit} {line}" if line else None)

    @property
    def unit(self) -> str:
        """What places in the file are counted in: workbooks and arrays have no lines."""
        return "line" if self.line else "row"

    def binary(self) -> IO[bytes]:
        """Return the whole input as a seekable stream, for formats that need one."""
        self._seekable = stream = self._seekable or io.BytesIO(self._stream.read())
        stream.seek(0)
        return stream

    @cached_property
    def encoding(self) -> str:
        """The encoding that was given, or that the byte-order mark or the first bytes show."""
        self.found["encoding"] = self.options.encoding or text_encoding(self.head)
        return self.found["encoding"]

    @cached_property
    def start(self) -> str:
        """The beginning of the text."""
        try:
            text = self.head.decode(self.encoding, "ignore").lstrip("\ufeff")
        except LookupError:
            raise InputError(f"--encoding: there is no encoding {self.encoding!r}.") from None
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def lines(self) -> Iterator[str]:
        """Yield the lines, each kind of line end as a line feed."""
        for block in self.blocks():
            self.line -= block.count("\n")
            for text in block.split("\n")[:-1]:
                self.line, self.characters = self.line + 1, self.characters + len(text)
                yield text

    def blocks(self) -> Iterator[str]:
        """Yield the text in pieces of whole lines, each ending in a line feed."""
        reader = io.TextIOWrapper(self._stream, self.encoding, "surrogateescape")
        try:
            while text := reader.read(BLOCK_CHARACTERS):
                rest = reader.readline(MAX_LINE_CHARACTERS)
                if len(text) - text.rfind("\n") + len(rest) > MAX_LINE_CHARACTERS:
                    cause = f"longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
                    self.line += text.count("\n") + 1
                    raise self.error(f"{cause} Write one row per line.", self.line)
                # Files that were joined have a byte-order mark wherever each one began.
                text = (text + rest).replace("\ufeff", "")
                text += "" if text.endswith("\n") else "\n"
                if not text.isascii() and (undecoded := re.search("[\udc80-\udcff]", text)):
                    self.line += text.count("\n", 0, undecoded.start())
                    raise UnicodeError
                self.line += text.count("\n")
                yield text
        except UnicodeError:
            self.line += 1
            cause = f"this is not {self.encoding} text. Name the encoding with --encoding."
            raise self.error(cause, self.line) from None

    def _take(self, stream: IO[bytes], seekable: bool) -> None:
        self.head = stream.read(HEAD_BYTES)
        self._stream: IO[bytes] = io.BufferedReader(_Replay(self.head, stream))
        self._seekable = stream if seekable else None

    def _enter(self, archive: zipfile.ZipFile) -> None:
        """Go on with the only file in an archive; workbooks and NumPy's archives stay whole."""
        parts = archive.infolist()
        self._require_sane_size(
            sum(p.compress_size for p in parts), sum(p.file_size for p in parts)
        )
        self.members = [p.filename for p in parts if not (p.is_dir() or is_hidden(p.filename))]
        if len(self.members) == 1 and not self.members[0].endswith(".npy"):
            self.path = self.path.with_name(Path(self.members[0]).name)
            self._take(archive.open(self.members.pop()), False)

    def _require_sane_size(self, packed: int, unpacked: int) -> None:
        if unpacked > max(UNCHECKED_BYTES, MAX_EXPANSION_RATIO * packed):
            raise self.error(
                f"it unpacks to more than the limit of {MAX_EXPANSION_RATIO} times its size. "
                "If it is real data, unpack it or save it as CSV first."
            )


def text_encoding(head: bytes) -> str:
    """Return the encoding that a text's byte-order mark, or else its bytes, show."""
    for mark, name in _MARKED.items():
        if head.startswith(mark):
            return name
    whole = head if len(head) < HEAD_BYTES else head.rsplit(b"\n", 1)[0].rsplit(b" ", 1)[0]
    name = chardetng_py.detect(whole, allow_utf8=True)
    return _CODECS.get(name) or codecs.lookup(name).name


def is_hidden(name: str) -> bool:
    """Whether a path within a folder or an archive is one that systems leave there."""
    return any(
        part.startswith((".", "__MACOSX", "_SUCCESS")) or part in ("Thumbs.db", "desktop.ini")
        for part in name.split("/")
    )


@contextmanager
def open_source(path: str | PathLike[str], options: FileOptions) -> Iterator[Source]:
    """Open a file, a folder, or standard input for "-". Faults become `InputError`."""
    name = str(path)
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = sys.stdin.buffer if name == "-" else io.BytesIO()
            if name != "-" and not Path(name).is_dir():
                stream = stack.enter_context(Path(name).open("rb"))
            yield Source(name, stream, options)
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{name}: the file is damaged or cut short ({error}).") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


class _Replay(io.RawIOBase):
    """A stream with the bytes already taken from it put back, since a pipe cannot rewind."""

    def __init__(self, head: bytes, rest: Any):
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)


def _unpacked_size(unpack: Any, head: bytes) -> int:
    """Measure what the start of a packed file unpacks to, stopping once it is past the limit."""
    size, stream = 0, unpack(io.BytesIO(head))
    with suppress(EOFError):
        while size <= MAX_EXPANSION_RATIO * HEAD_BYTES and (block := stream.read(2**20)):
            size += len(block)
    return size
