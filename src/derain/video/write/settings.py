"""The settings of each encoder."""

import struct

import av

from derain.options import Options
from derain.video import colour

# Visually lossless, and quick enough that encoding does not dwarf deraining.
_FINE_QUANTISER = {"flags": "+qscale", "global_quality": "236", "qmin": "1", "qmax": "2"}
_X264 = [
    "cpu-independent=1",  # with AVX-512, its own routines weigh blocks differently in each run
    "repeat-headers=1",  # so that the pixel aspect and the interlacing can change midway
    "sync-lookahead=0",
]
_DEFAULTS = {
    "libx264": {"crf": "16", "preset": "veryfast", "x264-params": ":".join(_X264)},
    "libx265": {"crf": "16", "preset": "superfast", "a53cc": "1", "x265-params": "log-level=none"},
    "libsvtav1": {"crf": "18", "preset": "10"},
    "libvpx-vp9": {"crf": "16", "b": "0", "cpu-used": "5", "row-mt": "1", "lag-in-frames": "0"},
    "libvpx": {"crf": "6", "b": "200M", "cpu-used": "5", "lag-in-frames": "0"},
    "mjpeg": _FINE_QUANTISER,
    "mpeg4": _FINE_QUANTISER,
    "mpeg2video": _FINE_QUANTISER,
}
_OWN_PARAMETERS = {"libx264": "x264-params", "libx265": "x265-params", "libsvtav1": "svtav1-params"}
# Each frame that an encoder looks ahead to costs memory. With large frames they therefore look no
# further than their B-frames need, and a finer quantiser makes up for the quality that this costs.
_LARGE, _FINER = 1280 * 720, 2
_SHORT_SIGHT = {
    "libx264": "rc-lookahead=2:bframes=1:sliced-threads=1",
    "libx265": "rc-lookahead=3:bframes=2:b-pyramid=0",
    "libsvtav1": "lookahead=0:hierarchical-levels=2",
}
_LIVE = {  # no frame waits for later ones
    "libx264": {"tune": "zerolatency"},
    "libx265": {"tune": "zerolatency"},
    "libvpx-vp9": {"deadline": "realtime"},
    "libvpx": {"deadline": "realtime"},
}
HARDWARE = ("nvenc", "videotoolbox", "qsv", "amf")  # these end the names of FFmpeg's encoders
_HARDWARE_QUALITY = 18


def settings_for(
    encoder: str, frame: av.VideoFrame, layout: av.VideoFormat, options: Options, live: bool
) -> dict[str, str]:
    """`frame` is the first, and `layout` the pixel format in which it is encoded."""
    settings = _DEFAULTS.get(encoder, {}) | (_LIVE.get(encoder, {}) if live else {})
    if key := _OWN_PARAMETERS.get(encoder):
        parameters = [settings.get(key, ""), *_hdr10(encoder, frame)]
        if frame.width * frame.height > _LARGE and not (live or options.preset):
            parameters.append(_SHORT_SIGHT[encoder])
            settings["crf"] = str(int(settings["crf"]) - _FINER)
        if any(parameters):
            settings[key] = ":".join(filter(None, parameters))
    if encoder.startswith("prores"):
        settings["profile"] = "4444" if "444" in layout.name else "hq"
    elif encoder == "dnxhd":
        usual = "dnxhr_hqx" if colour.depth(layout) > 8 else "dnxhr_hq"
        settings["profile"] = usual if "422" in layout.name else "dnxhr_444"
    if (maker := encoder.rpartition("_")[2]) in HARDWARE:
        quality = _HARDWARE_QUALITY if options.crf is None else options.crf
        settings |= _hardware_quality(maker, round(quality))
    elif options.crf is not None:
        settings["crf"] = f"{options.crf:g}"
    if options.preset:
        settings["preset"] = options.preset
    return settings


def without_b_frames(encoder: str, settings: dict[str, str]) -> dict[str, str]:
    if encoder in ("libx264", "libx265"):  # their own parameters have the last word
        key = _OWN_PARAMETERS[encoder]
        return settings | {key: f"{settings[key]}:bframes=0"}
    return settings | {"bf": "0"}


def _hardware_quality(maker: str, quantiser: int) -> dict[str, str]:
    """Left alone, hardware encoders aim at a low bit rate."""
    if maker == "nvenc":
        return {"rc": "vbr", "cq": str(quantiser)}
    if maker == "amf":
        return {"rc": "cqp", "qp_i": str(quantiser), "qp_p": str(quantiser)}
    if maker == "qsv":
        return {"global_quality": str(quantiser)}
    percent = max(100 - 1.5 * quantiser, 1)  # VideoToolbox counts upwards, in FFmpeg's lambdas
    return {"flags": "+qscale", "global_quality": str(round(118 * percent))}


def _hdr10(encoder: str, frame: av.VideoFrame) -> list[str]:
    """HDR10's two records, as the encoder's own parameters."""
    display_key, light_key = {
        "libx264": ("mastering-display", "cll"),
        "libx265": ("master-display", "max-cll"),
        "libsvtav1": ("mastering-display", "content-light"),
    }[encoder]
    parameters = []
    if display := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        numbers = struct.unpack_from("20i", bytes(display))
        values = [a / (b or 1) for a, b in zip(numbers[::2], numbers[1::2], strict=True)]
        if encoder != "libsvtav1":  # the others take whole numbers of these steps
            values = [round(v * (50_000 if i < 8 else 10_000)) for i, v in enumerate(values)]
        text = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})".format(*values)
        parameters.append(f"{display_key}={text}")
    if light := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        most, average = struct.unpack_from("2I", bytes(light))
        parameters.append(f"{light_key}={most},{average}")
    return parameters
