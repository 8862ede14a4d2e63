"""Remove falling rain from video.

derain.run("in.mp4", "out.mp4")
for clean in derain.load("fast").stream(frames): ...
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from derain.errors import DerainError

if TYPE_CHECKING:
    from derain.api import Model, Session, load, run, run_async
    from derain.editing.scan import Scan, scan
    from derain.options import Result

__all__ = ["DerainError", "Model", "Result", "Scan", "Session", "load", "run", "run_async", "scan"]
__version__ = "0.5.0"

_HOMES = {
    "Model": "api",
    "Session": "api",
    "load": "api",
    "Result": "options",
    "run": "api",
    "run_async": "api",
    "Scan": "editing.scan",
    "scan": "editing.scan",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import derain` is instant."""
    if name not in _HOMES:
        raise AttributeError(f"module 'derain' has no attribute {name!r}")
    return getattr(import_module(f"derain.{_HOMES[name]}"), name)
