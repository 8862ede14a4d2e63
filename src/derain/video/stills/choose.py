"""Choose how a picture file is read and written."""

from pathlib import Path

from derain.files import is_plate
from derain.video.stills.curves import Exposure
from derain.video.stills.plate import Plate, write_plate
from derain.video.stills.still import Still


def read_still(path: Path, exposure: Exposure) -> Still:
    """`exposure` only matters to linear and log frames."""
    return Plate.read(path, exposure) if is_plate(path) else Still.read(path)


def write_still(frame: Still, path: Path) -> None:
    """In the format of `path`."""
    if isinstance(frame, Plate) and path.suffix.lower() != frame.file.path.suffix.lower():
        frame = frame.showing(frame.to_picture().pixels)
    if is_plate(path) and not isinstance(frame, Plate):
        write_plate(path, frame.to_picture())
    else:
        frame.write(path)
