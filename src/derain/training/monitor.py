"""Show how a run is going: a progress bar, loss curves, and TensorBoard events."""

import logging
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from derain.progress import Bar
from derain.training.curves import Curves
from derain.training.recipe import Recipe

log = logging.getLogger(__name__)
_LOSSES = {"spynet": "end_point_error", "detector": "cross_entropy"}
_REDRAW = 60  # seconds between pictures of the curves
_EVERY = 50  # steps between points on the curves


class Monitor:
    def __init__(self, folder: Path, recipe: Recipe, first_step: int, bar: Bar) -> None:
        self._bar, self._losses = bar, list[Tensor]()
        self._name = _LOSSES.get(recipe.network, f"loss_{recipe.loss}")
        self._curves = Curves(folder, self._name, first_step)
        self._drawn = time.monotonic()
        self._writer = None
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            self._writer = SummaryWriter(str(folder), purge_step=first_step + 1)
        else:  # rented GPU hosts are often bare and offline
            log.warning("TensorBoard is not installed, so no events are written")

    def step(self, step: int, progress: float, loss: Tensor, learning_rate: Tensor) -> None:
        self._losses.append(loss)
        if step % _EVERY == 0 or progress >= 1:
            mean = fmean(torch.stack(self._losses).tolist())
            self._losses.clear()
            self._bar.update(progress, 1, f"step {step}, {self._name} {mean:.4g}")
            self._curves.add("training", step, mean)
            if self._writer:
                self._writer.add_scalar(self._name, mean, step)
                self._writer.add_scalar("learning_rate", float(learning_rate), step)

    def checkpoint(self, step: int, validation: float, rows: list[Tensor], last: bool) -> None:
        """`rows`, each (N, C, H, W), are rainy, derained and true."""
        self._curves.add("validation", step, validation)
        self._curves.write()
        if last or time.monotonic() > self._drawn + _REDRAW:
            self._curves.draw()
            self._drawn = time.monotonic()
        if self._writer:
            self._writer.add_scalar(f"validation_{self._name}", validation, step)
            sheet = torch.cat(list(torch.cat(rows, 2)[:12]), 2).clamp(0, 1)
            self._writer.add_image("rainy_derained_truth", sheet, step)
            self._writer.flush()

    def close(self) -> None:
        if self._writer:
            self._writer.close()
