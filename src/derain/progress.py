"""Progress on standard error: a bar on a terminal, and an occasional plain line elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_PLAIN_EVERY = 30  # seconds


class Bar:
    def __init__(self, display: Progress, title: str, quiet: bool) -> None:
        self._display, self._title = display, title
        self._plain = display.disable and not quiet
        self._task = display.add_task(title, total=None, note="")
        self._first: tuple[float, float] | None = None
        self._printed = time.monotonic()

    def update(self, done: float, total: float | None, note: str) -> None:
        now = time.monotonic()
        self._first = self._first or (now, done)
        since, start = self._first
        if total and start < done < total:
            left = (total - done) * (now - since) / (done - start)
            note += f", {timedelta(seconds=round(left))} left"
        self._display.update(self._task, completed=done, total=total, note=note)
        if self._plain and now - self._printed > _PLAIN_EVERY:
            self._printed = now
            console.print(f"{self._title}: {note}")

    def speed(self, done: float) -> float:
        """Units a second since the first update, so that resumed work does not count."""
        since, start = self._first or (0, done)
        return (done - start) / max(time.monotonic() - since, 1e-3)

    def counter(self, unit: str) -> Callable[[int, int], None]:
        return lambda done, total: self.update(done, total, f"{done} of {total} {unit}")


@contextmanager
def show_progress(title: str, quiet: bool = False) -> Iterator[Bar]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    hidden = quiet or not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=hidden) as display:
        yield Bar(display, title, quiet)
