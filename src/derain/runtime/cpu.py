"""The network on OpenVINO."""

import os
import threading
from functools import lru_cache

import numpy as np

from derain.errors import DerainError
from derain.models.weights import GRAPH, Weights
from derain.runtime import CORES, WORKERS

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # it reports its own import, so this comes first

import openvino as ov

_SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",  # bfloat16 is too coarse for differences between frames
    "NUM_STREAMS": 1,
    "INFERENCE_NUM_THREADS": CORES // WORKERS,
    "ENABLE_CPU_PINNING": False,  # alignment and the codecs share these cores
}


class CpuRuntime:
    def __init__(self, weights: Weights) -> None:
        self._core = ov.Core()
        self._graph = _bind(self._core.read_model(GRAPH.read_bytes()), weights)
        self._lock = threading.Lock()
        self._idle = lru_cache(maxsize=2)(lambda shape: list[ov.InferRequest]())

    def __call__(self, stack: np.ndarray) -> np.ndarray:
        with self._lock:
            idle = self._idle(stack.shape)
            request = idle.pop() if idle else None
        request = request or self._compile(stack.shape)
        rain = np.empty((1, 1, *stack.shape[1:]), np.float32)
        request.set_output_tensor(ov.Tensor(rain, shared_memory=True))
        request.infer(stack[None], share_inputs=True, share_outputs=True)
        idle.append(request)
        return rain[0, 0]

    def _compile(self, shape: tuple[int, ...]) -> ov.InferRequest:
        """One copy for each busy thread: a shared one is a tenth slower, for its hand-overs."""
        with self._lock:
            graph = self._graph.clone()
        graph.reshape([1, *shape])
        return self._core.compile_model(graph, "CPU", _SETTINGS).create_infer_request()


def _bind(graph: ov.Model, weights: Weights) -> ov.Model:
    """Turn the graph's weight inputs into constants."""
    stack, *slots = graph.get_parameters()
    try:
        for slot in slots:
            slot.output(0).replace(ov.op.Constant(weights.tensors[slot.friendly_name]).output(0))
        bound = ov.Model(graph.get_results(), [stack])
        bound.validate_nodes_and_infer_types()
    except (KeyError, RuntimeError) as error:
        raise DerainError("the weights do not fit the fast network") from error
    return bound
