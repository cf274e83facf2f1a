"""Keeping matrix products on the calling thread.

BLAS's own threads spin while they wait for each other. Beside kinlearn's threads, or other busy
programs, that makes them many times slower than one.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

_limits: list[Any] = []  # one entry for each caller inside `single_threaded_blas`
_limits_lock = threading.Lock()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit the BLAS libraries that are loaded by now."""
    # The limit is the whole process's. Threads that each restored it could leave it in force.
    with _limits_lock:
        limit = _limits[0] if _limits else _pools(len(sys.modules)).limit(limits=1, user_api="blas")
        _limits.append(limit)
    try:
        yield
    finally:
        with _limits_lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


@lru_cache(1)
def _pools(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import brings a new one."""
    return ThreadpoolController()
