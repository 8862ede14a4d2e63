"""Write on a thread of its own, so that a signal neither waits for a write nor cuts one short."""

import threading
from collections import deque
from collections.abc import Callable, Iterator

POLL = 0.1  # seconds between looks at whether a job was told to stop


class Outlet[T]:
    """Each method waits only while `patient()` holds, and raises what the writer has raised."""

    def __init__(self, write: Callable[[Iterator[T]], None], patient: Callable[[], bool]) -> None:
        self._patient = patient
        self._waiting, self._changed = deque[T](), threading.Condition()
        self._closed = self._finished = False
        self._error: Exception | None = None
        threading.Thread(target=self._run, args=[write], name="derain-outlet", daemon=True).start()

    def put(self, item: T) -> None:
        """Wait until the writer is done with the items before this one."""
        with self._changed:
            self._waiting.append(item)
            self._changed.notify_all()
        self._wait_for(lambda: len(self._waiting) <= 1)

    def drain(self) -> None:
        """Wait until the writer is done with every item."""
        self._wait_for(lambda: not self._waiting)

    def finish(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._wait_for(lambda: False)

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        with self._changed:
            while not (self._finished or condition()) and self._patient():
                self._changed.wait(POLL)
        if error := self._error:
            raise error

    def _run(self, write: Callable[[Iterator[T]], None]) -> None:
        try:
            write(self._items())
        except Exception as error:
            self._error = error
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _items(self) -> Iterator[T]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if not self._waiting:
                    return
            yield self._waiting[0]
            with self._changed:
                self._waiting.popleft()
                self._changed.notify_all()
