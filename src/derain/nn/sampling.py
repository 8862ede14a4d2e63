"""Read features at shifted places. Coordinates stay in float32 whatever the features' type."""

import torch
from torch import Tensor
from torch.nn import functional as F


def warp(features: Tensor, flow: Tensor, padding: str = "zeros") -> Tensor:
    """`features` (N, C, H, W) at each pixel plus its `flow` (N, 2, H, W): x, then y, in pixels."""
    height, width = flow.shape[2:]
    columns, rows = (torch.arange(n, device=flow.device) + 0.5 for n in (width, height))
    x, y = (flow[:, 0].float() + columns) / width, (flow[:, 1].float() + rows[:, None]) / height
    grid = torch.stack([x, y], -1) * 2 - 1
    return F.grid_sample(features.float(), grid, "bilinear", padding, False).to(features.dtype)


def deformable_conv(
    features: Tensor, steps: Tensor, masks: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    """A modulated 3x3 deformable convolution (Zhu et al., 2019).

    The channels of `features` (N, C, H, W) form G groups. For each group and each of the nine
    taps in reading order, `steps` (N, G, 9, 2, H, W) moves the tap by (x, y) pixels and `masks`
    (N, G, 9, 1, H, W) weighs it. Going a tap at a time needs a ninth of the memory.
    """
    groups = features.unflatten(1, (steps.shape[1], -1)).flatten(0, 1).contiguous()
    total = 0.0 if bias is None else bias[:, None, None]
    for tap, (step, mask) in enumerate(zip(steps.unbind(2), masks.unbind(2), strict=True)):
        row, column = divmod(tap, 3)
        place = torch.tensor([column - 1.0, row - 1.0], device=steps.device)[:, None, None]
        taken = warp(groups, step.flatten(0, 1) + place) * mask.flatten(0, 1)
        total = total + F.conv2d(
            taken.reshape(features.shape), weight[..., row, column, None, None]
        )
    return torch.as_tensor(total)
