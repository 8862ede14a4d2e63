"""Decide every clip of a data set before any is made, so that the order of work is free."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import cycle, islice, zip_longest
from pathlib import Path

from derain.data.clips import Clip, find_clips
from derain.data.layouts import clip_name, find_unlabelled
from derain.data.manifest import Entry
from derain.errors import DerainError
from derain.rain.rng import Rng
from derain.rain.showers import SHOWERS, sample_weather
from derain.rain.weather import Weather

PRESETS = (*SHOWERS, "lara")
_LARA = {"train": 1000, "test": 37}
# DAVIS holds each scene at several sizes, and Vimeo90K several clips of each video.
_SAME_SCENE = re.compile(r"\b(\d+p|Full-Resolution)/|(?<=\b\d{5})/\d{4}$")


@dataclass(frozen=True)
class Settings:
    """The options of `derain synth` that decide its frames."""

    preset: str = "varied"
    seed: int = 0
    frames: int = 9
    size: int = 480  # the most that the short side may have
    train: int | None = None  # clips; by default the preset's number, or one from each source
    test: int | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise DerainError(f"preset must be one of {', '.join(PRESETS)}, not {self.preset!r}")


@dataclass(frozen=True)
class Order:
    entry: Entry
    source: Clip
    weather: Weather | None


def plan(clean: Sequence[Path], real: Path | None, settings: Settings) -> list[Order]:
    scenes: dict[str, list[tuple[str, Clip]]] = {}
    roots = {root.resolve(): root for root in clean}  # one named twice must not be in both splits
    for root in roots.values():
        for clip in find_clips(root, photographs=True):
            name = Path(root.resolve().name, clip.path.relative_to(root)).as_posix()
            scenes.setdefault(_SAME_SCENE.sub("", name), []).append((name, clip))
    lara = settings.preset == "lara"
    asked = {"train": settings.train, "test": settings.test}
    counts = {k: _LARA[k] if count is None and lara else count for k, count in asked.items()}
    orders = []
    for split, names in _divide(list(scenes), counts, Rng(f"scenes {settings.seed}")).items():
        rounds = zip_longest(*([(scene, *source) for source in scenes[scene]] for scene in names))
        sources = [source for one_of_each in rounds for source in one_of_each if source]
        count = len(sources) if counts[split] is None else counts[split]
        for i, (scene, name, clip) in enumerate(islice(cycle(sources), count)):
            rng = Rng(f"{split} {settings.seed} {i}")
            weather = sample_weather(rng, kind="additive" if lara else settings.preset)
            start = rng.randint(0, max(clip.length() - settings.frames, 0))
            entry = Entry(split, f"{i:05}", scene, name, start, asdict(weather))
            orders.append(Order(entry, clip, weather))
    if not orders:
        raise DerainError("--train and --test leave no clips to make")
    for i, clip in enumerate(find_unlabelled(real) if real else ()):
        name = clip_name(clip, real or Path())
        orders.append(Order(Entry("real", f"{i:05}", name, name, 0, None), clip, None))
    return orders


def _divide(scenes: list[str], counts: dict[str, int | None], rng: Rng) -> dict[str, list[str]]:
    """No scene is in both splits."""
    rng.shuffle(scenes)
    train, test = counts["train"], counts["test"]
    if train == 0 or test == 0:
        return {"train" if test == 0 else "test": scenes}
    if len(scenes) == 1:
        if test:
            raise DerainError("train and test need a scene each; add footage, or pass --train 0")
        return {"train": scenes}
    share = test / (train + test) if train and test else 0.1
    held = min(max(round(share * len(scenes)), 1), len(scenes) - 1)
    return {"train": scenes[held:], "test": scenes[:held]}
