"""Gather what a run learns from and starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import gt
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from derain.data.layouts import find_unlabelled
from derain.errors import DerainError
from derain.nn.asfnet.paper import Paper
from derain.nn.asfnet.spynet import SPyNet, read_spynet
from derain.nn.assembly import build, load_into, start_from
from derain.nn.network import Network
from derain.training.recipe import Recipe
from derain.training.supply.footage import fingerprint, load_clip
from derain.training.supply.sources import Rendered, Source, open_source
from derain.weights.architectures import ARCHITECTURES, FAST, Architecture
from derain.weights.file import Weights


@dataclass
class Inputs:
    source: Source
    real: Sequence[Tensor] = ()  # unlabelled rainy clips, for ORL
    start: Weights | None = None
    flow: Weights | None = None  # of the SPyNet in `paper`
    architecture: Architecture | None = None  # None is the network as it is trained today

    @classmethod
    def load(
        cls,
        recipe: Recipe,
        data: Path,
        real: Path | None = None,
        start: str | Path | None = None,
        flow: Path | None = None,
    ) -> Self:
        if bool(recipe.orl) != bool(real):
            raise DerainError("ORL needs both --real FOOTAGE and a recipe with orl above 0")
        if recipe.orl and not start:
            raise DerainError("ORL goes on from a trained model; name it with --start")
        if flow and (recipe.network != "paper" or "flow" in recipe.without):
            raise DerainError("--flow is for a paper network that has its flow")
        architecture = ARCHITECTURES.get(recipe.network)
        weights = (
            (Weights.load(start) if architecture else read_spynet(Path(start))) if start else None
        )
        if recipe.start_digest and (not weights or weights.digest() != recipe.start_digest):
            raise DerainError(
                f"this recipe starts from the weights with the digest {recipe.start_digest}; "
                "pass them as --start, or begin from others with --set start_digest="
            )
        motion = read_spynet(flow) if flow else None
        colours = architecture.colours if architecture else 3
        source = open_source(data, recipe, colours)
        if not architecture and not isinstance(source, Rendered):
            raise DerainError(f"{data}: SPyNet trains on clean footage, not on a paired data set")
        clips = [load_clip(clip, colours) for clip in find_unlabelled(real)] if real else []
        return cls(source, clips, weights, motion)

    def first_network(self, recipe: Recipe, architecture: Architecture | None = None) -> Network:
        torch.manual_seed(recipe.seed)
        if not architecture and self.start and self.start.network == recipe.network == FAST.name:
            architecture = replace(FAST, residual=self.start.architecture.residual)
        network = build(recipe.network, recipe.channels, recipe.without, architecture)
        if recipe.tie_levels and isinstance(network, SPyNet):
            network.tie_levels()
        if self.start:
            start_from(network, self.start)
        if self.flow:
            load_into(network.flow, self.flow)  # type: ignore[arg-type]
        if recipe.freeze_flow and isinstance(network, Paper) and network.flow:
            network.flow.requires_grad_(False)
        return network

    def kept_ranges(self, recipe: Recipe, network: Network) -> dict[str, np.ndarray]:
        """With `rounding`, the start's ranges for the channels that `network` has."""
        if not recipe.rounding:
            return {}
        start = self.start
        if not start or not start.ranges or any(map(gt, network.channels, start.channels)):
            raise DerainError("rounding needs a --start that is calibrated and at least as wide")
        return {k: v[: network.get_parameter(k).shape[1]] for k, v in start.ranges.items()}

    def fingerprints(self) -> dict[str, str | None]:
        return {
            "footage": self.source.fingerprint(),
            "real": fingerprint([tuple(clip.shape) for clip in self.real]) if self.real else None,
            "start": self.start.digest() if self.start else None,
            "flow": self.flow.digest() if self.flow else None,
        }
