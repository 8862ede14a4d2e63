"""All the cameras of a site, kept in step with its file."""

import threading
import time
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from derain import __version__
from derain.errors import DerainError
from derain.jobs.serve.camera import Camera
from derain.jobs.serve.plan import read_plan
from derain.jobs.serve.status import log

_FAREWELL = 1.5  # seconds that outputs get to write what waits


class Site:
    def __init__(self, path: Path) -> None:
        self.plan = read_plan(path)
        self.cameras: dict[str, Camera] = {}  # replaced whole, so that any thread may read it
        self._path, self._began = path, time.monotonic()
        self._mistakes: str | None = None  # of the last reload
        self._changing = threading.Lock()

    def start(self) -> None:
        with self._changing:
            self._follow_plan()

    def reload(self) -> None:
        """Only cameras whose settings, model or mask have changed are restarted."""
        with self._changing:
            try:
                self.plan, self._mistakes = read_plan(self._path, self.plan), None
            except DerainError as error:
                self._mistakes = str(error)
                log.warning("the old settings stay, because of:\n%s", error)
            else:
                self._follow_plan()
                log.info("%s was applied", self._path)

    def stop(self) -> None:
        with self._changing:
            _stop(self.cameras.values())

    def status(self) -> dict[str, object]:
        return {
            "version": __version__,
            "uptime": round(time.monotonic() - self._began),
            "config_error": self._mistakes,
            "cameras": {name: asdict(camera.status) for name, camera in self.cameras.items()},
        }

    def _follow_plan(self) -> None:
        plans = self.plan.cameras
        kept = {name: old for name, old in self.cameras.items() if old.plan == plans.get(name)}
        _stop([old for name, old in self.cameras.items() if name not in kept])
        new = {name: Camera(name, plan) for name, plan in plans.items() if name not in kept}
        for camera in new.values():
            camera.start()
        self.cameras = {name: kept.get(name) or new[name] for name in plans}


def _stop(cameras: Collection[Camera]) -> None:
    for camera in cameras:
        camera.stopping.set()
    deadline = time.monotonic() + _FAREWELL
    for camera in cameras:
        camera.join(deadline)
