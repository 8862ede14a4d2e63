"""Choose an encoder, a pixel format and settings that keep what the input has."""

import struct
from dataclasses import dataclass

import av
from av.codec.codec import UnknownCodecError

from derain.errors import DerainError
from derain.options import Notes, Options
from derain.video import colour
from derain.video.decoded import closest_format
from derain.video.write.containers import holds

_SAME_NAME = ("dnxhd", "mjpeg", "mpeg4", "mpeg2video", "gif")
_LOSSLESS = ("ffv1", "png", "qtrle", "utvideo", "huffyuv", "rawvideo")
_ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "av1": "libsvtav1",
    "vp9": "libvpx-vp9",
    "vp8": "libvpx",
    "prores": "prores_ks",
} | {name: name for name in (*_SAME_NAME, *_LOSSLESS)}
_PLAYS_IN_MP4 = ("h264", "hevc", "av1", "vp9", "mpeg4")
_Y4M = ("yuv420p", "yuv422p", "yuv444p", "gray")
_LAST_RESORTS = ("h264", "vp9", "gif", "rawvideo")

# Visually lossless, and quick enough that encoding does not dwarf deraining.
_FINE_QUANTISER = {"flags": "+qscale", "global_quality": "236", "qmin": "1", "qmax": "2"}
_SETTINGS = {
    # On AVX-512, x264's own routines for weighing blocks give another result in each run.
    "libx264": {"crf": "16", "preset": "veryfast", "x264-params": "cpu-independent=1"},
    "libx265": {"crf": "16", "preset": "superfast", "x265-params": "log-level=none"},
    "libsvtav1": {"crf": "18", "preset": "10"},
    "libvpx-vp9": {"crf": "16", "b": "0", "cpu-used": "5", "row-mt": "1"},
    "libvpx": {"crf": "6", "b": "200M", "cpu-used": "5"},
    "mjpeg": _FINE_QUANTISER,
    "mpeg4": _FINE_QUANTISER,
    "mpeg2video": _FINE_QUANTISER,
}
LIVE_SETTINGS = {  # no frame waits for later ones
    "libx264": {"tune": "zerolatency"},
    "libx265": {"tune": "zerolatency"},
    "libvpx-vp9": {"deadline": "realtime", "lag-in-frames": "0"},
    "libvpx": {"deadline": "realtime", "lag-in-frames": "0"},
}
_EVEN_SIZES_ONLY = ("libx264", "libx265")
_PRORES = {"apco": "proxy", "apcs": "lt", "apcn": "standard", "ap4h": "4444", "ap4x": "4444xq"}


@dataclass(frozen=True)
class Encoding:
    encoder: str
    pixel_format: str
    settings: dict[str, str]


def choose_encoding(
    frame: av.VideoFrame,
    source: av.VideoCodecContext | None,
    container: av.container.OutputContainer,
    options: Options,
    notes: Notes,
) -> Encoding:
    family = source.codec.canonical_name if source else None
    codec = choose_codec(options.codec, source, container)
    if family and not options.codec and codec.canonical_name not in (family, "rawvideo"):
        notes.add(f"{family} video was converted to {codec.canonical_name}")
    layout = av.VideoFormat(_pixel_format(frame, codec, notes))
    settings = dict(_SETTINGS.get(codec.name, {}))
    if codec.canonical_name == "prores":
        usual = "4444" if "444" in layout.name else "hq"
        kept = source and family == "prores" and _PRORES.get(source.codec_tag)
        settings["profile"] = kept or usual
    elif codec.name == "dnxhd":
        usual = "dnxhr_hqx" if colour.depth(layout) > 8 else "dnxhr_hq"
        settings["profile"] = usual if "422" in layout.name else "dnxhr_444"
    elif codec.name == "libx265":
        settings["x265-params"] += _hdr10(frame)
    if frame.interlaced_frame and codec.name in ("libx264", "mpeg2video", "prores_ks", "mpeg4"):
        settings["flags"] = settings.get("flags", "") + "+ildct+ilme"
    elif frame.interlaced_frame:
        notes.add(f"the fields are kept, but {codec.name} may not mark them as interlaced")
    if options.crf is not None:
        settings["crf"] = f"{options.crf:g}"
    if options.preset:
        settings["preset"] = options.preset
    return Encoding(codec.name, layout.name, settings)


def choose_codec(
    wanted: str | None, source: av.VideoCodecContext | None, output: av.container.OutputContainer
) -> av.Codec:
    if not wanted:
        family = source.codec.canonical_name if source else None
        if output.format.name in ("mp4", "ipod") and family not in _PLAYS_IN_MP4:
            family = None
        if family in ("rawvideo", "v210"):
            family = "prores" if output.format.name == "mov" else "ffv1"
        for choice in (family, *_LAST_RESORTS):
            if choice in _ENCODERS and holds(output, codec := av.Codec(_ENCODERS[choice], "w")):
                return codec
        raise DerainError(f"the {output.format.name} format holds no video that derain writes")
    try:
        codec = av.Codec(_ENCODERS.get(wanted, wanted), "w")
    except UnknownCodecError as error:
        raise DerainError(f"no encoder is named {wanted!r}") from error
    if codec.type != "video" or not holds(output, codec):
        raise DerainError(f"{wanted} is not a video encoder that {output.format.name} can hold")
    return codec


def _pixel_format(frame: av.VideoFrame, codec: av.Codec, notes: Notes) -> str:
    before = frame.format
    names = [layout.name for layout in codec.video_formats or (before,)]
    if codec.name == "gif":
        return "pal8"
    if codec.name == "rawvideo":  # what YUV4MPEG holds
        deep = (f"{name}{bits}le" for name in _Y4M for bits in (10, 12, 16))
        names = [*_Y4M, *deep, "yuvj420p", "yuvj422p", "yuvj444p", "yuv411p"]
    if codec.name == "mjpeg":
        names = [name for name in names if name.startswith("yuvj")]
    if codec.name in _EVEN_SIZES_ONLY and _splits_chroma(frame):
        names = [name for name in names if "444" in name or "gray" in name]
        notes.add(f"{codec.name} takes {frame.width}x{frame.height} only with 4:4:4 chroma")
    elif before.is_rgb and codec.name in (*_EVEN_SIZES_ONLY, "libvpx-vp9"):
        names = [name for name in names if name.startswith("yuv420p")]  # what players can show
    after = av.VideoFormat(closest_format(frame, names))
    lossless = before.is_rgb and after.is_rgb and colour.depth(after) >= colour.depth(before)
    if after.name != before.name and not lossless:
        notes.add(f"pixels were converted from {before.name} to {after.name}")
    if colour.has_alpha(before) and not colour.has_alpha(after):
        notes.add(f"transparency was dropped, as {codec.name} has none")
    return after.name


def _splits_chroma(frame: av.VideoFrame) -> bool:
    """Whether the size is odd in a direction in which chroma is halved, as it is for RGB."""
    layout = av.VideoFormat("yuv420p") if frame.format.is_rgb else frame.format
    return bool(
        (frame.width % 2 and layout.chroma_width(2) == 1)
        or (frame.height % 2 and layout.chroma_height(2) == 1)
    )


def _hdr10(frame: av.VideoFrame) -> str:
    """HDR10's two records, as x265 parameters."""
    text = ""
    if display := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        numbers = struct.unpack_from("20i", bytes(display))
        values = [a / (b or 1) for a, b in zip(numbers[::2], numbers[1::2], strict=True)]
        points = [round(value * 50_000) for value in values[:8]]
        least, most = (round(value * 10_000) for value in values[8:])
        primaries = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})".format(*points)
        text += f":master-display={primaries}L({most},{least})"
    if light := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        text += ":max-cll={},{}".format(*struct.unpack_from("2I", bytes(light)))
    return text
