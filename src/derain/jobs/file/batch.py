"""Many jobs: pass over the finished, and go on after a failure."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from derain.addresses import Address
from derain.errors import DerainError
from derain.jobs.targets import is_finished
from derain.options import Result

Outcome = Result | DerainError | Path  # a path is an output that was finished already


def run_each(
    jobs: Sequence[tuple[Address, Address]],
    run: Callable[[Address, Address], Result],
    skip_finished: bool,
    at_once: int = 1,
) -> Iterator[Outcome]:
    def attempt(source: Address, target: Address) -> Outcome:
        on_disk = isinstance(source, Path) and isinstance(target, Path)
        if skip_finished and on_disk and is_finished(Path(source), Path(target)):
            return Path(target)
        try:
            return run(source, target)
        except DerainError as error:
            return error

    if at_once == 1:  # on this thread, where Ctrl-C arrives
        yield from (attempt(*job) for job in jobs)
        return
    pool = ThreadPoolExecutor(at_once)
    try:
        yield from pool.map(attempt, *zip(*jobs, strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # running jobs end as their cluster closes
