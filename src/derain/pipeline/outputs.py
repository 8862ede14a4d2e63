"""Write derained frames to a video, a folder or a picture. Each yields once a frame."""

from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from derain.errors import DerainError
from derain.options import Notes, Options
from derain.threads import in_parallel
from derain.video.folder import FolderReader
from derain.video.still import Still

if TYPE_CHECKING:
    from derain.video.decoded import Decoded
    from derain.video.reader import VideoReader

Written = Generator[None, None, None]


def to_folder(frames: Iterable["Still | Decoded"], folder: Path) -> Written:
    """Pictures keep their names; a video's frames are numbered from 1."""

    def save(number: int, frame: "Still | Decoded") -> None:
        still = _as_still(frame, f"{number:06}.png")
        still.write(folder / still.name)

    folder.mkdir()
    return in_parallel((partial(save, *numbered) for numbered in enumerate(frames, 1)), 2)


def to_picture(frames: Iterable["Still | Decoded"], path: Path) -> Written:
    for index, frame in enumerate(frames):
        if index:
            raise DerainError("several frames cannot go into one picture; name a video or a folder")
        _as_still(frame, "").write(path)
        yield


def to_video(
    frames: Iterable["Still | Decoded"],
    path: Path,
    reader: "FolderReader | VideoReader",
    options: Options,
    notes: Notes,
) -> Written:
    from derain.video.decoded import Decoded
    from derain.video.writer import VideoWriter

    source = None if isinstance(reader, FolderReader) else reader
    if not source and not options.rate:
        notes.add(f"frames have no rate, so {reader.rate} a second was used; --fps sets another")
    with closing(VideoWriter(path, reader.rate, source, options, notes)) as writer:
        for index, frame in enumerate(frames):
            if isinstance(frame, Still):
                frame = Decoded.from_picture(frame)
                frame.frame.pts, frame.frame.time_base = index, 1 / reader.rate
            writer.write(frame)
            yield
        writer.finish()


def _as_still(frame: "Still | Decoded", name: str) -> Still:
    return frame if isinstance(frame, Still) else Still(frame.to_picture().pixels, True, name=name)
