"""Keep the memory of a process that runs for months from creeping up."""

import asyncio
import gc

from derain.heap import give_back_freed_memory, limit_heaps
from derain.threads import CORES

_TIDY_EVERY = 10  # seconds


def prepare() -> None:
    """Call it before the cameras start."""
    limit_heaps(CORES)
    gc.collect()
    gc.freeze()  # so that a full collection is brief


async def keep_tidy() -> None:
    """PyAV's codecs lie in reference cycles, which Python takes for too small to collect."""
    while True:
        await asyncio.sleep(_TIDY_EVERY)
        gc.collect()
        give_back_freed_memory()
