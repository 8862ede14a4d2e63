"""Decide where outputs go, and that writing them loses nothing."""

from collections.abc import Sequence
from pathlib import Path

from derain.addresses import Address, public
from derain.data.layouts import find_sequences
from derain.errors import DerainError
from derain.files import (
    PICTURE_SUFFIXES,
    VIDEO_SUFFIXES,
    check_output,
    exists,
    is_picture,
    is_sequence,
    is_taken,
    list_frames,
    pattern_of,
    visible_folders,
)
from derain.jobs.workspace import Workspace
lazy from derain.video.read.opening import holds_video

MARK = ".derained"


def default_target(source: Address) -> Path:
    if not isinstance(source, Path):
        raise DerainError(f"{public(source)}: a stream needs an output; name one with -o")
    if source.is_dir():
        folder = source.resolve() if source.name in ("", "..") else source
        return folder.with_name(folder.name + MARK)
    if pattern := pattern_of(source):
        return source.with_name(pattern.marked(MARK))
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


def is_video(target: Path) -> bool:
    return not is_folder(target) and not is_picture(target)


def is_finished(source: Path, target: Path) -> bool:
    """An output appears only when it is whole, so one that is newer than its input is done."""
    if not is_taken(target) or Workspace.of(target).folder.exists() or not exists(source):
        return False
    files = [source, *(list_frames(source) if is_sequence(source) else ())]
    changed = max(file.stat().st_mtime for file in files if file.exists())
    if pattern_of(target):  # the last frames of both stand for them
        source, target = files[-1], list_frames(target)[-1]
    return not target.samefile(source) and target.stat().st_mtime >= changed


def check_target(source: Address, target: Path, overwrite: bool) -> None:
    """Guard the job's output, and the pictures that it puts into a folder."""
    inputs = [source] if isinstance(source, Path) else []
    if inputs and is_sequence(inputs[0]):
        inputs += list_frames(inputs[0])
    work = Workspace.of(target)
    if any(path.resolve().is_relative_to(work.folder) for path in inputs):
        raise DerainError(f"lies in {work.folder}, which the job clears; move it first")
    if work.target.is_dir():  # an input may be a link to any picture in there
        real = {path.resolve(): path for path in inputs}
        for path in filter(is_picture, inputs):
            namesakes = [path, *filter(None, [real.get(work.target / path.name)])]
            check_output(target / path.name, True, namesakes)
    check_output(target, overwrite, inputs, may_be_folder=True)


def plan(inputs: Sequence[Address], output: Address | None) -> Sequence[tuple[Address, Address]]:
    """Pair each input with its output. Several inputs, or a folder of videos, go into a folder."""
    paths = [path for path in inputs if isinstance(path, Path)]
    if len(paths) < len(inputs):
        if len(inputs) > 1:
            raise DerainError("a stream must be the only input")
        return [(inputs[0], output or default_target(inputs[0]))]
    jobs = [(path, *job) for path in paths for job in _expand(path, output)]
    found = [(source, name) for _, source, name in jobs]
    if output is None:
        pairs = [(source, _default_within(path, source, name)) for path, source, name in jobs]
    elif len(inputs) == 1 and found[0][0] == inputs[0]:
        return [(inputs[0], output)]
    elif isinstance(output, Path) and is_folder(output):
        pairs = [(source, output / name) for source, name in found]
    else:
        raise DerainError(f"{public(output)}: with several inputs, the output must be a folder")
    taken = {str(source.resolve()).casefold(): source for source, _ in pairs}
    for source, target in pairs:
        if (key := str(target.resolve()).casefold()) in taken:
            raise DerainError(f"{source}: its output {target} would clash with {taken[key]}")
        taken[key] = source
    return pairs


def _default_within(path: Path, source: Path, name: Path) -> Path:
    """Outputs among a data set's clips would pass for more clips, so they go beside the set."""
    is_clip = source != path and is_sequence(source)
    return default_target(path) / name if is_clip else default_target(source)


def _expand(path: Path, output: Address | None) -> list[tuple[Path, Path]]:
    """The jobs in `path`, each with its name inside an output folder."""
    if path.is_dir():
        videos, unreadable = _videos_in(path, output)
        # A poster may lie among videos, and a preview among frames: the greater number decides.
        pictures = 0 if path in unreadable else len(list_frames(path))
        if len(videos) >= pictures and (videos or unreadable):
            # What cannot be read is a job too, so that it fails by name.
            found = videos + unreadable
            return [(each, each.relative_to(path).parent / _plain_name(each)) for each in found]
        clips = [clip for clip in find_sequences(path) if _holds_inputs(clip, path, output)]
        named = [(clip, clip.relative_to(path)) for clip in clips]
        if fresh := [(clip, name) for clip, name in named if MARK not in str(name)]:
            return fresh
    return [(path, Path(path.name if pattern_of(path) else _plain_name(path)))]


def _videos_in(root: Path, output: Address | None) -> tuple[list[Path], list[Path]]:
    """The videos in a tree, and its folders that cannot be read."""
    videos, unreadable = list[Path](), list[Path]()
    for folder in visible_folders(root, lambda error: unreadable.append(Path(error.filename))):
        if _holds_inputs(folder, root, output):
            videos += filter(_is_input_video, sorted(folder.iterdir()))
    return videos, unreadable


def _holds_inputs(folder: Path, root: Path, output: Address | None) -> bool:
    """An output folder inside the tree does not."""
    inner = (output if isinstance(output, Path) else root).resolve()
    return root.resolve().is_relative_to(inner) or not folder.resolve().is_relative_to(inner)


def _is_input_video(path: Path) -> bool:
    """By its content, or by its name, so that a broken video is not passed over in silence."""
    if path.name.startswith(".") or path.stem.endswith(MARK) or is_picture(path):
        return False
    try:
        if path.suffix.lower() in VIDEO_SUFFIXES:
            return path.is_file() or not path.exists()  # the latter is a broken link
        return path.is_file() and holds_video(path)
    except PermissionError:
        return True


def _plain_name(source: Path) -> str:
    """The default output's name without its mark."""
    return "".join(default_target(source).name.rsplit(MARK, 1))
