"""Things that flash or fly, and must survive. Each is a mask (T, 1, H, W) that changes over time.

Like a streak, each may be bright in one frame alone. Only its shape and its path tell it apart.
"""

import math
import string

import cv2
import numpy as np
import torch
from torch import Tensor

from derain.rain.optics import blur
from derain.rain.rng import Rng

Size = tuple[int, int]
_FRACTION = 4  # bits of a coordinate that OpenCV takes as its fraction
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX)


def lightning(frames: int, size: Size, rng: Rng) -> Tensor:
    """Crooked bolts that fork, and stand for a frame or two."""
    masks = _blank(frames, size)
    for frame in range(rng.randrange(3), frames, rng.randint(3, 4)):
        heading = rng.gauss(0, 0.25) if rng.chance(0.75) else rng.uniform(-1.5, 1.5)
        stride, crook = rng.log_uniform(5, 22), rng.uniform(0.35, 0.85)
        start = np.array([rng.uniform(0.15, 0.85) * size[1], rng.uniform(-0.3, 0.1) * size[0]])
        bolts = [(start, heading, rng.choice((1, 2, 2, 3, 3, 4)))]
        for start, heading, thickness in bolts:
            turns = heading + crook * _normal(rng, round(1.3 * size[0] / stride)).clip(-1.7, 1.7)
            steps = stride * np.stack([np.sin(turns), np.cos(turns)], 1)
            path = start + steps.cumsum(0)
            for mask in masks[frame : frame + (1 if rng.chance(0.8) else 2)]:
                _polyline(mask, path, thickness)
            if len(bolts) < 4 and rng.chance(0.65):
                fork = path[rng.randrange(len(path) // 2 + 1)]
                bolts.append((fork, heading + rng.gauss(0, 0.4), rng.randint(1, min(thickness, 2))))
    bolt = _finish(masks, rng)
    return (bolt + blur(bolt, 4) * rng.sometimes(0.4, 0.3, 2)).clamp(0, 1)


def signs(frames: int, size: Size, rng: Rng) -> Tensor:
    """Lit letters, digits and shapes, which blink or beat against the shutter."""
    masks = _blank(frames, size)
    for _ in range(rng.randint(1, 3)):
        sign, (x, y) = np.zeros(size, np.uint8), _somewhere(size, rng).astype(int).tolist()
        radius, thickness = rng.randint(4, 30), rng.choice((1, 2, 3, -1))
        if rng.chance(0.7):
            words = "".join(rng.choices(string.ascii_uppercase + string.digits + "  1I", k=9))
            _write(sign, words, (x - 60, y), rng.choice(_FONTS), rng.log_uniform(0.4, 1.5), rng)
        elif rng.chance(0.5):
            cv2.circle(sign, (x, y), radius, (255,), thickness, cv2.LINE_AA)
        else:
            cv2.rectangle(sign, (x, y), (x + rng.randint(8, 70), y + radius), (255,), thickness)
        if rng.chance(0.2):  # a matrix of single LEDs
            sign[::3], sign[:, ::3] = 0, 0
        period = rng.randint(2, 5)
        lit = masks[rng.randrange(period) :: period]
        np.maximum(lit, sign, out=lit)
    return _finish(masks, rng)


def titles(frames: int, size: Size, rng: Rng) -> Tensor:
    """Lines of thin text that roll or crawl over the picture."""
    speed, scale = rng.log_uniform(2, 24), rng.log_uniform(0.4, 1.1)
    margin, font = math.ceil(speed * frames), rng.choice(_FONTS)
    page = np.zeros((size[0] + margin, size[1] + margin), np.uint8)
    left, style = rng.randint(-40, size[1] // 2), rng.getrandbits(32)
    for y in range(rng.randint(5, 40), len(page), round(scale * rng.uniform(40, 90))):
        words = "".join(rng.choices(string.ascii_letters + "     illt1", k=rng.randint(6, 26)))
        _write(page, words, (left, y), font, scale, Rng(style))
    masks, (run, rise) = _blank(frames, size), rng.choice(((0, 1), (0, 1), (1, 0)))
    speed = round(speed) if rng.chance(0.5) else speed
    for i, mask in enumerate(masks[:: rng.choice((1, -1))]):
        shift = np.array([[1, 0, -speed * i * run], [0, 1, -speed * i * rise]], float)
        mask[...] = cv2.warpAffine(page, shift, size[::-1])
    return _finish(masks, rng)


def sparks(frames: int, size: Size, rng: Rng) -> Tensor:
    """Fireworks and grinding: trails that spread from one point, and bend as they fall."""
    masks, count = _blank(frames, size), rng.randint(15, 120)
    headings = rng.uniform(0, math.tau) + rng.uniform(1.5, math.tau) * _uniform(rng, count)
    speeds = rng.log_uniform(1.5, 14) * (0.3 + _uniform(rng, count))
    velocities = speeds[:, None] * np.stack([np.cos(headings), np.sin(headings)], 1)
    origin, gravity = _somewhere(size, rng), np.array([0, rng.uniform(0, 0.15)])
    age, tail, thickness = rng.uniform(1, 10), rng.log_uniform(0.3, 5), rng.choice((1, 1, 2))
    twinkle = rng.sometimes(0.5, 0.1, 0.5)
    for i, mask in enumerate(masks):
        times = np.linspace(max(age + i - tail, 0), age + i, 4)[:, None]
        for velocity in velocities:
            if not rng.chance(twinkle):
                _polyline(mask, origin + velocity * times + gravity * times**2, thickness)
    return _finish(masks, rng)


def flyers(frames: int, size: Size, rng: Rng) -> Tensor:
    """Insects and birds, each on a wavering path of its own, with wings that beat."""
    masks, span = _blank(frames, size), rng.log_uniform(2, 14)
    for _ in range(rng.randint(1, 7)):
        velocity = _normal(rng, 2) * rng.log_uniform(2, 16) * [1, 0.5]
        steps = velocity + _normal(rng, frames, 2).cumsum(0) * rng.log_uniform(0.3, 3)
        path, beat = steps.cumsum(0), rng.uniform(0.6, 2.5)
        path += _somewhere(size, rng) - path[frames // 2]
        for i, (mask, body, step) in enumerate(zip(masks, path, steps, strict=True)):
            wing = span * np.array([1, 0.8 * math.sin(beat * i)])
            _polyline(mask, np.stack([body + wing * [-1, 1], body, body + wing]), 1 + int(span / 6))
            _polyline(mask, np.stack([body, body + 0.3 * step]), 2 + int(span / 4))
    return _finish(masks, rng)


def confetti(frames: int, size: Size, rng: Rng) -> Tensor:
    """Flakes with corners, which tumble as they drift."""
    masks, side, fall = _blank(frames, size), rng.log_uniform(2.5, 7), rng.log_uniform(0.5, 7)
    corners = side * np.array([[-1, -0.6], [1, -0.6], [1, 0.6], [-1, 0.6]])
    for _ in range(rng.randint(5, 40)):
        place, velocity = _uniform(rng, 2) * size[::-1], fall * (0.6 * _normal(rng, 2) + [0, 1])
        phases, spins = _uniform(rng, 2) * math.tau, _normal(rng, 2) * 0.5
        for i, mask in enumerate(masks):
            turn, tilt = phases + spins * i
            cos, sin = math.cos(turn), math.sin(turn)
            flake = (corners * [1, math.cos(tilt)]) @ np.array([[cos, sin], [-sin, cos]])
            points = _fixed(place + velocity * (i - frames / 2) + flake)
            cv2.fillConvexPoly(mask, points, (255,), cv2.LINE_AA, _FRACTION)
    return _finish(masks, rng)


def stars(frames: int, size: Size, rng: Rng) -> Tensor:
    """Points of light that twinkle in place, or drift together as in a time lapse."""
    masks, count = _blank(frames, size), rng.randint(10, 200)
    places, lights = _uniform(rng, count, 2) * size[::-1], 0.2 ** _uniform(rng, count)
    velocity, twinkle = _normal(rng, 2) * rng.sometimes(0.6, 0.3, 4), rng.uniform(0, 0.9)
    for i, mask in enumerate(masks):
        x, y = (places + velocity * i).astype(int).T
        mask[y % size[0], x % size[1]] = 255 * lights * (1 - twinkle * _uniform(rng, count))
    sigma = rng.log_uniform(0.5, 1.3)
    return (blur(torch.from_numpy(masks)[:, None] / 255, sigma) * 8 * sigma**2).clamp(0, 1)


def plots(frames: int, size: Size, rng: Rng) -> Tensor:
    """Line animation: curves and wire frames that grow, travel, or are drawn anew in each frame."""
    masks, thickness = _blank(frames, size), rng.choice((1, 1, 2, 3))
    along = np.linspace(0, 1, rng.choice((8, 40, 160, 160)))[:, None, None]
    for _ in range(rng.randint(1, 3)):
        waves, phases = _uniform(rng, 3, 2) * rng.log_uniform(5, 30), _uniform(rng, 3, 2) * math.tau
        rates, centre = _normal(rng, 3, 2) * rng.log_uniform(0.03, 1), _somewhere(size, rng)
        height, is_graph, grows = rng.log_uniform(8, 40), rng.chance(0.6), rng.chance(0.3)
        for i, mask in enumerate(masks):
            curve = centre + height * np.sin(along * waves + phases + rates * i).sum(1)
            if is_graph:
                curve[:, 0] = along[:, 0, 0] * size[1]
            drawn = len(curve) * (i + 2) // (frames + 1) if grows else len(curve)
            _polyline(mask, curve[: max(drawn, 2)], thickness)
    return _finish(masks, rng)


def _blank(frames: int, size: Size) -> np.ndarray:
    return np.zeros((frames, *size), np.uint8)


def _finish(masks: np.ndarray, rng: Rng) -> Tensor:
    mask = torch.from_numpy(masks)[:, None] / 255
    return blur(mask, rng.log_uniform(0.4, 1.2)) if rng.chance(0.4) else mask


def _normal(rng: Rng, *shape: int) -> np.ndarray:
    return rng.randn(*shape).double().numpy()


def _uniform(rng: Rng, *shape: int) -> np.ndarray:
    return rng.rand(*shape).double().numpy()


def _somewhere(size: Size, rng: Rng) -> np.ndarray:
    return (0.15 + 0.7 * _uniform(rng, 2)) * size[::-1]


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.rint(points * 2**_FRACTION).astype(np.int32)


def _polyline(mask: np.ndarray, points: np.ndarray, thickness: int) -> None:
    cv2.polylines(mask, [_fixed(points)], False, (255,), thickness, cv2.LINE_AA, _FRACTION)


def _write(
    mask: np.ndarray, text: str, corner: tuple[int, int], font: int, scale: float, rng: Rng
) -> None:
    cv2.putText(mask, text, corner, font, scale, (255,), rng.choice((1, 1, 2, 3)), cv2.LINE_AA)
