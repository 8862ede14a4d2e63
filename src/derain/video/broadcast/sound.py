"""One steady AAC track, whatever sound a camera sends and however often it changes."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np

_JITTER = Fraction(1, 10)  # seconds by which sound may stray from its times before it is corrected
_ASTRAY = 3  # seconds from the picture beyond which its times are not believed


class Sound:
    """Gaps are filled with silence, as players wait for a track that has stopped."""

    def __init__(self, like: av.AudioFrame, start: Fraction) -> None:
        rates = av.Codec("aac", "w").audio_rates or []
        self._rate = like.sample_rate if like.sample_rate in rates else 48_000
        self._channels = min(like.layout.nb_channels, 2)
        self._layout = "mono" if self._channels == 1 else "stereo"
        host = av.open(io.BytesIO(), "w", "mp4")  # it only describes the track to the outputs
        self.stream = host.add_stream("aac", self._rate, {"aac_coder": "fast"})
        context = self.stream.codec_context
        context.layout, context.thread_count = self._layout, 1
        context.bit_rate = min(4 * self._rate, 64_000) * self._channels
        context.time_base = self.stream.time_base = Fraction(1, self._rate)
        host.start_encoding()
        self._next = round(start * self._rate)  # the number of the next sample
        self._source: tuple[str, str, int] | None = None
        self._resampler = av.AudioResampler()

    def encode(self, sounds: Iterable[av.AudioFrame], now: Fraction) -> Iterator[av.Packet]:
        """`now` is the time of the picture that they came with."""
        for sound in sounds:
            time = None if sound.pts is None or not sound.time_base else sound.pts * sound.time_base
            if time is None or abs(time - now) > _ASTRAY:
                time = min(max(self._end, now - 1), now + 1)
            if time < self._end - _JITTER:
                continue
            if time > self._end + _JITTER:
                yield from self.fill(time)
            for piece in self._resampled(sound):
                yield from self._append(piece.to_ndarray())

    def fill(self, until: Fraction) -> Iterator[av.Packet]:
        """Silence up to that time. A gap of more than a few seconds stays a gap."""
        self._next = max(self._next, round((until - _ASTRAY) * self._rate))
        if (missing := round(until * self._rate) - self._next) > 0:
            yield from self._append(np.zeros((self._channels, missing), np.float32))

    @property
    def _end(self) -> Fraction:
        return Fraction(self._next, self._rate)

    def _resampled(self, sound: av.AudioFrame) -> list[av.AudioFrame]:
        source = sound.format.name, sound.layout.name, sound.sample_rate
        if source != self._source:
            self._source = source
            self._resampler = av.AudioResampler("fltp", self._layout, self._rate, threads=1)
        sound.pts = None
        return self._resampler.resample(sound)

    def _append(self, samples: np.ndarray) -> list[av.Packet]:
        sound = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", self._layout)
        sound.sample_rate, sound.time_base = self._rate, Fraction(1, self._rate)
        sound.pts, self._next = self._next, self._next + sound.samples
        return self.stream.encode(sound)


def first_track(packets: Iterable[av.Packet]) -> list[av.AudioFrame]:
    """What can be decoded of the packets of the input's first sound track."""
    sounds = []
    for packet in packets:
        track = packet.stream
        if isinstance(track, av.AudioStream) and track is track.container.streams.audio[0]:
            with suppress(av.FFmpegError):  # sound that is damaged must not cost the picture
                sounds += track.decode(packet) if track.codec_context else []
    return sounds
