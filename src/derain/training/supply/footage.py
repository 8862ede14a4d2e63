"""Hold clips in memory as tensors."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from derain.data.clips import Clip, as_clip, limit_size
from derain.errors import DerainError
from derain.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, is_media
from derain.rain.rng import Rng

MAX_FRAMES = 48  # of each clip
MAX_SHORT_SIDE = 720


def load_footage(folder: Path, colours: int) -> list[Tensor]:
    """Every video and picture under `folder`, as uint8 (T, colours, H, W)."""
    suffixes = PICTURE_SUFFIXES | VIDEO_SUFFIXES
    paths = sorted(path for path in folder.rglob("*") if is_media(path, suffixes))
    if not paths:
        raise DerainError(f"{folder}: no videos or pictures to train on")
    return [load_clip(as_clip(path), colours) for path in paths]


def load_clip(clip: Clip, colours: int) -> Tensor:
    frames = (limit_size(frame, MAX_SHORT_SIDE) for frame in clip.frames(0, MAX_FRAMES))
    return to_tensor(frames, colours, clip.path)


def to_tensor(frames: Iterable[np.ndarray], colours: int, origin: Path) -> Tensor:
    """RGB frames as uint8 (T, colours, H, W)."""
    kept = [f if colours == 3 else cv2.cvtColor(f, cv2.COLOR_RGB2GRAY)[..., None] for f in frames]
    if len({frame.shape for frame in kept}) != 1:
        raise DerainError(f"{origin}: its frames differ in size, or cannot be decoded")
    return torch.from_numpy(np.stack(kept)).permute(0, 3, 1, 2)


def excerpt(clip: Tensor, frames: int, side: int, rng: Rng) -> Tensor:
    """A random piece (frames, C, side, side) in 0..1. A short clip plays to and fro."""
    start = rng.randint(0, max(len(clip) - frames, 0))
    top, left = (rng.randint(0, max(length - side, 0)) for length in clip.shape[2:])
    order = [reflect(start + i, 0, len(clip) - 1) for i in range(frames)]
    piece = clip[..., top : top + side, left : left + side][order].float() / 255
    return F.pad(piece, (0, side - piece.shape[3], 0, side - piece.shape[2]), "replicate")


def reflect(index: int, first: int, last: int) -> int:
    """`index` folded into `first`..`last`, as in two mirrors."""
    span = last - first
    return last - abs((index - first) % (2 * span) - span) if span else first


def fingerprint(shapes: Sequence[object]) -> str:
    """Of sizes and names, as pixels may differ a little between decoders."""
    return hashlib.sha256(str(list(shapes)).encode()).hexdigest()[:12]
