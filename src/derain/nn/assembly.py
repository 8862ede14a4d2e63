"""Build a network by its name, or from its weights."""

import torch

from derain.errors import DerainError
from derain.nn.asfnet.paper import Paper
from derain.nn.asfnet.spynet import SPyNet
from derain.nn.best import Best
from derain.nn.detector import Detector
from derain.nn.fast import Fast
from derain.nn.network import Network
from derain.nn.residual_fast import ResidualFast
from derain.weights.architectures import ARCHITECTURES, Architecture
from derain.weights.file import Weights


def build(
    name: str,
    channels: tuple[int, ...],
    without: tuple[str, ...] = (),
    architecture: Architecture | None = None,
) -> Network:
    """With random weights. Without `architecture`, it is the network as it is trained today."""
    try:
        if name == SPyNet.name:
            return SPyNet(channels)
        if name == Paper.name:
            return Paper(channels, without)
        if architecture and architecture.residual:
            return ResidualFast(channels, architecture)
        kind = {Fast.name: Fast, Best.name: Best, Detector.name: Detector}[name]
        return kind(channels, architecture or ARCHITECTURES[name])
    except (TypeError, ValueError) as error:
        raise DerainError(f"channels {list(channels)} do not fit {name}: {error}") from error


def load_into(network: Network, weights: Weights) -> None:
    try:
        network.load_state_dict({name: torch.tensor(v) for name, v in weights.tensors.items()})
    except RuntimeError as error:
        raise _misfit(network) from error


@torch.no_grad()
def start_from(network: Network, weights: Weights) -> None:
    """Like `load_into`, but either may lack hints, and the network may be wider or narrower.

    New channels keep their random kernels, and old channels ignore them, so a wider network
    begins by giving exactly what the narrower one gave. Of `best`, only the first width may
    change, as features of the second are joined end to end.
    """
    if weights.network != network.name:
        raise _misfit(network)
    if isinstance(network, Paper | SPyNet):
        return load_into(network, weights)
    if isinstance(network, Best) and weights.channels[1:] != network.channels[1:]:
        raise _misfit(network)
    state = network.state_dict()
    for name, array in weights.tensors.items():
        old, new = torch.tensor(array), state.get(name)
        if new is None and "hint" in name:
            continue
        if new is None or old.shape[2:] != new.shape[2:] or old.ndim != new.ndim:
            raise _misfit(network)
        shared = tuple(slice(min(sizes)) for sizes in zip(old.shape, new.shape, strict=True))
        new[shared[0]] = 0
        new[shared] = old[shared]
    if any("hint" not in name for name in state.keys() - weights.tensors.keys()):
        raise _misfit(network)


def from_weights(weights: Weights) -> Network:
    network = build(weights.network, weights.channels, weights.without, weights.described)
    load_into(network, weights)
    return network.eval()


def _misfit(network: Network) -> DerainError:
    return DerainError(
        f"the weights do not fit the {network.name} network with channels {list(network.channels)}"
    )
