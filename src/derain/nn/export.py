"""Export the network for the CPU runtime. `python -m derain.nn.export` renews the bundled graph."""

from pathlib import Path

import onnx_ir
import torch

from derain.alignment.stack import MULTIPLE, PLANES
from derain.models.weights import GRAPH
from derain.nn.fast import Fast


def export_graph(path: Path) -> None:
    """Write ONNX whose inputs are `stack` and then each weight by name.

    One graph thus serves every weights file, and none needs PyTorch to run.
    """
    network = Fast().eval()
    size = {2: MULTIPLE * torch.export.Dim("rows"), 3: MULTIPLE * torch.export.Dim("columns")}
    program = torch.onnx.export(
        network,
        (torch.zeros(1, PLANES, 64, 96),),
        input_names=["stack"],
        output_names=["rain"],
        dynamic_shapes=(size,),
        verbose=False,
    )
    assert program is not None
    graph = program.model.graph
    for name in network.state_dict():
        weight = graph.initializers.pop(name)
        assert weight.shape is not None
        weight.const_value = None
        weight.shape = onnx_ir.Shape(
            [None, None, *weight.shape[2:]][: len(weight.shape)]
        )  # any width
        graph.inputs.append(weight)
    for node in graph:
        node.outputs[0].shape = None
        node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
    graph.outputs[0].shape = onnx_ir.Shape([1, 1, None, None])
    program.save(path)


if __name__ == "__main__":
    export_graph(GRAPH)
