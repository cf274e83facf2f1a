"""Refusing work that cannot fit in memory, before it starts."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from kinlearn.core.errors import InputError

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def require_memory(n_bytes: float, advice: str) -> None:
    """Raise `InputError`, ending in `advice`, if this process may not have `n_bytes` in all."""
    if n_bytes > (limit := memory_limit()):
        raise InputError(
            f"This needs about {n_bytes / 1e9:,.1f} GB of memory and has {limit / 1e9:,.1f} GB. "
            + advice
        )


@cache
def memory_limit() -> int:
    """Return the least of the machine's memory, its container's, and the limits of `ulimit`."""
    limits = [psutil.virtual_memory().total]
    with suppress(AttributeError):  # Linux and FreeBSD have these
        limits += [psutil.Process().rlimit(k)[0] for k in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    for line in _read(_OWN_CGROUPS).splitlines():
        group = Path(line.rpartition(":/")[2])
        for folder in (group, *group.parents):  # versions 2 and 1 of control groups
            files = folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"
            limits += [int(text) for file in files if (text := _read(_CGROUPS / file)).isdigit()]
    return min(limit for limit in limits if limit > 0)


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text().strip()
    return ""
