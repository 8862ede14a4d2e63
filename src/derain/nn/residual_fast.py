"""The `fast` network as the files of formats 1 and 2 hold it: a U-Net of residual blocks."""

from torch import Tensor, nn
from torch.nn import functional as F

from derain.nn.blocks import Context, Gate, Hint, Residual, Shift, differences
from derain.nn.fast import STRIDE
from derain.nn.network import FrameNetwork
from derain.weights.architectures import FAST, Architecture


class ResidualFast(FrameNetwork):
    """Its planes are an aligned stack of luma in 0..1, with sides that are multiples of 16.

    `channels` are the widths at 1/4, 1/8 and 1/16 size.
    """

    name = FAST.name

    def __init__(self, channels: tuple[int, ...], architecture: Architecture) -> None:
        super().__init__()
        self.channels, self.architecture = channels, architecture
        fine, middle, coarse = channels
        self.shift = Shift(architecture.pictures, fine, STRIDE)
        self.hint = Hint(fine, architecture.hinted)
        scene = Context(middle, coarse, Residual(coarse), Gate(coarse))
        self.fuse = nn.Sequential(
            Residual(fine),
            Context(fine, middle, Residual(middle), scene),
            Residual(fine),
            Gate(fine),
        )
        self.head = nn.Conv2d(fine, STRIDE**2, 1, bias=False)
        self.head.weight.data *= 0.1

    def decode(self, *features: Tensor, hint: Tensor | None = None) -> Tensor:
        fused = self.fuse(self.hint(self.shift(differences(*features)), hint))
        return F.pixel_shuffle(self.head(fused) * 0.2, STRIDE)
