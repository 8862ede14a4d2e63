"""The operations of `arrays` on PyTorch tensors, but for `polish`.

Once warm, none reads a value back or copies one over, so a CUDA graph can record them all.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

from derain.alignment.arrays import WINDOW, WINDOW_TAPS

_COARSEST = 16  # the search begins on a guide whose short side is at least this
_PATCH = 9
_SOFTNESS = 0.2  # of the best match's error: matches that are this much worse count a third

where = torch.where


def blank(like: Tensor, planes: int) -> Tensor:
    return like.new_empty((planes, *like.shape))


def merge(planes: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(planes), -1)


def absdiff(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).abs()


def levels(luma: Tensor) -> Tensor:
    return (luma * 255).clamp(0, 255)


def floats(picture: Tensor) -> Tensor:
    return picture


def pad(picture: Tensor, below: int, right: int) -> Tensor:
    return _by_planes(partial(F.pad, pad=(0, right, 0, below), mode="replicate"), picture)


def erode(picture: Tensor) -> Tensor:
    wider = F.pad(picture, (1, 1), "replicate")
    return picture.minimum(wider[:, :-2]).minimum(wider[:, 2:])


def shrink(picture: Tensor, factor: int) -> Tensor:
    pool = partial(F.avg_pool2d, kernel_size=factor, ceil_mode=True)
    return picture if factor == 1 else _by_planes(pool, picture)


def enlarge(picture: Tensor, factor: int) -> Tensor:
    return _by_planes(partial(F.interpolate, scale_factor=factor, mode="bilinear"), picture)


def smooth(picture: Tensor) -> Tensor:
    def blur(planes: Tensor) -> Tensor:
        wider = F.pad(planes, (WINDOW_TAPS // 2,) * 4, "reflect")
        patches = wider.unfold(2, WINDOW_TAPS, 1).unfold(3, WINDOW_TAPS, 1)
        return (patches * _window(picture.device)).sum((4, 5))  # a convolution may round to TF32

    return _by_planes(blur, picture)


def slopes(picture: Tensor, scale: float) -> tuple[Tensor, ...]:
    wider = F.pad(picture[None] * scale, (1,) * 4, "reflect")[0]
    return wider[1:-1, 2:] - wider[1:-1, :-2], wider[2:, 1:-1] - wider[:-2, 1:-1]


def typical(steps: Tensor) -> Tensor:
    stride = max(len(steps) // 32, 1)
    ranked = steps[::stride, ::stride].flatten(0, 1).sort(0).values
    return ranked[len(ranked) // 2].expand_as(steps)


def sample(picture: Tensor, steps: Tensor, mode: str = "bilinear") -> Tensor:
    columns, rows, unit = _grid(*steps.shape[:2], steps.device)
    places = torch.addcmul(columns, steps, unit).add_(rows)[None]
    return _by_planes(lambda planes: F.grid_sample(planes, places, mode, "border", False), picture)


def warp(picture: Tensor, flow: Tensor, out: Tensor, sharp: bool) -> None:
    steps = enlarge(flow, len(picture) // len(flow))
    out.copy_(sample(picture, steps, "bicubic" if sharp else "bilinear"))


def search(first: Tensor, second: Tensor) -> Tensor:
    """Block matching from coarse to fine, which a GPU does in a few large steps."""
    if min(first.shape) < 2 * _COARSEST:
        return _match(first, second, 4)
    coarse = search(shrink(first, 2), shrink(second, 2))
    steps = enlarge(smooth(coarse) * 2, 2)[: first.shape[0], : first.shape[1]]
    return steps + _match(first, sample(second, steps), 2)


def _match(first: Tensor, second: Tensor, reach: int) -> Tensor:
    """The mean of the steps within `reach`, weighed by how well each patch matches there."""
    count = 2 * reach + 1
    wider = F.pad(second[None], (reach,) * 4, "replicate")[0]
    moved = wider.unfold(0, first.shape[0], 1).unfold(1, first.shape[1], 1)
    errors = F.avg_pool2d(absdiff(moved, first), _PATCH, 1, _PATCH // 2).flatten(0, 1)
    shares = (errors / (errors.amin(0) + 0.5) / -_SOFTNESS).softmax(0).unflatten(0, (count, count))
    offsets = torch.arange(-reach, reach + 1, device=first.device)[:, None, None]
    return merge([(shares.sum(axis) * offsets).sum(0) for axis in (0, 1)])


def _by_planes(operation: Callable[[Tensor], Tensor], picture: Tensor) -> Tensor:
    """Apply an operation on (1, C, H, W) to (H, W) or (H, W, C)."""
    if picture.ndim == 2:
        return operation(picture[None, None])[0, 0]
    return operation(picture.permute(2, 0, 1)[None])[0].permute(1, 2, 0)


@cache
def _window(device: torch.device) -> Tensor:
    taps = torch.arange(WINDOW_TAPS, device=device) - WINDOW_TAPS // 2
    weights = ((taps / WINDOW) ** 2 / -2).softmax(0)
    return weights[:, None] * weights


@cache  # for good, as CUDA graphs point at these
def _grid(height: int, width: int, device: torch.device) -> tuple[Tensor, ...]:
    """The places (x, y) of the columns and of the rows in -1..1, and the size of a pixel there."""
    x, y = ((torch.arange(n, device=device) * 2 + 1) / n - 1 for n in (width, height))
    return merge([x, 0 * x]), merge([0 * y, y])[:, None], x.new_tensor([2 / width, 2 / height])
