"""Export networks as ONNX. `python -m derain.nn.export` renews the CPU runtime's graphs."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import cast

import onnx_ir
import torch
from torch import Tensor, nn

from derain.alignment.stack import MULTIPLE
from derain.files import staged
from derain.nn.assembly import build, from_weights
from derain.nn.network import FrameNetwork
from derain.weights.architectures import BEST, DETECTOR, FAST, HINTS
from derain.weights.file import Weights, graph_path

_SIZE = (64, 96)


class _Stage(nn.Module):
    def __init__(self, network: FrameNetwork, method: str) -> None:
        super().__init__()
        self.network, self.method = network, method

    def forward(self, inputs: list[Tensor]) -> Tensor:
        method = getattr(self.network, self.method)
        if inputs[-1].ndim == 2:
            return method(*inputs[:-1], hint=inputs[-1])
        return method(*inputs)


def export_graphs(network: FrameNetwork) -> None:
    """Write ONNX whose inputs are a stage's arguments and then each weight by name.

    One graph thus serves every weights file, and none needs PyTorch to run.
    """
    architecture = network.architecture
    inputs = [torch.zeros(1, architecture.planes, *_SIZE)]
    if architecture.reach:
        _export(_Stage(network, "encode"), inputs, graph_path(architecture, "encode"))
        own = network.encode(*inputs)
        inputs = [features.detach().clone() for features in (*own, own[0], own[0])]
    if architecture.hinted:
        inputs.append(torch.zeros(1, HINTS))
    _export(_Stage(network, "decode"), inputs, graph_path(architecture, "decode"))


def export_model(weights: Weights, path: Path) -> None:
    """One file with the weights inside, under the contract of docs/integration.md."""
    architecture, network = weights.architecture, cast(FrameNetwork, from_weights(weights))
    planes = torch.zeros(1 + 2 * architecture.reach, architecture.planes, *_SIZE)
    program = _trace(_Stage(network, "centre"), [planes], ["planes"], ["rain"])
    with staged(path) as scratch:
        program.save(scratch, external_data=False)


def _trace(
    stage: _Stage, inputs: list[Tensor], names: list[str], output_names: list[str] | None = None
) -> torch.onnx.ONNXProgram:
    rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
    sizes = [
        {2: (unit := MULTIPLE * tensor.shape[2] // _SIZE[0]) * rows, 3: unit * columns}
        if tensor.ndim == 4
        else None
        for tensor in inputs
    ]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists operators that we do not use
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            stage.eval(),
            (inputs,),
            dynamic_shapes=(sizes,),
            verbose=False,
            input_names=names,
            output_names=output_names,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
    return program


def _export(stage: _Stage, inputs: list[Tensor], path: Path) -> None:
    names = [f"input{i}" if tensor.ndim == 4 else "hint" for i, tensor in enumerate(inputs)]
    program = _trace(stage, inputs, names)
    graph = program.model.graph
    for name in sorted(stage.state_dict().keys() & graph.initializers.keys()):
        weight = graph.initializers.pop(name)
        assert weight.shape is not None
        weight.name, weight.const_value = name.removeprefix("network."), None
        weight.shape = onnx_ir.Shape([None, None, *weight.shape[2:]][: len(weight.shape)])
        graph.inputs.append(weight)
    for node in graph:
        node.outputs[0].shape = None
    for value in (*graph.inputs[: len(inputs)], *graph.outputs):
        if value.name != "hint":
            value.shape = onnx_ir.Shape([1, None, None, None])  # any width, any size
    program.save(path)


if __name__ == "__main__":
    for kind in (FAST, replace(FAST, residual=True), BEST, DETECTOR):
        export_graphs(cast(FrameNetwork, build(kind.name, (32, 48, 64), architecture=kind)))
