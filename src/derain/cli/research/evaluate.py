"""`derain eval`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from derain.cli.common import Device, Json, Overwrite, Quiet
from derain.errors import DerainError
from derain.files import check_output, destination


def evaluate(
    dataset: Annotated[Path, Argument(help="A paired data set, or footage alone.")],
    model: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]MODEL", help="A bundled model or a weights file. Repeatable."),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]DIR", help="Another method's saved frames. Repeatable."),
    ] = None,
    streaks: Annotated[
        list[Path] | None,
        Option(help="Lay this fixed camera's rain over the footage, which is dry. Repeatable."),
    ] = None,
    dry: Annotated[
        bool, Option("--dry", help="The footage has no rain: score how well it is left alone.")
    ] = False,
    when: Annotated[
        Literal["auto", "always"], Option(help="Whether the models leave dry frames alone.")
    ] = "auto",
    metrics: Annotated[
        list[str] | None,
        Option(help="Add niqe, lpips, tlp (or all), colour, removed or untouched."),
    ] = None,
    lpips: Annotated[str, Option(help="The backbone of LPIPS and tLP: alex or vgg.")] = "alex",
    split: Annotated[str | None, Option(help="train, test or real. [default: test]")] = None,
    edge: Annotated[
        int | None,
        Option(min=0, help="Frames left out at each end of a clip. [default: 2; 0 with --dry]"),
    ] = None,
    frames: Annotated[
        int | None, Option(min=1, help="Take only this many frames of each clip.")
    ] = None,
    skip: Annotated[int, Option(min=0, help="Pass over this many frames of each clip.")] = 0,
    crop: Annotated[
        str | None, Option(metavar="WxH", help="Take only the middle of each frame.")
    ] = None,
    device: Device = "auto",
    as_json: Json = False,
    csv: Annotated[Path | None, Option(help="Write every clip's figures to this file.")] = None,
    markdown: Annotated[Path | None, Option(help="Write the table as Markdown.")] = None,
    latex: Annotated[Path | None, Option(help="Write the table as LaTeX.")] = None,
    html: Annotated[Path | None, Option(help="Write a page with plots and worst frames.")] = None,
    save: Annotated[Path | None, Option(help="Write the models' frames to this folder.")] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Score and compare models and other methods' outputs, or score the rainy input itself.

    \b
    derain eval NTURain --model best
    derain eval NTURain --outputs S2VD=results --model fast --model best --latex table.tex
    derain eval storm.mp4 --model fast
    derain eval sunny-clips --streaks storm.mp4 --model fast
    """
    from derain.evaluation.dataset import compare
    from derain.evaluation.protocol import Protocol
    from derain.evaluation.report import writers
    from derain.progress import show_progress

    protocol = Protocol(
        metrics=",".join(metrics or ()).lower().replace(",", " ").split(),
        split=split,
        edge=edge,
        lpips=lpips,
        details=bool(html),
        when=when,
        dry=dry,
        streaks=streaks or (),
        frames=frames,
        skip=skip,
        crop=_size(crop) if crop else None,
    )
    models = _named(model or ())
    saved = {name: Path(folder) for name, folder in _named(outputs or (), models).items()}
    wanted = {
        writers.write_csv: csv,
        writers.write_markdown: markdown,
        writers.write_latex: latex,
        writers.write_html: html,
    }
    files = {write: path for write, path in wanted.items() if path}
    inputs = [dataset, *protocol.streaks, *saved.values(), *map(Path, models.values())]
    _check_outputs(list(files.values()), save, overwrite, inputs)
    with show_progress("scoring", quiet) as bar:
        count = bar.counter("frames")
        comparison = compare(
            dataset, protocol, models, saved, device=device, save=save, progress=count
        )
    if as_json:
        print(json.dumps(comparison.as_json()))
    else:
        writers.print_table(comparison)
    for write, path in files.items():
        write(comparison, path)


def _named(methods: Sequence[str], taken: dict[str, str] | None = None) -> dict[str, str]:
    """`NAME=PATH` gives a method its name in the table, unless that is itself a path."""
    named: dict[str, str] = {}
    for method in methods:
        name, _, path = method.partition("=")
        if not (name and path) or Path(method).exists():
            name = path = method
        if name in named or name in (taken or ()):
            raise DerainError(f"two methods are called {name}; name one as NAME={path}")
        named[name] = path
    return named


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d+)[xX]([1-9]\d+)", text)):
        raise BadParameter(f"{text} is not a size such as 640x480", param_hint="--crop")
    return int(match[1]), int(match[2])


def _check_outputs(
    files: list[Path], save: Path | None, overwrite: bool, inputs: list[Path]
) -> None:
    for path in files:
        check_output(path, overwrite, inputs)
    places = [destination(path) for path in (*files, save) if path]
    if len(set(places)) < len(places):
        raise DerainError("two outputs have the same name; give each its own")
    if save:
        folder = destination(save)
        for path in (path for path in inputs if path.exists()):
            # Saved frames would pass for footage, or replace it.
            if folder.is_relative_to(path.resolve()) or (
                overwrite and path.resolve().is_relative_to(folder)
            ):
                raise DerainError(f"{save} overlaps the input {path}; choose a folder beside it")
        if folder.is_file():
            raise DerainError(f"{save} is a file; name a folder")
        check_output(save, overwrite, inputs, may_be_folder=True)
