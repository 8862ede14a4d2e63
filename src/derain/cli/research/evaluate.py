"""`derain eval`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain.cli.common import Device, Json, Overwrite, Quiet
from derain.files import check_output


def evaluate(
    dataset: Annotated[Path, Argument(help="A paired data set, or rainy footage alone.")],
    model: Annotated[str | None, Option(help="Score this model: a name or a weights file.")] = None,
    outputs: Annotated[Path | None, Option(help="Score a method's saved frames.")] = None,
    metrics: Annotated[
        list[str] | None, Option(help="Beside PSNR and SSIM: niqe, lpips, tlp, or all.")
    ] = None,
    lpips: Annotated[str, Option(help="The backbone of LPIPS and tLP: alex or vgg.")] = "alex",
    split: Annotated[str | None, Option(help="train, test or real. [default: test]")] = None,
    edge: Annotated[int, Option(min=0, help="Frames left out at each end of a clip.")] = 2,
    device: Device = "auto",
    as_json: Json = False,
    csv: Annotated[Path | None, Option(help="Also write the table to this file.")] = None,
    html: Annotated[
        Path | None, Option(help="Also write a page with plots and worst frames.")
    ] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Score a model, another method's outputs, or the rainy input itself.

    \b
    derain eval NTURain --model best
    derain eval lara --outputs s2vd-results --metrics niqe,lpips,tlp --csv s2vd.csv
    """
    from rich.console import Console

    from derain.evaluation import dataset as scoring
    from derain.progress import show_progress

    for path in (csv, html):
        check_output(path, overwrite, [dataset])
    names = ",".join(metrics or ()).lower().replace(",", " ").split()
    protocol = scoring.Protocol(names, split, edge, lpips, details=bool(html))
    with show_progress("scoring", quiet) as bar:
        report = scoring.evaluate(dataset, protocol, model, outputs, device, bar.counter("frames"))
    if as_json:
        print(json.dumps(report.as_json()))
    else:
        console = Console()
        (console if console.is_terminal else Console(width=1000)).print(report.as_table())
    if csv:
        report.write_csv(csv)
    if html:
        report.write_html(html)
