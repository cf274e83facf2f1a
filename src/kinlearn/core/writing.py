"""Writing safely: a failure never harms an existing file, and text never steers a terminal."""

import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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
        with suppress(FileNotFoundError):
            path.stat()  # fails for a link that leads in a circle
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file in it.")
        if path.is_file():
            for other in (Path("/dev/stdin" if name == "-" else name) for name in inputs if name):
                inside = other.is_dir() and other.resolve() in path.resolve().parents
                if inside or (other.exists() and path.samefile(other)):
                    raise InputError(f"{path} is an input of this command. Write to another file.")
            path.open("ab").close()
        if not _is_stream(path):
            TemporaryFile(dir=path.resolve().parent).close()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a new file that takes the place of `path` only once it is complete and on disk."""
    with _explaining(path):
        if _is_stream(path):
            with path.open("ab") as stream:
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


def _is_stream(path: Path) -> bool:
    """Whether a path is a pipe, a device, or a file that the shell opened, as in ``>> log``."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return False
    links = [path.absolute()]
    while links[-1].is_symlink():
        links.append(links[-1].parent / links[-1].readlink())
    return not stat.S_ISREG(found.st_mode) or any(
        link.parent.name == "fd" and link.name.isdigit() for link in links
    )


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
