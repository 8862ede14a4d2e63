"""Keep an encoder from taking the whole machine."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def ordinary_priority() -> Iterator[None]:
    """Run by root, as in most containers, SVT-AV1 gives real-time priority to its own threads and
    to the one that opens it. That would starve every other program."""
    if sys.platform != "linux":
        yield
        return
    policy, parameters = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        for thread in (
            Path("/proc/self/task").glob("*") if os.sched_getscheduler(0) != policy else ()
        ):
            with suppress(OSError):  # it has ended
                os.sched_setscheduler(int(thread.name), policy, parameters)
