"""A data set's figures as a table, JSON, CSV or a page."""

import csv
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.table import Column, Table
from rich.text import Text

from derain.evaluation.scores import Compared, Figures, means
from derain.files import staged

_COLUMNS = {
    "frames": ("Frames", "d"),
    "psnr_y": ("PSNR Y", ".2f"),
    "ssim_y": ("SSIM Y", ".4f"),
    "psnr_rgb": ("PSNR RGB", ".2f"),
    "ssim_rgb": ("SSIM RGB", ".4f"),
    "niqe": ("NIQE", ".3f"),
    "lpips": ("LPIPS", ".4f"),
    "tlp": ("tLP", ".4f"),
}


@dataclass
class Detail:
    """One figure for each frame of a clip, and the frame that did worst by it."""

    metric: str
    numbers: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    worst: int = 0
    picture: str = ""

    def add(self, number: int, figures: Figures, pictures: Compared) -> None:
        from derain.pages import embed

        if math.isnan(value := figures[self.metric]):
            return
        self.numbers.append(number)
        self.values.append(value)
        if value == (max if self.metric == "niqe" else min)(self.values):
            both = np.hstack([picture for picture in pictures if picture is not None])
            self.worst, self.picture = number, embed(both[..., ::-1])


@dataclass(frozen=True)
class Report:
    dataset: str
    scored: str
    edge: int
    lpips_backbone: str | None
    clips: dict[str, Figures]
    details: dict[str, Detail]

    @property
    def overall(self) -> Figures:
        """Each clip has the same weight."""
        return means(self.clips.values()) | {
            "frames": sum(c["frames"] for c in self.clips.values())
        }

    def as_json(self) -> dict[str, Any]:
        clips = [{"name": name, **figures} for name, figures in self.clips.items()]
        facts = {key: value for key, value in vars(self).items() if key != "details"}
        return facts | self.overall | {"clips": clips}

    def as_table(self) -> Table:
        (first, *titles), *rows = self._cells()
        columns = (Column(title, justify="right", no_wrap=True) for title in titles)
        table = Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE, pad_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
        return table

    def write_html(self, path: Path) -> None:
        from derain.pages import write_page

        paired = "psnr_y" in self.overall
        facts = {"title": self.dataset, "scored": self.scored, "edge": self.edge, "paired": paired}
        details = {name: detail for name, detail in self.details.items() if detail.values}
        metric = self._title("psnr_y" if paired else "niqe")
        write_page(path, "scores.html", rows=self._cells(), details=details, metric=metric, **facts)

    def write_csv(self, path: Path) -> None:
        keys = self._keys()
        backbone = {"lpips_backbone": self.lpips_backbone} if self.lpips_backbone else {}
        # The byte order mark makes Excel read names as UTF-8.
        with staged(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, ["clip", *keys, *backbone])
            writer.writeheader()
            for name, figures in self._rows():
                formula = name.startswith(("=", "+", "-", "@", "\t", "\r"))
                writer.writerow({"clip": "'" * formula + name, **figures, **backbone})

    def _cells(self) -> list[list[str]]:
        keys = self._keys()
        return [["Clip", *map(self._title, keys)]] + [
            [name, *(format(figures[k], _COLUMNS[k][1]) if k in figures else "-" for k in keys)]
            for name, figures in self._rows()
        ]

    def _keys(self) -> list[str]:
        return list(filter(self.overall.__contains__, _COLUMNS))

    def _rows(self) -> list[tuple[str, Figures]]:
        return [*self.clips.items(), ("mean", self.overall)]

    def _title(self, key: str) -> str:
        return _COLUMNS[key][0] + f" ({self.lpips_backbone})" * (key in ("lpips", "tlp"))
