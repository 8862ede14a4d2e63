"""Overlap work with a bounded number of items in flight, keeping their order and their errors."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from itertools import repeat, takewhile
from typing import Any, TypeVar

T = TypeVar("T")
_END: Any = object()


class Inline(Executor):
    """Does each job at once, on the caller's thread."""

    def submit(self, job: Callable[..., T], /, *arguments: Any, **named: Any) -> Future[T]:
        future = Future[T]()
        future.set_result(job(*arguments, **named))
        return future


def in_order(futures: Iterable[Future[T]], ahead: int) -> Generator[T, None, None]:
    """Each future's result as soon as it is ready, drawing at most `ahead` more meanwhile."""
    pending: deque[Future[T]] = deque()
    for future in futures:
        pending.append(future)
        while pending and (len(pending) > ahead or pending[0].done()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def in_parallel(jobs: Iterable[Callable[[], T]], workers: int) -> Generator[T, None, None]:
    with ThreadPoolExecutor(workers) as pool:
        yield from in_order(map(pool.submit, jobs), workers + 1)


def in_background(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """Run a generator on a thread of its own. Closing the result stops and closes it."""
    results = in_parallel(repeat(partial(next, items, _END)), 1)
    try:
        yield from takewhile(lambda item: item is not _END, results)
    finally:
        results.close()
        items.close()
