"""Overlap work with a bounded number of items in flight, keeping their order and their errors."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import repeat, takewhile
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = CORES // math.ceil(CORES / 6)  # frames in flight; further cores share each one's work
_END: Any = object()


class Lazy[T]:
    """A value that the first thread to ask for it works out, while any others wait."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work: Callable[[], T] | None = work
        self._lock = threading.Lock()

    def __call__(self) -> T:
        with self._lock:
            if self._work:
                self._value = self._work()
                self._work = None  # lets go of what the work needed
            return self._value


def done[T](value: T) -> Future[T]:
    """A future that already has its result."""
    future = Future[T]()
    future.set_result(value)
    return future


def in_order[T](futures: Iterable[Future[T]], ahead: int) -> Generator[T, None, None]:
    """Each future's result as soon as it is ready, drawing at most `ahead` more meanwhile."""
    pending: deque[Future[T]] = deque()
    for future in futures:
        pending.append(future)
        while pending and (len(pending) > ahead or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def in_parallel[T](jobs: Iterable[Callable[[], T]], workers: int) -> Generator[T, None, None]:
    with ThreadPoolExecutor(workers) as pool:
        yield from in_order(map(pool.submit, jobs), workers + 1)


def in_background[T](items: Generator[T, None, None]) -> Generator[T, None, None]:
    """Run a generator on a thread of its own. Closing the result stops and closes it."""
    results = in_parallel(repeat(partial(next, items, _END)), 1)
    try:
        yield from takewhile(lambda item: item is not _END, results)
    finally:
        results.close()
        items.close()
