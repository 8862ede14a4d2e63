"""Does deraining help a vision system? False motion in real rain, and detections under rain.

python benchmarks/vision.py --static RAINY_CLIP... --streets DRY_CLIP...
The detector, facebook/detr-resnet-50, is downloaded, and needs `pip install transformers timm`.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

import derain
from derain.data.clips import as_clip, limit_size
from derain.rain.lighting import add_rain
from derain.rain.rng import Rng
from derain.rain.showers import sample_weather

DETECTOR = "facebook/detr-resnet-50"
SETTLE = 10  # frames from which the background is first learned


def false_motion(clip: list[np.ndarray]) -> np.ndarray:
    """Per cent of pixels that MOG2 calls foreground, and blobs of 20 pixels or more a frame."""
    background = cv2.createBackgroundSubtractorMOG2(detectShadows=False)
    masks = [background.apply(frame) for frame in clip][SETTLE:]
    areas = [cv2.connectedComponentsWithStats(mask)[2][1:, cv2.CC_STAT_AREA] for mask in masks]
    return np.array([np.mean(masks) / 2.55, np.mean([(area >= 20).sum() for area in areas])])


def make_detector():
    from transformers import AutoModelForObjectDetection

    network = AutoModelForObjectDetection.from_pretrained(DETECTOR).eval()

    @torch.inference_mode()
    def detect(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Labels and corners of what it is 70% sure of, at the picture's own size."""
        scaled = (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        found = network(pixel_values=torch.tensor(scaled).float().permute(2, 0, 1)[None])
        sureness, labels = found.logits[0].softmax(1)[:, :-1].max(1)
        centres, sizes = found.pred_boxes[0, sureness > 0.7].split(2, 1)
        corners = torch.stack([centres - sizes / 2, centres + sizes / 2], 1)
        return labels[sureness > 0.7].numpy(), corners.numpy()

    return detect


def compare(truth: tuple[np.ndarray, np.ndarray], found: tuple[np.ndarray, np.ndarray]):
    """Counts of the truth's boxes that are found again (IoU 0.5, same label), and of new ones."""
    ours, theirs = truth[1][:, None], found[1][None]
    sides = np.minimum(ours[:, :, 1], theirs[:, :, 1]) - np.maximum(ours[:, :, 0], theirs[:, :, 0])
    shared = sides.clip(0).prod(2)
    both = sum((boxes[:, :, 1] - boxes[:, :, 0]).prod(2) for boxes in (ours, theirs))
    same = (shared > 0.5 * (both - shared)) & (truth[0][:, None] == found[0])
    return np.array([same.any(1).sum(), (~same.any(0)).sum()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--static", type=Path, nargs="*", default=[], help="real rain, still scenes"
    )
    parser.add_argument("--streets", type=Path, nargs="*", default=[], help="dry street scenes")
    given = parser.parse_args()
    methods = {"rainy": iter} | {name: derain.load(name).stream for name in ("fast", "best")}
    for path in given.static:
        clip = [limit_size(frame, 320) for frame in as_clip(path).frames(0, 30)]
        scores = {name: false_motion(list(run(clip))).round(2) for name, run in methods.items()}
        print(path.name, "per cent of pixels, blobs a frame:", scores, flush=True)
    if not given.streets:
        return
    detect, total, counts = make_detector(), 0, dict.fromkeys(methods, 0)
    for number, path in enumerate(given.streets):
        dry = np.stack([limit_size(frame, 360) for frame in as_clip(path).frames(0, 5)])
        truth = detect(dry[2])
        for shower in range(2):
            weather = sample_weather(Rng(f"{number} {shower}"), kind="additive")
            rainy = add_rain(torch.tensor(dry).permute(0, 3, 1, 2) / 255, weather)
            frames = list((rainy * 255).round().byte().permute(0, 2, 3, 1).numpy())
            total += len(truth[0])
            for name, run in methods.items():
                counts[name] += compare(truth, detect(list(run(frames))[2]))
    print(f"of {total} detections in the dry frames, found again and invented:", counts)


if __name__ == "__main__":
    main()
