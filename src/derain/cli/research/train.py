"""`derain train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain.cli.common import Device, Quiet
from derain.errors import needs_extra


def train(
    recipe: Annotated[str, Argument(help="A recipe's name, such as paper, or a TOML file.")],
    data: Annotated[Path, Option(help="Rain-free videos and photographs, or a paired data set.")],
    output: Annotated[Path, Option("--output", "-o", help="The run's folder.")],
    start: Annotated[
        str | None, Option(help="Weights to go on from: a bundled model's name, or a file.")
    ] = None,
    flow: Annotated[Path | None, Option(help="SPyNet weights for the paper network.")] = None,
    real: Annotated[Path | None, Option(help="Unlabelled rainy footage, for ORL.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Replaces the recipe's steps.")] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Replaces one key of the recipe. Repeatable."),
    ] = None,
    minutes: Annotated[
        float | None, Option(min=0.001, help="Fit the whole schedule into this time.")
    ] = None,
    device: Device = "auto",
    devices: Annotated[int, Option(min=1, help="GPUs, or processes on a CPU.")] = 1,
    nodes: Annotated[int, Option(min=1, help="Machines that each run this command.")] = 1,
    workers: Annotated[int, Option(min=0, help="Rendering processes for each device.")] = 0,
    compiled: Annotated[
        bool, Option("--compile", help="Compile each step, which pays in a long run on a GPU.")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Train a model on synthetic rain, or on pairs. The same command resumes a run.

    \b
    derain train fast-tune --start fast --data footage -o runs/mine --minutes 10
    """
    with needs_extra("train"):
        from derain.training import loop
        from derain.training.recipe import Recipe
        from derain.training.supply.inputs import Inputs

    resources = loop.Resources(device, devices, workers, minutes, quiet, nodes, compiled=compiled)
    plan = Recipe.load(recipe, [*(changes or []), *([f"steps={steps}"] if steps else [])])
    print(loop.train(plan, Inputs.load(plan, data, real, start, flow), output, resources))
