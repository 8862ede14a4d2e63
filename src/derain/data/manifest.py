"""The record of what a data set from `derain synth` holds, and how it was made."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from derain.errors import DerainError
from derain.files import staged
from derain.formats import stamp, unstamp

NAME = "derain-dataset.json"
PICTURES = SHEET, TSNE = "sheet.jpg", "tsne.png"  # which lie beside it


@dataclass(frozen=True)
class Entry:
    split: str
    name: str
    scene: str
    source: str
    start: int  # the source's first frame that was used
    weather: dict[str, Any] | None  # None for real rain

    def folder(self, root: Path, layer: str = "rainy") -> Path:
        return root / self.split / layer / self.name


@dataclass(frozen=True)
class Manifest:
    settings: dict[str, Any]
    clips: list[Entry]

    def text(self) -> str:
        return json.dumps(stamp("dataset", asdict(self)), indent=1)

    def write(self, root: Path) -> None:
        with staged(root / NAME) as scratch:
            scratch.write_text(self.text(), "utf-8")

    @classmethod
    def read(cls, root: Path) -> Self:
        path = root / NAME
        try:
            facts = unstamp(json.loads(path.read_bytes()), path, "dataset", {"settings", "clips"})
            return cls(dict(facts["settings"]), [Entry(**entry) for entry in facts["clips"]])
        except (TypeError, ValueError) as error:
            raise DerainError(f"{path}: damaged ({error})") from error

    def check_complete(self, root: Path) -> None:
        for entry in self.clips:
            if not entry.folder(root).is_dir():
                raise DerainError(
                    f"{entry.folder(root)}: missing; run `derain synth` again to finish the set"
                )
