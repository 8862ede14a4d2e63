"""FFmpeg filters for the formats that need a frame turned or given a palette."""

import av
import av.filter

from derain.frames.frame import Orientation

# Each step is a filter, its arguments, and the earlier steps that feed it (0 is the frame).
Step = tuple[str, str, tuple[int, ...]]

PALETTE: list[Step] = [
    ("split", "", (0,)),
    ("palettegen", "stats_mode=single", (1,)),
    ("paletteuse", "new=1:dither=none", (1, 2)),
]


def upright_steps(orientation: Orientation) -> list[Step]:
    wanted = {
        ("transpose", "cclock_flip"): orientation.transpose,
        ("hflip", ""): orientation.flip_x,
        ("vflip", ""): orientation.flip_y,
    }
    return [(*step, (i,)) for i, step in enumerate(filter(wanted.get, wanted))]


class Filter:
    """One frame in, one frame out. With no steps it changes nothing."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.transposes = any(name == "transpose" for name, _, _ in steps)

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        if not self.steps:
            return frame
        graph = av.filter.Graph()  # anew for each frame, as the size may change
        graph.threads = 1  # or each graph's threads would linger until it is collected
        source = graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
        )
        nodes, used = [source], [0] * (len(self.steps) + 1)
        for name, arguments, feeds in [*self.steps, ("buffersink", "", (len(self.steps),))]:
            nodes.append(graph.add(name, arguments or None))
            for port, feed in enumerate(feeds):
                nodes[feed].link_to(nodes[-1], used[feed], port)
                used[feed] += 1
        graph.vpush(frame)
        graph.vpush(None)
        return graph.vpull()


def is_top_field_first(frame: av.VideoFrame) -> bool:
    """PyAV does not show this flag, but FFmpeg's `select` can pass or drop a frame by it."""
    try:
        Filter([("select", "eq(interlace_type,TOPFIRST)", (0,))])(frame)
    except av.EOFError:
        return False
    return True
