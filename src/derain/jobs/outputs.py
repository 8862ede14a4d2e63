"""What jobs on disk and live jobs share about their outputs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from derain.errors import DerainError
from derain.files import pattern_of
from derain.jobs.targets import is_folder
from derain.options import Notes, Options
from derain.threads import in_parallel
from derain.timecode import Ruler
from derain.video.protocols import Reader
from derain.video.read.folder import FolderReader
from derain.video.stills.choose import write_still
from derain.video.stills.still import Still
lazy from derain.video.decoded import Decoded, as_decoded
lazy from derain.video.read.reader import VideoReader
lazy from derain.video.write.choose import Template


def to_pictures(frames: Iterable[Still | Decoded], place: Path, target: Path, done: int) -> int:
    """Write at `place` what `target` names: one picture, or a sequence that has `done` already.

    Pictures keep their names or numbers, and a video's frames count from 1. Returns their count.
    """
    pattern = pattern_of(target)
    if folder := is_folder(target) or pattern:
        place.mkdir(exist_ok=True)

    def save(number: int, frame: Still | Decoded) -> None:
        if not folder and number > 1:
            raise DerainError("several frames cannot go into one picture; name a video or a folder")
        if not isinstance(frame, Still):
            frame = Still(frame.to_picture().pixels, True)
        number = number if frame.number is None else frame.number
        name = pattern.name(number) if pattern else frame.name or f"{number:06}.png"
        write_still(frame, place / name if folder else place)

    jobs = (partial(save, *numbered) for numbered in enumerate(frames, done + 1))
    return sum(1 for _ in in_parallel(jobs, 2))


def template(
    first: Still | Decoded,
    reader: Reader[Still | Decoded],
    options: Options,
    notes: Notes,
    live: bool = False,
) -> Template:
    """For a video that begins with `first`, which `reader` gave."""
    frame, source, timecode, skipped = as_decoded(first), None, None, first.time
    if isinstance(reader, VideoReader):
        source, timecode, skipped = reader, reader.timecode, first.time - (reader.origin or 0)
    elif isinstance(reader, FolderReader):
        timecode, frame.aspect = reader.timecode, reader.aspect
        if not (options.rate or reader.stated_rate):
            notes.add(
                f"frames have no rate, so {reader.rate} a second was used; --fps sets another"
            )
    if timecode and skipped:
        timecode = Ruler(reader.rate, timecode).timecode(skipped)
    return Template(frame, source, reader.rate, timecode, options, notes, live)


def check_pictures(options: Options, from_video: bool, notes: Notes) -> None:
    if options.codec or options.preset or options.crf is not None:
        raise DerainError("--codec, --crf and --preset need a video file as the output")
    if from_video:
        notes.add("pictures hold no sound, other tracks or timestamps")


def counted[T](frames: Iterable[T], progress: Callable[[], None]) -> Iterator[T]:
    """Report each frame once it has been written."""
    for frame in frames:
        yield frame
        progress()
