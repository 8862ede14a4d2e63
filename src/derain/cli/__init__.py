"""The command line. Each command parses, calls the library and prints."""

import logging
import signal
import sys
from typing import Annotated

import typer

from derain import DerainError, __version__
from derain.cli.example import example
from derain.cli.models import models
from derain.cli.preview import preview
from derain.cli.research.adapt import adapt
from derain.cli.research.evaluate import evaluate
from derain.cli.research.export import export
from derain.cli.research.synth import synth
from derain.cli.research.train import train
from derain.cli.run import run
from derain.cli.scan import scan
from derain.cli.secrets import hide
from derain.cli.serve import serve

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (run, serve, scan, preview, example, models, adapt, export, train, synth):
    app.command()(command)
app.command("eval")(evaluate)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"derain {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Remove falling rain from video."""


def main() -> None:
    logging.basicConfig(format="derain: %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwind, so that scratch files go
    try:
        # Typer would expand `%NAME%` and wildcards on Windows, even in names and addresses.
        app(hide(sys.argv[1:]), prog_name="derain", windows_expand_args=False)
    except (DerainError, OSError) as error:
        sys.exit(f"derain: {error}")
