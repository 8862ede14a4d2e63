"""A scan as text: for people, for spreadsheets, for programs and for an editing system."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, astuple, fields

from derain.editing.scan import Scan, Shower
from derain.errors import DerainError
from derain.timecode import format_seconds

_MOST_EVENTS = 999  # in a CMX 3600 list


def as_table(scan: Scan) -> str:
    """Each range is written in three ways, and `--only` takes any of them."""
    if not scan.showers:
        return f"No rain was found in {scan.frames} frames.\n"
    rows = [("Time", "Frames", "Timecode", "Level")] + [
        (
            f"{format_seconds(shower.start)}-{format_seconds(shower.end)}",
            f"{shower.start_frame}f-{shower.end_frame}f",
            f"{shower.start_timecode}-{shower.end_timecode}",
            f"{shower.level:.2f}",
        )
        for shower in scan.showers
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(
        "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() + "\n" for row in rows
    )


def as_csv(scan: Scan) -> str:
    """It holds only numbers and timecodes, so nothing needs quoting."""
    rows = [tuple(field.name for field in fields(Shower)), *map(astuple, scan.showers)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def as_json(scan: Scan) -> str:
    return json.dumps({"rain": scan.rain} | asdict(scan), default=str) + "\n"


def as_edl(scan: Scan) -> str:
    """CMX 3600, with a cut for each range that lies on the timeline at its own timecode."""
    if len(scan.showers) > _MOST_EVENTS:
        raise DerainError(f"an EDL holds {_MOST_EVENTS} ranges, not {len(scan.showers)}; use CSV")
    name = "".join(c if c.isprintable() else " " for c in scan.input.absolute().name)
    reel = re.sub(r"[^!-~]", "_", scan.reel or "AX")[:32]
    drops_frames = any(";" in shower.start_timecode for shower in scan.showers)
    lines = [f"TITLE: Rain in {name}", f"FCM: {'DROP' if drops_frames else 'NON-DROP'} FRAME"]
    for number, shower in enumerate(scan.showers, 1):
        ends = f"{shower.start_timecode} {shower.end_timecode}"
        lines += ["", f"{number:03}  {reel:<8} V     C        {ends} {ends}"]
        lines += [f"* FROM CLIP NAME: {name}", f"* COMMENT: RAIN LEVEL {shower.level:.2f}"]
    return "\n".join(lines) + "\n"


FORMATS: dict[str, Callable[[Scan], str]] = {
    "table": as_table,
    "csv": as_csv,
    "json": as_json,
    "edl": as_edl,
}
