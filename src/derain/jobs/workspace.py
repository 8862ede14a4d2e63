"""The folder in which a job keeps its finished parts until the output is whole."""

from __future__ import annotations  # keeps field annotations from resolving lazy imports

import errno
import hashlib
import json
import os
import shutil
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from filelock import FileLock, Timeout

from derain.errors import DerainError
from derain.files import UNFINISHED, destination, move_into_place, staged
from derain.formats import VERSIONS, Facts, Kind, stamp, unstamp
from derain.options import RainyRange
lazy from derain.jobs.file.input import Mark
lazy from derain.video.write.parts import Entry

_LOCK, _JOB, _READY, _PLAYLIST = "lock", "job.json", "ready", "play.m3u"
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)

Identity = dict[str, str]  # all that decides a job's frames, by the name that a message gives it


class Record(TypedDict):
    """What is known of a finished part. Tuples come back from its file as lists."""

    frames: int
    next: Mark | None  # where to read the next part from, unless this is the last
    damaged: bool
    notes: list[str]
    rain: list[RainyRange]
    suffix: str  # of the part's file; pictures have none
    entries: list[Entry]
    bytes: NotRequired[int]


@dataclass(frozen=True)
class Workspace:
    """A part counts once its record is written, so a run may be killed at any moment."""

    folder: Path
    target: Path
    job: str = ""  # in each part's name, so that a late worker cannot feed another job

    @classmethod
    def of(cls, target: Path) -> Workspace:
        """On the output's disk, so that the finished output only needs renaming."""
        target = destination(target)
        beside = target.with_name(target.name + UNFINISHED) if target.name else target / "none"
        inside = target.is_dir() and not beside.is_dir()
        return cls(target / f"derain{UNFINISHED}" if inside else beside, target)

    @property
    def whole(self) -> Path:
        """Where the output grows."""
        return self.folder / f"whole{self.target.suffix}"

    @property
    def is_ready(self) -> bool:
        """Whether the output is whole, and at least on its way into place."""
        return (self.folder / _READY).exists()

    def part(self, index: int, suffix: str) -> Path:
        return self.folder / f"{index:06}-{self.job}{suffix}"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out. Unless finished parts remain in it, the folder goes afterwards."""
        ours = (self.folder / name for name in (_LOCK, _JOB))
        if (
            self.folder.exists()
            and any(self.folder.iterdir())
            and not any(p.exists() for p in ours)
        ):
            raise DerainError(f"{self.folder} is in the way, and is not derain's")
        made = list(takewhile(lambda folder: not folder.exists(), self.folder.parents))
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = self._lock()
        try:
            with lock:
                try:
                    yield
                finally:
                    if not self._has_parts():
                        self._empty()
        finally:
            if not (self.folder / _JOB).exists():
                with suppress(OSError):  # another run may have begun, or the output be there
                    (self.folder / _LOCK).unlink(missing_ok=True)
                    for folder in (self.folder, *made):
                        folder.rmdir()

    def begin(self, identity: Identity, overwrite: bool) -> Workspace:
        """Keep the parts of the same job. Those of another go only with `overwrite`."""
        work = replace(self, job=hashlib.sha256(repr(identity).encode()).hexdigest()[:8])
        try:
            if self._has_parts():
                before = self._read(self.folder / _JOB, "job", set())
                for key, value in identity.items():
                    if before.get(key) != value:
                        raise DerainError(f"{self.folder} was begun with another {key}")
                deque(work.records(), maxlen=0)  # a damaged one raises
                return work
        except DerainError as error:
            if not overwrite:
                raise DerainError(f"{error}; pass --overwrite to start again") from error
        self._empty()
        self._write(self.folder / _JOB, "job", identity)
        return work

    def clear(self, overwrite: bool) -> None:
        """For a job that has no parts."""
        if self._has_parts() and not overwrite:
            raise DerainError(f"{self.folder} holds another job; pass --overwrite to start again")
        self._empty()

    def record(self, index: int) -> Record | None:
        """None unless the part is finished and still has its size."""
        if not (path := self.part(index, ".json")).exists():
            return None
        record = cast(Record, self._read(path, "part", set(Record.__annotations__)))
        part = self.part(index, record["suffix"])
        return record if record["bytes"] == (part.stat().st_size if part.exists() else 0) else None

    def records(self) -> Iterator[Record]:
        """Of the parts that are finished from the start on."""
        return filter(None, takewhile(bool, map(self.record, count())))

    def commit(self, index: int, record: Record) -> None:
        part, size = self.part(index, record["suffix"]), 0
        if part.exists():
            size = _flush(part)
        if size:
            with (self.folder / _PLAYLIST).open("a") as playlist:
                playlist.write(part.name + "\n")
        self._write(self.part(index, ".json"), "part", {**record, "bytes": size})

    def publish(self, along: Workspace | None = None) -> None:
        """`along` holds another output of the same job, which is whole as well."""
        if self.whole.is_file():
            _flush(self.whole)
        (self.folder / _READY).touch()
        if along:
            along.publish()
        if self.whole.exists():
            move_into_place(self.whole, self.target)
        self._empty()

    def _lock(self) -> AbstractContextManager[object]:
        try:
            return FileLock(self.folder / _LOCK).acquire(blocking=False)
        except Timeout:
            raise DerainError(f"another run is writing {self.target}") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
        # Some network drives have no locks. A part still appears only whole, and only in its job.
        (self.folder / _LOCK).touch()
        return nullcontext()

    def _has_parts(self) -> bool:
        return (self.folder / _JOB).exists() and any(self.folder.glob("[0-9]*.json"))

    def _empty(self) -> None:
        """The job's file goes first, after which its parts no longer count."""
        (self.folder / _JOB).unlink(missing_ok=True)
        for path in self.folder.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != _LOCK:
                path.unlink()

    def _read(self, path: Path, kind: Kind, keys: set[str]) -> Facts:
        """Parts in an older format hold an earlier release's frames, so they are never used."""
        try:
            header = json.loads(path.read_bytes())
        except ValueError as error:
            raise DerainError(f"{path}: damaged") from error
        present = set(header) if isinstance(header, dict) else set()
        facts = unstamp(header, path, kind, set(), present)
        if facts.version < VERSIONS[kind]:
            raise DerainError(f"{self.folder} was begun by an earlier release")
        if not keys <= facts.keys():
            raise DerainError(f"{path}: damaged")
        return facts

    def _write(self, path: Path, kind: Kind, facts: Mapping[str, object]) -> None:
        with staged(path) as scratch:
            scratch.write_text(json.dumps(stamp(kind, facts)), "utf-8")
            _flush(scratch)


def _flush(path: Path) -> int:
    """Wait until the file would survive a power cut. Returns its size."""
    with path.open("ab") as file:
        os.fsync(file.fileno())
        return file.tell()
