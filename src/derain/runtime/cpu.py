"""A network on OpenVINO."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from derain.errors import DerainError
from derain.threads import CORES, WORKERS
from derain.weights.file import Weights, graph_path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # it reports its own import, so this comes first

import openvino as ov

from derain.runtime.int8 import quantise

_AVX2 = 11  # OpenCV's CV_CPU_AVX2
_HAS_INT8 = cv2.checkHardwareSupport(_AVX2)  # elsewhere OpenVINO may only imitate it
_SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",  # bfloat16 is too coarse for differences between frames
    "NUM_STREAMS": 1,
    "INFERENCE_NUM_THREADS": CORES // WORKERS,
    "ENABLE_CPU_PINNING": False,  # alignment and the codecs share these cores
}

_SIZES = 32  # frame sizes whose compiled networks are kept

Arrays = Sequence[np.ndarray]


class CpuRuntime:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.name = "openvino int8" if weights.ranges and _HAS_INT8 else "openvino float32"
        self.architecture = architecture = weights.architecture
        core = ov.Core()
        self._encode = (
            _Graph(core, graph_path(architecture, "encode"), weights)
            if architecture.reach
            else list
        )
        self._decode = _Graph(core, graph_path(architecture, "decode"), weights)

    def encode(self, planes: np.ndarray) -> Arrays:
        return self._encode([np.ascontiguousarray(planes)[None]])

    def decode(self, own: Arrays, *neighbours: Arrays) -> np.ndarray:
        return self._decode([*own, *(features[0] for features in neighbours)])[0][0]


class _Graph:
    def __init__(self, core: ov.Core, path: Path, weights: Weights) -> None:
        self._core, self._weights = core, weights
        self._graph = self._bind(core.read_model(path.read_bytes()))
        self._lock = threading.Lock()
        self._idle = lru_cache(maxsize=_SIZES)(lambda shapes: list[ov.InferRequest]())

    def __call__(self, inputs: Arrays) -> Arrays:
        shapes = tuple(array.shape for array in inputs)
        with self._lock:
            idle = self._idle(shapes)
            request = idle.pop() if idle else None
        request = request or self._compile(shapes)
        outputs = [np.empty(tuple(port.shape), np.float32) for port in request.model_outputs]
        for i, output in enumerate(outputs):
            request.set_output_tensor(i, ov.Tensor(output, shared_memory=True))
        request.infer(inputs, share_inputs=True, share_outputs=True)
        idle.append(request)
        return outputs

    def _compile(self, shapes: Sequence[tuple[int, ...]]) -> ov.InferRequest:
        """One copy for each busy thread: a shared one is a tenth slower, for its hand-overs."""
        with self._lock:
            graph = self._graph.clone()
        graph.reshape(dict(enumerate(map(list, shapes))))
        return self._core.compile_model(graph, "CPU", _SETTINGS).create_infer_request()

    def _bind(self, graph: ov.Model) -> ov.Model:
        """Turn the graph's weight inputs, whose names have dots, into constants."""
        tensors, inputs = self._weights.tensors, []
        ranges = self._weights.ranges if _HAS_INT8 else {}
        try:
            for slot in graph.get_parameters():
                if (name := slot.friendly_name) in ranges:
                    for user in slot.output(0).get_target_inputs():
                        quantise(user.get_node(), tensors[name], ranges[name])
                elif "." in name:
                    slot.output(0).replace(ov.op.Constant(tensors[name]).output(0))
                else:
                    inputs.append(slot)
            bound = ov.Model(graph.get_results(), inputs)
            bound.validate_nodes_and_infer_types()
        except (KeyError, RuntimeError, ValueError) as error:
            name = self._weights.network
            raise DerainError(f"the weights do not fit the {name} network") from error
        return bound
