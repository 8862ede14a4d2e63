"""The training loop."""

import tempfile
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import cv2
import torch
from lightning.fabric import Fabric

from derain.errors import DerainError
from derain.heap import keep_freed_memory
from derain.nn.network import FrameNetwork, Network
from derain.progress import show_progress
from derain.rain.rng import Rng
from derain.training.calibration import measure_ranges
from derain.training.checkpoint import Checkpoint, saved_network
from derain.training.devices import in_precision, open_fabric
from derain.training.losses import measure_loss
from derain.training.monitor import Monitor
from derain.training.optimizer import make_optimizers, set_pace
from derain.training.orl import pseudo_batch
from derain.training.recipe import USUAL_CHANNELS, Recipe
from derain.training.rounding import rounded_features
from derain.training.step import Replayed, make_step
from derain.training.supply.batches import Clips, as_estimated, batches, validation_batch
from derain.training.supply.examples import Examples
from derain.training.supply.inputs import Inputs
from derain.weights.architectures import Architecture

WEIGHTS, CHECKPOINT = "weights.safetensors", "checkpoint.safetensors"
_CHECK_EVERY = 50  # steps; a check waits for the device, and a value that is not finite stays so


@dataclass(frozen=True)
class Resources:
    """What a run may use."""

    device: str = "auto"
    devices: int = 1  # GPUs, or processes on a CPU
    workers: int = 0  # processes that render clips, for each device
    minutes: float | None = None  # for the whole run; the schedule shrinks to fit
    quiet: bool = False
    nodes: int = 1  # machines, each with `devices`
    stop: threading.Event | None = None  # ends a run on one device, at a checkpoint
    compiled: bool = False  # takes a minute or so to start, and then runs faster on a GPU


def train(recipe: Recipe, inputs: Inputs, folder: Path, resources: Resources) -> Path:
    """Train in `folder`, going on from its checkpoint if it has one. Returns the weights file."""
    if (folder / WEIGHTS).exists() and not (folder / CHECKPOINT).exists():
        raise DerainError(f"{folder}: holds weights but no checkpoint; choose another folder")
    channels, architecture = inputs.start.channels if inputs.start else (), inputs.architecture
    if (folder / CHECKPOINT).exists():
        channels, architecture = saved_network(folder / CHECKPOINT)
    if not recipe.channels:
        usual = USUAL_CHANNELS[recipe.network]
        recipe = replace(recipe, channels=channels if len(channels) == len(usual) else usual)
    if architecture and architecture.name != recipe.network:
        architecture = None  # restoring the checkpoint names the change
    # This refuses weights that do not fit, before anything is written.
    inputs.kept_ranges(recipe, _opening_network(recipe, architecture, inputs, folder))
    # Bound here, as Fabric tries to rebuild the arguments that it passes on.
    fit = partial(_fit, recipe, architecture, inputs, folder, resources)
    with tempfile.TemporaryDirectory() as scratch:
        hardware = resources.device, resources.devices, resources.nodes
        fabric = open_fabric(*hardware, Path(scratch))
        folder.mkdir(parents=True, exist_ok=True)
        fabric.launch(fit)
    return folder / WEIGHTS


def _opening_network(
    recipe: Recipe, architecture: Architecture | None, inputs: Inputs, folder: Path
) -> Network:
    """A resumed run does without its start if it can, as a later release may have replaced it."""
    if (folder / CHECKPOINT).exists() and not recipe.needs_start:
        inputs = replace(inputs, start=None)
    return inputs.first_network(recipe, architecture)


def _fit(
    recipe: Recipe,
    architecture: Architecture | None,
    inputs: Inputs,
    folder: Path,
    resources: Resources,
    fabric: Fabric,
) -> None:
    cv2.setNumThreads(1)
    keep_freed_memory()
    network = _opening_network(recipe, architecture, inputs, folder)
    architecture = network.architecture if isinstance(network, FrameNetwork) else None
    network.to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = make_optimizers(network, recipe)
    setup = asdict(recipe) | {"devices": fabric.world_size} | inputs.fingerprints()
    del setup["keep"]  # it acts after the last step, so a finished run can be ended anew
    checkpoint = Checkpoint(folder / CHECKPOINT, setup, network, optimizers)
    clock = checkpoint.restore(recipe.needs_start)
    if fabric.broadcast(clock.step) != clock.step:
        raise DerainError(f"{folder}: every node must see the same folder")
    precision = partial(in_precision, recipe.precision, fabric.device)
    model = fabric.setup_module(network) if fabric.world_size > 1 else network
    measure = partial(measure_loss, model, recipe, architecture)
    step = make_step(
        torch.compile(measure) if resources.compiled else measure, optimizers, precision
    )
    if resources.compiled and fabric.device.type == "cuda" and fabric.world_size == 1:
        step = Replayed(step)
    clips = Clips(inputs.source, recipe, architecture, fabric.global_rank)
    supply = batches(clips, fabric.world_size, clock.step, resources.workers, fabric.device)

    def measure_progress() -> float:
        if not resources.minutes:
            return clock.step / recipe.steps
        spent = fabric.broadcast(clock.seconds) / (60 * resources.minutes)
        return max(clock.step / recipe.steps, spent)

    held_out = cache(partial(validation_batch, clips, fabric.device))

    @torch.no_grad()
    def validate() -> float:
        batch, plain = held_out(), replace(recipe, orl=0.0)
        estimate = as_estimated(batch.hint, Rng("validation"))
        with precision():
            loss, _ = measure_loss(network.forward, plain, architecture, *batch, estimate)
        return float(loss)

    ranges = inputs.kept_ranges(recipe, network)
    with ExitStack() as stack:
        if ranges and isinstance(network, FrameNetwork):
            stack.enter_context(rounded_features(network, ranges))
        torch.set_flush_denormal(True)
        stack.callback(torch.set_flush_denormal, False)
        if fabric.is_global_zero:
            bar = stack.enter_context(show_progress("training", resources.quiet))
            monitor = stack.enter_context(closing(Monitor(folder, recipe, clock.step, bar)))
        began, progress = time.monotonic() - clock.seconds, measure_progress()
        while progress < 1:
            batch, rng = next(supply), Rng(f"step {recipe.seed} {fabric.global_rank} {clock.step}")
            if recipe.orl and isinstance(network, FrameNetwork):
                pseudo = pseudo_batch(network, inputs.real, recipe, len(batch.hint), rng)
                pairs = zip(batch, pseudo, strict=True)
                batch = Examples(*(torch.cat([a, b.to(fabric.device)]) for a, b in pairs))
            if recipe.schedule == "decay":
                set_pace(optimizers, clock.step, progress)
            loss, norm, rows = step(*batch, as_estimated(batch.hint, rng))
            clock.step, clock.seconds = clock.step + 1, time.monotonic() - began
            progress, stopped = measure_progress(), resources.stop and resources.stop.is_set()
            saves = clock.step % recipe.save_every == 0 or progress >= 1 or stopped
            if (saves or clock.step % _CHECK_EVERY == 0) and not norm.isfinite():
                raise DerainError(
                    f"values were not finite by step {clock.step}; the last checkpoint is kept, "
                    "and a lower learning_rate may help"
                )
            if fabric.is_global_zero:
                monitor.step(clock.step, progress, loss, optimizers[0].param_groups[0]["lr"])
                if saves:
                    checkpoint.save(clock)
                    monitor.checkpoint(clock.step, validate(), rows, last=progress >= 1)
            if stopped:
                raise DerainError("training was stopped; the same call resumes it")
    if fabric.is_global_zero:
        if recipe.keep < 1:
            _move_towards(network, inputs.first_network(recipe, architecture), 1 - recipe.keep)
        weights = network.to_weights()
        weights.ranges.update(ranges)
        if recipe.calibration and isinstance(network, FrameNetwork):
            weights.ranges.update(measure_ranges(network, islice(supply, recipe.calibration)))
        weights.save(folder / WEIGHTS)


@torch.no_grad()
def _move_towards(network: torch.nn.Module, start: torch.nn.Module, share: float) -> None:
    """A short run forgets some of what a long one taught. This takes part of it back."""
    for trained, first in zip(network.parameters(), start.parameters(), strict=True):
        trained.lerp_(first.to(trained.device), share)
