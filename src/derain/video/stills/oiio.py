"""OpenImageIO, loaded when it is first used: it takes 32 MB that a job on video does not need."""

from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from OpenImageIO import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.startswith("__"):  # the import system's own questions
            raise AttributeError(name)
        return getattr(_loaded(), name)


@cache
def _loaded() -> ModuleType:
    import OpenImageIO

    # Frames are read side by side anyway, and a forked process would wait for ever on its threads.
    OpenImageIO.attribute("threads", 1)
    OpenImageIO.attribute("exr_threads", -1)
    return OpenImageIO


# For a field of a dataclass, where naming `ImageSpec` would load the library.
type Spec = ImageSpec  # noqa: F405
