"""The further files of a job on disk: the mask that it reads, and the matte that it writes."""

from __future__ import annotations  # keeps field annotations from resolving lazy imports

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import Queue

from derain.errors import DerainError
from derain.files import destination, exists, is_picture, is_sequence, list_frames, pattern_of
from derain.jobs.file.input import FileInput
from derain.jobs.targets import check_target, is_folder, is_video
from derain.jobs.workspace import Identity, Workspace
from derain.options import Notes, Options
from derain.video.mask import Mask
from derain.video.matte import Form, separate
from derain.video.protocols import TimedFrame
from derain.video.read.choose import open_reader
from derain.video.read.index import FrameIndex
from derain.video.stills.plate import Plate
from derain.video.stills.still import Still
lazy from derain.video.decoded import Decoded


def check_names(source: Path, target: Path, options: Options, overwrite: bool) -> None:
    """Refuse a job in which the output or the matte would replace another of its files."""
    mask, matte = options.mask_path, options.matte_path
    if mask and not exists(mask):
        raise DerainError(f"the mask {mask}: no such file or folder")
    if mask:
        check_target(mask, target, overwrite=True)
    if not matte:
        return
    for read in filter(None, (source, mask)):
        check_target(read, matte, overwrite)
    if _overlap(target, matte) or _overlap(matte, target):
        raise DerainError("the matte and the output need different names and folders of frames")
    if matte.suffix.lower() == ".gif":
        raise DerainError("a GIF cannot hold a matte; name another format")


def check_mask(path: Path, source: FileInput, notes: Notes) -> None:
    """Before any work: a mask must fit the frames, and last as long as they do."""
    with Mask(path) as mask:
        weights, is_still = mask.next_for(source.first), mask.is_still
    if weights.shape != (size := source.first.luma().shape):
        sizes = (f"{width}x{height}" for height, width in (weights.shape, size))
        raise DerainError("the mask is {}, but the frames are {}".format(*sizes))
    if is_still and not weights.any():
        notes.add("the mask is black or transparent all over, so nothing is removed")
    if not is_still:
        index, end = FrameIndex.read(source.open), source.span.end
        needed = len(index) if end is None else index.number_at(end - index.origin)
        if (held := len(FrameIndex.read(partial(open_reader, path, None, Notes())))) < needed:
            raise DerainError(f"the mask has {held} frames, but {needed} are needed")


def open_mask(path: Path, source: FileInput, first: int) -> Mask:
    """For the job's frames from `first` on. A mask that moves begins where the whole input does."""
    moves = is_sequence(path) or not is_picture(path)
    if moves and source.first.time != source.origin:
        first += FrameIndex.read(source.open).number_of(source.first.time)
    return Mask(path, first)


@dataclass
class Matte:
    """A second output with a workspace of its own, whose parts are made along with the first's."""

    work: Workspace
    output: Workspace
    _coming: deque[Still | Decoded] = field(default_factory=deque)

    @classmethod
    def beside(cls, output: Workspace, path: Path) -> Matte:
        return cls(replace(Workspace.of(path), job=output.job), output)

    @contextmanager
    def claimed(self, identity: Identity, overwrite: bool) -> Iterator[None]:
        """Take the workspace. A part of the output only counts if the matte has that part too."""
        with self.work.claimed():
            self.work.begin(identity, overwrite)
            for index in range(0 if self.output.is_ready else len(list(self.output.records()))):
                if not self.work.record(index):
                    self.output.part(index, ".json").unlink()
            yield

    def check(self, frames: int) -> None:
        held = sum(record["frames"] for record in self.work.records())
        if held != frames or (
            self.work.whole.is_dir() and len(list_frames(self.work.whole)) != held
        ):
            raise DerainError(f"frames went missing from {self.work.folder}; delete that folder")

    def take[F: (Still, Decoded)](self, before: F, after: F) -> F:
        """Set aside what was removed from a frame. Returns the frame for the output."""
        forms = _form(after, self.output.target), _form(after, self.work.target)
        after, removed = separate(before, after, *forms)
        self._coming.append(removed)
        return after

    @contextmanager
    def writing[T](
        self, frames: Iterable[T], write: Callable[[Iterable[TimedFrame]], None]
    ) -> Iterator[Iterator[T]]:
        """Gives `frames` back. As each is drawn, its matte goes to `write`, on another thread."""
        queue, finished = Queue[TimedFrame | None](2), False
        queued = iter(queue.get, None)

        def passed_on() -> Iterator[T]:
            for frame in frames:
                queue.put(self._coming.popleft())
                yield frame

        def mattes() -> Iterator[TimedFrame]:
            yield from filter(None, queued)
            if not finished:  # so that half a part is never taken for a whole one
                raise DerainError("the output was not written")

        def write_all() -> None:
            try:
                write(mattes())
            finally:
                deque(queued, maxlen=0)  # after a failure, the queue must still be emptied

        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(write_all)
            try:
                yield passed_on()
                finished = True
            finally:
                queue.put(None)
        job.result()


def _form(frame: Still | Decoded, target: Path) -> Form:
    suffix = "" if is_folder(target) else target.suffix.lower()
    if isinstance(frame, Plate) and suffix in ("", frame.file.path.suffix.lower()):
        return "own"
    if suffix == ".exr":
        return "exr"
    is_own = not isinstance(frame, Plate) if isinstance(frame, Still) else is_video(target)
    return "own" if is_own else "picture"


def _overlap(one: Path, other: Path) -> bool:
    """Whether `other` may be `one` itself, or one of its pictures."""
    one, other = (Path(str(destination(path)).casefold()) for path in (one, other))
    if is_picture(other) and is_folder(one):
        return other.parent == one
    if (pattern := pattern_of(one)) and one.parent == other.parent:
        name = twin.name(10**20) if (twin := pattern_of(other)) else other.name
        return pattern.number(name) is not None
    return one == other
