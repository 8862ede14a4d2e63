"""Rerun the paper's Tables IV and V and Figure 10. The same command resumes a broken run."""

import argparse
from dataclasses import replace
from pathlib import Path

from flow import end_point_errors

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


def scale(small: bool) -> tuple[Settings, Recipe, Recipe, Recipe]:
    """The data set, and the recipes of SPyNet, the supervised stage and ORL."""
    flow, paper, orl = (Recipe.load(n) for n in ("spynet", "paper", "paper-orl"))
    if not small:
        return Settings("additive", train=1000, test=37), flow, paper, orl
    flow = replace(flow, channels=(8,), steps=1500, batch=8, crop=64, side=96, pool=300, fresh=1)
    # Muon, as Adam at the paper's rate learns next to nothing in so few steps.
    paper = replace(paper, channels=(16, 8), steps=600, batch=4, frames=3, crop=64, side=128)
    paper = replace(paper, optimizer="muon", learning_rate=0.003, schedule="decay", pool=64)
    orl = replace(paper, steps=150, learning_rate=0.001, orl=orl.orl)
    return Settings("additive", frames=5, size=240, train=150, test=12), flow, paper, orl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, help="rain-free videos and photographs")
    parser.add_argument("folder", type=Path, help="for the data sets and the runs")
    parser.add_argument("--real", type=Path, required=True, help="varied real rain")
    parser.add_argument("--nturain-real", type=Path, required=True, help="NTURain's real clips")
    parser.add_argument("--test", type=Path, required=True, help="a paired set made by others")
    parser.add_argument("--small", action="store_true", help="a size for one CPU core")
    parser.add_argument("--workers", type=int, default=0)
    given = parser.parse_args()
    settings, flow_recipe, paper, orl = scale(given.small)
    lara, narrow = given.folder / "lara", given.folder / "narrow"

    def fit(name: str, recipe: Recipe, data: Path, **inputs: Path | None) -> Path:
        resources = Resources(workers=given.workers)
        return train(recipe, Inputs.load(recipe, data, **inputs), given.folder / name, resources)

    def report(name: str, weights: Path | None) -> None:
        scores = (evaluate(test, Protocol(edge=1), weights).overall for test in (lara, given.test))
        cells = (f"{score['psnr_y']:.2f} / {score['ssim_y']:.3f}" for score in scores)
        print("", name, *cells, "", sep=" | ", flush=True)

    flow = fit("spynet", flow_recipe, given.footage)
    print("SPyNet's end-point error:", end_point_errors(flow, given.footage), flush=True)
    synthesise([given.footage], lara, settings)
    synthesise([given.footage], narrow, replace(settings, preset="narrow"))
    print(f"| Model | Own test clips, dB / SSIM | {given.test.name} |")
    report("rainy input", None)
    for name, without in TABLE_V.items():
        start = None if "flow" in without else flow
        report(name, full := fit(name, replace(paper, without=without), lara, flow=start))
    report("Md on narrow rain", fit("Md-narrow", paper, narrow, flow=flow))
    report("Pa, as many further steps", fit("Pa", replace(orl, orl=0), lara, start=full))
    for name, real in (("Pb", lara), ("Pc", given.nturain_real), ("Ours", given.real)):
        report(name, fit(name, orl, lara, start=full, real=real))


if __name__ == "__main__":
    main()
