"""Things that resemble rain and must survive. Each is a mask (T, 1, H, W) that moves over time."""

import math
import string

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from derain.rain.optics import blur, drift, view, wander
from derain.rain.rng import Rng

Size = tuple[int, int]


def blobs(frames: int, size: Size, rng: Rng) -> Tensor:
    """Large things that pass in front."""
    field = rng.field(1, _stage(size), rng.log_uniform(15, 80))
    return _slide(((field - rng.uniform(0.4, 1.4)) * 15).clamp(0, 1), frames, size, rng)


def specks(frames: int, size: Size, rng: Rng) -> Tensor:
    """Flocks and distant crowds."""
    field = rng.field(1, _stage(size), rng.log_uniform(5, 14))
    return _slide(((field - 2.3) * 6).clamp(0, 1), frames, size, rng)


def poles(frames: int, size: Size, rng: Rng) -> Tensor:
    """Posts and railings: thin and upright like streaks, but there in every frame."""
    stage = _stage(size)
    y, x = torch.arange(stage[0])[:, None] - stage[0] / 2, torch.arange(stage[1])
    lean = rng.gauss(0, 0.6 if rng.chance(0.3) else 0.05)
    spacing, width = rng.log_uniform(25, 200), rng.log_uniform(1.2, 10)
    distance = ((x + lean * y + rng.uniform(0, spacing)) % spacing - spacing / 2).abs()
    standing = rng.field(1, stage, 100) > rng.uniform(-2, 0)
    return _slide((width / 2 + 0.5 - distance).clamp(0, 1) * standing, frames, size, rng, 3)


def meshes(frames: int, size: Size, rng: Rng) -> Tensor:
    """Fences and nets: so fine that they shimmer as they pass, and that flow loses its place."""
    x = torch.arange(size[1]) + drift(frames, rng.log_uniform(0.5, 14), rng)[:, :1, None, None]
    y = torch.arange(size[0])[:, None] + wander(frames, rng.random(), rng).view(-1, 1, 1, 1)
    turn = rng.choice((0, math.pi / 4)) + rng.gauss(0, 0.1)
    width, wires = rng.log_uniform(0.4, 2), []
    for angle in (turn, turn + math.pi / 2):
        spacing = width * rng.log_uniform(3, 14)
        across = x * math.cos(angle) + y * math.sin(angle)
        across = across * (1 + rng.gauss(0, 0.0007) * x)  # perspective
        wires.append(width / 2 + 0.5 - (across % spacing - spacing / 2).abs())
    standing = (y - size[0] * rng.random()) * rng.choice((1, -1)) < size[0] * rng.random()
    return torch.maximum(*wires).clamp(0, 1) * standing * rng.uniform(0.15, 0.8)


def balls(frames: int, size: Size, rng: Rng) -> Tensor:
    """Balls, birds and hands: small and quick, yet with a path that can be followed."""
    masks = []
    for _ in range(rng.randint(1, 3)):
        radius, heading = rng.log_uniform(2, 10), rng.uniform(0, math.tau)
        speed = min(rng.log_uniform(1, 9) * radius, 40)
        velocity = speed * torch.tensor([math.cos(heading), 0.6 * math.sin(heading)])
        time = torch.arange(frames)[:, None] - rng.uniform(0.3, 0.7) * frames
        path = _somewhere(size, rng) + velocity * time + rng.randn(2) * 0.04 * speed * time**2
        smear = velocity * rng.sometimes(0.6, 0.05, 0.5) + rng.randn(2) * radius * rng.random()
        masks.append(_stroke(path, path + smear, radius, size))
    return blur(torch.stack(masks).amax(0), rng.log_uniform(0.4, 1.2))


def lines(frames: int, size: Size, rng: Rng) -> Tensor:
    """Kite lines, rackets and limbs, which swing as they travel."""
    length, radius = rng.log_uniform(30, 300), rng.log_uniform(0.4, 3)
    swing = min(rng.sometimes(0.7, 2, 25) / length, 0.35) * rng.choice((1, -1))
    angle = rng.uniform(0, math.tau) + swing * (torch.arange(frames) - frames / 2)
    along = torch.stack([angle.cos(), angle.sin()], 1) * length
    middle = _somewhere(size, rng) + drift(frames, rng.log_uniform(0.5, 8), rng)
    start = middle - along[frames // 2] / 2
    return blur(_stroke(start, start + along, radius, size), rng.log_uniform(0.3, 1.2))


def glints(frames: int, size: Size, rng: Rng) -> Tensor:
    """Spray and light on water: level flecks that crowd together and change over a few frames."""
    height, width = size
    flat = (round(height * rng.uniform(1.3, 4)), width)
    first, second = rng.field(2, flat, rng.log_uniform(4, 12))
    phase = torch.arange(frames).view(-1, 1, 1, 1) * rng.log_uniform(0.2, 0.8)
    waves = F.interpolate(first * phase.cos() + second * phase.sin(), size)
    patch = (rng.field(1, size, 70) * 2).clamp(0, 1)
    return ((waves - rng.uniform(0.8, 2)) * rng.log_uniform(0.5, 4)).clamp(0, 1) * patch


def ripples(frames: int, size: Size, rng: Rng) -> Tensor:
    """The sky in waves: curved, packed crests, nearer level than upright, new in each frame."""
    y, x = torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="ij")
    tilt, width = rng.uniform(-0.75, 0.75), rng.log_uniform(2, 7)
    bends = sum(rng.field(1, size, g)[0, 0] * g * rng.uniform(0.02, 0.13) for g in (25, 110))
    across = (y * math.cos(tilt) - x * math.sin(tilt) + bends) / width
    along = (x * math.cos(tilt) + y * math.sin(tilt)) / (width * rng.log_uniform(2.5, 9))
    grid = torch.stack([along, across], 2)[None] / 64
    noise = F.grid_sample(rng.randn(1, frames, 128, 128), grid, "bicubic", "reflection", False)
    waves, memory = list(noise.transpose(0, 1)), rng.uniform(0, 0.85)
    for i in range(1, frames):
        waves[i] = memory * waves[i - 1] + math.sqrt(1 - memory**2) * waves[i]
    crests = torch.sigmoid((torch.stack(waves) - rng.uniform(0, 1.5)) * rng.log_uniform(2, 8))
    patch = (rng.field(1, size, 90) * 1.5 + 0.8).clamp(0, 1)
    return crests * patch * rng.uniform(0.3, 1)


def captions(frames: int, size: Size, rng: Rng) -> Tensor:
    """Subtitles that come and go, and a timecode whose last digit changes in every frame."""
    masks = np.zeros((frames, *size), np.uint8)
    words = ["".join(rng.choices(string.ascii_letters + " il1:", k=12)) for _ in range(2)]
    change, ticks, scale = rng.randrange(2 * frames), rng.chance(0.4), rng.log_uniform(0.4, 1.3)
    corner = (rng.randint(-20, size[1] // 3), rng.randint(size[0] // 4, size[0]))
    for i, mask in enumerate(masks):
        text = f"{change:02}:{7 + i}" if ticks else words[i >= change]
        cv2.putText(mask, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,), 1, cv2.LINE_AA)
    return torch.from_numpy(masks)[:, None] / 255


def _stage(size: Size) -> Size:
    return 2 * size[0], 2 * size[1]


def _slide(cutout: Tensor, frames: int, size: Size, rng: Rng, slowest: float = 1) -> Tensor:
    moved = view(cutout, size, drift(frames, rng.log_uniform(slowest, 16), rng))
    return blur(moved, rng.log_uniform(0.2, 1.3))


def _somewhere(size: Size, rng: Rng) -> Tensor:
    return (0.2 + 0.6 * rng.rand(2)) * torch.tensor(size[::-1])


def _stroke(start: Tensor, end: Tensor, radius: float, size: Size) -> Tensor:
    """All within `radius` of a segment, whose ends (T, 2) are (x, y) in each frame."""
    (left, top), (run, fall) = (points.T[..., None, None, None] for points in (start, end - start))
    x, y = torch.arange(size[1]) - left, torch.arange(size[0])[:, None] - top
    share = ((x * run + y * fall) / (run**2 + fall**2 + 1e-6)).clamp(0, 1)
    return (radius + 0.5 - torch.hypot(x - share * run, y - share * fall)).clamp(0, 1)
