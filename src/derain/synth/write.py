"""Render a planned data set to disk."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from derain.data import manifest
from derain.data.clips import find_clips, limit_size, write_picture
from derain.data.manifest import Manifest
from derain.errors import DerainError
from derain.files import SCRATCH, staged
from derain.rain.lighting import add_rain
from derain.rain.optics import drift, view
from derain.rain.rng import Rng
from derain.synth.plan import Order, Settings, plan
from derain.threads import CORES, in_parallel
from derain.training.supply.footage import to_tensor

MAX_REAL_FRAMES = 120
MAX_TEXTURES = 2000


def synthesise(
    clean: Sequence[Path],
    root: Path,
    settings: Settings,
    real: Path | None = None,
    streaks: Path | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Manifest:
    """Clips that `root` already has are kept, so the same call finishes a broken run."""
    if any(
        root.resolve().is_relative_to(path.resolve()) for path in (*clean, real, streaks) if path
    ):
        raise DerainError(f"{root}: is inside the footage; choose a folder beside it")
    orders = plan(clean, real, settings)
    textures = read_textures(streaks) if streaks else None
    digest = None if textures is None else hashlib.sha256(textures.numpy().data).hexdigest()[:12]
    record = Manifest(asdict(settings) | {"streaks": digest}, [order.entry for order in orders])
    _begin(root, record)
    torch.set_num_threads(1)  # clips go side by side, and come out the same on any number of cores
    todo = [order for order in orders if not order.entry.folder(root).exists()]
    jobs = (partial(_make, order, root, settings, textures) for order in todo)
    for done, _ in enumerate(in_parallel(jobs, CORES), len(orders) - len(todo) + 1):
        progress(done, len(orders))
    return record


def read_textures(folder: Path) -> Tensor:
    """Pictures of single upright streaks on black, such as Garg and Nayar's, as (N, 1, 64, 10)."""
    paths = [path for clip in find_clips(folder) for path in clip.pictures]
    textures = []
    for path in paths[:: len(paths) // MAX_TEXTURES + 1]:
        data = np.fromfile(path, np.uint8)
        if not data.size or (grey := cv2.imdecode(data, cv2.IMREAD_ANYDEPTH)) is None:
            raise DerainError(f"{path}: cannot be decoded")
        if grey.any():
            small = cv2.resize(grey.astype(np.float32), (10, 64), interpolation=cv2.INTER_AREA)
            textures.append(small / small.mean())
    if not textures:
        raise DerainError(f"{folder}: holds no pictures of streaks")
    return torch.from_numpy(np.stack(textures))[:, None]


def _begin(root: Path, record: Manifest) -> None:
    if (root / manifest.NAME).exists():
        if Manifest.read(root).text() != record.text():
            raise DerainError(
                f"{root}: was made from other footage or settings; restore those, "
                "or choose another folder"
            )
        for pattern in ("", "*/", "*/*/"):  # what a killed run left
            for scratch in root.glob(f"{pattern}{SCRATCH}*"):
                shutil.rmtree(scratch)
    elif root.exists() and (root.is_file() or any(root.iterdir())):
        raise DerainError(f"{root}: exists and is not a data set; choose another folder")
    else:
        record.write(root)


def _make(order: Order, root: Path, settings: Settings, textures: Tensor | None) -> None:
    """The rainy frames go last: they mark the clip as done."""
    entry, source, weather = order.entry, order.source, order.weather
    count = settings.frames if weather else MAX_REAL_FRAMES
    frames = (limit_size(frame, settings.size) for frame in source.frames(entry.start, count))
    if weather:
        clean = to_tensor(frames, 3, source.path)
        if len(clean) == 1:
            clean = _pan(clean, count, Rng(f"pan {weather.seed}"))
        rainy = (add_rain(clean / 255, weather, textures) * 255).round()
        _save(entry.folder(root, "clean"), _frames(clean))
        _save(entry.folder(root, "streaks"), _frames(rainy - clean))
        frames = (frame for frame in _frames(rainy))
    _save(entry.folder(root), frames)


def _pan(photograph: Tensor, count: int, rng: Rng) -> Tensor:
    """A camera's drift over it, slowed if need be to keep the window inside."""
    height, width = photograph.shape[2:]
    size = (max(height * 7 // 16 * 2, 1), max(width * 7 // 16 * 2, 1))
    path = drift(count, rng.log_uniform(0.3, 4), rng)
    room = min(height - size[0], width - size[1]) / 2
    path *= min(1, room / max(float(path.abs().max()), 1e-6))
    return view(photograph.float(), size, path, mode="bicubic").round().clamp(0, 255)


def _frames(clip: Tensor) -> np.ndarray:
    return clip.clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().numpy()


def _save(folder: Path, frames: Iterable[np.ndarray]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with staged(folder) as scratch:
        scratch.mkdir()
        for i, frame in enumerate(frames, 1):
            write_picture(scratch / f"{i:05}.png", frame)
