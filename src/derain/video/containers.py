"""What each output format can hold."""

from av.codec import Codec
from av.container import OutputContainer

KEEP_ROTATION = ("mp4", "mov", "ipod", "matroska")
FIXED_RATE = ("avi", "mxf", "yuv4mpegpipe")  # their clock ticks once a frame

# These muxers declare next to nothing, and some write any codec as data that no player reads.
_BROADCAST = {"h264", "mpeg2video", "mp2", "mp3", "ac3", "dvb_subtitle"}
_UNDECLARED = {
    "mpegts": _BROADCAST | {"hevc", "mpeg4", "aac", "aac_latm", "eac3", "opus", "dts"},
    "mpeg": _BROADCAST | {"pcm_s16be"},
    "mxf": {"h264", "mpeg2video", "dnxhd", "prores", "pcm_s16le", "pcm_s24le"},
    "yuv4mpegpipe": {"rawvideo"},
}


def holds(output: OutputContainer, codec: Codec) -> bool:
    if known := _UNDECLARED.get(output.format.name):
        return codec.canonical_name in known
    if codec.name == "rawvideo":  # elsewhere its pixel format is not recorded faithfully
        return False
    if output.format.name == "avi" and codec.name.startswith("adpcm"):  # a copy loses its timing
        return False
    return not output.supported_codecs.isdisjoint((codec.name, codec.canonical_name))
