"""Turn clips into what a network takes, aligned as at inference.

Examples are tensors (T, P + C, H, W): for each frame the network's planes, then the truth.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from derain.alignment.flow import flows_along
from derain.alignment.stack import aligned_stack
from derain.nn.network import Derainer
from derain.nn.sampling import warp
from derain.rain.rng import Rng
from derain.rain.scenes import props
from derain.rain.scenes.scene import sample_scene
from derain.training.supply.footage import reflect
from derain.training.supply.sources import Rendered
from derain.weights.architectures import Architecture

MIN_WINDOWS = 3  # from each clip; they share its rendering and its flows


def clip_length(architecture: Architecture, frames: int) -> int:
    """The frames to render for examples of `frames` frames."""
    return max(frames, MIN_WINDOWS) + 2 * architecture.radius


def make_examples(rainy: Tensor, truth: Tensor, architecture: Architecture, rng: Rng) -> Tensor:
    """In float16, for all but the `architecture.radius` frames at each end."""
    first, last = 0, len(rainy) - 1
    if architecture.radius and rng.chance(0.12):  # the start or end of a shot, at times a short one
        first = architecture.context
        last = min(first + rng.choice((1, 2, last, last, last, last)), last)
        if rng.chance(0.5):
            first, last = len(rainy) - 1 - last, len(rainy) - 1 - first
    inner = range(architecture.radius, len(rainy) - architecture.radius)
    order = [reflect(index, first, last) - first for index in inner]
    planes = make_planes(rainy[first : last + 1], architecture, order)
    if architecture.radius and rng.chance(0.04):  # a repeated frame that was not recognised as one
        window = planes[rng.randrange(len(planes))]
        window[1] = window[0]
    return torch.cat([planes, truth[first:][order]], 1).half()


def make_planes(shot: Tensor, architecture: Architecture, order: Sequence[int]) -> Tensor:
    """The planes of these frames of `shot` (T, C, H, W)."""
    if not architecture.radius:
        return shot[list(order)]
    lumas = list(shot[:, 0].contiguous().numpy())
    flows = flows_along(lumas, fine=architecture.motion)
    return torch.from_numpy(
        np.stack([aligned_stack(lumas, flows, i, architecture.motion) for i in order])
    )


@torch.no_grad()
def derain_shot(network: Derainer, shot: Tensor) -> Tensor:
    """Every frame of `shot` (T, C, H, W), as `derain run` would give it."""
    reach, device = network.architecture.reach, next(network.parameters()).device
    order = [reflect(i, 0, len(shot) - 1) for i in range(-reach, len(shot) + reach)]
    rain = network(make_planes(shot, network.architecture, order)[None].to(device))[0]
    return (shot - rain.cpu()).clamp(0, 1)


def make_flow_example(source: Rendered, side: int, rng: Rng) -> Tensor:
    """(1, 8, side, side): two rainy RGB frames, then the flow from the first to the second."""
    size, speed = (side, side), rng.log_uniform(0.5, 8)

    def layer() -> tuple[Tensor, Tensor]:
        bends = rng.field(2, size, rng.uniform(60, 200)).transpose(0, 1) * rng.uniform(0, 0.3)
        flow = speed * (rng.randn(1, 2, 1, 1) + bends)
        return sample_scene(source.footage, 1, size, rng), flow

    (back, back_flow), (front, front_flow) = layer(), layer()
    cover = props.blobs(1, size, rng) * rng.chance(0.5)
    moved = warp(cover, front_flow, "border")
    first = warp(back, back_flow, "border").lerp(warp(front, front_flow, "border"), moved)
    rainy, _ = source.rain_on(torch.cat([first, back.lerp(front, cover)]), rng, side)
    return torch.cat([*rainy, front_flow.where(moved > 0.5, back_flow)[0]])[None].half()
