"""Versioned safetensors files: what weights and checkpoints are stored in. No pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from derain.errors import DerainError
from derain.files import staged

FORMAT = 1


def write(path: Path, kind: str, facts: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    header = json.dumps({"kind": kind, "format": FORMAT, **facts})
    with staged(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, {"derain": header}))


def read(path: Path, kind: str, keys: set[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The facts, which must have exactly `keys`, and the tensors of a file of this `kind`."""
    try:
        with safe_open(path, "numpy") as file:
            header = (file.metadata() or {}).get("derain", "{}")
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        facts = dict(json.loads(header))
    except (SafetensorError, TypeError, ValueError) as error:
        raise DerainError(f"{path}: damaged, or not a safetensors file ({error})") from error
    if facts.pop("kind", None) != kind:
        raise DerainError(f"{path}: not a derain {kind} file")
    if (version := facts.pop("format", None)) != FORMAT:
        raise DerainError(f"{path}: has format {version}; upgrade derain, which reads {FORMAT}")
    if odd := facts.keys() ^ keys:
        raise DerainError(f"{path}: unknown or missing key {min(odd)!r}")
    return facts, tensors
