"""Make training examples: a scene, rain, a camera's losses, and alignment as at inference."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from derain.alignment.flow import Guide, estimate
from derain.alignment.stack import RADIUS, aligned_stack
from derain.rain.camera import record
from derain.rain.dice import Dice
from derain.rain.lighting import add_rain
from derain.rain.scene import sample_scene
from derain.rain.weather import sample_weather

WINDOWS = 3  # examples from each rendered clip; they share its frames and flows
FRAMES = WINDOWS + 2 * RADIUS
# The neighbours before and after a frame near the start or end of a shot.
_SHOT_ENDS = ((0, 2), (2, 0), (1, 2), (2, 1), (1, 1), (0, 1), (1, 0))


def make_examples(footage: Sequence[Tensor], side: int, dry: float, dice: Dice) -> Tensor:
    """(WINDOWS, 6, side, side) in float16: an aligned stack of rainy luma, then the truth."""
    scene = sample_scene(footage, FRAMES, (side, side), dice)
    rainy = add_rain(scene, sample_weather(dice, dry))
    lumas, truths = record(rainy, scene, dice)
    flows = [estimate(*pair) for pair in pairwise(map(Guide.of, lumas))]
    examples = []
    for centre, truth in enumerate(truths[RADIUS:-RADIUS], RADIUS):
        before, after = dice.choice(_SHOT_ENDS) if dice.chance(0.1) else (RADIUS, RADIUS)
        start, end = centre - before, centre + after
        stack = aligned_stack(lumas[start : end + 1], flows[start:end], before)
        if dice.chance(0.02):  # a repeated frame that was not recognised as one
            stack[1] = stack[0]
        examples.append(np.concatenate([stack, truth[None]]))
    return torch.from_numpy(np.stack(examples)).half()
