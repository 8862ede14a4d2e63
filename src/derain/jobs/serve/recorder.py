"""Record a camera as dated MP4 segments, each of which plays up to its last whole second."""

import os
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from io import FileIO
from itertools import count
from pathlib import Path

from derain.jobs.serve.config import CameraConfig
from derain.jobs.serve.outputs import Backlog, Output
from derain.jobs.serve.status import OutputStatus
from derain.video.broadcast.encoder import KEYFRAME_EVERY
from derain.video.broadcast.packets import Coded, MemoryMuxer

_DISK_BACKLOG = 30  # seconds for which a disk may stall at no loss
_DAY = 24 * 60 * 60
_DATE = "%Y-%m-%dT%H-%M-%SZ"  # in UTC, so that names sort by time when the clocks go back
_SEGMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\dZ(_\d+)?\.mp4")


class Recorder(Output):
    """A segment ends with an outage too, so a frame's time is its segment's plus its own."""

    def __init__(self, camera: str, folder: Path, config: CameraConfig) -> None:
        status = OutputStatus(kind="record", target=str(folder))
        super().__init__(camera, status, Backlog(_DISK_BACKLOG))
        self._folder, self._config = folder, config
        self._epoch = 0.0  # the date at which the camera's clock was zero

    def offer(self, packets: list[Coded]) -> None:
        self._epoch = time.time() - float(packets[0].time) if packets else self._epoch
        super().offer(packets)

    def _write_from(self, first: Coded) -> None:
        if first.slate:
            for _ in self._packets(lambda coded: coded.slate):
                pass
            return
        end = first.time + self._config.segment_seconds - KEYFRAME_EVERY / 4

        def belongs(coded: Coded) -> bool:
            return coded.tracks is first.tracks and not (coded.keyframe and coded.time >= end)

        self._delete_expired()
        path, file = self._create(datetime.fromtimestamp(self._epoch + first.time, UTC))
        try:
            with file:
                muxer = MemoryMuxer("mp4", first)
                for coded in self._packets(belongs):
                    self._append(file, muxer.write(coded))
                self._append(file, muxer.finish())
        finally:
            if not path.stat().st_size:
                path.unlink()

    def _create(self, date: datetime) -> tuple[Path, FileIO]:
        """It never replaces a file, even if the system's clock is set back."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for attempt in count(1):
            suffix = f"_{attempt}" if attempt > 1 else ""
            path = self._folder / f"{date:{_DATE}}{suffix}.mp4"
            with suppress(FileExistsError):
                return path, FileIO(path, "x")
        raise AssertionError("there is no end to the names")

    def _append(self, file: FileIO, fragments: bytes) -> None:
        """Onto the disk itself. On a full disk, the file keeps its whole fragments."""
        if not fragments:
            return
        size = file.tell()
        try:
            while fragments:
                fragments = fragments[file.write(fragments) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise
        self.status.mark_up(self._name)

    def _delete_expired(self) -> None:
        if self._config.keep_days is None or not self._folder.is_dir():
            return
        oldest = time.time() - self._config.keep_days * _DAY
        for path in self._folder.iterdir():
            with suppress(OSError):  # a file that will not go must not stop the recording
                if _SEGMENT.fullmatch(path.name) and path.stat().st_mtime < oldest:
                    path.unlink()
