"""A mask says where rain is removed: fully where it is white, and not at all where it is black."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np

from derain.errors import DerainError
from derain.frames.picture import Picture
from derain.options import Notes
from derain.video.read.choose import open_reader
from derain.video.stills.curves import Curve
from derain.video.stills.plate import Plate
from derain.video.stills.still import Still
lazy from derain.video.decoded import Decoded

_NOISE = 4.5 / 255  # JPEG and video codecs leave black and white off by a few levels


class Mask:
    """`path` is a picture, which serves every frame, or a clip with a frame for each frame.

    `first` is the number of the first frame that it will be asked about.
    """

    def __init__(self, path: Path, first: int = 0) -> None:
        self.path, self._number = path, first
        frames = self._frames = self._read()
        head = list(islice(frames, 2))
        self.is_still = len(head) == 1
        self.still = _weights(head[0]) if self.is_still else None
        self._coming = islice(chain(head, frames), first, None)

    def next_for(self, frame: Still | Decoded) -> np.ndarray:
        """The next frame's weights, as `Engine.push` takes them. They must not be changed."""
        if (weights := self.still) is None:
            if (own := next(self._coming, None)) is None:
                raise DerainError(f"the mask {self.path} has no frame {self._number}; it is short")
            weights = _weights(own)
        self._number += 1
        return weights if isinstance(frame, Still) else frame.like_luma(weights)

    def close(self) -> None:
        self._frames.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self) -> Generator[Still | Decoded]:
        with self._named_in_errors(), closing(open_reader(self.path, None, Notes())) as reader:
            frame = None
            for frame in reader.frames():
                if reader.damaged:  # later frames would be paired wrongly
                    raise DerainError("it is damaged")
                yield frame
            if frame is None:
                raise DerainError("no frame could be decoded")

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except (DerainError, OSError) as error:
            reason = getattr(error, "strerror", error)
            raise DerainError(f"the mask {self.path}: {reason}") from error


def still_mask(path: Path | None) -> Mask | None:
    """For a stream, whose frames may be dropped and so cannot be paired with a clip's."""
    if path is None:
        return None
    with Mask(path) as mask:
        if not mask.is_still:
            raise DerainError(f"the mask {path} must be a single picture, as this is a stream")
        return mask


def _weights(frame: Still | Decoded) -> np.ndarray:
    weights = _brightness(frame)
    weights[weights < _NOISE] = 0
    weights[weights > 1 - _NOISE] = 1
    return weights


def _brightness(frame: Still | Decoded) -> np.ndarray:
    """Upright. What is transparent counts as black."""
    if isinstance(frame, Plate):  # its values are weights as they stand, not light
        values = Curve("display", frame.file.top).view(frame.stored)
        picture = Picture(frame.orientation.upright(values))
    elif isinstance(frame, Still) or frame.frame.interlaced_frame or len(frame.frame.planes) == 4:
        picture = frame.to_picture()
    else:
        return frame.luma()  # which saves converting the colours of a clip
    if picture.pixels.shape[2:] != (4,):
        return picture.luma()
    return picture.luma() * (picture.pixels[..., 3] / np.float32(picture.white))
