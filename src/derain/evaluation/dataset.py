"""Score models, other methods' saved outputs and the rainy input on a whole data set."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from derain.api import load
from derain.errors import DerainError, Stopped, needs_extra
from derain.evaluation.cases import Case, Compared, find_cases, frame_name
from derain.evaluation.flashes import FlashMeter, distinct_frames
from derain.evaluation.methods import (
    Method,
    ModelRun,
    RainyInput,
    SavedOutputs,
    folder_name,
    saving,
)
from derain.evaluation.protocol import AGAINST_INPUT, Protocol
from derain.evaluation.report.results import Comparison, Detail, Report
from derain.evaluation.scores import Distance, means, score_frames, summarise, without_ends

Progress = Callable[[int, int], None]  # frames done, and their estimated total
_MIN_SIDE = {"ssim": 11, "lpips": 32, "tlp": 32, "removed": 32, "niqe": 96}


def evaluate(
    root: Path,
    protocol: Protocol,
    model: str | Path | None = None,
    outputs: Path | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    stop: threading.Event | None = None,
) -> Report:
    """Score one method. With neither `model` nor `outputs`, that is the rainy input itself."""
    if model and outputs:
        raise DerainError("give a model or outputs; `compare` takes both")
    models = {str(model): model} if model else {}
    saved = {str(outputs): outputs} if outputs else {}
    comparison = compare(root, protocol, models, saved, device=device, progress=progress, stop=stop)
    return comparison.reports[0]


def compare(
    root: Path,
    protocol: Protocol,
    models: Mapping[str, str | Path],
    outputs: Mapping[str, Path],
    *,
    device: str = "auto",
    save: Path | None = None,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
) -> Comparison:
    """Score saved outputs and then models, which are given by their names in the table.

    Each model's frames go to a folder in `save`. Setting `stop` from another thread raises
    `Stopped`.
    """
    _check_methods(protocol, bool(models), bool(outputs), bool(save))
    cases = find_cases(root, protocol)
    metrics = protocol.choose_metrics(all(case.truth for case in cases), root)
    may_lack = 0 if "removed" in metrics else protocol.unscored  # it looks at unscored frames too
    methods: list[Method] = [
        *(SavedOutputs(name, folder, cases, root, may_lack) for name, folder in outputs.items()),
        *(ModelRun(name, load(model, device), protocol.when) for name, model in models.items()),
    ]
    # The input's own figures go beside the methods', where there is room for them.
    has_room = len(methods) > 1 or protocol.details or bool(protocol.streaks)
    with_baseline = bool(methods) and has_room and not protocol.dry
    if with_baseline or not methods:
        methods.insert(0, RainyInput())
    lpips = _open_lpips(protocol.lpips, device) if metrics & {"lpips", "tlp"} else None
    total = len(methods) * sum(case.length() for case in cases)
    scorer = _Scorer(protocol, metrics, lpips, save, progress, stop, total)
    if save:
        _check_folders(methods)
    backbone = protocol.lpips if lpips else None
    reports = [Report(str(root), method.name, protocol, backbone) for method in methods]
    for case in cases:
        for method, report in zip(methods, reports, strict=True):
            scorer.score(case, method, report)
    return Comparison(reports[1:], reports[0]) if with_baseline else Comparison(reports, None)


@dataclass
class _Scorer:
    protocol: Protocol
    metrics: set[str]
    lpips: Distance | None
    save: Path | None
    progress: Progress | None
    stop: threading.Event | None
    total: int
    done: int = 0
    distinct: dict[str, list[int]] = field(default_factory=dict)  # by case, for all methods

    def score(self, case: Case, method: Method, report: Report) -> None:
        """Add the case's figures to the method's report."""
        metrics, unscored = self.metrics, self.protocol.unscored
        if isinstance(method, RainyInput):
            metrics = metrics.difference(AGAINST_INPUT)
        frames = map(self._count, self._saved(case, method, method.run(case, self._read(case))))
        meter = FlashMeter(self._distinct(case) if "removed" in metrics else [], unscored)
        detail, rows = Detail("psnr_y" if "psnr" in metrics else "niqe"), []
        scored = score_frames(without_ends(map(meter.add, frames), unscored), metrics, self.lpips)
        with closing(scored):
            for figures, frame in scored:
                rows.append(figures)
                detail.add(figures, frame)
        report.clips[case.name] = summarise(rows) | means([{"removed": meter.removed}])
        if self.protocol.details and detail.values:
            report.details[case.name] = detail.embedded()

    def _read(self, case: Case) -> Iterator[Compared]:
        for frame in case.frames():
            self._check_stop()
            for metric in sorted(self.metrics):
                if min(frame.input.shape[:2]) < (side := _MIN_SIDE.get(metric, 0)):
                    name = frame_name(case.source, frame.number)
                    raise DerainError(f"{name}: {metric} needs {side} pixels a side")
            yield frame

    def _distinct(self, case: Case) -> list[int]:
        if case.name not in self.distinct:
            self.distinct[case.name] = distinct_frames(self._read(case))
        return self.distinct[case.name]

    def _saved(self, case: Case, method: Method, frames: Iterator[Compared]) -> Iterator[Compared]:
        if self.save and isinstance(method, ModelRun):
            return saving(frames, "output", case, self.save / folder_name(method))
        if self.save and isinstance(method, RainyInput) and case.streaks:  # as a paired data set
            frames = saving(frames, "truth", case, self.save / "clean")
            return saving(frames, "output", case, self.save / "rainy")
        return frames

    def _count(self, frame: Compared) -> Compared:
        self._check_stop()
        self.done += 1
        if self.progress:
            self.progress(self.done, max(self.total, self.done))
        return frame

    def _check_stop(self) -> None:
        if self.stop and self.stop.is_set():
            raise Stopped("stopped before the end")


def _check_methods(protocol: Protocol, models: bool, outputs: bool, save: bool) -> None:
    if protocol.dry and not (models or outputs):
        raise DerainError("--dry needs a --model or --outputs to score")
    if protocol.streaks and outputs:
        raise DerainError(
            "saved outputs have not seen these streaks; write the rainy clips with --save DIR, "
            "run the method on DIR/rainy, and score DIR with --metrics colour"
        )
    if save and not (models or protocol.streaks):
        raise DerainError("--save needs a --model or --streaks, whose frames it writes")


def _check_folders(methods: Sequence[Method]) -> None:
    folders = [folder_name(method) for method in methods if isinstance(method, ModelRun)]
    for folder, count in Counter(map(str.casefold, [*folders, "rainy", "clean"])).items():
        if count > 1:
            raise DerainError(f"the folder {folder!r} is taken; name models as --model NAME=FILE")


def _open_lpips(backbone: str, device: str) -> Distance:
    with needs_extra("perceptual"):
        from derain.evaluation.perceptual import Lpips
    return Lpips(backbone, device)
