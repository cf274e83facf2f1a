"""An input file or standard input, as bytes or numbered lines, within stated limits."""

import gzip
import io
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

from charset_normalizer import CharsetMatch, from_bytes

from kinlearn.core.errors import InputError

HEAD_BYTES = 2**21  # what is looked at to tell the format and the encoding
MAX_LINE_CHARACTERS = 50_000_000
MAX_EXPANSION_RATIO = 250  # real data compresses 3 to 30 times
UNCHECKED_BYTES = 250_000_000  # anything may unpack to this much

_ENCODINGS = ["utf_8", "utf_16", "cp932", "cp1252"]


@dataclass(frozen=True)
class FileOptions:
    """How a file is written. Whatever is left as None is worked out from the file."""

    input_format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    label_separator: str | None = None


class Source:
    """An open input. `line` is the last line read, and `found` lists what was worked out."""

    def __init__(self, path: str, stream: IO[bytes], options: FileOptions):
        self.path, self.options = Path(path), options
        self.name = "standard input" if path == "-" else path
        self.found: dict[str, str] = {}
        self.line = self.characters = 0
        self.head = stream.read(HEAD_BYTES)
        self._stream: IO[bytes] = io.BufferedReader(_Replay(self.head, stream))
        self._seekable = stream if stream.seekable() else None
        if self.head.startswith(b"\x1f\x8b"):
            self._require_sane_size(len(self.head), _unpacked_size(self.head))
            unpacked: Any = gzip.GzipFile(fileobj=self._stream)
            self.head = unpacked.read(HEAD_BYTES)
            self._stream, self._seekable = io.BufferedReader(_Replay(self.head, unpacked)), None

    def error(self, cause: str, line: int | None = None) -> InputError:
        """Return the error for a fault in this file."""
        unit = "line" if self.line else "row"  # workbooks and arrays have no lines
        return InputError(f"{self.name}{f', {unit} {line}' if line else ''}: {cause}")

    def binary(self) -> IO[bytes]:
        """Return the whole input as a seekable stream, for formats that need one."""
        stream = self._seekable or io.BytesIO(self._stream.read())
        if self.head.startswith(b"PK"):
            parts = zipfile.ZipFile(stream).infolist()
            self._require_sane_size(stream.seek(0, io.SEEK_END), sum(p.file_size for p in parts))
        stream.seek(0)
        return stream

    @cached_property
    def encoding(self) -> str:
        """The text encoding."""
        if self.options.encoding:
            return self.options.encoding
        whole = len(self.head) < HEAD_BYTES or b"\0" in self.head
        sample = self.head if whole else self.head.rsplit(b"\n", 1)[0].rsplit(b" ", 1)[0]
        matches = from_bytes(
            sample, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
        )
        if any("utf_8" in match.could_be_from_charset for match in matches):
            return "utf-8"
        if not matches:
            raise self.error("this is not text in a known encoding. Name it with --encoding.")
        if len(matches) > 1:  # on so little evidence the library's favourite is often wrong
            raise self._ambiguous_encoding(matches[0], matches[1])
        self.found["encoding"] = matches[0].encoding.replace("_", "-")
        return matches[0].encoding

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
        read = io.TextIOWrapper(self._stream, self.encoding).readline
        try:
            while text := read(MAX_LINE_CHARACTERS):
                self.line += 1
                self.characters += len(text)
                if len(text) == MAX_LINE_CHARACTERS:
                    cause = f"longer than the limit of {MAX_LINE_CHARACTERS:,} characters."
                    raise self.error(f"{cause} Write one row per line.", self.line)
                yield text.lstrip("\ufeff")  # joined files have a mark wherever each one began
        except UnicodeDecodeError as error:
            self.line += 1 + error.object.count(b"\n", 0, error.start)
            cause = f"this is not {self.encoding} text. Name the encoding with --encoding."
            raise self.error(cause, self.line) from None

    def _ambiguous_encoding(self, *matches: CharsetMatch) -> InputError:
        readings = {match.encoding: str(match) for match in matches}
        pairs = enumerate(zip(*readings.values(), strict=False))
        place = next((place for place, (one, other) in pairs if one != other), 0)
        choices = " or ".join(
            f"--encoding {encoding} for {text[place : place + 12].splitlines()[0]!r}"
            for encoding, text in readings.items()
        )
        self.line = str(matches[0]).count("\n", 0, place) + 1
        return self.error(f"the text can be read in two ways. Pass {choices}.", self.line)

    def _require_sane_size(self, packed: int, unpacked: int) -> None:
        if unpacked > max(UNCHECKED_BYTES, MAX_EXPANSION_RATIO * packed):
            raise self.error(
                f"it unpacks to more than the limit of {MAX_EXPANSION_RATIO} times its size. "
                "If it is real data, unpack it or save it as CSV first."
            )


@contextmanager
def open_source(path: str | PathLike[str], options: FileOptions) -> Iterator[Source]:
    """Open a file, or standard input for "-". Faults of the disk or of gzip become `InputError`."""
    name = str(path)
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            yield Source(name, stream, options)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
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


def _unpacked_size(head: bytes) -> int:
    """Measure what the start of a gzip file unpacks to, stopping once it is past the limit."""
    size, stream = 0, gzip.GzipFile(fileobj=io.BytesIO(head))
    with suppress(EOFError):
        while size <= MAX_EXPANSION_RATIO * HEAD_BYTES and (block := stream.read(2**20)):
            size += len(block)
    return size
