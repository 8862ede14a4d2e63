"""A frame held in a PyTorch tensor, so that it never leaves its GPU."""

from dataclasses import dataclass

import torch
from torch import Tensor

from derain.errors import DerainError
from derain.video.frame import LEAST_CHANGE, check_layout

_WHITES = {torch.uint8: 255, torch.uint16: 65535}


@dataclass
class TensorPicture:
    """`pixels` is laid out like a `Picture`'s, upright and in the order RGB."""

    pixels: Tensor

    def __post_init__(self) -> None:
        floating = self.pixels.is_floating_point()
        check_layout(self.pixels, floating or self.pixels.dtype in _WHITES)
        if floating and not self.pixels.isfinite().all():
            raise DerainError("a frame holds values that are not finite")

    @property
    def white(self) -> int:
        return _WHITES.get(self.pixels.dtype, 1)

    def luma(self) -> Tensor:
        return _grey(self._colours(), 1 / self.white)

    def rgb(self) -> Tensor:
        return (self._colours() / self.white).expand(-1, -1, 3)

    def subtract(self, rain: Tensor, strength: float) -> None:
        colours = self._colours()
        if colours.shape[2] == 1 and rain.ndim == 3:
            rain = _grey(rain, 1)
        change = torch.atleast_3d(torch.nn.functional.hardshrink(rain, LEAST_CHANGE))
        cleaned = colours.sub(change, alpha=strength * self.white)
        if self.pixels.is_floating_point():  # which may hold highlights above 1
            cleaned = cleaned.clamp(colours.clamp(max=0), colours.clamp(min=1))
        else:
            cleaned = cleaned.round().clamp(0, self.white)
        torch.atleast_3d(self.pixels)[..., :3] = cleaned

    def _colours(self) -> Tensor:
        return torch.atleast_3d(self.pixels)[..., :3].float()


def _grey(colours: Tensor, scale: float) -> Tensor:
    if colours.shape[2] == 1:
        return colours[..., 0] * scale
    red, green, blue = colours.unbind(2)
    return (red * (0.299 * scale)).add(green, alpha=0.587 * scale).add(blue, alpha=0.114 * scale)
