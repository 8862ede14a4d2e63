"""A frame among its neighbours, and the rain that the network finds in it.

Everything here is worked out lazily by whichever worker first needs it. Frames that are dry or
not wanted therefore cost no flow and no network.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from derain.alignment.flow import Pyramid, is_cut
from derain.alignment.stack import aligned_stack, find_flow
from derain.engine.colour import Colours, measure_tint
from derain.engine.tiles import Encoded, Tiler
from derain.errors import DerainError
from derain.frames.tint import Tint
from derain.threads import Lazy
from derain.weights.architectures import Architecture


class DistinctFrame:
    """A frame that does not repeat the one before. As a neighbour, it stands for its repeats."""

    def __init__(
        self,
        luma: np.ndarray,
        picture: np.ndarray,
        colours: Colours | None,
        previous: "DistinctFrame | None",
        architecture: Architecture,
    ) -> None:
        """`picture` is what the network takes of it. `previous` is None where a shot must begin."""
        self.picture, self.colours = picture, colours
        self.pyramid = Lazy(partial(Pyramid.of, luma))
        before = previous.pyramid if previous else None
        # The flow from the previous frame to this one, or None across a cut.
        self.flow = Lazy(partial(_flow_within_shot, before, self.pyramid, architecture))
        self.encoded: Lazy[Encoded] | None = None


def _flow_within_shot(
    first: Lazy[Pyramid] | None, second: Lazy[Pyramid], architecture: Architecture
) -> np.ndarray | None:
    if first is None:
        return None
    flow = find_flow(first(), second(), architecture.alignment)
    return None if is_cut(first(), second(), flow) else flow


@dataclass(frozen=True)
class Window:
    """The pictures and flows of some distinct frames in a row, and which of them is derained."""

    pictures: Sequence[np.ndarray]
    flows: Sequence[Lazy[np.ndarray | None]]
    centre: int

    @classmethod
    def around(
        cls, frames: Sequence[DistinctFrame], index: int, radius: int, own: np.ndarray
    ) -> "Window":
        """`own` is the picture of `frames[index]`, or of a repeat that takes its place."""
        start = max(index - radius, 0)
        near = frames[start : index + radius + 1]
        pictures = [own if frame is frames[index] else frame.picture for frame in near]
        return cls(pictures, [frame.flow for frame in near], index - start)

    def encode(self, tiler: Tiler, architecture: Architecture) -> Encoded:
        if not architecture.radius:
            return tiler.encode(self.pictures[self.centre])
        # The newest flow comes first, as other workers are likely to be on the older ones.
        flows = [flow() for flow in self.flows[:0:-1]][::-1]
        cuts = [i for i, flow in enumerate(flows, 1) if flow is None]
        start = max([0] + [i for i in cuts if i <= self.centre])
        end = min([len(self.pictures)] + [i for i in cuts if i > self.centre])
        lumas = self.pictures[start:end]
        steps = [flow for flow in flows[start : end - 1] if flow is not None]
        radius, method = architecture.radius, architecture.alignment
        return tiler.encode(aligned_stack(lumas, steps, self.centre - start, radius, method))


@dataclass(frozen=True)
class Neighbour:
    """The distinct frame before or after the derained one. It counts unless a cut lies between."""

    side: int  # -1 for the past and 1 for the future
    flow: Lazy[np.ndarray | None]  # forwards in time
    colours: Colours | None
    encoded: Lazy[Encoded] | None  # for a network that fuses features


def find_rain(
    own: Callable[[], Encoded],
    neighbours: Sequence[Neighbour],
    tiler: Tiler,
    hint: np.ndarray | None,
) -> np.ndarray:
    """The rain as (H, W) luma or (H, W, 3) RGB. `neighbours` are in the order of time."""
    window: list[Callable[[], Encoded]] = [own]
    if tiler.runtime.architecture.reach:
        near = [side.encoded for side in neighbours if side.encoded and side.flow() is not None]
        # At the end of a shot, the one neighbour serves for both.
        window += [near[0], near[-1]] if near else [own, own]
    # The newest comes first, as other workers are likely to be on the older ones.
    rain = tiler.decode([encoded() for encoded in reversed(window)][::-1], hint)
    if not math.isfinite(rain.max()):
        raise DerainError("the model gave values that are not finite; check its weights")
    return rain[0] if len(rain) == 1 else cv2.merge(list(rain))


def find_tint(rain: np.ndarray, own: Colours, neighbours: Sequence[Neighbour]) -> Tint | None:
    for neighbour in neighbours:
        if neighbour.colours and (flow := neighbour.flow()) is not None:
            return measure_tint(rain, own, neighbour.colours, neighbour.side * flow)
    return None
