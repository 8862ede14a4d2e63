"""A trained network on disk. Reading one needs no PyTorch."""

import hashlib
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from derain.errors import DerainError
from derain.formats import Facts
from derain.weights import container
from derain.weights.architectures import ARCHITECTURES, DERAINERS, Architecture

FOLDER = Path(__file__).parent / "bundled"
BUNDLED = {name: FOLDER / f"{name}.safetensors" for name in DERAINERS}
DETECTOR_FILE = FOLDER / "detector.safetensors"
NETWORKS = (*ARCHITECTURES, "spynet")
PARTS = ("flow", "dilation", "shift")  # of `paper`, which Table V switches off
_RANGES = "peaks/"


def graph_path(architecture: Architecture, stage: str) -> Path:
    """The ONNX graph of a network's `encode` or `decode`, which takes the weights as inputs."""
    design = "-residual" if architecture.residual else ""
    return FOLDER / f"{architecture.name}{design}-{stage}.onnx"


@dataclass(frozen=True)
class Weights:
    network: str
    channels: tuple[int, ...]
    tensors: dict[str, np.ndarray]
    without: tuple[str, ...] = ()
    # The greatest magnitude of each kernel's input channels, for running on 8-bit integers.
    ranges: dict[str, np.ndarray] = field(default_factory=dict)
    described: Architecture | None = None  # None is the network as it is trained today

    @property
    def architecture(self) -> Architecture:
        if self.network not in ARCHITECTURES:
            raise DerainError(f"these weights are for {self.network}, which removes no rain")
        return self.described or ARCHITECTURES[self.network]

    def digest(self) -> str:
        """It tells weights apart, and stays the same when a file is saved in a newer format."""
        digest = hashlib.sha256(repr((self.network, self.without)).encode())
        for _, array in sorted(self._arrays().items()):
            digest.update(array.tobytes())
        return digest.hexdigest()[:12]

    def save(self, path: Path) -> None:
        facts: dict[str, object] = {"network": self.network, "channels": self.channels}
        if self.without:
            facts["without"] = self.without
        if self.network in ARCHITECTURES:
            facts["architecture"] = self.architecture.description()
        container.write(path, "weights", facts, self._arrays())

    def _arrays(self) -> dict[str, np.ndarray]:
        return self.tensors | {_RANGES + name: array for name, array in self.ranges.items()}

    @classmethod
    def load(cls, model: str | PathLike[str]) -> Self:
        """`model` is the name of bundled weights, or a file."""
        path = BUNDLED.get(model, Path(model)) if isinstance(model, str) else Path(model)
        if not path.is_file():
            raise DerainError(f"{model}: not a weights file or a model name ({', '.join(BUNDLED)})")
        optional = {"without", "architecture"}
        facts, tensors = container.read(path, "weights", {"network", "channels"}, optional)
        network, channels, without = facts["network"], facts["channels"], facts.get("without", [])
        if network not in NETWORKS:
            raise DerainError(f"{path}: holds the network {network!r}; upgrade derain")
        if not isinstance(channels, list) or not isinstance(without, list):
            raise DerainError(f"{path}: 'channels' and 'without' must be lists")
        if odd := {tensor.dtype.name for tensor in tensors.values() if tensor.dtype.kind != "f"}:
            raise DerainError(f"{path}: holds weights of the type {min(odd)}, not floats")
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise DerainError(f"{path}: holds weights that are not finite")
        tensors = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
        names = [name for name in tensors if name.startswith(_RANGES)]
        ranges = {name.removeprefix(_RANGES): tensors.pop(name) for name in names}
        if not all((array > 0).all() for array in ranges.values()):
            raise DerainError(f"{path}: holds ranges that are not above 0")
        try:
            described = architecture_in(facts, network)
        except DerainError as error:
            raise DerainError(f"{path}: {error}") from error
        return cls(network, tuple(channels), tensors, tuple(without), ranges, described)


def architecture_in(facts: Facts, network: str) -> Architecture | None:
    """The architecture of a weights file or a checkpoint. SPyNet has none."""
    if not (architecture := ARCHITECTURES.get(network)):
        return None
    if facts.version == 1:
        return architecture.in_format_1()
    description = facts.get("architecture")
    if facts.version == 2 and isinstance(description, dict):
        description = description | {"residual": network == "fast"}
    return architecture.described_by(description)
