"""`derain export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from derain.cli.common import Overwrite
from derain.errors import needs_extra
from derain.files import check_output


def export(
    output: Annotated[Path, Option("--output", "-o", help="The ONNX file to write.")],
    model: Annotated[str, Option(help="A bundled model's name, or a weights file.")] = "fast",
    overwrite: Overwrite = False,
) -> None:
    """Write a network as ONNX, for programs that do not use derain.

    \b
    derain export --model fast -o fast.onnx
    """
    check_output(output, overwrite, [Path(model)])
    with needs_extra("export"):
        from derain.nn.export import export_model
        from derain.weights.file import Weights

    export_model(Weights.load(model), output)
    print(output)
