"""Writing safely: a failure never harms an existing file, and text never steers a terminal."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from kinlearn.core.errors import InputError

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters other than tab and line feed, as in "\\x1b"."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def check_output(path: Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before any work is done, a path that cannot be written or is one of `inputs`."""
    with _explaining(path):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file in it.")
        if path.is_file():
            for other in (Path("/dev/stdin" if name == "-" else name) for name in inputs if name):
                if other.exists() and path.samefile(other):
                    raise InputError(f"{path} is an input of this command. Write to another file.")
            path.open("ab").close()
        if path.is_file() or not path.exists():
            TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a new file that takes the place of `path` only once it is complete and on disk."""
    with _explaining(path):
        if path.exists() and not path.is_file():  # a pipe or device has nothing to lose
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()
        partial = target.with_name(f".{secrets.token_hex(6)}.partial")
        try:
            with partial.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, partial)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
