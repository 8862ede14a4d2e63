"""Versioned safetensors files: what weights and checkpoints are stored in. No pickle."""

import json
from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from derain.errors import DerainError
from derain.files import staged
from derain.formats import Facts, Kind, stamp, unstamp


def write(path: Path, kind: Kind, facts: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    header = json.dumps(stamp(kind, facts))
    with staged(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, {"derain": header}))


def read(
    path: Path, kind: Kind, keys: Set[str], optional: Set[str] = frozenset()
) -> tuple[Facts, dict[str, np.ndarray]]:
    """The facts and the tensors of a file of this `kind`."""
    try:
        with safe_open(path, "numpy") as file:
            header = (file.metadata() or {}).get("derain", "{}")
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        facts = json.loads(header)
    except (SafetensorError, AttributeError, TypeError, ValueError) as error:
        raise DerainError(f"{path}: damaged, or not a safetensors file ({error})") from error
    return unstamp(facts, path, kind, keys, optional), tensors
