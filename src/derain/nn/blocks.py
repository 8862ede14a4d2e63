"""The parts that networks are assembled from."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from derain.weights.architectures import DIFFERENCE_GAIN, FRAME_GAIN, GREY, HINTS


def conv(before: int, after: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    """A convolution that keeps the size, but for its stride."""
    return nn.Conv2d(before, after, kernel, stride, dilation * (kernel - 1) // 2, dilation)


def temporal_shift(past: Tensor, present: Tensor, future: Tensor, count: int) -> Tensor:
    """The paper's equation 1: the first channels come from the past, the last from the future."""
    return torch.cat([past[:, :count], present[:, count:-count], future[:, -count:]], 1)


def differences(stack: Tensor) -> Tensor:
    """An aligned stack (N, P, H, W) as its frame and that frame's differences from the others.

    Each pair of opposite neighbours enters as the lesser and the greater of its differences
    from the frame. The lesser is near zero unless the frame alone is bright, as under a streak.
    """
    frame, *neighbours = stack.split(1, 1)
    planes = [(frame - GREY) * FRAME_GAIN]
    for past, future in zip(neighbours[::2], neighbours[1::2], strict=True):
        bounds = torch.maximum(past, future), torch.minimum(past, future)
        planes += [(frame - bound) * DIFFERENCE_GAIN for bound in bounds]
    return torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)


class Shift(nn.Module):
    """Shift time into channels: a stack's `differences` to features at 1 / `stride`."""

    def __init__(self, planes: int, channels: int, stride: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(planes, channels, stride, stride)

    def forward(self, planes: Tensor) -> Tensor:
        return self.embed(planes)


class Hint(nn.Module):
    """Raise or lower each channel everywhere, by what is known of the shot's rain."""

    def __init__(self, channels: int, hinted: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(channels, HINTS)) if hinted else None

    def forward(self, features: Tensor, hint: Tensor | None) -> Tensor:
        if self.weight is None or hint is None:
            return features
        return features + F.linear(4 * hint, self.weight).to(features.dtype)[..., None, None]


class Residual(nn.Module):
    def __init__(self, channels: int, attention: bool = False) -> None:
        super().__init__()
        self.first = conv(channels, channels)
        self.second = conv(channels, channels)
        self.second.weight.data *= 0.3
        self.attend = ChannelAttention(channels) if attention else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return features + self.attend(self.second(F.relu(self.first(features))))


class ChannelAttention(nn.Module):
    """Weigh each channel by the means of all of them over the whole picture."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weigh = nn.Sequential(
            nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels), nn.Sigmoid()
        )

    def forward(self, features: Tensor) -> Tensor:
        # Summed with the channels last, so that the gradient keeps that faster layout.
        return features * self.weigh(features.movedim(1, 3).mean((1, 2)))[..., None, None]


class Gate(nn.Module):
    """Weigh features by a sigmoid of themselves, so that doubtful evidence can be shut out."""

    def __init__(self, channels: int, kernel: int = 1) -> None:
        super().__init__()
        self.trust = conv(channels, channels, kernel)

    def forward(self, features: Tensor) -> Tensor:
        return features * torch.sigmoid(self.trust(features))


class Context(nn.Module):
    """Add what `inner` sees at half the size."""

    def __init__(
        self, channels: int, inner_channels: int, *inner: nn.Module, kernel: int = 2
    ) -> None:
        super().__init__()
        self.down = conv(channels, inner_channels, kernel, stride=2)
        self.inner = nn.Sequential(*inner)
        self.up = nn.Conv2d(inner_channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features + F.interpolate(self.up(self.inner(self.down(features))), scale_factor=2.0)
