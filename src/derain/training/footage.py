"""Read the clean clips and photographs that training starts from."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from derain.errors import DerainError
from derain.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, is_media, is_picture

MAX_FRAMES = 48  # of each video: all footage is held in memory
MAX_SHORT_SIDE = 720


def load_footage(folder: Path) -> list[Tensor]:
    """Every video and picture under `folder`, as uint8 luma (T, 1, H, W)."""
    suffixes = PICTURE_SUFFIXES | VIDEO_SUFFIXES
    paths = sorted(path for path in folder.rglob("*") if is_media(path, suffixes))
    if not paths:
        raise DerainError(f"{folder}: no videos or pictures to train on")
    return [_load(path) for path in paths]


def _load(path: Path) -> Tensor:
    frames = [_luma(frame) for frame in islice(_decode(path), MAX_FRAMES)]
    if not frames:
        raise DerainError(f"{path}: cannot be decoded")
    return torch.from_numpy(np.stack(frames))[:, None]


def _decode(path: Path) -> Iterator[np.ndarray]:
    # OpenCV, so that training runs on hosts that have no PyAV.
    if is_picture(path):
        data = np.fromfile(path, np.uint8)
        if data.size and (picture := cv2.imdecode(data, cv2.IMREAD_COLOR)) is not None:
            yield picture
        return
    video = cv2.VideoCapture(str(path.absolute()))
    while (frame := video.read()[1]) is not None:
        yield frame


def _luma(frame: np.ndarray) -> np.ndarray:
    scale = min(1, MAX_SHORT_SIDE / min(frame.shape[:2]))
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
