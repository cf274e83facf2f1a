"""Running on this machine's cores or on a Dask cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from kinlearn.cli.console import count, say
from kinlearn.cli.options import WorkFlags
from kinlearn.core.errors import InputError

CONNECT_SECONDS = 5


@contextmanager
def running_on(work: WorkFlags) -> Iterator[Any]:
    """Send joblib's tasks to the cluster, if one is named, and yield its client or None."""
    from threadpoolctl import threadpool_limits

    from kinlearn.core.parallel import using_cores

    with ExitStack() as stack:
        if work.jobs:
            stack.enter_context(threadpool_limits(work.jobs))
            stack.enter_context(using_cores(work.jobs))
        client = stack.enter_context(_connect(work.scheduler)) if work.scheduler else None
        if client:
            from joblib import parallel_config

            stack.enter_context(parallel_config(backend="dask", client=client))
        yield client


def map_chunks(
    client: Any, function: Callable[..., Any], shared: Any, chunks: Iterable[tuple[Any, ...]]
) -> Iterator[Any]:
    """Yield ``function(shared, *chunk)`` in order, holding only a few chunks at a time."""
    if client is None:
        yield from (function(shared, *chunk) for chunk in chunks)
        return
    from kinlearn.core.parallel import send_once

    sent, limit = None, 2 * sum(client.nthreads().values())
    pending: deque[Any] = deque()
    for chunk in chunks:
        sent = sent or send_once(client, shared)  # only now: the first chunk may complete it
        pending.append(client.submit(function, sent, *chunk, pure=False))
        if len(pending) > limit:
            yield pending.popleft().result()
    yield from (future.result() for future in pending)


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError(
            '--scheduler needs Dask: run pip install ".[dask]" in the clone.'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address that `dask scheduler` "
            "printed, or leave out --scheduler to run here."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"The cluster has no workers; run `dask worker {address}`.") from None
        say(f"Connected to {count(len(client.nthreads()), 'worker')} at {address}.")
        try:
            yield client
        except (CancelledError, CommClosedError, KilledWorker) as error:
            cause = f"The cluster at {address} failed ({type(error).__name__})."
            raise InputError(f"{cause} See its logs, or leave out --scheduler.") from None
