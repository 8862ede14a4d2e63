"""What a camera and its outputs tell of themselves. None of it holds a password."""

import logging
import traceback
from dataclasses import dataclass, field
from typing import Literal

from derain.errors import DerainError
from derain.video.network.streams import FAILURES, reason

log = logging.getLogger("derain.serve")


@dataclass(kw_only=True)
class Condition:
    state: Literal["connecting", "up", "down"] = "connecting"
    error: str | None = None  # why it is down

    @property
    def is_up(self) -> bool:
        return self.state == "up"

    def mark_up(self, name: str) -> None:
        if not self.is_up:
            log.info("%s: up", name)
        self.state, self.error = "up", None

    def mark_down(self, name: str, error: Exception) -> None:
        """Only a change is logged, as a camera may be down for weeks."""
        if (why := reason(error)) != self.error:
            log.warning("%s: %s; trying again", name, why)
            if not isinstance(error, (DerainError, *FAILURES)):  # its text may quote an address
                log.warning("%s", "".join(traceback.format_tb(error.__traceback__)))
        self.state, self.error = "down", why


@dataclass(kw_only=True)
class OutputStatus(Condition):
    kind: Literal["publish", "record"]
    target: str
    frames: int = 0
    dropped: int = 0  # the camera's frames that it could not take


@dataclass(kw_only=True)
class CameraStatus(Condition):
    source: str
    width: int = 0
    height: int = 0
    fps: float = 0
    delay: float = 0  # seconds from a frame's arrival until its outputs have it
    rain: float = 0
    raining: bool = False
    frames: int = 0
    treated: int = 0
    bypassed: int = 0  # rainy frames that were left untreated, to catch up
    dropped: int = 0
    reconnections: int = 0
    outputs: list[OutputStatus] = field(default_factory=list)
