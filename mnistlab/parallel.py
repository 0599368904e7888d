"""Per-chunk work on local threads or, with the executor swapped, on a Dask cluster."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from mnistlab import progress

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)

# Freeing one large, untouched block teaches glibc to keep blocks up to that size. Otherwise it hands each chunk's
# temporary arrays back to the system and faults them in again, which takes a third of the time of parsing text.
np.empty(31 * 2**20, np.uint8)

_client: ContextVar[Any] = ContextVar("client", default=None)


def spans(count: int, size: int) -> list[slice]:
    """Cut 0..count into slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def thread_pool(threads: int) -> "Executor":
    from concurrent.futures import ThreadPoolExecutor  # With `logging`, a twentieth of a short command.

    return ThreadPoolExecutor(threads)


def threaded(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, in order, on local threads that run only a little ahead of the consumer."""
    if isinstance(items, Sized) and len(items) <= 1:
        yield from map(function, items)
        return

    def quietly(item: Item) -> Result:
        progress.silence()
        return function(item)

    pool = thread_pool(THREADS)
    try:
        yield from _in_order((pool.submit(copy_context().run, quietly, item) for item in items), 2 * THREADS)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def each(action: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Do `action` for every item, on this thread and others, each of which takes one run of neighbours.

    For filling an array: threads that write side by side would both wait for the same fresh pages.
    """
    given_up = False

    def work_through(run: slice) -> None:
        for item in takewhile(lambda _: not given_up, items[run]):
            action(item)

    mine, *others = spans(len(items), math.ceil(len(items) / THREADS) or 1) or [slice(0)]
    if not others:
        return work_through(mine)
    with thread_pool(len(others)) as pool:
        try:
            helpers = [pool.submit(copy_context().run, work_through, run) for run in others]
            work_through(mine)
            for helper in helpers:
                helper.result()
        finally:
            given_up = True


def distributed(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `threaded`, but on the cluster given to `on_cluster` if there is one."""
    client = _client.get()
    if client is None:
        return threaded(function, items)
    executor: Executor = client.get_executor(pure=False)
    ahead = 4 * max(THREADS, sum(client.nthreads().values()))
    return _in_order((executor.submit(function, item) for item in items), ahead)


@contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Run hashing, statistics and writing on a `dask.distributed.Client`; None changes nothing."""
    token = _client.set(client or _client.get())
    try:
        yield
    finally:
        _client.reset(token)


def is_remote() -> bool:
    """Whether `distributed` would leave this process."""
    return _client.get() is not None


def _in_order(futures: "Iterator[Future[Result]]", ahead: int) -> Iterator[Result]:
    from concurrent.futures import wait

    pending: deque[Future[Result]] = deque()

    def oldest() -> Result:
        while not wait([pending[0]], timeout=progress.INTERVAL).done:
            progress.advance()
        return pending.popleft().result()

    try:
        for future in futures:
            pending.append(future)
            if len(pending) >= ahead:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for future in pending:
            future.cancel()
