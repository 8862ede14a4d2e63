"""One step of learning: the loss, its gradients, and the change of the weights."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Optimizer

from derain.training.losses import Loss

_WARM_UP = 3  # steps before a recording, in which kernels are compiled and chosen


class Outcome(NamedTuple):
    loss: Tensor
    gradient_norm: Tensor
    rows: list[Tensor]  # of pictures to show


Step = Callable[..., Outcome]


def make_step(
    measure: Callable[..., Loss],
    optimizers: Sequence[Optimizer],
    precision: Callable[[], AbstractContextManager[object]],
) -> Step:
    """The step takes the tensors that `measure` takes, and never waits for the device."""
    parameters = [p for optimizer in optimizers for p in optimizer.param_groups[0]["params"]]

    def step(*batch: Tensor) -> Outcome:
        with precision():
            loss, rows = measure(*batch)
        for optimizer in optimizers:
            optimizer.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(parameters, 1)
        for optimizer in optimizers:
            optimizer.step()
        return Outcome(loss.detach(), norm, rows)

    return step


class Replayed:
    """A step that is recorded once as a CUDA graph and then replayed.

    A small network's kernels take less time than Python needs to launch them one by one.
    """

    def __init__(self, step: Step) -> None:
        torch.backends.cudnn.benchmark = True  # every batch has the same shape
        self._step, self._calls = step, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, *batch: Tensor) -> Outcome:
        self._calls += 1
        if self._calls <= _WARM_UP:  # on the stream that will be recorded, as PyTorch asks
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                outcome = self._step(*batch)
            torch.cuda.synchronize()
            return outcome
        if self._calls == _WARM_UP + 1:
            self._slots = [part.clone() for part in batch]
            # Other threads go on using the GPU meanwhile, to fetch clips.
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._outcome = self._step(*self._slots)
        for slot, part in zip(self._slots, batch, strict=True):
            slot.copy_(part)
        self._graph.replay()
        return self._outcome._replace(loss=self._outcome.loss.clone())
