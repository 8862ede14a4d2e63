"""Decide what becomes of each track, by writing its first packets and reading them back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import av
from av.container import InputContainer
from av.stream import Stream

from derain.options import Notes, Span
from derain.video.read.opening import is_cover
from derain.video.read.reader import VideoReader
from derain.video.read.timing import seconds_of
from derain.video.tracks.carry import Route, Timing, Tracks
from derain.video.typed import codec_of
from derain.video.write.containers import Format, open_output

Samples = Mapping[int, Sequence[av.Packet]]  # the first packets of each track, by its index

_SAMPLES = 12
_LOSSY = ("aac", "libopus", "ac3", "mp2")
_TEXT = ("subrip", "mov_text", "webvtt")
_LINEAR_PCM = re.compile(r"pcm_[suf]\d+([lb]e)?")


def first_packets(reader: VideoReader) -> Samples:
    """Reads on until every sound track has begun. Other tracks may be too sparse to wait for."""
    samples: dict[int, list[av.Packet]] = {}
    awaited = {stream.index for stream in reader.container.streams.audio} | {reader.stream.index}
    for packet in reader.demux():
        own = samples.setdefault(packet.stream_index, [])
        if len(own) < (1 if packet.stream is reader.stream else _SAMPLES):
            own.append(packet)
        else:
            awaited.discard(packet.stream_index)
        if not awaited:
            break
    return samples


def choose_routes(
    reader: VideoReader,
    samples: Samples,
    format: Format,
    timing: Timing,
    notes: Notes,
) -> list[Route]:
    routes: list[Route] = []
    for stream in reader.container.streams:
        if stream is reader.stream or _is_rebuilt(stream, reader):
            continue
        name = f"{'cover' if is_cover(stream) else stream.type} track {stream.index}"
        company = [route for route in routes if route.source.type == stream.type][-1:]
        for route in _candidates(stream, samples.get(stream.index, ()), format, timing):
            if _survives(route, company, format):
                routes.append(route)
                if route.way == "convert" and route.encoder != stream.name:
                    notes.add(f"{name} was converted to {route.encoder}")
                break
        else:
            notes.add(f"{name} was dropped, as it cannot be carried into this file")
    return routes


def _candidates(
    stream: Stream, samples: Sequence[av.Packet], format: Format, timing: Timing
) -> Iterator[Route]:
    """From the way that loses least to the way that loses most."""
    context, encoders = stream.codec_context, list[str]()
    if stream.type == "attachment":
        can_copy = format.name == "matroska"
    elif stream.type == "data":
        can_copy = bool(stream.name) and not timing.live
    elif not context:  # PyAV copies no track that it has no decoder for
        return
    elif is_cover(stream):  # in most formats it would become a second video
        can_copy = format.name in ("mp4", "ipod")
        if format.name == "matroska" and samples:
            yield Route(stream, "attach", samples=samples)
    elif isinstance(context, av.AudioCodecContext):
        if not (context.sample_rate and context.channels and context.format):
            return  # it is announced, but holds nothing
        can_copy = format.holds(context.codec) and _keeps_its_place(stream, format, timing)
        encoders = _sound_encoders(context, format)
    else:
        can_copy = format.holds(context.codec)
        encoders = list(_TEXT) if stream.type == "subtitle" and context.codec.text_sub else []
    if can_copy:
        yield Route(stream, "copy", samples=samples)
    for encoder in encoders:
        if format.holds(av.Codec(encoder, "w")):
            yield Route(stream, "convert", encoder, samples)


def _keeps_its_place(stream: Stream, format: Format, timing: Timing) -> bool:
    """Whether copied sound would begin and end where it should."""
    is_cut = timing.span != Span() and not timing.live
    if is_cut and _LINEAR_PCM.fullmatch(codec_of(stream).name):  # converting cuts it to the sample
        return False
    if is_cut and timing.span.start is not None and format.name in ("matroska", "webm"):
        return False  # they cannot hide the part of a packet that lies before the first frame
    if not format.counts_samples:
        return True
    return stream.container.format.name == format.name and not timing.zero


def _sound_encoders(sound: av.AudioCodecContext, format: Format) -> list[str]:
    is_linear = bool(_LINEAR_PCM.fullmatch(sound.name))
    is_lossless = is_linear or (sound.codec.lossless and not sound.codec.lossy)
    pcm = "pcm_s24le" if is_lossless and sound.format and sound.format.bytes > 2 else "pcm_s16le"
    exact = [sound.name] if is_linear else []
    if format.counts_samples:
        return [*exact, pcm]
    if format.name == "matroska":
        exact.append("flac")
    elif is_lossless and format.is_quicktime:
        exact += [pcm, "alac"]
    return [*exact, *_LOSSY, pcm]


def _survives(route: Route, company: list[Route], format: Format) -> bool:
    """Some muxers refuse a track only at its first packet or at the end, and some garble it."""
    if format.name in ("rtsp", "mxf"):  # these cannot be tried without a server, or a picture
        return route.source.type == "audio"
    file, routes = format.scratch(), [*company, route]
    try:
        with open_output(file, format.name) as output:
            zero = (seconds_of(route.samples[0]) if route.samples else None) or Fraction(0)
            tracks = Tracks(routes, output, format, Timing(Span(), zero), Notes())
            output.start_encoding()
            tracks.write(route.samples)
            tracks.finish()
            if route.way == "attach" or tracks.tracks[-1].end is None:
                return not (route.samples and route.source.type in ("audio", "data"))
            written = tracks.tracks[-1].stream
            expected = _identity(written)
        with format.read_back(file) as result:
            if route.way == "copy" and format.counts_samples and not _keeps_pace(route, result):
                return False
            return expected in map(_identity, result.streams)
    except av.FFmpegError, ValueError:
        return False


def _keeps_pace(route: Route, result: InputContainer) -> bool:
    """AVI times sound by a block size, which for some codecs a copy does not bring along."""
    packets = [packet for packet in result.demux() if packet.size]
    before, after = (
        (seconds_of(each[-1]) or 0) - (seconds_of(each[0]) or 0)
        for each in (route.samples, packets)
    )
    is_pcm = codec_of(route.source).name.startswith("pcm")  # it is cut into packets anew
    return is_pcm or abs(float(after - before)) < 0.002


def _identity(stream: Stream) -> tuple[object, ...]:
    """What a player must find out about a track to play it."""
    if not (context := stream.codec_context):
        return stream.type, getattr(stream, "name", None)
    if isinstance(context, av.AudioCodecContext):
        # MPEG audio layers share a stream type, and a short trial may not tell them apart.
        return stream.type, context.codec.canonical_name.replace("mp2", "mp3"), context.channels
    return stream.type, context.codec.id


def _is_rebuilt(stream: Stream, reader: VideoReader) -> bool:
    """The muxer makes timecode and chapter tracks anew from tags and chapters."""
    if stream.type != "data":
        return False
    if stream.name == "bin_data":  # so is a GoPro's telemetry, which has more packets
        chapters = len(reader.container.chapters())
        return chapters > 0 and stream.frames <= chapters + 1
    is_timecode = "timecode" in stream.metadata and stream.frames <= 1  # not a camera's own data
    return is_timecode or stream.name == "dvd_nav_packet"
