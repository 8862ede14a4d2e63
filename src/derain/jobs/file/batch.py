"""Many jobs: pass over the finished, and go on after a failure."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from derain.addresses import Address
from derain.errors import DerainError
from derain.files import destination
from derain.jobs.file.input import fingerprint
from derain.jobs.targets import default_target, is_finished
from derain.options import Result

Outcome = Result | DerainError | Path  # a path is an output that was finished already

# In a folder that a batch writes to, this file says which input each output was made from.
# Cameras give the same names to all their cards' clips, so the name alone does not.
SOURCES = ".derain-sources"


def run_each(
    jobs: Sequence[tuple[Address, Address]],
    run: Callable[[Address, Address], Result],
    is_batch: bool,
    overwrite: bool,
    at_once: int = 1,
) -> Iterator[Outcome]:
    def attempt(source: Address, target: Address) -> Outcome:
        try:
            if is_batch and isinstance(source, Path) and isinstance(target, Path):
                return _run_unless_done(source, target, run, overwrite)
            return run(source, target)
        except DerainError as error:
            return error
        except OSError as error:
            return DerainError(f"{source}: {error.strerror}")

    if at_once == 1:  # on this thread, where Ctrl-C arrives
        yield from (attempt(*job) for job in jobs)
        return
    pool = ThreadPoolExecutor(at_once)
    try:
        yield from pool.map(attempt, *zip(*jobs, strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # running jobs end as their cluster closes


def _run_unless_done(
    source: Path, target: Path, run: Callable[[Address, Address], Result], overwrite: bool
) -> Result | Path:
    place = destination(target)
    is_beside = place == destination(default_target(source))
    if not overwrite and is_finished(source, target):
        if is_beside or _source_of(place) == fingerprint(source, dated=False):
            return target
        raise DerainError(
            f"{source}: {target} exists, but is not known to be made from it; "
            "choose another folder, or pass --overwrite to replace it"
        )
    result = run(source, target)
    if not is_beside:
        with (place.parent / SOURCES).open("a", encoding="utf-8") as file:
            file.write(json.dumps([place.name, fingerprint(source, dated=False)]) + "\n")
    return result


def _source_of(output: Path) -> str | None:
    found = None
    with suppress(FileNotFoundError), (output.parent / SOURCES).open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):  # a line that was cut short
                name, source = json.loads(line)
                found = source if name == output.name else found
    return found
