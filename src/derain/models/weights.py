"""A trained network on disk. Reading one needs no PyTorch."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from derain.errors import DerainError
from derain.models import container

FOLDER = Path(__file__).parent
BUNDLED = {"fast": FOLDER / "fast.safetensors"}
GRAPH = FOLDER / "fast.onnx"  # the network alone: its weights are inputs


@dataclass(frozen=True)
class Weights:
    channels: tuple[int, ...]
    tensors: dict[str, np.ndarray]

    def save(self, path: Path) -> None:
        facts = {"network": "fast", "channels": self.channels}
        container.write(path, "weights", facts, self.tensors)

    @classmethod
    def load(cls, model: str | PathLike[str]) -> Self:
        """`model` is the name of bundled weights, or a file."""
        path = BUNDLED.get(model, Path(model)) if isinstance(model, str) else Path(model)
        if not path.is_file():
            raise DerainError(f"{model}: not a weights file or a model name ({', '.join(BUNDLED)})")
        facts, tensors = container.read(path, "weights", {"network", "channels"})
        if facts["network"] != "fast":
            raise DerainError(f"{path}: holds the network {facts['network']!r}; upgrade derain")
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise DerainError(f"{path}: holds weights that are not finite")
        tensors = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
        return cls(tuple(facts["channels"]), tensors)
