"""A network on OpenVINO."""

import math
import os
import threading
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from derain.errors import DerainError
from derain.runtime import Features
from derain.threads import CORES, WORKERS
from derain.weights.architectures import HINTS
from derain.weights.file import Weights

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # it reports its own import, so this comes first

import openvino as ov

from derain.runtime.graph import bind
from derain.runtime.stem import interleave, merge

_SSE2, _AVX, _AVX2 = 3, 10, 11  # OpenCV's numbers for them
_THREADS = CORES // WORKERS  # for each frame
_SETTINGS = {
    "INFERENCE_PRECISION_HINT": "f32",  # bfloat16 is too coarse for differences between frames
    "NUM_STREAMS": 0 if _THREADS == 1 else 1,  # with 0, it runs on the caller's thread
    "INFERENCE_NUM_THREADS": _THREADS,
    "ENABLE_CPU_PINNING": False,  # alignment and the codecs share these cores
}
_SIZES = 16  # frame sizes whose compiled networks are kept
_NO_HINT = np.zeros(HINTS, np.float32)
_compilers = set[int]()  # processes that have compiled: OpenVINO's threads do not survive a fork


class CpuRuntime:
    def __init__(self, weights: Weights) -> None:
        if cv2.checkHardwareSupport(_SSE2) and not cv2.checkHardwareSupport(_AVX):
            raise DerainError("this x86 processor has no AVX, which derain needs")
        _check_process()
        self.weights, self.architecture = weights, weights.architecture
        # Without AVX2, OpenVINO may only imitate 8-bit integers.
        int8 = bool(weights.ranges) and cv2.checkHardwareSupport(_AVX2)
        self.name = "openvino int8" if int8 else "openvino float32"
        core = ov.Core()
        settings = dict(_SETTINGS)
        if self.architecture.takes_bytes:  # each sum then joins its convolution
            settings["SNIPPETS_MODE"] = "DISABLE"
        core.set_property("CPU", settings)
        self._decoder = _Stage(core, bind(core, weights, "decode", int8))
        self._encoder = None
        if self.architecture.reach:
            self._encoder = _Stage(core, bind(core, weights, "encode", int8))

    def encode(self, planes: np.ndarray) -> Features:
        if not self._encoder:
            return [planes]
        return self._encoder.run(self._as_inputs(planes))

    def decode(
        self, own: Features, *neighbours: Features, hint: np.ndarray | None = None
    ) -> np.ndarray:
        inputs = [*own, *(features[0] for features in neighbours)]
        if not self._encoder:
            inputs = self._as_inputs(own[0])
        if len(inputs) < self._decoder.inputs:
            inputs.append((_NO_HINT if hint is None else hint)[None])
        ((cells,),) = self._decoder.run(inputs)
        if self.architecture.name == "detector":
            return cells.transpose(2, 0, 1)
        return _depth_to_space(cells)

    def _as_inputs(self, planes: np.ndarray) -> list[np.ndarray]:
        if self.architecture.takes_bytes:
            return [interleave(planes)]
        whole = np.ascontiguousarray(planes)[None]
        if self.architecture.alignment == "fine":  # its flows are still taken from the planes
            return [merge(planes[: self.architecture.pictures]), whole]
        return [whole]


def _depth_to_space(cells: np.ndarray) -> np.ndarray:
    """Cells (h, w, n * n) to a new picture (1, h * n, w * n), moving n pixels at a time."""
    height, width, side = *cells.shape[:2], math.isqrt(cells.shape[2])
    runs = cells.view(np.complex64 if side == 2 else np.complex128)
    return runs.transpose(0, 2, 1).copy().view(np.float32).reshape(1, height * side, width * side)


def _check_process() -> None:
    if _THREADS > 1 and _compilers - {os.getpid()}:
        raise DerainError(
            "a model ran before this process was forked, and OpenVINO cannot run in the "
            'child; use the start method "spawn", or run models only after the fork'
        )


class _Stage:
    """A graph, compiled for each size of input that it meets."""

    def __init__(self, core: ov.Core, graph: ov.Model) -> None:
        self.inputs = len(graph.inputs)
        self._core, self._graph = core, graph
        self._lock = threading.Lock()
        # Or each camera's thread would compile a copy. A forked child needs turns of its own.
        self._turns = lru_cache(lambda process: threading.Semaphore(WORKERS))
        self._idle = lru_cache(maxsize=_SIZES)(lambda shapes: list[ov.InferRequest]())

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        _check_process()
        shapes = tuple(array.shape for array in inputs)
        with self._turns(os.getpid()):
            with self._lock:
                idle = self._idle(shapes)
                request = idle.pop() if idle else None
            try:
                request = request or self._compile(shapes)
                outputs = [np.empty(port.shape, np.float32) for port in request.model_outputs]
                for i, output in enumerate(outputs):  # it writes straight into them
                    request.set_output_tensor(i, ov.Tensor(output, shared_memory=True))
                request.infer(inputs, share_inputs=True, share_outputs=True)
            except RuntimeError as error:
                if "alloc" in str(error).lower():  # it has no exception of its own for this
                    raise MemoryError from error
                raise
            idle.append(request)
        return outputs

    def _compile(self, shapes: Sequence[tuple[int, ...]]) -> ov.InferRequest:
        """One copy for each busy thread, as the requests of a shared one would take turns."""
        _compilers.add(os.getpid())
        with self._lock:
            graph = self._graph.clone()
        graph.reshape(dict(enumerate(map(list, shapes))))
        return self._core.compile_model(graph, "CPU").create_infer_request()
