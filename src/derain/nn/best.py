"""The `best` network: the paper's alignment, shift and fusion, on features at quarter size."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from derain.nn.blocks import Context, Gate, Hint, Residual, Shift, conv, differences, temporal_shift
from derain.nn.network import Features, FrameNetwork
from derain.nn.sampling import warp
from derain.weights.architectures import BEST, GREY, NEAREST_GAIN, Architecture

SHIFTED = 12  # channels each way: an eighth of the bundled width


class Best(FrameNetwork):
    """Its planes are an aligned stack of luma with motion, with sides that are multiples of 16.

    `channels` are the widths at 1/2, 1/4 and 1/8 size.
    """

    name = BEST.name

    def __init__(self, channels: tuple[int, ...], architecture: Architecture = BEST) -> None:
        super().__init__()
        self.channels, self.architecture = channels, architecture
        fine, middle, coarse = channels
        if middle <= 2 * SHIFTED:
            raise ValueError(f"the second width must be above {2 * SHIFTED}")
        self.embed = conv(3, fine, 2, stride=2)
        self.shift = Shift(architecture.pictures, fine, 2)
        self.detail = nn.Sequential(*_blocks(fine, 2))
        self.describe = nn.Sequential(conv(fine, middle, stride=2), *_blocks(middle, 2))
        self.align = Align(middle)
        self.gate, self.mix = Gate(middle, 3), conv(3 * middle, middle, 1)
        self.fuse = nn.Sequential(
            Context(middle, coarse, *_blocks(coarse, 3), kernel=3),
            *_blocks(middle, 2),
            conv(middle, fine, 1),
        )
        self.fuse_hint = Hint(middle, architecture.hinted)
        self.finish_hint = Hint(fine, architecture.hinted)
        self.finish = nn.Sequential(*_blocks(fine, 2))
        self.head = conv(fine, 4)
        for parameter in self.head.parameters():
            parameter.data *= 0.1

    def encode(self, planes: Tensor) -> Features:
        frame, pictures = planes[:, :1], self.architecture.pictures
        nearest = torch.cat([frame - GREY, (frame - planes[:, 1:3]) * NEAREST_GAIN], 1)
        shifted = self.shift(differences(planes[:, :pictures]))
        detail = self.detail(F.relu(shifted + self.embed(nearest)))
        return self.describe(detail), detail, F.avg_pool2d(planes[:, pictures:], 4) / 4

    def decode(self, *features: Tensor, hint: Tensor | None = None) -> Tensor:
        present, detail, motion, past, future = features
        past = self.align(present, past, motion[:, :2])
        future = self.align(present, future, motion[:, 2:])
        shifted = self.gate(temporal_shift(past, present, future, SHIFTED))
        mixed = present + self.mix(torch.cat([past, shifted, future], 1))
        fused = self.finish_hint(self.fuse(self.fuse_hint(mixed, hint)), hint)
        detail = self.finish(detail + F.interpolate(fused, scale_factor=2.0))
        return F.pixel_shuffle(self.head(detail) * 0.25, 2)


class Align(nn.Module):
    """Warp a neighbour's features by the flow plus a learned offset, weighed by a learned trust."""

    def __init__(self, channels: int, hidden: int = 16) -> None:
        super().__init__()
        self.compare = conv(2 * channels, hidden, 1)
        self.near, self.far = conv(hidden, hidden), conv(hidden, hidden, dilation=2)
        self.offsets = conv(hidden, 3)
        for parameter in self.offsets.parameters():
            parameter.data *= 0.01

    def forward(self, present: Tensor, neighbour: Tensor, flow: Tensor) -> Tensor:
        # A 1x1 convolution commutes with a warp, and leaves far fewer channels to be warped.
        own, other = self.compare.weight.chunk(2, 1)
        theirs = warp(F.conv2d(neighbour, other), flow, "border")
        match = F.relu(F.conv2d(present, own, self.compare.bias) + theirs)
        offsets = self.offsets(F.relu(self.near(match) + self.far(match)))
        aligned = warp(neighbour, flow + 2 * offsets[:, :2].tanh(), "border")
        return (aligned * offsets[:, 2:].sigmoid()).contiguous(memory_format=torch.channels_last)


def _blocks(channels: int, count: int) -> list[nn.Module]:
    return [Residual(channels) for _ in range(count)]
