"""Save and restore all that a run needs to go on."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from derain.errors import DerainError
from derain.formats import VERSIONS
from derain.nn.network import FrameNetwork
from derain.training.recipe import Recipe
from derain.weights import container
from derain.weights.architectures import Architecture
from derain.weights.file import architecture_in

_UNSTATED = json.loads(json.dumps(asdict(Recipe())))  # for keys newer than a checkpoint
_KEYS, _OPTIONAL = {"setup", "step", "seconds"}, {"architecture"}


def saved_network(path: Path) -> tuple[tuple[int, ...], Architecture | None]:
    """The widths and the architecture that a run began with, and goes on with."""
    facts, _ = container.read(path, "checkpoint", _KEYS, _OPTIONAL)
    setup = _UNSTATED | facts["setup"]
    return tuple(setup["channels"]), architecture_in(facts, setup["network"])


@dataclass
class Clock:
    step: int = 0
    seconds: float = 0.0


@dataclass
class Checkpoint:
    path: Path
    setup: dict[str, Any]  # what must stay the same for a run to be resumed
    network: nn.Module
    optimizers: Sequence[Optimizer]

    def save(self, clock: Clock) -> None:
        tensors = {f"network/{name}": v for name, v in self.network.state_dict().items()}
        for i, optimizer in enumerate(self.optimizers):
            for slot, state in optimizer.state_dict()["state"].items():
                tensors |= {f"{i}/{slot}/{name}": v for name, v in state.items()}
        arrays = {name: v.cpu().contiguous().numpy() for name, v in tensors.items()}
        facts = {"setup": self.setup, **asdict(clock)}
        if isinstance(self.network, FrameNetwork):
            facts["architecture"] = self.network.architecture.description()
        container.write(self.path, "checkpoint", facts, arrays)

    def restore(self, needs_start: bool) -> Clock:
        """Where the run stands: at its start if nothing was saved."""
        if not self.path.exists():
            return Clock()
        facts, arrays = container.read(self.path, "checkpoint", _KEYS, _OPTIONAL)
        older = facts.version < VERSIONS["checkpoint"]
        for key, value in json.loads(json.dumps(self.setup)).items():
            if key == "start" and value and facts["setup"].get(key) and older and not needs_start:
                continue  # `--start fast` named the bundled weights of an earlier release
            if (before := facts["setup"].get(key, _UNSTATED.get(key))) != value:
                raise DerainError(
                    f"{self.path.parent}: this run began with {key} = {before}, not {value}; "
                    "restore that or choose another output folder"
                )
        weights, states = {}, [optimizer.state_dict() for optimizer in self.optimizers]
        for key, array in arrays.items():
            match key.split("/"):
                case ["network", name]:
                    weights[name] = torch.tensor(array)
                case [i, slot, name]:
                    value = torch.tensor(array)
                    if array.ndim:  # fused Adam needs it laid out in memory as its parameter is
                        parameter = self.optimizers[int(i)].param_groups[0]["params"][int(slot)]
                        value = torch.empty_like(parameter).copy_(value)
                    states[int(i)]["state"].setdefault(int(slot), {})[name] = value
        self.network.load_state_dict(weights)
        for optimizer, state in zip(self.optimizers, states, strict=True):
            optimizer.load_state_dict(state)
        return Clock(facts["step"], facts["seconds"])
