"""Pictures of data sets: a contact sheet (the paper's Figure 3) and a t-SNE plot (Figure 4)."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from derain.data.clips import write_picture
from derain.data.layouts import Pair, find_pairs
from derain.errors import DerainError, needs_extra
from derain.files import staged
from derain.rain.rng import Rng

_CELL, _SHEET_CLIPS = (256, 160), 8
_PATCH, _PATCHES, _CLIPS = 64, 400, 50


def check_comparable(roots: Sequence[Path]) -> None:
    """Raise now what drawing these data sets would raise after a long render."""
    with needs_extra("train"):
        import matplotlib  # noqa: F401
        import sklearn  # noqa: F401
    for root in roots:
        if not root.exists():
            raise DerainError(f"{root}: no such file or folder")
        for count in (_SHEET_CLIPS, _CLIPS):
            deque(_samples(root, count), maxlen=0)


def draw_sheet(roots: Sequence[Path], path: Path) -> None:
    """For each data set, eight clips: a rainy frame above its streaks."""
    rows = []
    for root in roots:
        samples = _samples(root, _SHEET_CLIPS)
        cells = [np.vstack([_cell(rainy), _cell(streaks)]) for rainy, streaks in samples]
        rows.append(np.hstack(cells + [np.zeros_like(cells[0])] * (_SHEET_CLIPS - len(cells))))
    with staged(path) as scratch:
        write_picture(scratch, np.vstack(rows))


def draw_tsne(roots: Sequence[Path], path: Path) -> None:
    with needs_extra("train"):
        from matplotlib.figure import Figure
        from sklearn.manifold import TSNE

    groups = [streak_features(root) for root in roots]
    points = TSNE(random_state=0).fit_transform(np.concatenate(groups))
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots(subplot_kw={"xticks": [], "yticks": [], "title": "Rain streaks, t-SNE"})
    ends = np.cumsum([len(group) for group in groups])
    marks = [axes.scatter(part[:, 0], part[:, 1], s=8) for part in np.split(points, ends[:-1])]
    for label in axes.legend(marks, [root.resolve().name for root in roots]).get_texts():
        label.set_parse_math(False)
    with staged(path) as scratch:
        figure.savefig(scratch, dpi=130)


def streak_features(root: Path) -> np.ndarray:
    """Coarse log spectra of patches: they show direction, size and strength, but not position."""
    layers = [cv2.cvtColor(streaks, cv2.COLOR_RGB2GRAY) for _, streaks in _samples(root, _CLIPS)]
    rng, window, features = Rng(0), cv2.createHanningWindow((_PATCH, _PATCH), cv2.CV_32F), []
    for layer in rng.choices(layers, k=_PATCHES):
        top, left = (rng.randint(0, max(side - _PATCH, 0)) for side in layer.shape)
        patch = cv2.resize(layer[top : top + _PATCH, left : left + _PATCH], window.shape)
        power = np.abs(np.fft.fftshift(np.fft.fft2(patch * window))) ** 2
        features.append(np.log1p(power.reshape(16, 4, 16, 4).mean((1, 3)) / _PATCH**2).ravel())
    return np.stack(features)


def _samples(root: Path, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The first rainy frame and its streaks, from clips spread over the data set."""
    pairs: list[Pair] = [pair for pair in find_pairs(root) if pair.clean]
    if not pairs:
        raise DerainError(f"{root}: not a paired data set")
    for pair in pairs[:: max(len(pairs) // count, 1)][:count]:
        assert pair.clean
        rainy, clean = next(pair.rainy.frames()), next(pair.clean.frames())
        if rainy.shape != clean.shape:
            raise DerainError(f"{pair.clean.path}: differs in size from {pair.rainy.path}")
        yield rainy, cv2.subtract(rainy, clean)


def _cell(picture: np.ndarray) -> np.ndarray:
    scale = min(side / wanted for side, wanted in zip(picture.shape, _CELL[::-1], strict=False))
    piece = picture[: max(int(_CELL[1] * scale), 1), : max(int(_CELL[0] * scale), 1)]
    return cv2.resize(piece, _CELL, interpolation=cv2.INTER_AREA)
