"""Pick a PyTorch device."""

import torch

from derain.errors import DerainError


def choose_device(name: str) -> torch.device:
    """`auto` is a GPU if there is one. Any other name must be present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind in present if present[kind]))
    kind, _, index = name.partition(":")
    if not present.get(kind):
        raise DerainError(f"device {name}: PyTorch finds none on this machine")
    if index and not (kind == "cuda" and index in map(str, range(torch.cuda.device_count()))):
        raise DerainError(f"device {name}: PyTorch finds no device of that number")
    return torch.device(name)
