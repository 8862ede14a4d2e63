"""Turn clean footage into endless varied shots, full of things that must not be taken for rain."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.rain.optics import blur, drift, sway, view, wander
from derain.rain.rng import Rng
from derain.rain.scenes import lookalikes, props

# Each with the share of scenes that it appears in.
_PROPS = {
    props.blobs: 0.25,
    props.poles: 0.22,
    props.meshes: 0.1,
    props.specks: 0.03,
    props.glints: 0.03,
    props.ripples: 0.06,
    props.lines: 0.07,
    props.balls: 0.12,
    props.captions: 0.02,
}
# These are laid over the graded scene, as they shine by themselves.
LOOKALIKES = {
    lookalikes.lightning: 0.07,
    lookalikes.signs: 0.06,
    lookalikes.titles: 0.06,
    lookalikes.sparks: 0.025,
    lookalikes.flyers: 0.035,
    lookalikes.confetti: 0.02,
    lookalikes.stars: 0.02,
    lookalikes.plots: 0.025,
}


def sample_scene(
    footage: Sequence[Tensor], frames: int, size: tuple[int, int], rng: Rng, decoys: float = 1.0
) -> Tensor:
    """A rain-free shot (T, C, H, W) in 0..1, from uint8 clips (T, C, H, W) and photographs.

    `decoys` scales how often props and look-alikes appear.
    """
    scene = _shot(footage, frames, size, rng)
    if frames > 1 and rng.chance(0.26):
        scene = sway(scene, rng)
    for prop, probability in _PROPS.items():
        if rng.chance(probability * decoys):
            mask = prop(frames, size, rng).to(scene.device)
            scene = torch.lerp(scene, _paint(prop, footage, scene, rng), mask)
    scene = _grade(scene, rng)
    for thing, probability in LOOKALIKES.items():
        if rng.chance(probability * decoys):
            tone = scene.new_tensor(rng.uniform(0.65, 1) if rng.chance(0.9) else rng.random())
            scene = torch.lerp(scene, tone, thing(frames, size, rng).to(scene.device))
    if rng.chance(0.04):  # a camera's flash, or lightning behind the clouds
        lit = scene[rng.randrange(frames)]
        lit.mul_(rng.uniform(1, 1.7)).add_(rng.uniform(0, 0.15))
    return scene.clamp_(0, 1)


def _shot(footage: Sequence[Tensor], frames: int, size: tuple[int, int], rng: Rng) -> Tensor:
    """Part of one clip, at another pace and through a moving camera.

    Footage is scarce, so some shots are also turned, or shown as negatives.
    """
    clip = rng.choices(footage, [3 if len(clip) > 1 else 1 for clip in footage])[0]
    pace = min(rng.choice((1, 1, 1, 1, 2, 2, 3, 5)), (len(clip) - 1) // max(frames - 1, 1))
    start = rng.randrange(len(clip) - pace * (frames - 1))
    order = [start + pace * i for i in range(frames)]
    order = order[:: rng.choice((1, -1))]

    speed = rng.sometimes(0.45 if pace else 0.8, 0.2, 9)
    if rng.chance(0.05):  # a whip pan, or the view from a car's side
        speed = rng.uniform(9, 25)
    step = rng.log_uniform(0.4, 3) if rng.chance(0.7) else 1.0
    room = [max(clip.shape[2 + i] - step * size[i], 0) // 2 for i in (1, 0)]
    centre = torch.tensor([round(rng.uniform(-side, side)) for side in room])
    shift, angle = centre + drift(frames, speed * step, rng), wander(frames, speed * 0.0007, rng)
    steps = step * wander(frames, speed * 0.001, rng).exp()
    turn = rng.uniform(0, math.tau) if rng.chance(0.15) else 0.0
    clip, shift = _cut_to_path(clip, shift, 0.72 * max(size) * float(steps.max()) + 3)
    clip = clip[order].float()
    if step > 1.5:  # as sharp as a smaller original, with no more aliasing than one has
        clip, shift, steps = F.avg_pool2d(clip, 2, ceil_mode=True), shift / 2, steps / 2
    mode = "bicubic" if speed or turn or step != 1 else "nearest"
    seen = view(clip, size, shift, angle + turn, steps, mode) / 255
    return 1 - seen if rng.chance(0.06) else seen


def _cut_to_path(clip: Tensor, shift: Tensor, reach: float) -> tuple[Tensor, Tensor]:
    """The part of a clip within `reach` of a camera's path, and the path from that part's centre.

    Only that part is then turned into floats.
    """
    middle = torch.tensor(clip.shape[:1:-1]) / 2
    places = middle + shift
    first = places.amin(0).minimum(2 * middle) - reach
    last = places.amax(0).clamp_min(0) + reach
    first, last = first.clamp_min(0).long(), last.minimum(2 * middle).long()
    return clip[..., first[1] : last[1], first[0] : last[0]], places - (first + last) / 2


def _paint(prop: object, footage: Sequence[Tensor], scene: Tensor, rng: Rng) -> Tensor:
    """What a prop is made of: a plain bright tone, or for large ones often a texture."""
    tone = scene.new_tensor(rng.uniform(0.55, 1) if rng.chance(0.7) else rng.random())
    if prop is not props.blobs and not (prop is props.poles and rng.chance(0.35)):
        return tone
    size = (scene.shape[2], scene.shape[3])
    shift = drift(len(scene), rng.log_uniform(1, 30), rng)
    return view(torch.lerp(_shot(footage, 1, size, rng), tone, rng.random() ** 2), size, shift)


def _grade(scene: Tensor, rng: Rng) -> Tensor:
    """Exposure, contrast, night, haze, flicker, focus, sharpening and grain."""
    gamma, gain = rng.log_uniform(0.7, 1.5), rng.uniform(0.6, 1.2)
    scene = scene.clamp(1e-4, 1).log_().mul_(gamma).exp_().mul_(gain)  # faster than a power
    if rng.chance(0.25):  # sunlit, with deep shadows and burnt highlights
        middle = scene.mean()
        scene = torch.lerp(middle, scene, rng.log_uniform(1.15, 2.4)).clamp_(0, 1)
    if rng.chance(0.1):  # dark, but for the halos of lamps
        size = (scene.shape[2], scene.shape[3])
        halos = torch.sigmoid(2 * rng.field(1, size, rng.uniform(50, 130)) - 2).to(scene.device)
        scene = scene * rng.uniform(0.1, 0.5) + halos * rng.uniform(0.2, 1)
    scene = torch.lerp(scene, scene.new_tensor(rng.uniform(0.3, 0.9)), rng.sometimes(0.3, 0.1, 0.7))
    scene *= 1 + rng.randn(len(scene), 1, 1, 1).to(scene.device) * rng.sometimes(0.3, 0.003, 0.025)
    if rng.chance(0.16):
        scene = blur(scene, rng.log_uniform(1, 4))
    elif rng.chance(0.35):
        scene += (scene - blur(scene, rng.uniform(0.6, 1.2))) * rng.uniform(0, 1.8)
    if rng.chance(0.3):
        grain = rng.randn(len(scene), 1, *scene.shape[2:]).to(scene.device)
        if rng.chance(0.4):  # film's is coarser than a sensor's
            grain = 2 * blur(grain, rng.uniform(0.5, 0.9))
        scene += grain * rng.log_uniform(0.002, 0.02)
    return scene.clamp(0, 1)
