"""Turn clips into what a network takes, aligned as at inference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from derain.alignment.stack import aligned_stack, flows_along
from derain.nn.network import FrameNetwork
from derain.nn.sampling import warp
from derain.rain.hints import describe
from derain.rain.rng import Rng
from derain.rain.scenes import props
from derain.rain.scenes.scene import sample_scene
from derain.training.supply.footage import reflect
from derain.training.supply.sources import Rendered
from derain.weights.architectures import HINTS, Architecture

MIN_WINDOWS = 3  # from each clip; they share its rendering and its flows


class Examples(NamedTuple):
    """Those of one clip, or with a further first axis a batch."""

    pictures: Tensor  # (T, P + C, H, W): for each frame the network's planes, then the truth
    hint: Tensor  # (5,): the description of the clip's rain


def clip_length(architecture: Architecture, frames: int) -> int:
    """The frames to render for examples of `frames` frames."""
    return max(frames, MIN_WINDOWS) + 2 * architecture.radius


def make_examples(rainy: Tensor, truth: Tensor, architecture: Architecture, rng: Rng) -> Examples:
    """In float16, for all but the `architecture.radius` frames at each end."""
    first, last = 0, len(rainy) - 1
    if architecture.radius and rng.chance(0.07):  # the start or end of a shot, at times a short one
        first = architecture.context
        last = min(first + rng.choice((1, 2, last, last, last, last)), last)
        if rng.chance(0.5):
            first, last = len(rainy) - 1 - last, len(rainy) - 1 - first
    inner = range(architecture.radius, len(rainy) - architecture.radius)
    order = [reflect(index, first, last) - first for index in inner]
    causal = architecture.radius > 0 and rng.chance(0.07)  # as with a lookahead of 0
    planes = make_planes(rainy[first : last + 1], architecture, order, causal)
    if architecture.radius and rng.chance(0.04):  # a repeated frame that was not recognised as one
        window = planes[rng.randrange(len(planes))]
        window[1] = window[0]
    return Examples(torch.cat([planes, truth[first:][order]], 1).half(), describe(rainy - truth))


def make_planes(
    shot: Tensor, architecture: Architecture, order: Sequence[int], causal: bool = False
) -> Tensor:
    """The planes of these frames of `shot` (T, C, H, W). If `causal`, none sees a later frame."""
    if not architecture.radius:
        return shot[list(order)]
    method, luma = architecture.alignment, shot[:, 0].contiguous()
    lumas = list((luma * 255).round().byte().numpy() if architecture.takes_bytes else luma.numpy())
    flows = flows_along(lumas, method)
    stacks = [
        aligned_stack(lumas[: i + 1] if causal else lumas, flows, i, architecture.radius, method)
        for i in order
    ]
    planes = torch.from_numpy(np.stack(stacks))
    return planes / 255 if architecture.takes_bytes else planes


@torch.no_grad()
def derain_shot(network: FrameNetwork, shot: Tensor) -> Tensor:
    """Every frame of `shot` (T, C, H, W), by a network that is still being trained."""
    reach, device = network.architecture.reach, next(network.parameters()).device
    order = [reflect(i, 0, len(shot) - 1) for i in range(-reach, len(shot) + reach)]
    rain = network(make_planes(shot, network.architecture, order)[None].to(device))[0]
    return (shot - rain.cpu()).clamp(0, 1)


def make_flow_example(source: Rendered, side: int, rng: Rng) -> Examples:
    """Pictures (1, 8, side, side): two rainy RGB frames, then the flow between them."""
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
    pictures = torch.cat([*rainy, front_flow.where(moved > 0.5, back_flow)[0]])
    return Examples(pictures[None].half(), torch.zeros(HINTS))
