"""The training loop."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import cv2
import torch
from lightning.fabric import Fabric
from torch import Tensor

from derain.errors import DerainError
from derain.nn.device import choose_device
from derain.nn.fast import Fast
from derain.progress import show_progress
from derain.training.batches import Clips, batches
from derain.training.checkpoint import Checkpoint
from derain.training.footage import load_footage
from derain.training.monitor import Monitor
from derain.training.optimizer import make_optimizers, set_pace
from derain.training.recipe import Precision, Recipe

WEIGHTS, CHECKPOINT = "weights.safetensors", "checkpoint.safetensors"


@dataclass(frozen=True)
class Resources:
    """What a run may use."""

    device: str = "auto"
    devices: int = 1  # GPUs, or processes on a CPU
    workers: int = 0  # processes that render clips, for each device
    minutes: float | None = None  # for the whole run; the schedule shrinks to fit


def train(recipe: Recipe, data: Path, folder: Path, resources: Resources) -> Path:
    """Train in `folder`, going on from its checkpoint if it has one. Returns the weights file."""
    if (folder / WEIGHTS).exists() and not (folder / CHECKPOINT).exists():
        raise DerainError(f"{folder}: holds weights but no checkpoint; choose another folder")
    device = choose_device(resources.device)
    footage = load_footage(data)
    folder.mkdir(parents=True, exist_ok=True)
    fabric = Fabric(
        accelerator=device.type,
        devices=resources.devices,
        strategy="ddp_spawn" if resources.devices > 1 else "auto",
        precision=_precision(recipe.precision, device),  # type: ignore[arg-type]
    )
    # Bound here, as Fabric tries to rebuild the arguments that it passes on.
    fabric.launch(partial(_fit, recipe=recipe, footage=footage, folder=folder, resources=resources))
    return folder / WEIGHTS


def loss_db(batch: Tensor, rain: Tensor, floor: float) -> Tensor:
    """Each example's squared error in decibels, so that drizzle counts as much as a downpour."""
    error = batch[:, 0] - rain[:, 0] - batch[:, -1]
    return 10 * (error.square().mean((1, 2)) + floor).log10().mean()


def _precision(wanted: Precision, device: torch.device) -> Precision:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if wanted != "auto":
        return wanted
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bf16-mixed" if native else "32-true"


def _fit(
    fabric: Fabric, recipe: Recipe, footage: Sequence[Tensor], folder: Path, resources: Resources
) -> None:
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(recipe.seed)
    network = Fast(recipe.channels).to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = make_optimizers(network, recipe)
    setup = asdict(recipe) | {"devices": resources.devices, "footage": _fingerprint(footage)}
    checkpoint = Checkpoint(folder / CHECKPOINT, setup, network, optimizers)
    clock = checkpoint.restore()
    model = fabric.setup_module(network)
    clips = Clips(footage, recipe, fabric.global_rank)
    supply = batches(clips, resources.devices, clock.step, resources.workers, fabric.device)

    def measure_progress() -> float:
        if not resources.minutes:
            return clock.step / recipe.steps
        spent = fabric.broadcast(clock.seconds) / (60 * resources.minutes)
        return max(clock.step / recipe.steps, spent)

    with ExitStack() as stack:
        if fabric.is_global_zero:
            bar = stack.enter_context(show_progress("training"))
            monitor = stack.enter_context(closing(Monitor(folder, clock.step, bar)))
        began, progress = time.monotonic() - clock.seconds, measure_progress()
        while progress < 1:
            batch = next(supply)
            set_pace(optimizers, clock.step, progress)
            rain = model(batch[:, :-1])
            loss = loss_db(batch, rain, recipe.error_floor)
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
                    monitor.pictures(clock.step, batch, rain)
    if fabric.is_global_zero:
        network.to_weights().save(folder / WEIGHTS)


def _fingerprint(footage: Sequence[Tensor]) -> str:
    """Of the clips' shapes, as their pixels may differ a little between decoders."""
    return hashlib.sha256(str([tuple(clip.shape) for clip in footage]).encode()).hexdigest()[:12]
