"""Export networks as ONNX. `python -m derain.nn.export` renews the CPU runtime's graphs."""

import logging
import warnings
from pathlib import Path
from typing import Any, cast

import onnx_ir
import torch
from torch import Tensor, nn

from derain.alignment.stack import MULTIPLE
from derain.files import staged
from derain.nn.assembly import from_weights
from derain.nn.best import Best
from derain.nn.fast import Fast
from derain.nn.network import Derainer
from derain.weights.file import Weights, graph_path

_SIZE = (64, 96)


class _Stage(nn.Module):
    def __init__(self, network: Derainer, method: str) -> None:
        super().__init__()
        self.network, self.method = network, method

    def forward(self, inputs: list[Tensor]) -> Tensor:
        return getattr(self.network, self.method)(*inputs)


def export_graphs(network: Derainer) -> None:
    """Write ONNX whose inputs are a stage's arguments and then each weight by name.

    One graph thus serves every weights file, and none needs PyTorch to run.
    """
    architecture = network.architecture
    inputs = [torch.zeros(1, architecture.planes, *_SIZE)]
    if architecture.reach:
        _export(_Stage(network, "encode"), inputs, graph_path(architecture, "encode"))
        own = network.encode(*inputs)
        inputs = [features.detach().clone() for features in (*own, own[0], own[0])]
    _export(_Stage(network, "decode"), inputs, graph_path(architecture, "decode"))


def export_model(weights: Weights, path: Path) -> None:
    """One file with the weights inside, under the contract of docs/integration.md."""
    architecture, network = weights.architecture, cast(Derainer, from_weights(weights))
    planes = torch.zeros(1 + 2 * architecture.reach, architecture.planes, *_SIZE)
    program = _trace(
        _Stage(network, "centre"), [planes], input_names=["planes"], output_names=["rain"]
    )
    with staged(path) as scratch:
        program.save(scratch, external_data=False)


def _trace(stage: _Stage, inputs: list[Tensor], **names: Any) -> torch.onnx.ONNXProgram:
    rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
    units = [MULTIPLE * tensor.shape[2] // _SIZE[0] for tensor in inputs]
    sizes = [{2: unit * rows, 3: unit * columns} for unit in units]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists operators that we do not use
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            stage.eval(), (inputs,), dynamic_shapes=(sizes,), verbose=False, **names
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
    return program


def _export(stage: _Stage, inputs: list[Tensor], path: Path) -> None:
    program = _trace(stage, inputs, input_names=[f"input{i}" for i in range(len(inputs))])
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
        value.shape = onnx_ir.Shape([1, None, None, None])  # any width, any size
    program.save(path)


if __name__ == "__main__":
    for kind in (Fast, Best):
        export_graphs(kind())
