"""`derain train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain.errors import needs_extra


def train(
    recipe: Annotated[Path, Argument(help="A TOML recipe, such as recipes/fast.toml.")],
    data: Annotated[Path, Option(help="A folder of rain-free videos and photographs.")],
    output: Annotated[Path, Option("--output", "-o", help="The run's folder.")],
    minutes: Annotated[
        float | None, Option(min=0.001, help="Fit the whole schedule into this time.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or mps.")] = "auto",
    devices: Annotated[int, Option(min=1, help="GPUs, or processes on a CPU.")] = 1,
    workers: Annotated[int, Option(min=0, help="Rendering processes for each device.")] = 0,
) -> None:
    """Train a model on clean footage and synthetic rain. The same command resumes a run.

    \b
    derain train recipes/fast.toml --data footage -o runs/mine --minutes 10
    """
    with needs_extra("train"):
        from derain.training import loop
        from derain.training.recipe import Recipe

    resources = loop.Resources(device, devices, workers, minutes)
    print(loop.train(Recipe.load(recipe), data, output, resources))
