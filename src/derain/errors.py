"""The one exception that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class DerainError(Exception):
    """A problem that the user can mend. Its message is one line that names the cause."""


class Stopped(DerainError):
    """A job was told to stop before it was finished."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Answer a missing import with the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DerainError(
            f'{error.name} is not installed; in the derain checkout, run: pip install ".[{extra}]"'
        ) from error
