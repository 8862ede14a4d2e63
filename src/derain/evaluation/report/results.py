"""The figures of one method on a data set, and of several side by side."""

import math
from dataclasses import dataclass, field
from typing import Self

from derain.evaluation.cases import Compared
from derain.evaluation.protocol import Protocol
from derain.evaluation.scores import Figures, means
lazy from derain.pages import embed


@dataclass
class Detail:
    """One figure for each scored frame of a clip, and the frame that did worst by it."""

    metric: str
    numbers: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    worst: int = 0
    pictures: dict[str, str] = field(default_factory=dict)  # data URLs, by field of `Compared`
    _frame: Compared | None = None
    _badness: float = -math.inf

    def add(self, figures: Figures, frame: Compared) -> None:
        if math.isnan(value := figures[self.metric]):
            return
        self.numbers.append(frame.number)
        self.values.append(value)
        if (badness := value if self.metric == "niqe" else -value) > self._badness:
            self.worst, self._frame, self._badness = frame.number, frame, badness

    def embedded(self) -> Self:
        """Keep the worst frame as small pictures, and let go of the frame itself."""
        assert self._frame
        _, given, output, truth = self._frame
        self.pictures["input"] = embed(given[..., ::-1])
        for layer, pixels in (("output", output), ("truth", truth)):
            if pixels is not None and pixels is not given:
                self.pictures[layer] = embed(pixels[..., ::-1])
        self._frame = None
        return self


@dataclass(frozen=True)
class Report:
    dataset: str
    scored: str  # the method's name
    protocol: Protocol
    lpips_backbone: str | None
    clips: dict[str, Figures] = field(default_factory=dict)
    details: dict[str, Detail] = field(default_factory=dict)

    @property
    def overall(self) -> Figures:
        """Each clip has the same weight."""
        frames = sum(clip["frames"] for clip in self.clips.values())
        return means(self.clips.values()) | {"frames": frames}

    def as_json(self) -> dict[str, object]:
        return {
            "dataset": self.dataset,
            "scored": self.scored,
            "edge": self.protocol.unscored,
            "when": self.protocol.when,
            "lpips_backbone": self.lpips_backbone,
            **self.overall,
            "clips": [{"name": name, **figures} for name, figures in self.clips.items()],
        }


@dataclass(frozen=True)
class Comparison:
    reports: list[Report]
    baseline: Report | None  # the rainy input, if it was scored beside the methods

    @property
    def with_baseline(self) -> list[Report]:
        return [self.baseline, *self.reports] if self.baseline else self.reports

    def as_json(self) -> dict[str, object]:
        first, *others = self.reports
        if others:
            facts = {"dataset": first.dataset, "methods": [r.as_json() for r in self.reports]}
            return {**facts, "input": self.baseline and self.baseline.as_json()}
        return {**first.as_json(), "input": self.baseline and self.baseline.as_json()}
