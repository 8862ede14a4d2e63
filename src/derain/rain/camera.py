"""What a camera's encoder does to a rainy clip and to its dry twin."""

import cv2
import numpy as np
from torch import Tensor

from derain.rain.dice import Dice


def record(rainy: Tensor, dry: Tensor, dice: Dice) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Two grey clips (T, 1, H, W) as float32 frames in 8-bit steps, usually compressed."""
    wet, clean = ((clip[:, 0] * 255).round().cpu().numpy() for clip in (rainy, dry))
    if dice.chance(0.3):
        wet = clean + _predicted(wet - clean, dice.randint(20, 85), dice.sometimes(0.5, 0.3, 1))
    elif dice.chance(0.5):
        quality = dice.randint(35, 95)
        wet, clean = (np.stack([_jpeg(frame, quality) for frame in clip]) for clip in (wet, clean))
    return list(wet.clip(0, 255).round() / 255), list(clean / 255)


def _predicted(rain: np.ndarray, quality: int, memory: float) -> np.ndarray:
    """A video encoder predicts the scene well and the rain badly, so streaks alone turn
    blocky, and what it spends no bits on stays behind from the frame before."""
    frames = [np.zeros_like(rain[0])]
    for layer in rain:
        guess = frames[-1] * memory
        frames.append(guess + (_jpeg((layer - guess) / 2 + 128, quality) - 128) * 2)
    return np.stack(frames[1:])


def _jpeg(frame: np.ndarray, quality: int) -> np.ndarray:
    pixels = frame.round().clip(0, 255).astype(np.uint8)
    data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE), np.float32)
