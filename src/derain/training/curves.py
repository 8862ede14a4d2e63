"""A run's loss curves, as a table that survives resuming and as a picture."""

import csv
from importlib.util import find_spec
from pathlib import Path

from derain.files import staged

TABLE, PICTURE = "curves.csv", "curves.png"
_COLUMNS = ("curve", "step", "loss")


class Curves:
    def __init__(self, folder: Path, loss_name: str, first_step: int) -> None:
        """Points after `first_step` are from a run that was killed past its checkpoint."""
        self._folder, self._loss_name = folder, loss_name
        self._points: list[tuple[str, int, float]] = []
        if (folder / TABLE).exists():
            rows = list(csv.reader((folder / TABLE).read_text("utf-8").splitlines()))[1:]
            points = ((curve, int(step), float(loss)) for curve, step, loss in rows)
            self._points = [point for point in points if point[1] <= first_step]

    def add(self, curve: str, step: int, loss: float) -> None:
        self._points.append((curve, step, loss))

    def write(self) -> None:
        with staged(self._folder / TABLE) as scratch, scratch.open("w", newline="") as file:
            csv.writer(file).writerows([_COLUMNS, *self._points])

    def draw(self) -> None:
        if not find_spec("matplotlib"):  # rented GPU hosts are often bare and offline
            return
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.subplots()
        for name, style in (("training", "-"), ("validation", "o-")):
            points = [point[1:] for point in self._points if point[0] == name]
            axes.plot(*zip(*points, strict=True), style, label=name, markersize=3)
        axes.set(xlabel="step", ylabel=f"{self._loss_name} (lower is better)")
        axes.legend()
        with staged(self._folder / PICTURE) as scratch:
            figure.savefig(scratch, dpi=120)
