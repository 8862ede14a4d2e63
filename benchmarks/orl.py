"""Compare the forms of ORL at equal steps, on real streaks with a truth.

Each form tunes a `fast` network on real rain from its 17th frame on. The streaks of the first 12
frames, and those of other cameras, are then laid over dry clips and scored. The same command
resumes a broken run.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

import derain
from derain.adaptation.adapt import real_examples
from derain.adaptation.check import derained
from derain.adaptation.source import AdaptationSource
from derain.alignment.stack import MULTIPLE
from derain.data.layouts import find_unlabelled
from derain.evaluation.dataset import Protocol, evaluate
from derain.training.loop import Resources, train
from derain.training.recipe import Recipe
from derain.training.supply.footage import load_clip, load_footage
from derain.training.supply.inputs import Inputs
from derain.training.supply.sources import Rendered
from derain.weights.file import BUNDLED, Weights

SCORED, FIRST_SEEN = 12, 16  # frames
RECIPE = Recipe(batch=12, side=128, learning_rate=4e-4, weight_decay=0, pool=120, fresh=0.7)
FIRST = Recipe(steps=5000, learning_rate=0.003, side=128, rain="sharp", calibration=24)
PUBLISHED = replace(RECIPE, orl=1.0, loss="l1")
FORMS = {
    "Supervised only": RECIPE,
    "Supervised only, L1": replace(RECIPE, loss="l1"),
    "ORL without ReDe": replace(PUBLISHED, rede=False),
    "ORL as published": PUBLISHED,
    "ORL as in adapt": RECIPE,
}


def draw(runs: dict[str, Path], shot: np.ndarray, path: Path) -> None:
    """For each form, its training loss, its label for one real frame, and what that leaves out."""
    figure, middle = Figure(figsize=(4 * len(runs), 8), layout="constrained"), len(shot) // 2
    for (loss, label, rain), (name, weights) in zip(
        figure.subplots(3, len(runs)).T, runs.items(), strict=True
    ):
        rows = csv.reader(weights.with_name("curves.csv").read_text("utf-8").splitlines())
        loss.plot(*np.array([row[1:] for row in rows if row[0] == "training"], float).T)
        loss.set(title=name, xlabel="step", ylabel="loss")
        output = derained(derain.load(weights), shot)[middle]
        label.imshow(output, "gray", vmin=0, vmax=1)
        rain.imshow(shot[middle] - output, "gray", vmin=-0.03, vmax=0.1)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="rain-free videos and photographs to train on")
    parser.add_argument("folder", type=Path, help="for the runs and a picture of them")
    parser.add_argument("--real", type=Path, required=True, help="real rain to learn from")
    parser.add_argument("--same", type=Path, nargs="+", required=True, help="its still clips")
    parser.add_argument("--other", type=Path, nargs="+", required=True, help="other still clips")
    parser.add_argument("--dry", type=Path, required=True, help="dry clips to lay streaks over")
    parser.add_argument("--bundled", action="store_true", help="start from the bundled weights")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()

    rendered = Rendered(load_footage(given.footage, 1), "varied" if given.bundled else "sharp", 0.1)
    first = BUNDLED["fast"]
    if not given.bundled:  # as in the paper, the start knows only one kind of rendered rain
        first = train(FIRST, Inputs(rendered), given.folder / "start", Resources(quiet=True))
    start = Weights.load(first)
    real = [load_clip(clip, 1)[FIRST_SEEN:] for clip in find_unlabelled(given.real)]
    shots = [as_shot(clip) for clip in real]
    adapting = AdaptationSource(*real_examples(derain.load(first), shots), rendered)

    def scores(weights: Path) -> list[float]:
        tests = (
            Protocol(streaks=streaks, frames=SCORED, when="always")
            for streaks in (given.same, given.other)
        )
        return [evaluate(given.dry, test, weights).overall["psnr_y"] for test in tests]

    print("| Form | The same cameras, dB by seed | Other cameras |")
    print("", "The start", *(f"{score:.2f}" for score in scores(first)), "", sep=" | ", flush=True)
    runs = {}
    for number, (name, form) in enumerate(FORMS.items()):
        source = adapting if "adapt" in name else rendered
        inputs, by_seed = Inputs(source, real if form.orl else (), start), []
        for seed in range(given.seeds):
            recipe = replace(form, seed=seed, steps=given.steps, calibration=24)
            folder = given.folder / f"form-{number}-seed-{seed}"
            runs[name] = train(recipe, inputs, folder, Resources(quiet=True))
            by_seed.append(scores(runs[name]))
        cells = (", ".join(f"{score:.2f}" for score in test) for test in zip(*by_seed, strict=True))
        print("", name, *cells, "", sep=" | ", flush=True)
    draw(runs, shots[-1][:5], given.folder / "forms.png")


def as_shot(clip: torch.Tensor) -> np.ndarray:
    """Luma in 0..1, cut to a size that needs no padding."""
    height, width = (side - side % MULTIPLE for side in clip.shape[2:])
    return np.ascontiguousarray(clip[:, 0, :height, :width] / 255)


if __name__ == "__main__":
    main()
