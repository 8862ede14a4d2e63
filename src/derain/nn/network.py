"""What every network has in common."""

from typing import ClassVar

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
        architecture = self.architecture if isinstance(self, FrameNetwork) else None
        return Weights(self.name, self.channels, tensors, self.without, described=architecture)


class FrameNetwork(Network):
    """A network that the engine runs. It calls `encode` once a frame, and then `decode`."""

    architecture: Architecture

    def encode(self, planes: Tensor) -> Features:
        """One frame's planes (N, P, H, W) to its features. Neighbours get the first of them."""
        return (planes,)

    def decode(self, *features: Tensor, hint: Tensor | None = None) -> Tensor:
        """The rain (N, C, H, W), from a frame's features and then the past's and the future's.

        `hint` (N, 5) describes the shot's rain. None and zeros both mean that it is not known.
        """
        raise NotImplementedError

    def centre(self, planes: Tensor) -> Tensor:
        """The rain (1, C, H, W) of the middle one of 1 + 2 * reach frames' planes."""
        encoded = self.encode(planes)
        if self.architecture.reach:
            encoded = (*(f[1:2] for f in encoded), encoded[0][:1], encoded[0][2:])
        return self.decode(*encoded)

    def forward(self, clip: Tensor, hint: Tensor | None = None) -> Tensor:
        """Planes (N, T, P, H, W) to the rain (N, T - 2 * reach, C, H, W) of the inner frames."""
        features = self.encode(clip.flatten(0, 1))
        if self.architecture.reach:
            # Sliced with their channels last, so that their gradients keep that faster layout.
            clips = [f.movedim(1, 3).unflatten(0, clip.shape[:2]) for f in features]
            inner = (*(f[:, 1:-1] for f in clips), clips[0][:, :-2], clips[0][:, 2:])
            features = tuple(f.flatten(0, 1).movedim(3, 1) for f in inner)
        if hint is not None:
            hint = hint.repeat_interleave(len(features[0]) // len(clip), 0)
        return self.decode(*features, hint=hint).unflatten(0, (len(clip), -1))
