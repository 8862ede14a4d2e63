"""Match an intra-frame encoder to the input, so that untreated packets can be copied.

Such frames then lose nothing to a second encoding, and cost no time.
"""

from dataclasses import replace
from itertools import product
from typing import cast

import av

from derain.errors import DerainError
from derain.options import Notes
from derain.video.decoded import Decoded
from derain.video.read.reader import VideoReader
from derain.video.tracks.convert import own_decoder
from derain.video.write.encoder import Encoder, Encoding

_PRORES = {
    "apco": "proxy",
    "apcs": "lt",
    "apcn": "standard",
    "apch": "hq",
    "ap4h": "4444",
    "ap4x": "4444xq",
}
# A DNx frame names its kind by a compression ID. FFmpeg chooses the older kinds by megabits.
_DNX_ID = slice(0x28, 0x2C)
_DNXHR = {1270: "444", 1271: "hqx", 1272: "hq", 1273: "sq", 1274: "lb"}
_DNXHD = {1235: 175, 1237: 115, 1238: 175, 1241: 185, 1242: 120, 1243: 185, 1244: 120, 1250: 90}
_DNXHD |= {1251: 90, 1252: 60, 1253: 36, 1256: 350, 1258: 42, 1259: 63}
_FFV1_CHOICES = {
    "slices": (4, 24, 16, 6, 9, 12, 20, 30, 1, 2),
    "coder": (0, 1, -2),
    "slicecrc": (1, 0),
    "g": (1, 12),
}


def like_the_source(encoding: Encoding, source: VideoReader, sample: av.Packet | None) -> Encoding:
    """`encoding` is of the source's codec. Without a `sample` packet, nothing will be copied."""
    context = source.stream.codec_context
    settings: dict[str, str] | None = None
    is_same_layout = encoding.pixel_format == source.pixel_format
    if source.codec == "prores" and (profile := _PRORES.get(context.codec_tag)):
        encoding = replace(encoding, settings=encoding.settings | {"profile": profile})
        settings = {}  # each frame states its own depth, so the encoder's may be less
    if sample is None or encoding.turn or sample.pts is None:
        return encoding
    if source.codec == "dnxhd" and is_same_layout:
        settings = _dnx_settings(int.from_bytes(bytes(sample)[_DNX_ID]))
    elif source.codec == "ffv1" and is_same_layout:
        settings = _ffv1_settings(encoding, source, sample)
    elif context.codec.intra_only and is_same_layout and _header(encoding, {}) == _own(context):
        settings = {}
    if settings is None or _header(encoding, settings) is None:
        return encoding
    return replace(encoding, settings=encoding.settings | settings, splices=True)


def _dnx_settings(kind: int) -> dict[str, str] | None:
    if kind in _DNXHR:
        return {"profile": f"dnxhr_{_DNXHR[kind]}"}
    return {"profile": "dnxhd", "b": f"{_DNXHD[kind]}M"} if kind in _DNXHD else None


def _ffv1_settings(
    encoding: Encoding, source: VideoReader, sample: av.Packet
) -> dict[str, str] | None:
    """Up to version 1, each keyframe has a header. Later versions share one, which must match."""
    if not (header := source.stream.codec_context.extradata):
        versions = ({"level": level, "g": "1"} for level in "01")
        return next((each for each in versions if _follows(sample, encoding, each)), None)
    for values in product(*_FFV1_CHOICES.values()):
        settings = {"level": "3"} | dict(zip(_FFV1_CHOICES, map(str, values), strict=True))
        if _header(encoding, settings) == header:
            return settings | {"g": "1"}  # any frame may be followed by a copied one
    return None


def _follows(sample: av.Packet, encoding: Encoding, settings: dict[str, str]) -> bool:
    """Whether the input's decoder takes a frame with these settings after one of its own."""
    decoder = own_decoder(cast(av.VideoStream, sample.stream)).codec_context
    try:
        (frame,) = decoder.decode(sample)
        encoder = Encoder(replace(encoding, settings=encoding.settings | settings), Notes())
        (packet,) = encoder.encode(Decoded(frame)) + encoder.flush()
        return bool(decoder.decode(packet)) and not encoder.stream.codec_context.extradata
    except av.FFmpegError, DerainError, ValueError:
        return False


def _own(context: av.VideoCodecContext) -> bytes:
    """JPEG and PNG frames are whole files, whatever the container adds."""
    return b"" if context.name in ("mjpeg", "png") else context.extradata or b""


def _header(encoding: Encoding, settings: dict[str, str]) -> bytes | None:
    """None if the encoder refuses these settings."""
    try:
        trial = replace(encoding, settings=encoding.settings | settings, live=True)
        encoder = Encoder(trial, Notes())
        return encoder.stream.codec_context.extradata or b""
    except DerainError:
        return None
