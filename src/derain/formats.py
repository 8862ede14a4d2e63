"""The header of every file that derain writes for itself: its kind, and that kind's version."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any, Literal

from derain.errors import DerainError

Kind = Literal["weights", "checkpoint", "dataset", "job", "part"]

# The version in which each kind is written. Raise one when an earlier release would misread the
# new files, and let the kind's reader convert the older ones by `Facts.version`.
VERSIONS: dict[Kind, int] = {
    "weights": 4,
    "checkpoint": 4,
    "dataset": 1,
    "job": 4,
    "part": 4,
}
# What a stopped run resumes from. Two releases give different frames, so their parts never join.
_RESUME_STATE = ("job", "part")


class Facts(dict[str, Any]):
    """What a header states, and the version of its kind in which it was written."""

    def __init__(self, facts: Mapping[str, Any], version: int) -> None:
        super().__init__(facts)
        self.version = version


def stamp(kind: Kind, facts: Mapping[str, Any]) -> dict[str, Any]:
    return {"kind": kind, "format": VERSIONS[kind], **facts}


def unstamp(
    header: object, path: Path, kind: Kind, keys: Set[str], optional: Set[str] = frozenset()
) -> Facts:
    """The facts of a file in today's version or an older one.

    They must have all of `keys` and no others but the `optional`, among which belong the keys
    that only some versions have.
    """
    facts = dict(header) if isinstance(header, dict) else {}
    if facts.pop("kind", None) != kind:
        raise DerainError(f"{path}: not a derain {kind} file")
    version = facts.pop("format", None)
    if type(version) is not int or version < 1:
        raise DerainError(f"{path}: damaged, as {version!r} is not a format version")
    if version > VERSIONS[kind]:
        raise DerainError(
            f"{path}: is in {kind} format {version}, and this release reads up to "
            f"{VERSIONS[kind]}; upgrade derain"
        )
    if version < VERSIONS[kind] and kind in _RESUME_STATE:
        raise DerainError(f"{path.parent} was begun by an earlier release, which can finish it")
    if odd := (facts.keys() - optional) ^ keys:
        raise DerainError(f"{path}: unknown or missing key {min(odd)!r}")
    return Facts(facts, version)
