"""Build a network by its name, or from its weights."""

import torch

from derain.errors import DerainError
from derain.nn.asfnet.paper import Paper
from derain.nn.asfnet.spynet import SPyNet
from derain.nn.best import Best
from derain.nn.fast import Fast
from derain.nn.network import Network
from derain.weights.file import Weights

_KINDS = {kind.name: kind for kind in (Fast, Best, Paper, SPyNet)}


def build(name: str, channels: tuple[int, ...], without: tuple[str, ...] = ()) -> Network:
    """With random weights."""
    try:
        return _KINDS[name](channels, *([without] if without else []))
    except (TypeError, ValueError) as error:
        raise DerainError(f"channels {list(channels)} do not fit {name}: {error}") from error


def load_into(network: Network, weights: Weights) -> None:
    try:
        network.load_state_dict({name: torch.tensor(v) for name, v in weights.tensors.items()})
    except RuntimeError as error:
        raise DerainError(
            f"the weights do not fit the {network.name} network "
            f"with channels {list(network.channels)}"
        ) from error


def from_weights(weights: Weights) -> Network:
    network = build(weights.network, weights.channels, weights.without)
    load_into(network, weights)
    return network.eval()
