"""Find another method's saved frames for each clip, however that method names them."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from derain.data.clips import Clip, as_clip, find_clips
from derain.data.layouts import check_same_frames
from derain.errors import DerainError
from derain.files import VIDEO_SUFFIXES, is_media, list_frames

Words = tuple[str | int, ...]  # a name without its case, punctuation and leading zeros
Numbered = list[tuple[int, Path]]
_log = logging.getLogger(__name__)


def find_outputs(outputs: Path, clips: Mapping[str, Clip], root: Path) -> dict[str, Clip]:
    """The video or the frames in `outputs` for each of the named `clips` in `root`."""
    exact = {name: _named_like(name, outputs, clips, root) for name in clips}
    found = {name: clip for name, clip in exact.items() if clip}
    if len(found) < len(clips):
        found = max(found, _named_around(outputs, list(clips)), key=len)
    for name in clips:
        if name not in found:
            raise DerainError(f"{outputs / name}: the outputs for this clip are missing")
    return found


def match_frames(source: Clip, output: Clip, unscored: int) -> Clip:
    """`output` with one picture for each of `source`'s, by frame number. Videos go by order.

    Many methods give nothing for a clip's first and last frames. Up to `unscored` frames at each
    end may be absent, and the source's own then stand in for them.
    """
    series = list(_series(source.pictures).values())
    if not output.pictures or len(source.pictures) < 2:
        return output
    if len(series) > 1 or sum(map(len, series)) < len(source.pictures):  # no numbered frames
        check_same_frames(source, output)
        return output
    ours = _by_number(series[0])
    theirs = _by_number([frame for one in _series(output.pictures).values() for frame in one])
    numbers = list(ours)
    if list(theirs) in (list(range(len(ours))), list(range(1, len(ours) + 1))):
        return Clip(output.path, list(theirs.values()))  # all the frames, counted afresh
    # If more are absent at one end than at the other, the numbers may be shifted.
    absent = (len(ours) - len(theirs)) // 2
    if not (0 < absent <= unscored and list(theirs) == numbers[absent:-absent]):
        if missing := ours.keys() - theirs.keys():
            raise DerainError(f"{output.path}: the frame for {ours[min(missing)].name} is missing")
        if extra := theirs.keys() - ours.keys():
            path = theirs[min(extra)]
            raise DerainError(f"{path}: an extra frame, with no match in {source.path}")
    return Clip(output.path, list((ours | theirs).values()))


def _named_like(name: str, outputs: Path, clips: Mapping[str, Clip], root: Path) -> Clip | None:
    """Under the clip's path in the data set, or under its last part if no other has that."""
    place = clips[name].path.relative_to(root)
    names = [place, Path(name)]
    if sum(other.path.name == place.name for other in clips.values()) == 1:
        names += [Path(place.name), Path(place.stem), Path(place.name.removesuffix("_Rain"))]
    paths = [outputs / name for name in names]
    for path in [*paths, outputs] if len(clips) == 1 else paths:
        if list_frames(path) if path.is_dir() else path.is_file():
            return as_clip(path)
        for suffix in sorted(VIDEO_SUFFIXES):
            if is_media(video := Path(f"{path}{suffix}"), VIDEO_SUFFIXES):
                return as_clip(video)
    return None


def _named_around(outputs: Path, names: Sequence[str]) -> dict[str, Clip]:
    """Under the clips' names with a prefix and a suffix, which must be the same for all."""
    saved = list(_saved_clips(outputs))
    best: list[dict[str, Clip]] = [{}]
    for keys in _ways_to_name(names):
        patterns = defaultdict[tuple[Words, Words], dict[str, Clip]](dict)
        for words, clip in saved:
            for key, name in keys.items():
                for i in range(len(words)):
                    if words[i : i + len(key)] == key:
                        patterns[words[:i], words[i + len(key) :]][name] = clip
        if (most := max(map(len, patterns.values()), default=0)) > len(best[0]):
            best = [found for found in patterns.values() if len(found) == most]
    if len(best[0]) == len(names):
        first, *others = dict.fromkeys(_first_file(found[names[0]]) for found in best)
        if others:
            raise DerainError(
                f"both {first} and {others[0]} could be the output for {names[0]}; "
                "put each method's outputs in a folder of its own"
            )
        _log.warning("taking %s as the output for %s, and the others likewise", first, names[0])
    return best[0]


def _ways_to_name(names: Sequence[str]) -> Iterator[dict[Words, str]]:
    """In full, by the last part, and by that without "rain", if it still tells the clips apart."""
    paths = [Path(name) for name in names]
    paths = [p.with_suffix("") if p.suffix.lower() in VIDEO_SUFFIXES else p for p in paths]
    last = [_words(path.name) for path in paths]
    bare = [tuple(word for word in words if word != "rain") for words in last]
    for keys in ([_words(str(path)) for path in paths], last, bare):
        if all(keys) and len(set(keys)) == len(names):
            yield dict(zip(keys, names, strict=True))


def _saved_clips(outputs: Path) -> Iterator[tuple[Words, Clip]]:
    """One folder may hold the frames of several clips, as `a1_001.png` and `b1_001.png`."""
    for clip in find_clips(outputs):
        place = clip.path.relative_to(outputs.parent)
        if not clip.pictures:
            yield _words(str(place.with_suffix(""))), clip
        for words, frames in _series(clip.pictures).items():
            yield _words(str(place)) + words, Clip(clip.path, [path for _, path in frames])


def _series(pictures: Sequence[Path]) -> dict[Words, Numbered]:
    """Pictures with their frame numbers, grouped by the rest of their names.

    Among names of one shape, the frame number is the last number that is not the same in all.
    """
    shapes = defaultdict[tuple[str | None, ...], dict[Path, Words]](dict)
    for path in pictures:
        words = _words(path.stem)
        shapes[tuple(word if isinstance(word, str) else None for word in words)][path] = words
    series = defaultdict[Words, Numbered](list)
    for shape, names in shapes.items():
        if places := [i for i, word in enumerate(shape) if word is None]:
            varying = [i for i in places if len({words[i] for words in names.values()}) > 1]
            place = (varying or places)[-1]
            for path, words in names.items():
                series[words[:place] + words[place + 1 :]].append((int(words[place]), path))
    return series


def _by_number(frames: Numbered) -> dict[int, Path]:
    paths: dict[int, Path] = {}
    for number, path in sorted(frames):
        if (first := paths.setdefault(number, path)) != path:
            raise DerainError(f"{path}: an extra frame, beside {first.name}")
    return paths


def _words(name: str) -> Words:
    found = re.findall(r"\d+|[^\W\d_]+", name.casefold())
    return tuple(int(word) if word.isdecimal() else word for word in found)


def _first_file(clip: Clip) -> Path:
    return clip.pictures[0] if clip.pictures else clip.path
