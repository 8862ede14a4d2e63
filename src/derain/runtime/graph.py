"""Turn an exported graph and some weights into a model that OpenVINO runs quickly."""

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from derain.errors import DerainError
from derain.runtime import head
from derain.runtime.int8 import quantise
from derain.runtime.sampling import held_channels_last, sample_by_rows
from derain.runtime.stem import KERNEL, NEAREST_KERNEL, stem_on_floats, stems_on_bytes
from derain.weights.file import Weights, graph_path

_TO_CHANNELS_LAST, _TO_CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def bind(core: ov.Core, weights: Weights, stage: str, int8: bool) -> ov.Model:
    """The graph of `stage`, with the weights as constants.

    Features enter and leave it with their channels last, as OpenVINO's convolutions hold them:
    reordering them would take a third of the time. A closing depth-to-space step is left out too,
    as NumPy does it several times faster.
    """
    architecture = weights.architecture
    graph = core.read_model(graph_path(architecture, stage).read_bytes())
    takes_planes = stage == "encode" or not architecture.reach
    try:
        inputs = []
        if takes_planes and architecture.takes_bytes:
            names = (slot.friendly_name for slot in graph.get_parameters())
            stems = {
                name: _users(graph, name)[0] for name in names if name.endswith(".embed.weight")
            }
            inputs.append(stems_on_bytes(stems, weights, int8))
        elif takes_planes and architecture.alignment == "fine":
            shift, embed = (_users(graph, name)[0] for name in (KERNEL, NEAREST_KERNEL))
            inputs.append(stem_on_floats(shift, embed, weights))
        if stage == "decode" and architecture.name == "best":
            head.on_blocks(_users(graph, head.KERNEL)[0], graph.input(head.BIAS), weights.tensors)
        for node in graph.get_ops():
            if node.get_type_name() == "GridSample":
                sample_by_rows(node)
        for slot in graph.get_parameters():
            name = slot.friendly_name
            if "." in name:  # only weights have dots in their names
                _fill(graph, slot, weights, int8)
            elif name == "hint":
                inputs.append(slot)
            elif not takes_planes:
                inputs.append(_channels_last(slot))
            elif not architecture.takes_bytes:
                inputs.append(slot)
        bound = ov.Model([_output(result) for result in graph.get_results()], inputs)
        bound.validate_nodes_and_infer_types()
    except (KeyError, RuntimeError, ValueError) as error:
        raise DerainError(f"the weights do not fit the {weights.network} network") from error
    return bound


def _users(graph: ov.Model, name: str) -> list[ov.Node]:
    return [user.get_node() for user in graph.input(name).get_target_inputs()]


def _fill(graph: ov.Model, slot: ov.op.Parameter, weights: Weights, int8: bool) -> None:
    name = slot.friendly_name
    if "hint" in name and not weights.architecture.hinted:
        tensor = np.zeros((1, graph.input("hint").partial_shape[1].get_length()), np.float32)
    else:
        tensor = weights.tensors[name]
    if int8 and name in weights.ranges:
        for conv in _users(graph, name):
            quantise(conv, tensor, weights.ranges[name])
    else:
        slot.output(0).replace(ov.op.Constant(tensor).output(0))


def _channels_last(slot: ov.op.Parameter) -> ov.op.Parameter:
    features = ops.parameter([1, -1, -1, -1], np.float32)
    if len(slot.output(0).get_target_inputs()) > 1:
        slot.output(0).replace(held_channels_last(features).output(0))
    else:
        slot.output(0).replace(ops.transpose(features, _TO_CHANNELS_FIRST).output(0))
    return features


def _output(result: ov.op.Result) -> ov.Node:
    value = result.input_value(0)
    if value.get_node().get_type_name() == "DepthToSpace":
        value = value.get_node().input_value(0)
    return ops.transpose(value, _TO_CHANNELS_LAST)
