"""Blur, camera paths and resampling of clips (T, C, H, W)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.rain.rng import Rng


def blur(clip: Tensor, sigma: float) -> Tensor:
    """Gaussian blur, `sigma` in pixels."""
    radius = math.ceil(2.5 * sigma)
    taps = torch.arange(-radius, radius + 1, device=clip.device)
    kernel = torch.softmax(-0.5 * (taps / sigma) ** 2, 0)
    count = clip.shape[0] * clip.shape[1]
    planes = F.pad(clip.reshape(1, count, *clip.shape[2:]), (radius,) * 4, mode="replicate")
    for shape in ((1, -1), (-1, 1)):
        planes = F.conv2d(planes, kernel.view(shape).expand(count, 1, -1, -1), groups=count)
    return planes.reshape(clip.shape)


def sway(clip: Tensor, rng: Rng) -> Tensor:
    """Bend a clip differently in each frame, as leaves, cloth, limbs and water move."""
    frames, size = len(clip), (clip.shape[2], clip.shape[3])
    grain = rng.log_uniform(10, 70)
    first, second = rng.field(4, size, grain).view(2, 2, *size).to(clip.device)
    phase = (torch.arange(frames, device=clip.device) - frames // 2) * rng.log_uniform(0.15, 1)
    phase = phase.view(-1, 1, 1, 1)
    steps = (first * phase.sin() + second * (1 - phase.cos())) * grain * rng.log_uniform(0.04, 0.3)
    if rng.chance(0.6):  # only a part of the picture moves
        steps *= (rng.field(1, size, 70).to(clip.device) * 4).clamp(0, 1)
    grid = F.affine_grid(torch.eye(2, 3, device=clip.device)[None], [1, 1, *size], False)
    grid = grid + steps.permute(0, 2, 3, 1) * grid.new_tensor([2 / size[1], 2 / size[0]])
    return F.grid_sample(clip, grid, "bilinear", "reflection", False)


def wander(frames: int, speed: float, rng: Rng) -> Tensor:
    """A steady drift that is zero in mid-clip, and often shaky."""
    shake = rng.randn(frames).cumsum(0) * rng.sometimes(0.6, 0.1, 0.5)
    path = rng.gauss() * torch.arange(frames) + shake
    return speed * (path - path[frames // 2])


def drift(frames: int, speed: float, rng: Rng) -> Tensor:
    """A path (T, 2) of (x, y), mostly sideways."""
    return torch.stack([wander(frames, speed, rng), wander(frames, 0.6 * speed, rng)], 1)


def view(
    clip: Tensor,
    size: tuple[int, int],
    shift: Tensor,
    angle: Tensor | float = 0.0,
    step: Tensor | float = 1.0,
    mode: str = "bilinear",
) -> Tensor:
    """Film `clip` through a moving window of `size` (height, width), mirrored at its edges.

    `shift` (T, 2) is the window's (x, y) from the centre in source pixels, `angle` (T,) its
    roll, and `step` (T,) the source pixels that one of its pixels spans.
    """
    count, (height, width) = len(shift), size
    angle = torch.as_tensor(angle).expand(count)
    cos, sin = step * angle.cos(), step * angle.sin()
    rows = [cos * width, -sin * height, 2 * shift[:, 0], sin * width, cos * height, 2 * shift[:, 1]]
    matrix = torch.stack(rows, 1).view(count, 2, 3) / torch.tensor(clip.shape[:1:-1]).view(2, 1)
    across, down, origin = matrix.to(clip.device)[..., None, None].unbind(2)
    x, y = ((torch.arange(n, device=clip.device) * 2 + 1.0) / n - 1 for n in (width, height))
    grid = (across * x + (down * y[:, None] + origin)).permute(0, 2, 3, 1)
    return F.grid_sample(clip.expand(count, -1, -1, -1), grid, mode, "reflection", False)
