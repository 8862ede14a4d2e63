"""SPyNet's end-point error on known motion: `python benchmarks/flow.py WEIGHTS FOOTAGE`."""

import argparse
from pathlib import Path

import torch

from derain.nn.asfnet.paper import Paper
from derain.nn.asfnet.spynet import normalise
from derain.nn.assembly import from_weights
from derain.rain.rng import Rng
from derain.training.supply.examples import make_flow_example
from derain.training.supply.footage import load_footage
from derain.training.supply.sources import Rendered
from derain.weights.file import Weights


@torch.no_grad()
def end_point_errors(weights: str, footage: Path, pairs: int = 600) -> dict[str, float]:
    """Mean pixels on 128x128 pairs, dry and under rain, beside the error of assuming no motion."""
    network = from_weights(Weights.load(weights))
    network = network.flow if isinstance(network, Paper) else network
    clips, errors = load_footage(footage, 3), {}
    for name, dry in (("dry", 1.0), ("rainy", 0.0)):
        source = Rendered(clips, "additive", dry)
        batch = torch.cat(
            [make_flow_example(source, 128, Rng(f"{i}")).pictures for i in range(pairs)]
        )
        frames, truth = batch.float().split([6, 2], 1)
        flow = torch.cat(
            [
                network.flow(normalise(some[:, :3]), normalise(some[:, 3:]))
                for some in frames.split(10)
            ]
        )
        errors[name] = float((flow - truth).norm(dim=1).mean())
    return errors | {"no motion": float(truth.norm(dim=1).mean())}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", help="of SPyNet, or of a paper network")
    parser.add_argument("footage", type=Path)
    print(end_point_errors(**vars(parser.parse_args())))
