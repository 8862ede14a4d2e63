"""The header of every file that derain writes for itself: what it is, and in which format."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from derain.errors import DerainError

FORMAT = 1


def stamp(kind: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    return {"kind": kind, "format": FORMAT, **facts}


def unstamp(
    header: Any, path: Path, kind: str, keys: Set[str], optional: Set[str] = frozenset()
) -> dict[str, Any]:
    """The facts, which must have all of `keys` and no others but the `optional`."""
    facts = dict(header) if isinstance(header, dict) else {}
    if facts.pop("kind", None) != kind:
        raise DerainError(f"{path}: not a derain {kind} file")
    if (version := facts.pop("format", None)) != FORMAT:
        raise DerainError(f"{path}: has format {version}; upgrade derain, which reads {FORMAT}")
    if odd := (facts.keys() - optional) ^ keys:
        raise DerainError(f"{path}: unknown or missing key {min(odd)!r}")
    return facts
