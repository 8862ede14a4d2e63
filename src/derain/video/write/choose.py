"""Choose an encoder and a pixel format that keep what the input has."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import av
from av.codec.codec import UnknownCodecError

from derain.errors import DerainError
from derain.options import Notes, Options
from derain.video import colour
from derain.video.decoded import Decoded, closest_format
from derain.video.read.reader import VideoReader
from derain.video.write.containers import Format
from derain.video.write.encoder import Encoder, Encoding
from derain.video.write.filters import Filter, is_top_field_first, upright_steps
from derain.video.write.settings import HARDWARE, settings_for, without_b_frames
from derain.video.write.splice import like_the_source

LOSSLESS = ("ffv1", "png", "qtrle", "utvideo", "huffyuv", "rawvideo")
_SAME_NAME = ("dnxhd", "mjpeg", "mpeg4", "mpeg2video", "gif")
_ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "av1": "libsvtav1",
    "vp9": "libvpx-vp9",
    "vp8": "libvpx",
    "prores": "prores_ks",
} | {name: name for name in (*_SAME_NAME, *LOSSLESS)}
_PLAYS_IN_MP4 = ("h264", "hevc", "av1", "vp9", "mpeg4")
_LAST_RESORTS = ("h264", "vp9", "av1", "hevc", "mpeg2video", "gif", "rawvideo")
_EVEN_SIZES_ONLY = ("libx264", "libx265")
_Y4M = ("yuv420p", "yuv422p", "yuv444p", "gray")
_PROGRESSIVE, _TOP_FIRST, _BOTTOM_FIRST = 1, 4, 5  # FFmpeg's numbers for field orders


@dataclass(frozen=True)
class Template:
    """What an output is modelled on."""

    first: Decoded
    source: VideoReader | None  # None for pictures
    rate: Fraction
    timecode: str | None  # of the first frame
    options: Options
    notes: Notes
    live: bool = False  # little delay, and a keyframe every two seconds


def choose_encoding(template: Template, format: Format, sample: av.Packet | None) -> Encoding:
    """The first that works. With a `sample` of the source's packets, it is made to match them."""
    options, errors = template.options, []
    for codec in _candidates(template, format):
        encoding = _encoding(template, format, codec, notes := Notes())
        is_as_it_was = options.view == "clean" and options.crf is None and not options.preset
        if template.source and template.source.codec == codec.canonical_name:
            encoding = like_the_source(encoding, template.source, sample if is_as_it_was else None)
        try:
            _try(encoding, format)
        except DerainError as error:
            if options.codec != "hardware" and (options.crf is not None or options.preset):
                raise
            errors.append(error)
            continue
        template.notes.lines.update(notes.lines)
        return encoding
    if options.codec == "hardware":
        raise DerainError("no hardware encoder works on this machine for this video and format")
    raise errors[0] if errors else DerainError(f"{format.name} holds no video that derain writes")


def _try(encoding: Encoding, format: Format) -> None:
    """Some muxers list a codec, and refuse it once writing starts."""
    encoder = Encoder(encoding, Notes())
    if format.name == "rtsp":  # it cannot be tried without a server
        return
    output = av.open(format.scratch(), "w", format.name, container_options={"strict": "unofficial"})
    try:
        output.add_stream_from_template(encoder.stream, opaque=True)
        output.start_encoding()
    except (av.FFmpegError, ValueError) as error:
        raise DerainError(f"{format.name} cannot hold this video as {encoding.encoder}") from error
    finally:
        with suppress(av.FFmpegError):  # some refuse to end a file that has no frames
            output.close()


def _candidates(template: Template, format: Format) -> Iterator[av.Codec]:
    wanted = template.options.codec
    if wanted and wanted != "hardware":
        try:
            codec = av.Codec(_ENCODERS.get(wanted, wanted), "w")
        except UnknownCodecError as error:
            raise DerainError(f"no encoder is named {wanted!r}") from error
        if codec.type != "video" or not format.holds(codec):
            raise DerainError(f"{wanted} is not a video encoder that {format.name} can hold")
        yield codec
        return
    family = template.source.codec if template.source else None
    if format.name in ("mp4", "ipod") and family not in _PLAYS_IN_MP4:
        family = None
    if family in ("rawvideo", "v210"):
        family = "prores" if format.name == "mov" else "ffv1"
    families = [name for name in dict.fromkeys((family, *_LAST_RESORTS)) if name in _ENCODERS]
    names = [_ENCODERS[name] for name in families]
    if wanted:
        names = [f"{name}_{maker}" for name in families for maker in HARDWARE]
    codecs = []
    for name in names:
        with suppress(UnknownCodecError):
            codecs.append(av.Codec(name, "w"))
    bits = min(colour.depth(template.first.frame.format), 10)
    yield from sorted(filter(format.holds, codecs), key=lambda codec: _most_bits(codec) < bits)


def _most_bits(codec: av.Codec) -> int:
    layouts = [layout for layout in codec.video_formats or () if layout.components]
    return max(map(colour.depth, layouts), default=16)


def _encoding(template: Template, format: Format, codec: av.Codec, notes: Notes) -> Encoding:
    first, source, options = template.first, template.source, template.options
    if source and not options.codec and codec.canonical_name not in (source.codec, "rawvideo"):
        notes.add(f"{source.codec} video was converted to {codec.canonical_name}")
    if options.codec == "hardware":
        notes.add(f"the hardware encoder {codec.name} was used")
    turn = [] if format.keeps_rotation else upright_steps(first.orientation)
    frame = Filter(turn)(first.frame)
    layout = _pixel_format(frame, codec, source, notes)
    tagged = colour.convert(frame, "bgra" if layout == "pal8" else layout)
    if codec.name == "mjpeg":  # JPEG has no way to name another matrix
        tagged = colour.convert(tagged, layout, colours=colour.Colours(colour.BT601, True))
    tags = {tag: int(getattr(tagged, tag)) for tag in colour.TAGS}
    if colour.is_grey(tagged.format) and codec.name not in LOSSLESS:  # these are read as YUV
        tags["color_range"] = 1 + colour.is_full_range(tagged)
    settings = settings_for(codec.name, frame, av.VideoFormat(layout), options, template.live)
    if template.live:
        settings["g"] = str(2 * round(template.rate))
    if format.name in ("avi", "asf"):  # with no display times, players show B-frames late
        settings = without_b_frames(codec.name, settings)
    return Encoding(
        encoder=codec.name,
        settings=settings,
        size=(frame.width, frame.height),
        pixel_format=layout,
        colours=colour.colours_of(tagged),
        tags=tags,
        rate=_rate(codec, template.rate),
        aspect=first.aspect,
        is_interlaced=frame.interlaced_frame,
        field_order=_field_order(frame, source),
        global_header=format.has_global_header,
        live=template.live,
        turn=turn,
    )


def in_other_colours(encoding: Encoding, colours: colour.Colours) -> Encoding:
    tags = encoding.tags | {"colorspace": colours.matrix, "color_range": 1 + colours.is_full}
    return replace(encoding, colours=colours, tags=tags, splices=False)


def _rate(codec: av.Codec, rate: Fraction) -> Fraction:
    """The rate that the codec states. The container holds the frames' true times."""
    if codec.frame_rates:
        allowed = (Fraction(each.numerator, each.denominator) for each in codec.frame_rates)
        return min(allowed, key=lambda each: abs(each - rate))
    rate = min(rate, Fraction(240))  # AV1's limit
    return 1 / (1 / rate).limit_denominator(2**16 - 1)  # MPEG-4's limit


def _field_order(frame: av.VideoFrame, source: VideoReader | None) -> int:
    if frame.interlaced_frame:
        return _TOP_FIRST if is_top_field_first(frame) else _BOTTOM_FIRST
    return source.field_order if source else _PROGRESSIVE  # some codecs leave it to the container


def _pixel_format(
    frame: av.VideoFrame, codec: av.Codec, source: VideoReader | None, notes: Notes
) -> str:
    before = frame.format
    names = [layout.name for layout in codec.video_formats or (before,)]
    if codec.name == "gif":
        return "pal8"
    if source and source.codec == codec.name and _is_packed_form(source.pixel_format, before):
        names = [name for name in names if name == source.pixel_format] or names
    if codec.name == "rawvideo":  # what YUV4MPEG holds
        deep = (f"{name}{bits}le" for name in _Y4M for bits in (10, 12, 16))
        names = [*_Y4M, *deep, "yuvj420p", "yuvj422p", "yuvj444p", "yuv411p"]
    if codec.name == "mjpeg":
        names = [name for name in names if name.startswith("yuvj")]
    if codec.name in _EVEN_SIZES_ONLY and _splits_chroma(frame):
        names = [name for name in names if "444" in name or "gray" in name]
        notes.add(f"{codec.name} takes {frame.width}x{frame.height} only with 4:4:4 chroma")
    elif _would_be_rgb(before, names) and codec.canonical_name in ("h264", "hevc", "vp9"):
        names = [name for name in names if name.startswith("yuv420p")] or names  # for players
    after = av.VideoFormat(closest_format(frame, names))
    lossless = before.is_rgb and after.is_rgb and colour.depth(after) >= colour.depth(before)
    if after.name != before.name and not lossless:
        notes.add(f"pixels were converted from {before.name} to {after.name}")
    if colour.has_alpha(before) and not colour.has_alpha(after):
        notes.add(f"transparency was dropped, as {codec.name} has none")
    return after.name


def _would_be_rgb(layout: av.VideoFormat, names: list[str]) -> bool:
    return layout.is_rgb or (colour.is_grey(layout) and "gray" not in names)


def _is_packed_form(name: str | None, planar: av.VideoFormat) -> bool:
    return bool(name) and av.VideoFormat(str(name)).is_rgb and planar.is_rgb


def _splits_chroma(frame: av.VideoFrame) -> bool:
    """Whether the size is odd in a direction in which chroma is halved, as it is for RGB.

    Interlaced video has that limit for each field.
    """
    layout = av.VideoFormat("yuv420p") if frame.format.is_rgb else frame.format
    rows = 4 if frame.interlaced_frame else 2
    return bool(
        (frame.width % 2 and layout.chroma_width(4) < 4)
        or (frame.height % rows and layout.chroma_height(4) < 4)
    )
