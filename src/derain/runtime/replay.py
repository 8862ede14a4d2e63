"""Replay a step's kernels as one CUDA graph: launched one by one, they leave a GPU mostly idle."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only

_WARM = 8  # calls before a step is recorded, so that the ends of shots and short clips never are
_WIDEST = 2048  # larger frames fill a GPU anyway, and a recording would hold on to their memory


@dataclass
class _Recording:
    calls: int = 0
    inputs: Any = None
    outputs: Any = None
    replay: Callable[[], None] | None = None


class Replayer:
    """Serves one thread at a time. A step must not read values back or copy them over."""

    def __init__(self) -> None:
        self._recordings = lru_cache(maxsize=24)(lambda key: _Recording())

    def forget(self) -> None:
        self._recordings.cache_clear()

    def __call__(self, step: Callable, *arguments: Any) -> Any:
        leaves, nesting = tree_flatten(arguments)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        if any(max(tensor.shape) > _WIDEST for tensor in tensors):
            return step(*arguments)
        recording = self._recordings((step, nesting, *map(_kind, leaves), _stream()))
        recording.calls += 1
        if recording.calls <= _WARM:
            return step(*arguments)
        if not recording.replay:
            copies = tree_map_only(Tensor, Tensor.clone, arguments)
            recording.inputs = [x for x in tree_flatten(copies)[0] if isinstance(x, Tensor)]
            recording.outputs, recording.replay = record(lambda: step(*copies))
        for slot, tensor in zip(recording.inputs, tensors, strict=True):
            slot.copy_(tensor)
        recording.replay()
        return tree_map_only(Tensor, Tensor.clone, recording.outputs)


def record(work: Callable[[], Any]) -> tuple[Any, Callable[[], None]]:
    """What `work` returns, and a call that fills those same tensors anew."""
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()  # libraries set up each stream on first use, which cannot be recorded
    with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
        outputs = work()
    return outputs, graph.replay


def _kind(leaf: Any) -> Hashable:
    return (leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf


def _stream() -> Hashable:
    """Callers on two CUDA streams must not share a recording's tensors."""
    return torch.cuda.is_initialized() and torch.cuda.current_stream()
