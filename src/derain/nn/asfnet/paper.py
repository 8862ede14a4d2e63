"""ASF-Net as published. docs/paper.md lists each choice that the paper leaves open."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from derain.nn.asfnet.spynet import SPyNet, normalise, spread
from derain.nn.blocks import Gate, Residual, conv, temporal_shift
from derain.nn.network import Features, FrameNetwork
from derain.nn.sampling import deformable_conv, warp
from derain.weights.architectures import PAPER
from derain.weights.file import PARTS

MAX_RESIDUAL = 25  # pixels by which an offset may leave the flow
_OFFSET_GAIN = 0.08  # without it, each training step would shake the offsets by part of a pixel


class Paper(FrameNetwork):
    """Its planes are RGB in 0..1, with sides that are multiples of 8.

    `channels` are the width of the features, a multiple of 8, and SPyNet's width. `without`
    names the parts to leave out: "flow", "dilation" or "shift".
    """

    name, architecture = PAPER.name, PAPER

    def __init__(self, channels: tuple[int, ...] = (64, 32), without: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.channels, self.without = channels, without
        width, flow_width = channels
        if width % 8 or not all(part in PARTS for part in without):
            raise ValueError("the first width must be a multiple of 8, and each part known")
        self.extract = nn.Sequential(conv(3, width), nn.ReLU(), *_blocks(width, 4))
        self.flow = None if "flow" in without else SPyNet((flow_width,))
        self.align = Alignment(width, dilated="dilation" not in without)
        self.gate = None if "shift" in without else Gate(width, 3)
        self.fuse = nn.Sequential(
            conv(3 * width, width), *_blocks(width, 8), conv(width, width), nn.ReLU()
        )
        self.head = conv(width, 3, 1)
        for parameter in self.head.parameters():
            parameter.data *= 0.1
        # Fusion begins by taking each neighbour's features from the frame's own, which leaves rain.
        past, present, future = self.fuse.state_dict()["0.weight"].chunk(3, 1)
        for part in past, future:
            part *= 2
        present.copy_(-(past + future))

    def encode(self, planes: Tensor) -> Features:
        frame = normalise(planes).contiguous(memory_format=torch.channels_last)
        features = self.extract(frame)
        return (torch.cat([frame.to(features.dtype), features], 1),)

    def decode(self, *features: Tensor, hint: Tensor | None = None) -> Tensor:
        present, past, future = (_frame_and_features(encoded) for encoded in features)
        slots = [self._aligned(present, past), present[1], self._aligned(present, future)]
        if self.gate:
            padded = [torch.zeros_like(slots[0]), *slots, torch.zeros_like(slots[0])]
            count = self.channels[0] // 8
            slots = [
                slot + self.gate(temporal_shift(padded[i], slot, padded[i + 2], count))
                for i, slot in enumerate(slots)
            ]
        change = self.head(self.fuse(torch.cat(slots, 1)))
        return change * -spread(change)

    def _aligned(self, present: Features, neighbour: Features) -> Tensor:
        flow = torch.zeros_like(present[0][:, :2], dtype=torch.float32)
        if self.flow:
            flow = self.flow.flow(present[0], neighbour[0])
        return self.align(present[1], neighbour[1], flow)


def _frame_and_features(encoded: Tensor) -> Features:
    """Split with the channels last, so that the gradients keep that faster layout."""
    parts = encoded.movedim(1, 3).split([3, encoded.shape[1] - 3], 3)
    return parts[0].detach().movedim(3, 1), parts[1].contiguous().movedim(3, 1)


class Alignment(nn.Module):
    """Section III-A: a deformable convolution whose offsets are the flow plus a residual."""

    def __init__(self, channels: int, dilated: bool = True) -> None:
        super().__init__()
        self.groups = channels // 8
        self.compare = conv(2 * channels, channels)
        self.sense = Dilated(channels) if dilated else nn.Identity()
        self.offsets = conv(channels, self.groups * 9 * 3)
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)
        self.gain = nn.Buffer(torch.tensor([_OFFSET_GAIN]))
        self.register_load_state_dict_pre_hook(_assume_no_gain)
        self.kernel = conv(channels, channels)
        # It begins as a plain warp. The masks begin at a half.
        nn.init.dirac_(self.kernel.weight).data *= 2
        self.kernel.state_dict()["bias"].zero_()

    def forward(self, present: Tensor, neighbour: Tensor, flow: Tensor) -> Tensor:
        match = F.leaky_relu(self.compare(torch.cat([warp(neighbour, flow), present], 1)), 0.1)
        taps = self.offsets(self.sense(match)).contiguous().unflatten(1, (self.groups, 9, 3))
        residual, masks = taps.split([2, 1], 3)
        steps = torch.add(flow[:, None, None], (residual * self.gain).tanh(), alpha=MAX_RESIDUAL)
        kernel = self.kernel
        aligned = deformable_conv(neighbour, steps, masks.sigmoid(), kernel.weight, kernel.bias)
        return aligned.contiguous(memory_format=torch.channels_last)


def _assume_no_gain(_: nn.Module, state: dict[str, Tensor], prefix: str, *__: object) -> None:
    """Files of format 1 hold none."""
    state.setdefault(prefix + "gain", torch.ones(1))


class Dilated(nn.Module):
    """The multi-scale dilated block: three branches of growing reach, added to their input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                conv(channels, channels, dilation=first),
                nn.ReLU(),
                conv(channels, channels, dilation=second),
                nn.ReLU(),
            )
            for first, second in ((1, 1), (2, 2), (2, 4))
        )

    def forward(self, features: Tensor) -> Tensor:
        near, middle, far = (branch(features) for branch in self.branches)
        return features + near + 0.1 * (middle + far)


def _blocks(channels: int, count: int) -> list[nn.Module]:
    return [Residual(channels, attention=True) for _ in range(count)]
