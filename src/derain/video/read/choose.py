"""Choose the reader for a path."""

from fractions import Fraction
from pathlib import Path

from derain.files import is_picture
from derain.options import Notes
lazy from derain.video.read.folder import FolderReader
lazy from derain.video.read.hardware import decoder_for  # PyAV is loaded only for video
lazy from derain.video.read.opening import open_file
lazy from derain.video.read.reader import VideoReader


def open_reader(
    path: Path,
    rate: Fraction | None,
    notes: Notes,
    keep_tracks: bool = False,
    hardware: bool = False,
) -> FolderReader | VideoReader:
    """A `FileReader` for a video, a folder of frames or a picture. The caller closes it.

    `rate` is for input that has no timestamps. With `keep_tracks`, a video's frames bring the
    packets of its other tracks. With `hardware`, a hardware decoder is used if one works.
    """
    if path.is_dir() or is_picture(path):
        return FolderReader(path, rate, notes)
    reader = VideoReader(open_file(path), rate, notes, keep_tracks)
    if hardware and (device := decoder_for(path, reader)):
        reader.close()
        return VideoReader(open_file(path, hwaccel=device), rate, notes, keep_tracks)
    return reader
