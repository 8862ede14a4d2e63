"""Decide where outputs go, and that writing them loses nothing."""

from collections.abc import Sequence
from pathlib import Path

from derain.errors import DerainError
from derain.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, is_media, is_picture

MARK = ".derained"


def default_target(source: Path) -> Path:
    if source.is_dir():
        folder = source.resolve() if source.name in ("", "..") else source
        return folder.with_name(folder.name + MARK)
    known = source.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES
    return source.with_name(
        source.stem + MARK + source.suffix if known else f"{source.name}{MARK}.mkv"
    )


def is_folder(target: Path) -> bool:
    """A name without a file extension is a folder, even one with dots such as `take.2`."""
    extension = target.suffix[1:]
    return (
        target.is_dir()
        or not (extension[:1].isalpha() or extension in ("3gp", "264"))
        or len(extension) > 4
    )


def check_target(source: Path, target: Path, overwrite: bool) -> None:
    if not target.exists():
        return
    holds_input = is_picture(source) and target / source.name
    if any(path and path.exists() and path.samefile(source) for path in (target, holds_input)):
        raise DerainError("the output would replace the input; choose another name")
    if not overwrite and (not target.is_dir() or any(target.iterdir())):
        raise DerainError(f"{target} exists; pass --overwrite to replace it")


def plan(inputs: Sequence[Path], output: Path | None) -> list[tuple[Path, Path]]:
    """Pair each input with its output. Several inputs, or a folder of videos, go into a folder."""
    found = [pair for path in inputs for pair in _expand(path)]
    if output is None:
        pairs = [(source, default_target(source)) for source, _ in found]
    elif len(inputs) == 1 and found[0][0] == inputs[0]:
        return [(inputs[0], output)]
    elif is_folder(output):
        pairs = [(source, output / name) for source, name in found]
    else:
        raise DerainError(f"{output}: with several inputs, the output must be a folder")
    taken = {str(source.resolve()).casefold(): source for source, _ in pairs}
    for source, target in pairs:
        if (key := str(target.resolve()).casefold()) in taken:
            raise DerainError(f"{source}: its output {target} would clash with {taken[key]}")
        taken[key] = source
    return pairs


def _expand(path: Path) -> list[tuple[Path, Path]]:
    """The jobs in `path`, each with its name inside an output folder."""
    if path.is_dir():
        videos = [
            video
            for video in sorted(path.rglob("*"))
            if is_media(video, VIDEO_SUFFIXES)
            and not video.stem.endswith(MARK)
            and not any(part.startswith(".") for part in video.relative_to(path).parts)
        ]
        # A poster may lie among videos, and a preview among frames: the greater number decides.
        if videos and len(videos) >= sum(is_media(p, PICTURE_SUFFIXES) for p in path.iterdir()):
            return [(video, video.relative_to(path)) for video in videos]
    return [(path, Path(default_target(path).name.replace(MARK, "", 1)))]
