"""Pick a PyTorch device."""

import torch

from derain.errors import DerainError


def choose_device(name: str) -> torch.device:
    """`auto` is a GPU if there is one. Any other name must be present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind in present if present[kind]))
    if not present.get(name):
        raise DerainError(f"device {name}: PyTorch finds none on this machine")
    return torch.device(name)
