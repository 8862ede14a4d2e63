"""Keep an input's timestamps, and mend them only where they are missing or go back."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av

from derain.options import Notes
from derain.video.typed import fraction, stream_of

GOING_BACK = "timestamps go back in the input; they were made to rise"
_STUTTER = 4  # packets by which a track's time may go back without having restarted


class Timeline:
    """All times are in the track's own ticks. `step` is the usual length of a frame."""

    def __init__(self, step: int, notes: Notes) -> None:
        self._step, self._notes = step, notes
        self._last: int | None = None
        self._next = self._offset = 0

    @property
    def has_restarted(self) -> bool:
        return bool(self._offset)

    def place(self, time: int | None, duration: int | None) -> int:
        """A time later than all before it: the given one if that is so."""
        placed = self._next if time is None else time + self._offset
        if self._last is not None and placed <= self._last:
            self._notes.add(GOING_BACK)
            if self._last - placed > _STUTTER * (duration or self._step):  # move all the rest
                self._offset += self._next - placed
                placed = self._next
            else:  # the times after a stutter still hold
                placed = self._last + 1
        self._last, self._next = placed, placed + (duration or self._step)
        return placed


class Slots:
    """AVI and ASF have a slot for each packet, and no display times. Frames fill them in order."""

    def __init__(self) -> None:
        self._free = deque[int]()

    def add(self, packet: av.Packet) -> None:
        if packet.dts is not None:
            self._free.append(packet.dts)

    def take(self, frame: av.VideoFrame, delay: int) -> int | None:
        """A frame comes out `delay` packets after its slot. Older slots have lost their frames."""
        free = self._free
        while frame.dts is not None and len(free) > delay + 1 and free[delay + 1] <= frame.dts:
            free.popleft()
        return free.popleft() if free else None


@dataclass
class _Progress:
    last: Fraction  # the last packet's own time
    end: Fraction  # where it ends once it is moved
    restarts: int
    overlaps: bool = False


def without_restarts(
    packets: Iterable[av.Packet], rate: Fraction, notes: Notes
) -> Iterator[av.Packet]:
    """Where recordings were joined, move all tracks on by the same time, so they stay in sync.

    Sound that would then overlap the sound before the joint is left out.
    """
    offsets, tracks = [Fraction(0)], dict[int, _Progress]()
    for packet in packets:
        base, kind = fraction(packet.time_base), stream_of(packet).type
        track = tracks.get(packet.stream_index)
        offset = offsets[-1]
        if packet.dts is not None and kind in ("video", "audio"):
            time, length = packet.dts * base, (packet.duration or 0) * base or 1 / rate
            track = tracks[packet.stream_index] = track or _Progress(time, time, len(offsets) - 1)
            if time < track.last - _STUTTER * length:
                notes.add(GOING_BACK)
                if track.restarts == len(offsets) - 1:  # the first track to get there
                    offsets.append(track.end - time)
                track.restarts, track.overlaps = len(offsets) - 1, kind == "audio"
            track.last, offset = time, offsets[track.restarts]
            track.overlaps = track.overlaps and time + offset + length / 2 < track.end
            if track.overlaps:
                continue
            track.end = time + offset + length
        shift(packet, round(offset / base))
        yield packet


def shift(packet: av.Packet, ticks: int) -> None:
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks


def seconds_of(packet: av.Packet) -> Fraction | None:
    """When it is shown, or failing that when it is decoded."""
    ticks = packet.dts if packet.pts is None else packet.pts
    return None if ticks is None else ticks * packet.time_base
