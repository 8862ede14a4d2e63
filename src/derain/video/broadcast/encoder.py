"""Encode a camera as H.264 and AAC, which every recorder and browser takes."""

import io
import math
from fractions import Fraction

import av
from av.stream import Stream
from av.video.frame import PictureType

from derain.video import colour
from derain.video.broadcast.packets import Coded
from derain.video.broadcast.pictures import slate
from derain.video.broadcast.sound import Sound, first_track
from derain.video.decoded import Decoded
from derain.video.typed import fraction

KEYFRAME_EVERY = 2  # seconds, whatever the frame rate is
_TICK = Fraction(1, 90_000)
_PIXELS_A_THREAD = 1280 * 720
_SOUND_LAG = 2  # seconds by which sound may trail the picture before silence takes its place


class Broadcaster:
    """No frame waits for a later one. Each keyframe states the size, so that it may change."""

    def __init__(self, crf: float, preset: str) -> None:
        self._settings = {
            "crf": f"{crf:g}",
            "preset": preset,
            "tune": "zerolatency",
            "forced-idr": "1",
            "x264-params": "repeat-headers=1:keyint=infinite:scenecut=0",
        }
        self._video: av.VideoStream | None = None
        self._sound: Sound | None = None
        self._tracks: tuple[Stream, ...] = ()
        self._slate: av.VideoFrame | None = None  # there while the camera is down
        self._last, self._keyframe_due = -math.inf, -math.inf

    def encode(self, decoded: Decoded, rate: Fraction, keyframe: bool) -> list[Coded]:
        """A fitted frame with its sound. `keyframe` asks for one at once."""
        frame, time, sounds = decoded.frame, decoded.time, first_track(decoded.packets)
        if self._slate or not self._video or _form(frame) != _form(self._video.codec_context):
            self._open(frame, rate, decoded.aspect)
        if sounds and not self._sound:
            self._sound = Sound(sounds[0], time)
            self._tracks, keyframe = (self._tracks[0], self._sound.stream), True
        self._slate = None
        coded = self._picture(frame, time, 1 / rate, keyframe)
        if self._sound:
            packets = [*self._sound.encode(sounds, time), *self._sound.fill(time - _SOUND_LAG)]
            coded += [self._coded(packet, 1) for packet in packets]
        return coded

    def encode_slate(
        self, time: Fraction, size: tuple[int, int], rate: Fraction, keyframe: bool
    ) -> list[Coded]:
        """A frame that says that the camera is down, with silence."""
        if not self._slate:
            self._slate = colour.convert(slate(*size).frame, "yuv420p")
            self._open(self._slate, rate, None)
        coded = self._picture(self._slate, time, 1 / rate, keyframe)
        silence = self._sound.fill(time) if self._sound else ()
        return coded + [self._coded(packet, 1) for packet in silence]

    def _open(self, frame: av.VideoFrame, rate: Fraction, aspect: Fraction | None) -> None:
        host = av.open(io.BytesIO(), "w", "mp4")  # it only describes the track to the outputs
        stream = self._video = host.add_stream("libx264", rate, self._settings)
        context = stream.codec_context
        context.width, context.height = frame.width, frame.height
        context.pix_fmt = frame.format.name
        stream.time_base = context.time_base = _TICK
        context.thread_count = math.ceil(frame.width * frame.height / _PIXELS_A_THREAD)
        context.sample_aspect_ratio = aspect or Fraction(1)
        for tag in colour.TAGS:
            setattr(context, tag, getattr(frame, tag))
        host.start_encoding()
        self._tracks, self._keyframe_due = (stream, *self._tracks[1:]), -math.inf

    def _picture(
        self, frame: av.VideoFrame, time: Fraction, duration: Fraction, keyframe: bool
    ) -> list[Coded]:
        assert self._video
        if keyframe := keyframe or time >= self._keyframe_due:
            self._keyframe_due = float(time + KEYFRAME_EVERY - duration / 2)
        frame.pict_type = PictureType.I if keyframe else PictureType.NONE
        # At least a millisecond apart, as no output's clock is coarser than that.
        self._last = frame.pts = int(max(round(time / _TICK), self._last + 90))
        frame.time_base = _TICK
        packets = self._video.encode(frame)
        for packet in packets:
            packet.duration = round(duration / _TICK)
        return [self._coded(packet, 0) for packet in packets]

    def _coded(self, packet: av.Packet, track: int) -> Coded:
        tick = fraction(packet.time_base)
        time, duration = (packet.pts or 0) * tick, (packet.duration or 0) * tick
        keyframe = track == 0 and packet.is_keyframe
        is_slate = self._slate is not None
        return Coded(bytes(packet), time, duration, self._tracks, track, keyframe, is_slate)


def _form(picture: av.VideoFrame | av.VideoCodecContext) -> tuple[object, ...]:
    tags = (getattr(picture, tag) for tag in colour.TAGS)
    return picture.width, picture.height, picture.format and picture.format.name, *tags
