"""The training loop."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import torch
from lightning.fabric import Fabric
from torch import Tensor

from derain.errors import DerainError
from derain.nn.network import Derainer
from derain.progress import show_progress
from derain.rain.rng import Rng
from derain.training.calibration import measure_ranges
from derain.training.checkpoint import Checkpoint
from derain.training.devices import keep_freed_memory, open_fabric
from derain.training.losses import end_point_error, picture_loss, split
from derain.training.monitor import Monitor
from derain.training.optimizer import make_optimizers, set_pace
from derain.training.orl import pseudo_batch
from derain.training.recipe import Recipe
from derain.training.supply.batches import Clips, batches
from derain.training.supply.inputs import Inputs
from derain.weights.architectures import ARCHITECTURES

WEIGHTS, CHECKPOINT = "weights.safetensors", "checkpoint.safetensors"


@dataclass(frozen=True)
class Resources:
    """What a run may use."""

    device: str = "auto"
    devices: int = 1  # GPUs, or processes on a CPU
    workers: int = 0  # processes that render clips, for each device
    minutes: float | None = None  # for the whole run; the schedule shrinks to fit
    quiet: bool = False
    nodes: int = 1  # machines, each with `devices`


def train(recipe: Recipe, inputs: Inputs, folder: Path, resources: Resources) -> Path:
    """Train in `folder`, going on from its checkpoint if it has one. Returns the weights file."""
    if (folder / WEIGHTS).exists() and not (folder / CHECKPOINT).exists():
        raise DerainError(f"{folder}: holds weights but no checkpoint; choose another folder")
    inputs.first_network(recipe)  # refuses weights that do not fit, before anything is written
    # Bound here, as Fabric tries to rebuild the arguments that it passes on.
    fit = partial(_fit, recipe=recipe, inputs=inputs, folder=folder, resources=resources)
    with tempfile.TemporaryDirectory() as scratch:
        hardware = resources.device, resources.devices, resources.nodes
        fabric = open_fabric(*hardware, recipe.precision, Path(scratch))
        folder.mkdir(parents=True, exist_ok=True)
        fabric.launch(fit)
    return folder / WEIGHTS


def _fit(
    fabric: Fabric, recipe: Recipe, inputs: Inputs, folder: Path, resources: Resources
) -> None:
    cv2.setNumThreads(1)
    keep_freed_memory()
    network = inputs.first_network(recipe)
    network.to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = make_optimizers(network, recipe)
    setup = asdict(recipe) | {"devices": fabric.world_size} | inputs.fingerprints()
    checkpoint = Checkpoint(folder / CHECKPOINT, setup, network, optimizers)
    clock = checkpoint.restore()
    if fabric.broadcast(clock.step) != clock.step:
        raise DerainError(f"{folder}: every node must see the same folder")
    model = fabric.setup_module(network)
    clips = Clips(inputs.source, recipe, fabric.global_rank)
    supply = batches(clips, fabric.world_size, clock.step, resources.workers, fabric.device)

    def measure_progress() -> float:
        if not resources.minutes:
            return clock.step / recipe.steps
        spent = fabric.broadcast(clock.seconds) / (60 * resources.minutes)
        return max(clock.step / recipe.steps, spent)

    with ExitStack() as stack:
        torch.set_flush_denormal(True)
        stack.callback(torch.set_flush_denormal, False)
        if fabric.is_global_zero:
            bar = stack.enter_context(show_progress("training", resources.quiet))
            monitor = stack.enter_context(closing(Monitor(folder, recipe, clock.step, bar)))
        began, progress = time.monotonic() - clock.seconds, measure_progress()
        while progress < 1:
            batch = next(supply)
            count = len(batch)
            if recipe.orl and isinstance(network, Derainer):
                rng = Rng(f"orl {recipe.seed} {fabric.global_rank} {clock.step}")
                pseudo = pseudo_batch(network, inputs.real, recipe, count, rng)
                batch = torch.cat([batch, pseudo.to(fabric.device)])
            if recipe.schedule == "decay":
                set_pace(optimizers, clock.step, progress)
            loss, pictures = _measure(model, batch, count, recipe)
            network.zero_grad()
            fabric.backward(loss)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, error_if_nonfinite=True)
            for optimizer in optimizers:
                optimizer.step()
            clock.step, clock.seconds = clock.step + 1, time.monotonic() - began
            progress = measure_progress()
            if fabric.is_global_zero:
                monitor.step(clock.step, progress, loss, optimizers[0].param_groups[0]["lr"])
                if clock.step % recipe.save_every == 0 or progress >= 1:
                    checkpoint.save(clock)
                    monitor.pictures(clock.step, pictures)
    if fabric.is_global_zero:
        weights = network.to_weights()
        if recipe.calibration and isinstance(network, Derainer):
            weights.ranges.update(measure_ranges(network, islice(supply, recipe.calibration)))
        weights.save(folder / WEIGHTS)


def _measure(
    model: Callable, batch: Tensor, count: int, recipe: Recipe
) -> tuple[Tensor, list[Tensor]]:
    """The loss, and rows of pictures to show. Examples after the first `count` are ORL's."""
    if not (architecture := ARCHITECTURES.get(recipe.network)):
        return end_point_error(model(batch[:, 0, :6]), batch[:, 0, 6:]), [batch[:, 0, :3]]
    planes, rainy, truth = split(batch, architecture)
    derained = rainy - model(planes)
    loss = picture_loss(derained[:count], truth[:count], recipe)
    if recipe.orl:
        loss = loss + recipe.orl * picture_loss(derained[count:], truth[count:], recipe)
    return loss, [rainy[:, 0], derained[:, 0].detach(), truth[:, 0]]
