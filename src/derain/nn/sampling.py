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
    (N, G, 9, 1, H, W) weighs it.
    """
    height, width = features.shape[2:]
    columns, rows = (torch.arange(n, device=steps.device) + 0.5 for n in (width, height))
    pixels = torch.stack(torch.broadcast_tensors(columns, rows[:, None]))
    scale = 2 / torch.stack([columns[-1] + 0.5, rows[-1] + 0.5])[:, None, None]
    around = steps.new_tensor([[x, y] for y in (-1, 0, 1) for x in (-1, 0, 1)])[..., None, None]
    groups = features.unflatten(1, (steps.shape[1], -1)).flatten(0, 1).contiguous().float()
    # All taps at once are faster. One at a time needs a ninth of the memory, unless it is all
    # kept for the gradients anyway.
    at_once = 9 if torch.is_grad_enabled() else 1
    parts = (
        around.split(at_once),
        steps.split(at_once, 2),
        masks.split(at_once, 2),
        weight.flatten(2).split(at_once, 2),
    )
    total = 0.0 if bias is None else bias[:, None].to(features.dtype)
    for place, step, mask, kernel in zip(*parts, strict=True):
        grid = torch.addcmul((pixels + place) * scale - 1, step, scale)
        grid = grid.flatten(4).flatten(0, 1).mT  # (N * G, taps, H * W, 2)
        taken = F.grid_sample(groups, grid, "bilinear", "zeros", False).to(features.dtype)
        taken = taken * mask.flatten(3).flatten(0, 1)[:, None]
        taken = taken.reshape(len(features), -1, height * width)
        total = total + torch.bmm(kernel.flatten(1).expand(len(taken), -1, -1), taken)
    return torch.as_tensor(total).unflatten(2, (height, width))
