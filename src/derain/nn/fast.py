"""The `fast` network."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from derain.errors import DerainError
from derain.models.weights import Weights
from derain.nn.blocks import Context, Gate, Residual, Shift

STRIDE = 4


class Fast(nn.Module):
    """An aligned stack of luma (N, 5, H, W) in 0..1 to the rain (N, 1, H, W) in its first plane.

    H and W are multiples of 16. `channels` are the widths at 1/4, 1/8 and 1/16 size.
    """

    def __init__(self, channels: tuple[int, ...] = (32, 40, 48)) -> None:
        super().__init__()
        self.channels = channels
        fine, middle, coarse = channels
        self.shift = Shift(fine, STRIDE)
        scene = Context(middle, coarse, Residual(coarse), Gate(coarse))
        self.fuse = nn.Sequential(
            Residual(fine),
            Context(fine, middle, Residual(middle), scene),
            Residual(fine),
            Gate(fine),
        )
        self.head = nn.Conv2d(fine, STRIDE**2, 1, bias=False)
        self.head.weight.data *= 0.1

    def forward(self, stack: Tensor) -> Tensor:
        return F.pixel_shuffle(self.head(self.fuse(self.shift(stack))) * 0.2, STRIDE)

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        try:
            network = cls(weights.channels)
            network.load_state_dict({name: torch.tensor(v) for name, v in weights.tensors.items()})
        except (RuntimeError, TypeError, ValueError) as error:
            raise DerainError("the weights do not fit the fast network") from error
        return network.eval()

    def to_weights(self) -> Weights:
        tensors = {name: v.cpu().contiguous().numpy() for name, v in self.state_dict().items()}
        return Weights(self.channels, tensors)
