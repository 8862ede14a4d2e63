"""Score a model, a method's saved outputs or the rainy input on a whole data set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from derain.api import load
from derain.data.clips import Clip, as_clip
from derain.data.layouts import Pair, check_same_frames, find_rainy
from derain.errors import DerainError, needs_extra
from derain.evaluation.report import Detail, Report
from derain.evaluation.scores import Compared, Distance, score_frames, summarise
from derain.files import VIDEO_SUFFIXES, is_media, list_frames
from derain.threads import in_background

METRICS = ("psnr", "ssim", "niqe", "lpips", "tlp")
BACKBONES = ("alex", "vgg")
_MIN_SIDE = {"ssim": 11, "lpips": 32, "tlp": 32, "niqe": 96}


@dataclass(frozen=True)
class Protocol:
    """The options of `derain eval` that decide its report."""

    metrics: Sequence[str] = ()  # by default PSNR and SSIM, or NIQE where there is no truth
    split: str | None = None
    edge: int = 2
    lpips: str = "alex"
    details: bool = False  # keep each clip's curve and worst frame, for a page

    def __post_init__(self) -> None:
        if unknown := set(self.metrics) - {*METRICS, "all"}:
            raise DerainError(f"unknown metric {min(unknown)!r}; choose from {', '.join(METRICS)}")
        if self.lpips not in BACKBONES:
            raise DerainError(f"the LPIPS backbone must be one of {', '.join(BACKBONES)}")


def evaluate(
    root: Path,
    protocol: Protocol,
    model: str | Path | None = None,
    outputs: Path | None = None,
    device: str = "auto",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """With neither `model` nor `outputs`, the rainy input itself is scored."""
    if model and outputs:
        raise DerainError("give --model or --outputs, not both")
    pairs = _choose(find_rainy(root), protocol.split, root)
    metrics = _metrics(protocol.metrics, all(pair.clean for pair in pairs), root)
    clips = [_outputs_of(pair, outputs, root, pairs) if outputs else pair.rainy for pair in pairs]
    for pair, clip in zip(pairs, clips, strict=True):
        pair.check()
        check_same_frames(pair.rainy, clip)
    lpips: Distance | None = None
    if metrics & {"lpips", "tlp"}:
        with needs_extra("perceptual"):
            from derain.evaluation.perceptual import Lpips
        lpips = Lpips(protocol.lpips, device)
    stream = load(model, device).stream if model else iter
    details: dict[str, Detail] = {}
    scores, done, total = {}, 0, sum(clip.length() for clip in clips)
    for pair, clip in zip(pairs, clips, strict=True):
        frames = []
        compared = _compare(stream(in_background(f for f in clip.frames())), clip, pair, metrics)
        detail = details[pair.name] = Detail("psnr_y" if pair.clean else "niqe")
        for figures, pictures in score_frames(compared, metrics, lpips):
            frames.append(figures)
            if protocol.details:
                detail.add(len(frames), figures, pictures)
            progress(done := done + 1, total)
        scores[pair.name] = summarise(frames, protocol.edge)
    scored = str(model or outputs or "the rainy input")
    return Report(
        str(root), scored, protocol.edge, protocol.lpips if lpips else None, scores, details
    )


def _choose(pairs: list[Pair], split: str | None, root: Path) -> list[Pair]:
    """By default the test clips, or the nearest thing to them."""
    for wanted in [split] if split else ["test", None, "train", "real"]:
        if chosen := [pair for pair in pairs if pair.split == wanted]:
            return chosen
    raise DerainError(f"{root}: has no {split} split")


def _metrics(extra: Sequence[str], paired: bool, root: Path) -> set[str]:
    if paired:
        return set(METRICS) if "all" in extra else {"psnr", "ssim", *extra}
    if needy := set(extra) - {"niqe", "all"}:
        raise DerainError(f"{root}: has no clean frames, which {min(needy)} needs")
    return {"niqe"}


def _outputs_of(pair: Pair, outputs: Path, root: Path, pairs: list[Pair]) -> Clip:
    """Under the clip's path in the data set, or under its name alone if no other has that."""
    place = pair.rainy.path.relative_to(root)
    names = [place, Path(pair.name)]
    if sum(other.rainy.path.name == place.name for other in pairs) == 1:
        names += [Path(place.name), Path(place.stem), Path(place.name.removesuffix("_Rain"))]
    for path in [outputs / name for name in names] + [outputs] * (len(pairs) == 1):
        if list_frames(path) if path.is_dir() else path.is_file():
            return as_clip(path)
        for video in (path.with_name(path.name + suffix) for suffix in sorted(VIDEO_SUFFIXES)):
            if is_media(video, VIDEO_SUFFIXES):
                return as_clip(video)
    raise DerainError(f"{outputs / pair.name}: the outputs for this clip are missing")


def _compare(
    frames: Iterator[np.ndarray], clip: Clip, pair: Pair, metrics: set[str]
) -> Iterator[Compared]:
    truths = in_background(f for f in pair.clean.frames()) if pair.clean else ()
    for i, (frame, truth) in enumerate(zip_longest(frames, truths)):
        name = clip.pictures[i] if i < len(clip.pictures) else f"{clip.path}, frame {i + 1}"
        if frame is None:
            raise DerainError(f"{name}: missing")
        if pair.clean and truth is None:
            raise DerainError(f"{name}: an extra frame, with no match in {pair.clean.path}")
        if truth is not None and truth.shape != frame.shape:
            raise DerainError(f"{name}: differs in size from its clean frame")
        for metric in metrics:
            if min(frame.shape[:2]) < _MIN_SIDE.get(metric, 0):
                raise DerainError(f"{name}: {metric} needs {_MIN_SIDE[metric]} pixels a side")
        yield frame, truth
