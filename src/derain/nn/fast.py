"""The `fast` network."""

from torch import Tensor, nn
from torch.nn import functional as F

from derain.nn.blocks import Context, Gate, Residual, Shift
from derain.nn.network import Derainer
from derain.weights.architectures import FAST

STRIDE = 4


class Fast(Derainer):
    """Its planes are an aligned stack of luma in 0..1, with sides that are multiples of 16.

    `channels` are the widths at 1/4, 1/8 and 1/16 size.
    """

    name, architecture = FAST.name, FAST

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

    def decode(self, *features: Tensor) -> Tensor:
        return F.pixel_shuffle(self.head(self.fuse(self.shift(*features))) * 0.2, STRIDE)
