"""Decode a video to its end, whatever state it is in."""

import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from derain.errors import DerainError
from derain.files import DEMUXERS
from derain.frames.frame import MAX_PIXELS, check_size
from derain.options import Notes
from derain.video.decoded import Decoded, orientation_of
from derain.video.write.timeline import Timeline

_INDEXED = ("mov", "matroska", "avi", "mxf")
_LEAD = 2  # seconds, as the frames just before a keyframe may need the keyframe before that
_ROUNDING = 0.25  # seconds by which a whole file may fall short of its stated length


class VideoReader:
    """With `keep_tracks`, frames bring the other tracks' packets. A camera's stream is `endless`:
    it is joined midway and may break off, neither of which is damage."""

    def __init__(
        self,
        container: InputContainer,
        rate: Fraction | None,
        notes: Notes,
        keep_tracks: bool = False,
        endless: bool = False,
    ) -> None:
        self.container, self.endless = container, endless
        self._notes, self._keep_tracks, self._joined_midway = notes, keep_tracks, endless
        self._sought = -math.inf  # frames before this time only prime the decoder
        self.damaged = False
        self.leftover: list[av.Packet] = []  # other tracks' data after the last frame
        moving = [s for s in self.container.streams.video if not is_cover(s)]
        if not moving or not moving[0].codec_context:
            self.container.close()
            raise DerainError("no video stream that can be decoded")
        self.stream = moving[0]
        self.stream.thread_type = "SLICE" if endless else "AUTO"  # the latter holds frames back
        self.stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        if self.stream.metadata.get("alpha_mode", self.stream.metadata.get("ALPHA_MODE")) == "1":
            notes.add("transparency was dropped, as it is not read from VP8 or VP9")
        self._untimed = av.format.Flags.no_timestamps in av.format.Flags(
            self.container.format.flags
        )
        if rate and not self._untimed:
            self.container.close()
            raise DerainError("has timestamps of its own; --fps is for frames and raw streams")
        self.rate = rate or self.stream.guessed_rate or self.stream.average_rate or Fraction(25)
        self.time_base = (not self._untimed and self.stream.time_base) or 1 / self.rate
        seconds = (self.container.duration or 0) / av.time_base
        self.count = self.stream.frames or round(seconds * self.rate) or None  # only a hint

    def frames(self) -> Generator[Decoded, None, None]:
        timeline = Timeline(max(1, round(1 / (self.rate * self.time_base))), self._notes)
        orientation = None
        for frame in self._decode():
            check_size(frame.width, frame.height)
            orientation = orientation or orientation_of(frame)
            # AVI has one slot a frame and no display times, so its `pts` are guesses.
            time = frame.dts if self.container.format.name == "avi" else frame.pts
            if self._untimed:
                time, frame.duration = None, 1
            frame.pts = timeline.place(time, frame.duration)
            frame.time_base = self.time_base
            packets, self.leftover = self.leftover, []
            yield Decoded(frame, orientation, packets)

    def seek(self, time: Fraction, roughly: bool = False) -> None:
        """Go to somewhat before `time`, or `roughly` to the keyframe nearest before it."""
        ticks = round((time - (0 if roughly else _LEAD)) / self.time_base)
        possible = roughly or self.container.format.name.startswith(_INDEXED)
        if possible and not self._untimed and ticks > (self.stream.start_time or 0):
            with suppress(av.FFmpegError):
                self.container.seek(ticks, stream=self.stream)
                self._joined_midway, self._sought = True, float(time / self.time_base)

    def demux(self) -> Iterator[av.Packet]:
        """The packets of all tracks, as far as they can be read."""
        try:
            yield from (packet for packet in self.container.demux() if packet.size)
        except av.FFmpegError:
            if not self.endless:
                self._report_damage()

    def close(self) -> None:
        self.container.close()

    def _decode(self) -> Iterator[av.VideoFrame]:
        started = False
        for packet in self._packets():
            try:
                for frame in self.stream.decode(packet):
                    started = started or (frame.pts or 0) >= self._sought
                    if frame.is_corrupt and started:
                        self._report_damage()
                    yield frame
            except av.FFmpegError:
                # A broadcast may be joined between keyframes, and has lost nothing by it.
                if started or not (self._joined_midway or self.container.format.name == "mpegts"):
                    self._report_damage()

    def _packets(self) -> Iterator[av.Packet | None]:
        """The video's packets, then None to drain the decoder. Other tracks' are set aside."""
        place, end = -1, 0.0
        for packet in self.demux():
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index != self.stream.index:
                self.leftover += [packet] * self._keep_tracks
                continue
            if packet.is_corrupt and self.container.format.name == "mpegts":
                self._notes.add("the transport stream has a break, where pictures may be hurt")
            elif packet.is_corrupt:  # cut short; it would cost the frames in flight too
                self._report_damage()
                continue
            place = packet.pos or 0
            yield packet
        if not self.endless and self._ends_early(place, end):
            self._report_damage()
        yield None

    def _ends_early(self, place: int, seconds: float) -> bool:
        """A cut file gives no error, so compare what was read with what its header promised."""
        name = self.container.format.name
        if "mov" in name:
            entries = self.stream.index_entries
            return len(entries) > 0 and place < entries[len(entries) - 1].pos
        if name == "avi":
            return seconds + _ROUNDING < self.stream.frames * self.time_base
        stated = (self.container.duration or 0) / av.time_base
        return "matroska" in name and seconds + _ROUNDING + 1 / self.rate < stated

    def _report_damage(self) -> None:
        if self.endless:
            self._notes.add("parts of the stream were damaged on their way")
            return
        self.damaged = True
        self._notes.add("the input is damaged or cut short; the output has all that could be read")


def is_cover(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def open_file(path: Path) -> InputContainer:
    if path.stat().st_size == 0:
        raise DerainError("the file is empty")
    try:
        # Absolute, or a colon in the name would be read as a protocol.
        return av.open(
            str(path.absolute()),
            container_options={"format_whitelist": DEMUXERS, "protocol_whitelist": "file"},
            metadata_errors="replace",
        )
    except PermissionError:
        raise
    except av.FFmpegError as error:
        raise DerainError("not a video file, or unreadable or incomplete") from error
