"""Which figures go into a table, what they are called, and which of them are the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from derain.evaluation.report.results import Comparison, Report
from derain.evaluation.scores import Figures


@dataclass(frozen=True)
class Column:
    key: str
    name: str
    unit: str
    decimals: int
    better: Literal["higher", "lower"] | None

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def arrow(self) -> str:
        return {"higher": "↑", "lower": "↓", None: ""}[self.better]


COLUMNS = (
    Column("frames", "Frames", "", 0, None),
    Column("psnr_y", "PSNR Y", "dB", 2, "higher"),
    Column("ssim_y", "SSIM Y", "", 4, "higher"),
    Column("psnr_rgb", "PSNR RGB", "dB", 2, "higher"),
    Column("ssim_rgb", "SSIM RGB", "", 4, "higher"),
    Column("niqe", "NIQE", "", 3, "lower"),
    Column("lpips", "LPIPS", "", 4, "lower"),
    Column("tlp", "tLP", "", 4, "lower"),
    Column("colour", "Colour error gone", "%", 1, "higher"),
    Column("removed", "Streaks removed", "%", 1, "higher"),
    Column("untouched", "Frames untouched", "%", 1, "higher"),
)


class Cell(NamedTuple):
    text: str
    is_best: bool


@dataclass(frozen=True)
class Table:
    corner: str  # what the rows are
    columns: list[Column]
    rows: list[tuple[str, Figures]]
    rivals: Sequence[Figures] = ()  # the rows among which the best is marked

    @classmethod
    def of(cls, comparison: Comparison) -> Self:
        """A row for each method, or with only one method a row for each clip."""
        if len(comparison.reports) > 1:
            return cls.of_methods(comparison)
        return cls.of_clips(comparison.reports[0], comparison.baseline)

    @classmethod
    def of_methods(cls, comparison: Comparison) -> Self:
        rows = [(report.scored, report.overall) for report in comparison.with_baseline]
        rivals = [report.overall for report in comparison.reports]
        return cls("Method", columns_of(comparison.with_baseline), rows, rivals)

    @classmethod
    def of_clips(cls, report: Report, baseline: Report | None = None) -> Self:
        rows = [*report.clips.items(), ("mean", report.overall)]
        if baseline:
            rows.append((baseline.scored, baseline.overall))
        return cls("Clip", columns_of([report]), rows)

    def cells(self, figures: Figures) -> list[Cell]:
        return [self._cell(figures, column) for column in self.columns]

    def _cell(self, figures: Figures, column: Column) -> Cell:
        key, decimals = column.key, column.decimals
        if key not in figures:
            return Cell("-", False)
        # Figures that print alike share the first place.
        values = [round(rival[key], decimals) for rival in self.rivals if key in rival]
        is_ranked = column.better is not None and len(values) > 1 and figures in self.rivals
        best = (min if column.better == "lower" else max)(values, default=None)
        is_best = is_ranked and round(figures[key], decimals) == best
        return Cell(f"{figures[key]:.{decimals}f}", is_best)


def columns_of(reports: Sequence[Report]) -> list[Column]:
    keys, first = {key for report in reports for key in report.overall}, reports[0]
    columns = []
    for column in COLUMNS:
        if column.key in ("lpips", "tlp"):  # figures from two backbones are not comparable
            column = replace(column, unit=first.lpips_backbone or "")
        elif column.key == "untouched" and not first.protocol.dry:  # in rain, neither way is better
            column = replace(column, better=None)
        if column.key in keys:
            columns.append(column)
    return columns
