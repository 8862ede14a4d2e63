"""What is scored, and by which metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from derain.engine.settings import Settings, When
from derain.errors import DerainError

PAPERS_METRICS = ("psnr", "ssim", "niqe", "lpips", "tlp")  # what "all" stands for
AGAINST_INPUT = ("colour", "removed", "untouched")  # these say nothing of the input itself
METRICS = (*PAPERS_METRICS, *AGAINST_INPUT)
BACKBONES = ("alex", "vgg")
_WITHOUT_TRUTH = {"niqe", "removed", "untouched"}


@dataclass(frozen=True)
class Protocol:
    """The options of `derain eval` that decide its figures."""

    metrics: Sequence[str] = ()  # beside those that suit the footage
    split: str | None = None
    edge: int | None = None  # frames left out at each end; by default 2, or none if `dry`
    lpips: str = "alex"
    details: bool = False  # keep each clip's curve and worst frame, for a page
    when: When = "auto"
    dry: bool = False  # the footage has no rain, and is its own truth
    streaks: Sequence[Path] = ()  # fixed cameras' rain, to lay over footage that has none
    frames: int | None = None  # the most that are taken from a clip
    skip: int = 0
    crop: tuple[int, int] | None = None  # the greatest width and height, around the centre

    def __post_init__(self) -> None:
        Settings(when=self.when)
        if unknown := set(self.metrics) - {*METRICS, "all"}:
            raise DerainError(f"unknown metric {min(unknown)!r}; choose from {', '.join(METRICS)}")
        if self.lpips not in BACKBONES:
            raise DerainError(f"the LPIPS backbone must be one of {', '.join(BACKBONES)}")
        if self.dry and self.streaks:
            raise DerainError("give --dry or --streaks, not both")

    @property
    def unscored(self) -> int:
        """The frames that are left out at each end of a clip."""
        if self.edge is None:
            return 0 if self.dry else 2
        return self.edge

    def choose_metrics(self, has_truth: bool, root: Path) -> set[str]:
        extra = set(self.metrics) - {"all"}
        if not has_truth:
            if needy := extra - _WITHOUT_TRUTH:
                raise DerainError(f"{root}: has no clean frames, which {min(needy)} needs")
            return set(_WITHOUT_TRUTH)
        chosen = {"psnr", "ssim", *extra}
        if "all" in self.metrics:
            chosen.update(PAPERS_METRICS)
        if self.streaks:
            chosen.add("colour")
        if self.dry:
            chosen.add("untouched")
        return chosen
