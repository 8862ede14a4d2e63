"""Keep the memory of a process that runs for months from creeping up."""

import asyncio
import ctypes
import gc
import platform

from derain.threads import CORES

_TIDY_EVERY = 10  # seconds
_M_ARENA_MAX = -8  # of mallopt(3)
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def prepare() -> None:
    """Call it before the cameras start. Each heap of glibc's keeps free memory to itself."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, CORES)
    gc.collect()
    gc.freeze()  # so that a full collection is brief


async def keep_tidy() -> None:
    """PyAV's codecs lie in reference cycles, which Python takes for too small to collect."""
    while True:
        await asyncio.sleep(_TIDY_EVERY)
        gc.collect()
        if _GLIBC:
            _GLIBC.malloc_trim(0)
