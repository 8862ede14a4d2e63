"""Train a network on the 8-bit features that a CPU runs it on, so that it learns to suit them."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from derain.alignment.stack import MIN_SIDE
from derain.nn.network import FrameNetwork


@contextmanager
def rounded_features(network: FrameNetwork, ranges: Mapping[str, np.ndarray]) -> Iterator[None]:
    """Round the input of each kernel in `ranges` as `runtime.int8` does."""
    layers = {name: network.get_submodule(name.removesuffix(".weight")) for name in ranges}
    signed = _signed(network, layers)
    with ExitStack() as hooks:
        for name, layer in layers.items():
            low, high = (-128, 127) if name in signed else (0, 255)
            steps = torch.tensor(ranges[name] / high).to(next(layer.parameters()))[:, None, None]
            hook = partial(_round, steps, low, high)
            hooks.enter_context(layer.register_forward_pre_hook(hook))
        yield


def _round(steps: Tensor, low: int, high: int, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Gradients pass as if nothing were rounded (Bengio et al., 2013), but not through a clip.

    The last quarter of a batch stays exact. GPUs and other processors neither round nor clip, so
    the network must not come to rely on it.
    """
    (features,) = inputs
    levels = (features / steps).clamp(low, high)
    rounded = ((levels + (levels.round() - levels).detach()) * steps).to(features.dtype)
    examples = torch.arange(len(features), device=features.device)[:, None, None, None]
    return rounded.where(examples < 0.75 * len(features), features)


@torch.no_grad()
def _signed(network: FrameNetwork, layers: Mapping[str, nn.Module]) -> set[str]:
    """The layers that follow no ReLU, found as those to which noise brings a negative value."""
    signed = set[str]()

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        if inputs[0].min() < 0:
            signed.add(name)

    architecture = network.architecture
    shape = 1, 1 + 2 * architecture.reach, architecture.planes, MIN_SIDE, MIN_SIDE
    noise = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
        network(noise.to(next(network.parameters())))
    return signed
