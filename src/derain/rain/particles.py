"""The particle system (ASF-Net, section IV-A): drops that fall on from frame to frame."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.rain.optics import blur, view
from derain.rain.rng import Rng
from derain.rain.weather import Curtain, Depth, Weather

_MACROBLOCK = 16
_ACROSS = 5  # dabs across a textured streak


def streak_layer(
    weather: Weather,
    frames: int,
    size: tuple[int, int],
    device: torch.device | str = "cpu",
    textures: Tensor | None = None,
) -> Tensor:
    """The opacity of the rain, (T, 1, H, W) and not negative, at `size` (height, width).

    `textures` (N, 1, H, W) are pictures of upright streaks, each of mean 1, to draw drops with.
    """
    rng = Rng(weather.seed)
    gusts = (rng.randn(frames) * weather.wind).cumsum(0).to(device)
    layer = torch.zeros(frames, 1, *size, device=device)
    for depth in weather.depths:
        layer += _drops(weather, depth, gusts, size, rng, textures)
    if weather.curtain:
        layer += _curtain(weather.curtain, gusts, size, rng)
    if weather.clear:  # an even veil cannot be told from a hazy scene, so it counts as scene
        some = layer[:, :, ::8, ::8].flatten()
        layer = (layer - some.kthvalue(math.ceil(weather.clear * len(some))).values).clamp_min(0)
    if weather.linger:
        blocks = rng.rand(frames - 1, 1, *(math.ceil(side / _MACROBLOCK) for side in size))
        kept = F.interpolate(blocks.to(device), size) * weather.linger
        layer[1:] = torch.lerp(layer[1:], layer[:-1], kept)
    return layer


def _drops(
    weather: Weather,
    depth: Depth,
    gusts: Tensor,
    size: tuple[int, int],
    rng: Rng,
    textures: Tensor | None,
) -> Tensor:
    """One depth's streaks. Wide ones are drawn small and enlarged, which is far cheaper."""
    scale = max(1.0, depth.width / 1.2)
    height, width = (math.ceil(side / scale) for side in size)
    length, sigma = depth.length / scale, depth.width / scale
    # Drops wrap around a stage larger than the picture, so that they enter it from outside.
    stage = torch.tensor([width, height], device=gusts.device) + 2.0 + 2 * length
    streak_area = max(length, 2.5 * sigma) * max(1, 2.5 * sigma)
    count = math.ceil(depth.coverage * float(stage.prod()) / streak_area)

    def uniform(*shape: int) -> Tensor:
        return rng.rand(*shape).to(gusts.device)

    sizes, turns = rng.randn(2, count).to(gusts.device)
    lengths = length * (weather.variety * sizes.clamp(-2, 1.5)).exp()
    angles = depth.direction + weather.scatter * turns + gusts[:, None]
    strokes = torch.stack([angles.sin(), angles.cos()], -1) * lengths[:, None]
    centres = uniform(count, 2) * stage + strokes.cumsum(0) / weather.shutter
    laps = (centres[..., 1] / stage[1]).floor()
    centres[..., 0] += laps * uniform(count) * stage[0]  # a drop that leaves is replaced elsewhere
    centres = centres % stage - length - 1
    if weather.fan:
        angles = angles + weather.fan * (centres[..., 0] / width - 0.5)
        strokes = torch.stack([angles.sin(), angles.cos()], -1) * lengths[:, None]

    dabs = math.ceil(2 * length) + 1
    along = (torch.arange(dabs, device=gusts.device) + 0.5) / dabs - 0.5
    ripple = along * (3 + 30 * uniform(count, 1)) + math.tau * uniform(len(gusts), count, 1)
    ink = (1 - (2 * along.abs()) ** weather.taper) * (1 + weather.speckle * ripple.sin())
    amount = (0.2 ** uniform(count) * lengths.clamp_min(2.5 * sigma) / dabs)[:, None]
    x, y = (centres[..., i, None] + strokes[..., i, None] * along for i in (0, 1))
    if textures is None:
        drawn = blur(_splat(x, y, ink * amount, height, width), sigma)
    else:  # a drop oscillates, so it shows another texture in each frame
        picks = (uniform(len(gusts), count) * len(textures)).long()
        ink = F.adaptive_avg_pool2d(textures.to(ink.device), (dabs, _ACROSS))[picks, 0] / _ACROSS
        across = torch.linspace(-2, 2, _ACROSS, device=ink.device) * sigma
        x = x[..., None] + angles.cos()[..., None, None] * across
        y = y[..., None] - angles.sin()[..., None, None] * across
        drawn = blur(_splat(x, y, ink * amount[..., None], height, width), sigma / 2)
    drawn *= math.hypot(1, 2.5 * sigma)
    drawn = F.interpolate(drawn, size, mode="bilinear")
    if depth.crispness:
        drawn = (drawn + depth.crispness * (drawn - 0.12)).clamp(0, 0.8)
    return drawn * depth.opacity


def _splat(x: Tensor, y: Tensor, ink: Tensor, height: int, width: int) -> Tensor:
    """Share each dab (T, ...) among its four nearest pixels. Strays land on a margin."""
    x, y = (x + 2).clamp(0, width + 2).flatten(1), (y + 2).clamp(0, height + 2).flatten(1)
    pitch = width + 4
    corner, right, down = y.long() * pitch + x.long(), x.frac(), y.frac()
    canvas = ink.new_zeros(len(ink), (height + 4) * pitch)
    for row, share in ((corner, 1 - down), (corner + pitch, down)):
        row_ink = ink.flatten(1) * share
        canvas.scatter_add_(1, row, row_ink * (1 - right))
        canvas.scatter_add_(1, row + 1, row_ink * right)
    return canvas.view(-1, 1, height + 4, pitch)[..., 2:-2, 2:-2]


def _curtain(curtain: Curtain, gusts: Tensor, size: tuple[int, int], rng: Rng) -> Tensor:
    """Noise stretched along the fall."""
    side = math.ceil(math.hypot(*size))
    cells = (round(side / curtain.length) + 2, round(side / curtain.width) + 2)
    noise = rng.randn(len(gusts), 1, *cells).to(gusts.device)
    noise = F.interpolate(noise, (side, side), mode="bilinear") * 1.3
    noise = view(noise, size, torch.zeros(len(gusts), 2), curtain.direction + gusts.cpu())
    return F.softplus(noise - curtain.gaps, 3) * curtain.opacity
