"""LPIPS (Zhang et al., 2018) from its authors' package. Needs the `perceptual` extra."""

import warnings

import lpips
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from derain.errors import DerainError
from derain.nn.device import choose_device

_VGG = "timm/vgg16.tv_in1k"  # torchvision's weights, on Hugging Face


class Lpips:
    """A frame is described once, though tLP compares it three times."""

    def __init__(self, backbone: str, device: str) -> None:
        self._device = choose_device(device)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # old keywords
                self._net = lpips.LPIPS(net=backbone, pnet_rand=backbone == "vgg", verbose=False)
            if backbone == "vgg":
                stored = load_file(hf_hub_download(_VGG, "model.safetensors"))
                names = {
                    key: "features." + key.split(".", 1)[1] for key in self._net.net.state_dict()
                }
                self._net.net.load_state_dict({key: stored[name] for key, name in names.items()})
        except OSError as error:
            other = "; --lpips vgg comes from Hugging Face instead" * (backbone == "alex")
            raise DerainError(
                f"could not download {backbone} for LPIPS ({error}){other}"
            ) from error
        self._net.to(self._device)

    @torch.inference_mode()
    def describe(self, rgb: np.ndarray) -> list[Tensor]:
        picture = torch.tensor(rgb, device=self._device).permute(2, 0, 1)[None] / 127.5 - 1
        return list(map(lpips.normalize_tensor, self._net.net(self._net.scaling_layer(picture))))

    @torch.inference_mode()
    def distance(self, first: list[Tensor], second: list[Tensor]) -> float:
        layers = zip(self._net.lins, first, second, strict=True)
        return sum(float(weigh((a - b) ** 2).mean()) for weigh, a, b in layers)
