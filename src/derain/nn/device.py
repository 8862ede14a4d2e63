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


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
