"""The threads that a model's streams share."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

from derain.threads import WORKERS


class Workers:
    """The threads live only while some stream holds them, so an idle model has none."""

    _pool: ThreadPoolExecutor | None

    def __init__(self) -> None:
        self._reset()

    def acquire(self) -> ThreadPoolExecutor:
        if self._process != os.getpid():  # threads do not survive a fork
            self._reset()
        with self._lock:
            self._holders += 1
            self._pool = self._pool or ThreadPoolExecutor(WORKERS, "derain")
            return self._pool

    def release(self, pool: ThreadPoolExecutor, wait: bool) -> None:
        if self._process != os.getpid() or pool is not self._pool:
            return
        with self._lock:
            self._holders -= 1
            if self._holders:
                return
            self._pool = None
        pool.shutdown(wait, cancel_futures=True)

    def _reset(self) -> None:
        self._process, self._holders = os.getpid(), 0
        self._lock = threading.RLock()  # the garbage collector may release at any moment
        self._pool = None
