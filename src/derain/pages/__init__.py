"""Self-contained HTML pages. Templates escape all text, and the pages may load nothing."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from derain.files import staged

MAX_WIDTH = 1280  # of a picture on a page


def render_page(template: str, **facts: Any) -> str:
    pages = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined
    )
    return pages.get_template(template).render(polyline=_polyline, **facts)


def write_page(path: Path, template: str, **facts: Any) -> None:
    text = render_page(template, **facts)
    with staged(path) as scratch:
        scratch.write_text(text, "utf-8", "replace")  # a file's name need not be valid Unicode


def embed(bgr: np.ndarray) -> str:
    """An 8-bit picture as a data URL, made smaller if it is large."""
    scale = min(1, MAX_WIDTH / max(bgr.shape[:2]))
    small = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return as_data_url(small)


def as_data_url(bgr: np.ndarray) -> str:
    """An 8-bit picture at its full size."""
    data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return "data:image/jpeg;base64," + base64.b64encode(data.data).decode()


def _polyline(xs: Sequence[float], ys: Sequence[float], low: float, high: float) -> str:
    """The points of a plot in a box of 100 by 100."""
    width, height = (xs[-1] - xs[0]) or 1, (high - low) or 1
    points = (((x - xs[0]) / width, (high - y) / height) for x, y in zip(xs, ys, strict=True))
    return " ".join(f"{100 * x:.2f},{100 * y:.2f}" for x, y in points)
