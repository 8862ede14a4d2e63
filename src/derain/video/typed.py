"""PyAV's values, in the types that the rest of derain works with."""

from fractions import Fraction

import av
from av.stream import Stream


def fraction(value: av.AVRational | Fraction | int) -> Fraction:
    return Fraction(value.numerator, value.denominator)


def stream_of(packet: av.Packet) -> Stream:
    """For a packet that was read from a container, which always has one."""
    assert packet.stream is not None
    return packet.stream


def sample_format(sound: av.AudioCodecContext) -> av.AudioFormat:
    """For sound that FFmpeg has decoded, or an encoder that is set up."""
    assert sound.format is not None
    return sound.format


def codec_of(stream: Stream) -> av.CodecContext:
    """For a track whose codec FFmpeg knows."""
    assert stream.codec_context is not None
    return stream.codec_context
