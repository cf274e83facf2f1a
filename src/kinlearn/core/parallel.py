"""Independent tasks on local threads, or on whichever joblib backend the caller has chosen."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from kinlearn.core.blas import single_threaded_blas
from kinlearn.core.errors import InputError
from kinlearn.core.progress import track

Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("n_jobs", default=None)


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


@contextmanager
def fitting(n_jobs: int | None) -> Iterator[None]:
    """Let a fit use `n_jobs` cores through `run_parallel`, and through nothing else."""
    with using_cores(n_jobs), single_threaded_blas():
        yield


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
    if local and core_count(n_jobs) == 1:
        return list(track((function(*task) for task in tasks), title, len(tasks)))
    if local:
        return _on_threads(function, tasks, core_count(n_jobs), title)
    from joblib.parallel import Parallel, delayed, get_active_backend

    backend, _ = get_active_backend(prefer="threads")
    client = getattr(backend, "client", None)
    # joblib runs the tasks here if a cluster has one thread, and futures would be of no use.
    if n_jobs == 1 or (client and backend.effective_n_jobs(-1) == 1):
        return list(track((function(*task) for task in tasks), title, len(tasks)))
    if client:
        objects = {id(item): item for task in tasks for item in task if not _is_small(item)}
        sent = {key: send_once(client, item) for key, item in objects.items()}
        tasks = [tuple(sent.get(id(item), item) for item in task) for task in tasks]
    parallel = Parallel(
        n_jobs=-1 if n_jobs is None else n_jobs,
        prefer="threads",
        return_as="generator" if backend.supports_return_generator else "list",
    )
    with single_threaded_blas():
        return list(track(parallel(delayed(function)(*task) for task in tasks), title, len(tasks)))


def _on_threads(
    function: Callable[..., Result], tasks: list[tuple[Any, ...]], cores: int, title: str | None
) -> list[Result]:
    """Without joblib, which looks for results only every 10 ms."""

    def run(task: tuple[Any, ...]) -> Result:
        with using_cores(max(1, cores // len(tasks))):
            return function(*task)

    pool = ThreadPoolExecutor(cores)
    try:
        with single_threaded_blas():
            return list(track(pool.map(run, tasks), title, len(tasks)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def send_once(client: Any, value: Any) -> Any:
    """Return a Dask future of `value`, which each worker fetches at most once.

    What joblib scatters is lost with the worker that holds it; this the scheduler can remake.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, pickle.dumps(value), pure=False)


@cache
def _all_cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def _is_small(item: Any) -> bool:
    return item is None or isinstance(item, int | float | str | slice)


def row_chunks(n_rows: int, size: int) -> list[slice]:
    """Cut `n_rows` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def even_chunks(n_rows: int, size: int) -> list[slice]:
    """Cut `n_rows` into slices of at most `size`; if several, an even number of like length."""
    count = 1 if n_rows <= size else 2 * -(-n_rows // (2 * size))
    return [slice(n * n_rows // count, (n + 1) * n_rows // count) for n in range(count)]
