"""All that the streams of one model share."""

from typing import Self

from derain.engine.engine import EVERY_FRAME, Engine
from derain.engine.settings import Settings
from derain.engine.workers import Workers
from derain.errors import DerainError
from derain.heap import reuse_frame_buffers
from derain.runtime import Runtime, open_runtime
from derain.threads import Lazy
from derain.weights.architectures import DERAINERS
from derain.weights.file import DETECTOR_FILE, Weights

_DEFAULTS = Settings()


class Backend:
    """A model's compiled networks and worker threads. It keeps no state of any stream."""

    def __init__(self, runtime: Runtime) -> None:
        reuse_frame_buffers()
        self.runtime, self.weights = runtime, runtime.weights
        self.architecture = runtime.architecture
        self._workers = Workers()
        # The detector is so small that the CPU serves for every device.
        self._detector = Lazy(lambda: open_runtime(Weights.load(DETECTOR_FILE), "cpu"))

    @classmethod
    def open(cls, weights: Weights, device: str) -> Self:
        if weights.network not in DERAINERS:
            raise DerainError(f"these weights are for {weights.network}, which removes no rain")
        return cls(open_runtime(weights, device))

    def engine(
        self, settings: Settings = _DEFAULTS, first: int = 0, wanted: range = EVERY_FRAME
    ) -> Engine:
        """An engine for one stream, whose frames are numbered from `first`.

        Frames outside `wanted` serve only as neighbours, and are not returned.
        """
        return Engine(self.runtime, self._detector, self._workers, settings, first, wanted)
