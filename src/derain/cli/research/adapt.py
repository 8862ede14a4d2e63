"""`derain adapt`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain.cli.common import Device, Json, Overwrite, Quiet
from derain.errors import needs_extra
from derain.files import check_output, staged

_ROWS = {
    "streaks_removed": "Streaks removed in held-out frames, %",
    "dry": "Rendered dry scenes left alone, dB",
    "rendered": "Rendered rain removed, dB",
    "lookalikes": "Rendered look-alikes kept, %",
}


def adapt(
    footage: Annotated[list[Path], Argument(help="Rainy videos or folders of frames.")],
    output: Annotated[Path, Option("--output", "-o", help="The weights file to write.")],
    model: Annotated[str, Option(help="The model to start from: a name or a file.")] = "fast",
    minutes: Annotated[float, Option(min=0.001, max=1e4, help="About how long to take.")] = 3,
    device: Device = "auto",
    overwrite: Overwrite = False,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Fit a model to your own camera's rain. It needs no clean frames.

    \b
    derain adapt storm.mp4 -o yard.safetensors --minutes 5
    derain run monday.mp4 --model yard.safetensors
    """
    check_output(output, overwrite, footage)
    with needs_extra("train"):
        from derain.adaptation import adapt as adaptation
        from derain.weights.file import Weights

    with staged(output) as scratch:  # so that a folder that cannot be written to fails at once
        result = adaptation.adapt(footage, Weights.load(model), minutes, device, quiet)
        result.weights.save(scratch)
    before, after = (
        {key: getattr(marks, key) for key in _ROWS} for marks in (result.before, result.after)
    )
    if as_json:
        print(json.dumps({"gained": result.gained, "before": before, "after": after}))
        return
    print(f"{'':40}before   after")
    for key, title in _ROWS.items():
        print(f"{title:40}{before[key]:6.1f}{after[key]:8.1f}")
    print(
        f"{output}:",
        "adapted" if result.gained else "nothing was gained; these are the starting weights",
    )
