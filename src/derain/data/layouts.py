"""Find the rainy clips of a data set and their clean twins. docs/evaluation.md lists layouts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from derain.data import manifest
from derain.data.clips import Clip, as_clip, find_clips
from derain.errors import DerainError
from derain.files import list_frames, visible_folders

_RAINY, _CLEAN = ("rainy", "input"), ("clean", "gt", "processed")
_NTURAIN = re.compile(r"(.+)_Rain(_\d+)?")
_PADDING = re.compile(r"^(rfc|gtc)-|(?<!\d)0+(?=\d)")
_SPLIT = re.compile(r"(?<![a-z])(train|test)(?:ing)?(?![a-z])")


@dataclass(frozen=True)
class Pair:
    name: str  # unique in its data set
    split: str | None  # "real" if it has no twin, and None if the layout does not say
    rainy: Clip
    clean: Clip | None

    def check(self) -> None:
        if self.clean:
            check_same_frames(self.rainy, self.clean)


def find_pairs(root: Path) -> list[Pair]:
    """Empty if `root` is in no known layout."""
    if (root / manifest.NAME).is_file():
        manifest.Manifest.read(root).check_complete(root)
    pairs: list[Pair] = []
    taken = set[Path]()
    for folder in visible_folders(root) if root.is_dir() else ():
        if taken.isdisjoint(folder.parents):
            found = list(_pairs_at(folder, root))
            taken.update([folder] if found else [])
            for rainy, clean in found:
                above = folder.relative_to(root).parent.as_posix().lower()
                split = next(iter(_SPLIT.findall(above)), None)
                pairs.append(Pair(clip_name(rainy, root), split if clean else "real", rainy, clean))
    return pairs


def find_rainy(root: Path) -> list[Pair]:
    """The clips of a data set, or else of plain footage, which has no twins."""
    return find_pairs(root) or [Pair(clip_name(c, root), "real", c, None) for c in find_clips(root)]


def find_unlabelled(root: Path) -> list[Clip]:
    """A data set's real clips, or failing those its rainy training clips; or plain footage."""
    pairs = find_rainy(root)
    chosen = [p for p in pairs if not p.clean] or [p for p in pairs if p.split != "test"] or pairs
    return [pair.rainy for pair in chosen]


def find_sequences(root: Path) -> list[Path]:
    """The rainy clips of frames that lie below `root`, or none if `root` is itself a clip.

    A clip that shares its folder with its clean frames is given as a numbered pattern.
    """
    own = [path for path in list_frames(root) if path.name not in manifest.PICTURES]
    if len(own) > 1 and not any(path.name.startswith("rfc-") for path in own):
        return []
    pairs = find_pairs(root)
    if any(pair.clean for pair in pairs):
        return [_sequence(pair.rainy) for pair in pairs if pair.rainy.pictures]
    return [folder for folder in visible_folders(root) if folder != root and list_frames(folder)]


def _sequence(clip: Clip) -> Path:
    first = clip.pictures[0]
    if not first.name.startswith("rfc-"):
        return clip.path
    return clip.path / f"rfc-%0{len(first.stem.removeprefix('rfc-'))}d{first.suffix}"


def clip_name(clip: Clip, root: Path) -> str:
    parts = [part for part in clip.path.relative_to(root).parts if part.lower() not in _RAINY]
    return "/".join(parts) or root.resolve().name


def check_same_frames(clip: Clip, other: Clip) -> None:
    """Frames pair up by name, whatever their format or zeros. Videos are counted later."""
    if not (clip.pictures and other.pictures):
        return
    ours, theirs = (_by_name(c.pictures) for c in (clip, other))
    for name, path in ours.items():
        if name not in theirs:
            raise DerainError(f"{other.path}: the frame for {path.name} is missing")
    for name, path in theirs.items():
        if name not in ours:
            raise DerainError(f"{path}: an extra frame, with no match in {clip.path}")


def _by_name(pictures: Sequence[Path]) -> dict[str, Path]:
    names: dict[str, Path] = {}
    for path in pictures:
        if (first := names.setdefault(_PADDING.sub("", path.stem), path)) != path:
            raise DerainError(f"{path}: an extra frame, beside {first.name}")
    return names


def _pairs_at(folder: Path, root: Path) -> Iterator[tuple[Clip, Clip | None]]:
    pictures = list_frames(folder)
    if mixed := [path for path in pictures if path.name.startswith("rfc-")]:
        truths = [path for path in pictures if path.name.startswith("gtc-")]
        yield Clip(folder, mixed), Clip(folder, truths) if truths else None
    elif folder == root:
        return
    elif pictures and (match := _NTURAIN.fullmatch(folder.name)):
        twin = folder.with_name(f"{match[1]}_GT")
        paired = any(folder.parent.glob("*_GT")) and not re.fullmatch(r"r[ab]\d", match[1])
        yield Clip(folder, pictures), _twin(twin, folder) if paired or twin.exists() else None
    elif folder.name.lower() in _RAINY:
        twins = [path for path in sorted(folder.parent.iterdir()) if path.name.lower() in _CLEAN]
        clips = {clip.path.relative_to(folder): clip for clip in find_clips(folder)}
        for place, clip in clips.items():
            yield clip, _twin(twins[0] / place, clip.path) if twins else None
        for clip in find_clips(twins[0]) if twins else ():
            if clip.path.relative_to(twins[0]) not in clips:
                raise DerainError(f"{clip.path}: an extra clip, with no match in {folder}")


def _twin(path: Path, rainy: Path) -> Clip:
    if not path.is_file() and not (path.is_dir() and list_frames(path)):
        raise DerainError(f"{path}: the clean frames for {rainy} are missing")
    return as_clip(path)
