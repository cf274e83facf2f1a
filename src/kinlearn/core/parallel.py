"""Independent tasks on local threads, or on whichever joblib backend the caller has chosen."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed
from joblib.parallel import get_active_backend

from kinlearn.core.errors import InputError
from kinlearn.core.progress import track

Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("n_jobs", default=None)
_all_cores = cache(cpu_count)


@contextmanager
def using_cores(n_jobs: int | None) -> Iterator[None]:
    """Let `n_jobs` stand wherever the work inside is given none of its own."""
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise InputError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    token = _limit.set(n_jobs or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def core_count(n_jobs: int | None = None) -> int:
    """Return the cores that `n_jobs` stands for: all for None or -1, all but one for -2."""
    n_jobs = n_jobs or _limit.get() or -1
    return n_jobs if n_jobs > 0 else max(1, _all_cores() + 1 + n_jobs)


def run_parallel(
    function: Callable[..., Result],
    tasks: Iterable[tuple[Any, ...]],
    n_jobs: int | None = None,
    title: str | None = None,
    local: bool = False,
) -> list[Result]:
    """Return ``[function(*task) for task in tasks]``; ``n_jobs=None`` uses every core.

    Pass large arrays as items of the task, the same object each time: Dask then sends them to a
    worker once. `local` keeps tasks that are too short to be worth sending on this machine.
    """
    tasks, n_jobs = list(tasks), n_jobs or _limit.get()
    if len(tasks) <= 1:
        return [function(*task) for task in tasks]
    require = "sharedmem" if local else None
    backend, _ = get_active_backend(prefer="threads", require=require)
    client = getattr(backend, "client", None)
    # joblib runs the tasks here if a cluster has one thread, and futures would be of no use.
    if n_jobs == 1 or (client and backend.effective_n_jobs(-1) == 1):
        return list(track((function(*task) for task in tasks), title, len(tasks)))
    if client:
        objects = {id(item): item for task in tasks for item in task if not _is_small(item)}
        sent = {key: send_once(client, item) for key, item in objects.items()}
        tasks = [tuple(sent.get(id(item), item) for item in task) for task in tasks]
    results = Parallel(
        n_jobs=-1 if n_jobs is None else n_jobs,
        prefer="threads",
        require=require,
        return_as="generator" if backend.supports_return_generator else "list",
    )(delayed(function)(*task) for task in tasks)
    return list(track(results, title, len(tasks)))


def send_once(client: Any, value: Any) -> Any:
    """Return a Dask future of `value`, which each worker fetches at most once.

    What joblib scatters is lost with the worker that holds it; this the scheduler can remake.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, pickle.dumps(value), pure=False)


def _is_small(item: Any) -> bool:
    return item is None or isinstance(item, int | float | str | slice)


def row_chunks(n_rows: int, size: int) -> list[slice]:
    """Cut `n_rows` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
