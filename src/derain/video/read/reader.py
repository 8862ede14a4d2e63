"""Decode a video to its end, whatever state it is in."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction

import av
from av.container import InputContainer
from av.format import Flags

from derain.errors import DerainError
from derain.frames.frame import MAX_PIXELS, Orientation, check_size
from derain.options import Notes
from derain.threads import CORES
from derain.video.decoded import Decoded, orientation_of
from derain.video.protocols import Undecoded
from derain.video.read.damage import Reach
from derain.video.read.opening import has_flag, pictures
from derain.video.read.timing import Slots, Timeline, seconds_of, without_restarts
from derain.video.typed import fraction

_INDEXED = ("mov", "matroska", "avi", "mxf")
_SLOTTED = ("avi", "asf")
_LEAD = 2  # seconds, as the frames just before a keyframe may need the keyframe before that
_MOST_THREADS = 4  # each holds frames of its own, and four outrun the deraining
_LONGEST_GROUP = 32  # packets that may be held back while it is unknown whether one is needed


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
        self.hurry_until: Fraction | None = None  # frames before this time may be left out
        self.damaged = False
        self.leftover: list[av.Packet] = []  # other tracks' data after the last frame
        self.origin: Fraction | None = None  # the time of the first frame that was read
        self.pixel_format: str | None = None  # as the decoder gave that frame
        moving, self._format = pictures(container), container.format.name
        self.is_untimed = has_flag(container.format, Flags.no_timestamps)
        if not moving or not moving[0].codec_context:
            container.close()
            raise DerainError("no video stream that can be decoded")
        if rate and not self.is_untimed:
            container.close()
            raise DerainError("has timestamps of its own; --fps is for frames and raw streams")
        stream = self.stream = moving[0]
        context = stream.codec_context
        self.codec = context.codec.canonical_name
        context.thread_type = av.codec.context.ThreadType["SLICE" if endless else "AUTO"]
        context.thread_count = min(CORES, _MOST_THREADS)
        context.options = {"max_pixels": str(MAX_PIXELS)}
        self.rate = rate or fraction(stream.guessed_rate or stream.average_rate or 25)
        self.time_base = fraction((not self.is_untimed and stream.time_base) or 1 / self.rate)
        seconds = (container.duration or 0) / av.time_base
        self.count = stream.frames or round(seconds * self.rate) or None  # only a hint
        self.timecode, self.field_order = self.tag("timecode"), context.field_order
        self._aspect = fraction(stream.sample_aspect_ratio or 0)
        self._aspect_is_the_codecs = self._aspect == (context.sample_aspect_ratio or 0)
        self._coming_aspects = deque[Fraction]()
        self._slots = Slots() if self._format in _SLOTTED else None

    @property
    def has_own_clock(self) -> bool:
        """Whether its times are those of a broadcaster's or a recorder's clock."""
        return has_flag(self.container.format, Flags.ts_discont)

    def tag(self, name: str) -> str | None:
        """From the picture, the file or any other track, such as a camera's data."""
        tracks = (stream.metadata for stream in self.container.streams)
        for tags in (self.stream.metadata, self.container.metadata, *tracks):
            for key, text in tags.items():
                if key.lower() == name:
                    return text
        return None

    def frames(self) -> Generator[Decoded]:
        yield from (item for item in self.read() if isinstance(item, Decoded))

    def read(
        self, is_needed: Callable[[Fraction], bool] | None = None
    ) -> Generator[Decoded | Undecoded]:
        """Like `frames`, but frames at times that are not needed may be left undecoded.

        `is_needed` is only for codecs that store their frames in the order of display.
        """
        base, orientation = self.time_base, None
        timeline = Timeline(max(1, round(1 / (self.rate * base))), self._notes)

        def must_decode(time: Fraction) -> bool:
            """A packet's time says nothing once its frame's had to be mended."""
            return not is_needed or self.is_untimed or timeline.has_restarted or is_needed(time)

        for item in self._decode(must_decode):
            stamp, duration = item.pts, 1 if self.is_untimed else item.duration or 0
            if self._slots and isinstance(item, av.VideoFrame):
                item.pts = self._slots.take(item, self.stream.codec_context.reorder_depth)
            ticks = timeline.place(None if self.is_untimed else item.pts, duration)
            if isinstance(item, av.Packet):
                yield Undecoded(ticks * base, duration * base, stamp)
                continue
            item.pts, item.duration, item.time_base = ticks, duration, base
            orientation = orientation or orientation_of(item)
            yield self._described(item, orientation, stamp)

    def seek(self, time: Fraction, roughly: bool = False) -> None:
        """Go to somewhat before `time`, or `roughly` to the keyframe nearest before it."""
        ticks = round((time - (0 if roughly else _LEAD)) / self.time_base)
        possible = roughly or self._format.startswith(_INDEXED)
        if possible and not self.is_untimed and ticks > (self.stream.start_time or 0):
            with suppress(av.FFmpegError):
                self.container.seek(ticks, stream=self.stream)
                self._slots = self._slots and Slots()
                self._joined_midway, self._sought = True, float(time / self.time_base)

    def demux(self) -> Iterator[av.Packet]:
        """The packets of all tracks, as far as they can be read."""
        packets = self._demux()
        return without_restarts(packets, self.rate, self._notes) if self.has_own_clock else packets

    def close(self) -> None:
        self.container.close()

    def _described(
        self, frame: av.VideoFrame, orientation: Orientation, stamp: int | None
    ) -> Decoded:
        check_size(frame.width, frame.height)
        if self._aspect_is_the_codecs:  # a broadcast may change it
            # PyAV shows it only on the decoder, which is ahead by the frames that it reorders.
            context, coming = self.stream.codec_context, self._coming_aspects
            coming.append(fraction(context.sample_aspect_ratio or self._aspect))
            if len(coming) > context.reorder_depth:
                self._aspect = coming.popleft()
        packets, self.leftover = self.leftover, []
        decoded = Decoded(frame, orientation, packets, self._aspect or None, stamp)
        if self.origin is None:
            self.origin, self.pixel_format = decoded.time, frame.format.name
        return decoded

    def _demux(self) -> Iterator[av.Packet]:
        try:
            for packet in self.container.demux():
                if self._slots and packet.stream_index == self.stream.index:
                    packet.pts = packet.dts  # FFmpeg's display times are only guesses
                if packet.size:
                    yield packet
        except av.FFmpegError:
            if not self.endless:
                self._report_damage()

    def _decode(self, is_needed: Callable[[Fraction], bool]) -> Iterator[av.VideoFrame | av.Packet]:
        """Frames, and the packets of those that need no decoding."""
        self._started = is_decoding = False
        for packet, needed in _marked(self._packets(), is_needed):
            if needed:
                yield from self._frames_of(packet)
            else:
                if is_decoding:
                    yield from self._frames_of(None)
                    self.stream.codec_context.flush_buffers()
                if not packet.is_discard:
                    yield packet
            is_decoding = needed
        if is_decoding:
            yield from self._frames_of(None)

    def _frames_of(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        """None drains the decoder."""
        if self._slots and packet is not None:
            self._slots.add(packet)
        if self.hurry_until is not None and packet is not None and packet.pts is not None:
            is_early = packet.pts * self.time_base < self.hurry_until
            self.stream.codec_context.skip_frame = "NONREF" if is_early else "DEFAULT"
        try:
            for frame in self.stream.decode(packet):
                self._started = self._started or (frame.pts or 0) >= self._sought
                if frame.is_corrupt and self._started:
                    self._report_damage()
                yield frame
        except av.FFmpegError:
            # A broadcast may be joined between keyframes, and has lost nothing by it.
            if self._started or not (self._joined_midway or self._format == "mpegts"):
                self._report_damage()

    def _packets(self) -> Iterator[av.Packet]:
        """The picture's packets. Those of other tracks are set aside."""
        reach = Reach(self.stream, self.rate)
        for packet in self.demux():
            is_picture = packet.stream_index == self.stream.index
            if is_picture and packet.is_corrupt and self._format != "mpegts":
                self._report_damage()  # it is cut short, and would cost the frames in flight too
                continue
            reach.add(packet)
            if is_picture:
                if packet.is_corrupt:
                    self._notes.add("the transport stream has a break, where pictures may be hurt")
                yield packet
            elif self._keep_tracks:
                self.leftover.append(packet)
        if not self.endless and reach.falls_short(self.container):
            self._report_damage()

    def _report_damage(self) -> None:
        if self.endless:
            self._notes.add("parts of the stream were damaged on their way")
            return
        self.damaged = True
        self._notes.add("the input is damaged or cut short; the output has all that could be read")


def _marked(
    packets: Iterable[av.Packet], is_needed: Callable[[Fraction], bool]
) -> Iterator[tuple[av.Packet, bool]]:
    """Each packet, and whether to decode it. All from one keyframe to the next share that fate."""
    group, needed = list[av.Packet](), True
    for packet in packets:
        if packet.is_keyframe:
            yield from ((held, False) for held in group)
            group, needed = [], False
        time = seconds_of(packet)
        needed = needed or time is None or is_needed(time) or len(group) >= _LONGEST_GROUP
        group.append(packet)
        if needed:
            yield from ((held, True) for held in group)
            group = []
    yield from ((held, False) for held in group)
