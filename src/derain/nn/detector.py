"""The rain detector's network."""

from torch import Tensor, nn

from derain.nn.blocks import Residual, Shift, conv, differences
from derain.nn.network import FrameNetwork
from derain.weights.architectures import DETECTOR, HINTS, Architecture


class Detector(FrameNetwork):
    """Its planes are those of `fast`, but of three frames.

    For each cell of 16x16 pixels it gives the log-odds that rain shows around it, and then the
    rain hint. `channels` are the widths at 1/4, 1/8 and 1/16 size.
    """

    name = DETECTOR.name

    def __init__(self, channels: tuple[int, ...], architecture: Architecture = DETECTOR) -> None:
        super().__init__()
        self.channels, self.architecture = channels, architecture
        fine, middle, coarse = channels
        self.shift = Shift(architecture.pictures, fine, 4)
        self.sense = nn.Sequential(
            nn.ReLU(),
            conv(fine, middle, stride=2),
            nn.ReLU(),
            Residual(middle),
            conv(middle, coarse, stride=2),
            Residual(coarse),
            Residual(coarse),
            nn.ReLU(),
        )
        self.head = conv(coarse, 1 + HINTS, 1)

    def decode(self, *features: Tensor, hint: Tensor | None = None) -> Tensor:
        return self.head(self.sense(self.shift(differences(*features))))
