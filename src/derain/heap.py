"""Tell glibc's allocator how memory is used. With any other C library, these do nothing."""

import ctypes
import platform

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # of mallopt(3)
_FRAME_BUFFERS = 24 << 20  # bytes
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def limit_heaps(count: int) -> None:
    """Call it before any threads start. Each heap keeps its free memory to itself."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, count)


def reuse_frame_buffers() -> None:
    """Fetching each frame's buffers from the system anew costs a tenth of the frame's time.

    glibc keeps freed blocks up to the size of the largest that it has seen freed (mallopt(3)). So
    this frees one, and leaves the settings of the program that uses derain as they are.
    """
    np.empty(_FRAME_BUFFERS, np.uint8)


def give_back_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def keep_freed_memory() -> None:
    """Fetching each training step's activations from the system anew costs a tenth of the step."""
    if _GLIBC:
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 1 << 25)
