"""Rebuild the bundled example and the README's picture: `python tools/make_example.py`.

The scene is SpaceX's public-domain photograph of the DSCOVR launch, as scikit-image ships it.
"""

import tempfile
from pathlib import Path

import cv2
import torch
from PIL import Image
from skimage.data import rocket

import derain
from derain.cli.example import CLIP
from derain.rain.lighting import add_rain
from derain.rain.optics import view
from derain.rain.weather import Depth, Light, Weather

FRAMES, SIZE = 48, (320, 512)
PICTURE = Path(__file__).parents[1] / "docs" / "before-after.webp"
SHOWER = Weather(
    seed=1,
    depths=(Depth(0.02, 60, 1.1, 0.45, 0.2), Depth(0.08, 28, 0.6, 0.4, 0.2)),
    light=Light(cover=1, brightness=0.9, patchiness=0.2),
    wind=0.01,
)


def main() -> None:
    photograph = torch.from_numpy(rocket()).permute(2, 0, 1)[None] / 255
    pan = torch.linspace(-1, 1, FRAMES)[:, None] * torch.tensor([40, 8])
    rainy = add_rain(view(photograph, SIZE, pan, mode="bicubic").clamp(0, 1), SHOWER)
    with tempfile.TemporaryDirectory() as scratch:
        for i, frame in enumerate((rainy * 255).round().byte().flip(1).permute(0, 2, 3, 1)):
            cv2.imwrite(f"{scratch}/{i}.png", frame.numpy())
        derain.run(scratch, CLIP, strength=0, fps=24, crf=22, preset="slow", overwrite=True)
        folder = derain.run(CLIP, f"{scratch}/pairs", view="side-by-side", end=1).output
        first, *rest = (Image.open(path) for path in sorted(Path(folder).iterdir()))
        first.save(PICTURE, append_images=rest, duration=83, quality=70)


if __name__ == "__main__":
    main()
