"""Rerun the paper's Tables IV and V and Figure 10. The same command resumes a broken run."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from derain.evaluation.dataset import Protocol, evaluate
from derain.synth.plan import Settings
from derain.synth.write import synthesise
from derain.training.loop import Resources, train
from derain.training.recipe import Recipe
from derain.training.supply.inputs import Inputs

TABLE_V = {
    "Ma": ("flow", "dilation", "shift"),
    "Mb": ("dilation", "shift"),
    "Mc": ("shift",),
    "Md": (),
}
SMALL = ["channels=[16,16]", "steps=1600", "learning_rate=0.007"]


def recipes(small: bool) -> tuple[Recipe, Recipe]:
    """Those of the supervised stage and of ORL."""
    if not small:
        return Recipe.load("paper"), Recipe.load("paper-orl")
    paper = Recipe.load("paper-bundled", SMALL)
    return paper, replace(paper, steps=150, learning_rate=0.001, loss="l1", orl=1.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="rain-free videos and photographs")
    parser.add_argument("folder", type=Path, help="for the runs")
    parser.add_argument("--flow", type=Path, required=True, help="SPyNet's weights")
    parser.add_argument("--real", type=Path, required=True, help="varied real rain")
    parser.add_argument("--narrow-real", type=Path, required=True, help="a few similar real clips")
    parser.add_argument("--test", type=Path, required=True, help="NTURain's paired clips")
    parser.add_argument("--small", action="store_true", help="a size for one CPU core")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--workers", type=int, default=0)
    given = parser.parse_args()
    paper, orl = recipes(given.small)
    protocol = Protocol(when="always")
    if given.small:
        protocol = replace(protocol, skip=76, frames=12)
    synthetic = given.folder / "synthetic"
    synthesise(
        [given.footage], synthetic, Settings("additive", frames=5, size=240, train=12, test=0)
    )

    def row(name: str, recipe: Recipe, start: str | None = None, real: Path | None = None) -> None:
        """`start` names the row whose weights, of the same seed, it goes on from."""
        scores = []
        for seed in given.seeds:
            first = given.folder / f"{start}-{seed}" / "weights.safetensors" if start else None
            flow = None if start or "flow" in recipe.without else given.flow
            inputs = Inputs.load(recipe, given.footage, real, first, flow)
            folder, resources = given.folder / f"{name}-{seed}", Resources(workers=given.workers)
            weights = train(replace(recipe, seed=seed), inputs, folder, resources)
            scores.append(evaluate(given.test, protocol, weights).overall)
        decibels = ", ".join(f"{score['psnr_y']:.2f}" for score in scores)
        ssim = np.mean([score["ssim_y"] for score in scores])
        print(f"| {name} | {decibels} | {ssim:.3f} |", flush=True)

    rainy = evaluate(given.test, protocol).overall
    print("| Model | dB, by seed | SSIM |")
    print(f"| Rainy input | {rainy['psnr_y']:.2f} | {rainy['ssim_y']:.3f} |", flush=True)
    for name, without in TABLE_V.items():
        row(name, replace(paper, without=without))
    row("Pa", replace(orl, orl=0), "Md")
    for name, real in (("Pb", synthetic), ("Pc", given.narrow_real), ("Ours", given.real)):
        row(name, orl, "Md", real)
    row("Md-narrow", replace(paper, rain="narrow"))


if __name__ == "__main__":
    main()
