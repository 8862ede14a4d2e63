"""Videos, folders of frames and photographs, as RGB frames."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np

from derain.alignment.flow import Pyramid, follows
from derain.alignment.stack import pad
from derain.errors import DerainError
from derain.files import (
    DEMUXERS,
    PICTURE_SUFFIXES,
    VIDEO_SUFFIXES,
    is_media,
    is_plate,
    list_frames,
    visible_folders,
)

_OPTIONS, _OPENING = "OPENCV_FFMPEG_CAPTURE_OPTIONS", threading.Lock()
_NOT_SCENES = re.compile(r"annotations.*", re.IGNORECASE)  # DAVIS's masks


@dataclass(frozen=True)
class Clip:
    path: Path  # a video, or else where `pictures` are
    pictures: Sequence[Path] = ()

    def frames(self, start: int = 0, count: int | None = None) -> Iterator[np.ndarray]:
        """Upright uint8 RGB."""
        end = None if count is None else start + count
        if self.pictures:
            return map(read_picture, self.pictures[start:end])
        return islice(self._decode(start), count)

    def length(self) -> int:
        """For a video, what its header claims."""
        return len(self.pictures) or max(int(self._open().get(cv2.CAP_PROP_FRAME_COUNT)), 1)

    def _open(self) -> cv2.VideoCapture:
        """OpenCV takes FFmpeg's options from the environment alone."""
        with _OPENING:
            before = os.environ.get(_OPTIONS)
            os.environ[_OPTIONS] = f"format_whitelist;{DEMUXERS}"
            try:
                return cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
            finally:
                del os.environ[_OPTIONS]
                os.environ.update({_OPTIONS: before} if before else {})

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        video = self._open()
        if start:
            video.set(cv2.CAP_PROP_POS_FRAMES, start)
        frame = video.read()[1]
        if frame is None and not start:
            raise DerainError(f"{self.path}: cannot be decoded")
        while frame is not None:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            frame = video.read()[1]


def read_picture(path: Path) -> np.ndarray:
    if is_plate(path):
        from derain.video.stills.plate import Plate  # only these need OpenImageIO

        return cv2.convertScaleAbs(Plate.read(path).rgb(), alpha=255)
    data = np.fromfile(path, np.uint8)
    if not data.size or (picture := cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)) is None:
        raise DerainError(f"{path}: cannot be decoded")
    return picture


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """uint8 RGB or grey, in the format of `path`."""
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.shape[2:] == (3,) else pixels
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].data)


def limit_size(frame: np.ndarray, short_side: int) -> np.ndarray:
    scale = min(1, short_side / min(frame.shape[:2]))
    return cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def find_clips(root: Path, photographs: bool = False) -> list[Clip]:
    """The videos and folders of frames in a tree, or the one file `root`.

    With `photographs`, pictures that are not the frames of one shot are a clip each.
    """
    if not root.exists():
        raise DerainError(f"{root}: no such file or folder")
    if root.is_file():
        return [as_clip(root)]
    clips: list[Clip] = []
    shots = set[tuple[str, ...]]()  # Vimeo90K's 90,000 folders have the same names: look at one
    for folder in visible_folders(root):
        if any(map(_NOT_SCENES.fullmatch, folder.relative_to(root).parts)):
            continue
        clips += [Clip(path) for path in sorted(folder.iterdir()) if is_media(path, VIDEO_SUFFIXES)]
        if pictures := list_frames(folder):
            names = tuple(path.name for path in pictures)
            if not photographs or names in shots or _is_shot(pictures):
                shots.add(names)
                clips.append(Clip(folder, pictures))
            else:
                clips += map(as_clip, pictures)
    if not clips:
        raise DerainError(f"{root}: holds no videos or pictures")
    return clips


def as_clip(path: Path) -> Clip:
    if path.is_dir():
        return Clip(path, list_frames(path))
    return Clip(path, [path] if is_media(path, PICTURE_SUFFIXES) else ())


def _is_shot(pictures: Sequence[Path]) -> bool:
    """Frames differ in name only by a number, share a size, and begin with no run of cuts."""
    if len(pictures) < 2 or len({re.sub(r"\d+", "", path.name) for path in pictures}) > 1:
        return False
    frames = [read_picture(path) for path in pictures[:4]]
    if len({frame.shape for frame in frames}) > 1:
        return False
    greys = (cv2.cvtColor(limit_size(frame, 240), cv2.COLOR_RGB2GRAY) for frame in frames)
    pyramids = [Pyramid.of(pad(grey)) for grey in greys]
    return any(follows(*pair) for pair in pairwise(pyramids))
