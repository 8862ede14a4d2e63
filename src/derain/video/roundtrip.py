"""Pass frames through a real encoder and back, so that training sees its losses."""

from fractions import Fraction
from typing import cast

import av
import numpy as np


def roundtrip(clip: np.ndarray, encoder: str, quantiser: int) -> np.ndarray:
    """`clip` is uint8 (T, H, W, 1 or 3) with even sides. The result has the same form."""
    layout = "gray" if clip.shape[3] == 1 else "rgb24"
    settings = {"qp": str(quantiser), "preset": "veryfast"}
    if encoder == "libx265":
        # A picture that is only one coding unit wide comes out differently from run to run.
        settings["x265-params"] = "log-level=none:pools=none:frame-threads=1:ctu=32"
    writer = cast(av.VideoCodecContext, av.CodecContext.create(encoder, "w"))
    writer.height, writer.width = clip.shape[1:3]
    writer.pix_fmt, writer.options = "gray" if layout == "gray" else "yuv420p", {**settings}
    writer.time_base, writer.thread_count = Fraction(1, 25), 1
    frames = [av.VideoFrame.from_ndarray(np.ascontiguousarray(f.squeeze()), layout) for f in clip]
    packets = [packet for frame in (*frames, None) for packet in writer.encode(frame)]
    reader = cast(av.VideoCodecContext, av.CodecContext.create(writer.codec.canonical_name, "r"))
    reader.thread_count = 1
    decoded = (frame for packet in (*packets, None) for frame in reader.decode(packet))
    pictures = [frame.to_ndarray(format=layout, threads=1) for frame in decoded]
    return np.stack(pictures).reshape(clip.shape)
