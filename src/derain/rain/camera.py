"""What a camera and its encoder do to a rainy clip and to its dry twin."""

from importlib.util import find_spec

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from derain.errors import DerainError
from derain.rain.optics import blur
from derain.rain.rng import Rng


def record(rainy: Tensor, dry: Tensor, rng: Rng) -> tuple[Tensor, Tensor]:
    """Two clips (T, C, H, W) in 0..1, rounded to 8 bits and usually compressed."""
    # Blending can leave a pixel a rounding error below 0, whose fractional power is NaN.
    clips = torch.stack([rainy, dry]).cpu().clamp(0, 1)
    if not clips.isfinite().all():  # rounding to 8 bits would hide it
        raise DerainError("the renderer gave values that are not finite")
    if rng.chance(0.08):  # log and HDR footage, as it is stored
        clips = rng.uniform(0.05, 0.2) + rng.uniform(0.35, 0.65) * clips ** rng.uniform(0.5, 1)
    wet, clean = (clips * 255).round().permute(0, 1, 3, 4, 2).numpy()
    kind = rng.random()
    if kind < 0.3 and find_spec("av"):  # a bare training host imitates the encoder instead
        from derain.video.roundtrip import roundtrip

        encoder, step = rng.choice(("libx264",) * 3 + ("libx265",)), rng.randint(22, 38)
        wet, clean = (roundtrip(clip.astype(np.uint8), encoder, step) for clip in (wet, clean))
    elif kind < 0.48:
        wet = clean + _predicted(wet - clean, rng.randint(20, 85), rng.sometimes(0.5, 0.3, 1))
    elif kind < 0.68:
        quality = rng.randint(35, 95)
        wet, clean = (np.stack([_jpeg(frame, quality) for frame in clip]) for clip in (wet, clean))
    clips = torch.from_numpy(np.stack([wet, clean])).float().clamp(0, 255).round() / 255
    return clips[0].permute(0, 3, 1, 2), clips[1].permute(0, 3, 1, 2)


def weathered(layer: Tensor, rng: Rng) -> Tensor:
    """A rain layer (T, 1, H, W) as streaks look in footage that was sharpened, compressed, scaled
    and dithered on its way, while the scene behind them may since have been restored."""
    size = layer.shape[2:]
    if rng.chance(0.4):
        layer = layer + (layer - blur(layer, rng.uniform(0.8, 2))) * rng.uniform(0.5, 2.5)
    if rng.chance(0.6):
        scale = rng.uniform(0.5, 1.5) if rng.chance(0.6) else 1.0
        scaled = F.interpolate(layer, [round(side * scale) for side in size], mode="bilinear")
        levels = (scaled * 200).permute(0, 2, 3, 1).cpu().numpy()
        coded = _predicted(levels, rng.randint(25, 90), rng.sometimes(0.4, 0.1, 0.7))
        scaled = torch.from_numpy(coded).permute(0, 3, 1, 2).to(layer.device) / 200
        layer = F.interpolate(scaled, size, mode="bicubic")
    if rng.chance(0.4):
        noise = rng.randn(*layer.shape).to(layer.device) * rng.log_uniform(0.005, 0.03)
        layer = layer + noise * (0.4 + 6 * blur(layer, 2).clamp(0, 0.25))
    return (layer - rng.sometimes(0.7, 0.005, 0.04)).clamp_min(0)


def _predicted(rain: np.ndarray, quality: int, memory: float) -> np.ndarray:
    """A video encoder predicts the scene well and the rain badly, so streaks alone turn
    blocky, and what it spends no bits on stays behind from the frame before."""
    frames = [np.zeros_like(rain[0])]
    for layer in rain:
        guess = frames[-1] * memory
        frames.append(guess + (_jpeg((layer - guess) / 2 + 128, quality) - 128) * 2)
    return np.stack(frames[1:])


def _jpeg(frame: np.ndarray, quality: int) -> np.ndarray:
    pixels = np.ascontiguousarray(frame[..., ::-1].round().clip(0, 255), np.uint8)
    data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    decoded = np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED), np.float32)
    return decoded.reshape(frame.shape)[..., ::-1]
