"""What every network has in common."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from derain.weights.architectures import Architecture
from derain.weights.file import Weights

Features = tuple[Tensor, ...]


class Network(nn.Module):
    name: ClassVar[str]
    channels: tuple[int, ...]
    without: tuple[str, ...] = ()

    def to_weights(self) -> Weights:
        tensors = {k: v.cpu().contiguous().numpy().copy() for k, v in self.state_dict().items()}
        return Weights(self.name, self.channels, tensors, self.without)


class Derainer(Network):
    """Streaming calls `encode` and `decode`, so that each frame's features are computed once."""

    architecture: ClassVar[Architecture]

    def encode(self, planes: Tensor) -> Features:
        """One frame's planes (N, P, H, W) to its features. Neighbours get the first of them."""
        return (planes,)

    def decode(self, *features: Tensor) -> Tensor:
        """The rain (N, C, H, W), from a frame's features and then the past's and the future's."""
        raise NotImplementedError

    def centre(self, planes: Tensor) -> Tensor:
        """The rain (1, C, H, W) of the middle one of 1 + 2 * reach frames' planes."""
        encoded = self.encode(planes)
        if self.architecture.reach:
            encoded = (*(f[1:2] for f in encoded), encoded[0][:1], encoded[0][2:])
        return self.decode(*encoded)

    def forward(self, clip: Tensor) -> Tensor:
        """Planes (N, T, P, H, W) to the rain (N, T - 2 * reach, C, H, W) of the inner frames."""
        encoded = [f.unflatten(0, clip.shape[:2]) for f in self.encode(clip.flatten(0, 1))]
        if self.architecture.reach:
            encoded = [*(f[:, 1:-1] for f in encoded), encoded[0][:, :-2], encoded[0][:, 2:]]
        layout = torch.channels_last if self.architecture.reach else torch.contiguous_format
        rain = self.decode(*(f.flatten(0, 1).contiguous(memory_format=layout) for f in encoded))
        return rain.unflatten(0, (len(clip), -1))
