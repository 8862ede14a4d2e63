"""Turn clean footage into endless varied shots, full of things that must not be taken for rain."""

from collections.abc import Sequence

import torch
from torch import Tensor

from derain.rain.dice import Dice
from derain.rain.optics import blur, view


def sample_scene(
    footage: Sequence[Tensor], frames: int, size: tuple[int, int], dice: Dice
) -> Tensor:
    """A rain-free shot (T, C, H, W) in 0..1, from uint8 clips (T, C, H, W) and photographs."""
    scene = _shot(footage, frames, size, dice)
    for probability, shape in ((0.2, _blobs), (0.25, _poles), (0.08, _specks)):
        if dice.chance(probability):
            mask = shape((2 * size[0], 2 * size[1]), dice).to(scene.device)
            scene = _occlude(scene, mask, _shot(footage, 1, size, dice), dice)
    return _grade(scene, dice)


def _path(frames: int, speed: float, dice: Dice) -> Tensor:
    """A steady drift that is zero in mid-clip, and often shaky."""
    shake = dice.randn(frames).cumsum(0) * dice.sometimes(0.6, 0.1, 0.5)
    path = dice.gauss() * torch.arange(frames) + shake
    return speed * (path - path[frames // 2])


def _drift(frames: int, speed: float, dice: Dice) -> Tensor:
    return torch.stack([_path(frames, speed, dice), _path(frames, 0.6 * speed, dice)], 1)


def _shot(footage: Sequence[Tensor], frames: int, size: tuple[int, int], dice: Dice) -> Tensor:
    """Part of one clip, at another pace and through a moving camera."""
    clip = dice.choices(footage, [2 if len(clip) > 1 else 1 for clip in footage])[0]
    pace = min(dice.choice((1, 1, 1, 2, 2, 3)), (len(clip) - 1) // max(frames - 1, 1))
    start = dice.randrange(len(clip) - pace * (frames - 1))
    order = [start + pace * i for i in range(frames)]
    clip = clip[order[:: dice.choice((1, -1))]].float() / 255

    speed = dice.sometimes(0.45 if pace else 0.8, 0.2, 9)
    step = dice.log_uniform(0.4, 1.6) if dice.chance(0.55) else 1.0
    room = [max(clip.shape[2 + i] - step * size[i], 0) // 2 for i in (1, 0)]
    centre = torch.tensor([round(dice.uniform(-side, side)) for side in room])
    return view(
        clip,
        size,
        shift=centre + _drift(frames, speed * step, dice),
        angle=_path(frames, speed * 0.0007, dice),
        step=step * _path(frames, speed * 0.001, dice).exp(),
        mode="bicubic" if speed or step != 1 else "nearest",
    )


def _blobs(size: tuple[int, int], dice: Dice) -> Tensor:
    field = dice.field(1, size, dice.log_uniform(15, 80))
    return ((field - dice.uniform(0.4, 1.4)) * 15).clamp(0, 1)


def _specks(size: tuple[int, int], dice: Dice) -> Tensor:
    """Birds, balls and distant people."""
    return ((dice.field(1, size, dice.log_uniform(5, 14)) - 2.3) * 6).clamp(0, 1)


def _poles(size: tuple[int, int], dice: Dice) -> Tensor:
    """Posts, wires and railings: thin and upright like streaks, but there in every frame."""
    y, x = torch.arange(size[0])[:, None] - size[0] / 2, torch.arange(size[1])
    lean = dice.gauss(0, 0.6 if dice.chance(0.3) else 0.05)
    spacing, width = dice.log_uniform(25, 200), dice.log_uniform(1.2, 14)
    distance = ((x + lean * y + dice.uniform(0, spacing)) % spacing - spacing / 2).abs()
    standing = dice.field(1, size, 100) > dice.uniform(-2, 0)
    return (width / 2 + 0.5 - distance).clamp(0, 1) * standing


def _occlude(scene: Tensor, mask: Tensor, texture: Tensor, dice: Dice) -> Tensor:
    """Move a textured cut-out in front of the scene at a speed of its own."""
    size, shift = (
        (scene.shape[2], scene.shape[3]),
        _drift(len(scene), dice.log_uniform(1, 14), dice),
    )
    texture = torch.lerp(texture, texture.new_tensor(dice.uniform(0.2, 1)), dice.random())
    mask = blur(view(mask, size, shift), dice.log_uniform(0.3, 1.3))
    return torch.lerp(scene, view(texture, size, shift), mask)


def _grade(scene: Tensor, dice: Dice) -> Tensor:
    """Exposure, haze, flicker, focus, sharpening and grain."""
    scene = scene.clamp(1e-4, 1) ** dice.log_uniform(0.7, 1.7) * dice.uniform(0.55, 1.25)
    scene = torch.lerp(
        scene, scene.new_tensor(dice.uniform(0.3, 0.9)), dice.sometimes(0.3, 0.1, 0.7)
    )
    scene *= 1 + dice.randn(len(scene), 1, 1, 1).to(scene.device) * dice.sometimes(
        0.3, 0.003, 0.025
    )
    if dice.chance(0.1):
        scene = blur(scene, dice.log_uniform(1, 4))
    elif dice.chance(0.45):
        scene += (scene - blur(scene, dice.uniform(0.6, 1.2))) * dice.uniform(0, 1.8)
    if dice.chance(0.3):
        grain = dice.randn(len(scene), 1, *scene.shape[2:]).to(scene.device)
        scene += grain * dice.log_uniform(0.002, 0.018)
    return scene.clamp(0, 1)
