"""The `fast` network."""

from torch import Tensor, nn
from torch.nn import functional as F

from derain.nn.blocks import Hint, Shift, conv, differences
from derain.nn.network import FrameNetwork
from derain.weights.architectures import FAST, Architecture

STRIDE = 4


class Fast(FrameNetwork):
    """Its planes are an aligned stack of luma in 0..1, with sides that are multiples of 16.

    The frame's differences from its neighbours already hold the streaks, along with the errors of
    alignment. They go straight to the output, and a U-Net only decides how much of each to let
    through. It has no residual sums, so on a CPU its features stay in 8 bits.
    `channels` are its widths at 1/4, 1/8 and 1/16 size. The bypass has the second of them.
    """

    name = FAST.name

    def __init__(self, channels: tuple[int, ...], architecture: Architecture = FAST) -> None:
        super().__init__()
        self.channels, self.architecture = channels, architecture
        fine, middle, coarse = channels
        self.shift = Shift(architecture.pictures, fine, STRIDE)
        self.bypass = Shift(architecture.pictures, middle, STRIDE)
        self.first = _layers(fine, 1)
        self.down, self.hint = conv(fine, middle, 2, stride=2), Hint(middle, architecture.hinted)
        self.middle = _layers(middle, 2)
        self.coarse = nn.Sequential(
            conv(middle, coarse, 2, stride=2), nn.ReLU(), *_layers(coarse, 2)
        )
        self.join_middle, self.join_fine = _Join(middle, coarse), _Join(fine, middle)
        self.last = _layers(fine, 1)
        self.gate = conv(fine, middle, 1)
        self.head = nn.Conv2d(middle, STRIDE**2, 1, bias=False)
        self.head.weight.data *= 0.1

    def decode(self, *features: Tensor, hint: Tensor | None = None) -> Tensor:
        planes = differences(*features)
        fine = self.first(F.relu(self.shift(planes)))
        middle = self.middle(F.relu(self.hint(self.down(fine), hint)))
        middle = self.join_middle(middle, self.coarse(middle))
        odds = self.gate(self.last(self.join_fine(fine, middle)))
        shares = (odds / 6 + 0.5).clamp(0, 1)  # a hard sigmoid, in steps that OpenVINO fuses
        return F.pixel_shuffle(self.head(self.bypass(planes) * shares) * 0.2, STRIDE)


class _Join(nn.Module):
    """Mix features with those of the next coarser level."""

    def __init__(self, channels: int, coarser: int) -> None:
        super().__init__()
        self.own, self.up = conv(channels, channels, 1), conv(coarser, channels, 1)

    def forward(self, features: Tensor, coarser: Tensor) -> Tensor:
        return F.relu(self.own(features) + F.interpolate(self.up(coarser), scale_factor=2.0))


def _layers(channels: int, count: int) -> nn.Sequential:
    layers = nn.Sequential()
    for _ in range(count):
        layer = conv(channels, channels)
        layer.weight.data *= 2  # or the signal would fade from layer to layer
        layers.extend([layer, nn.ReLU()])
    return layers
