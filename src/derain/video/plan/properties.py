"""What a video states about itself, in words that can go into a note."""

from av.stream import Disposition

from derain.video import colour
from derain.video.decoded import Decoded
from derain.video.read.reader import VideoReader
from derain.video.tags.common import file_tags
from derain.video.write.filters import is_top_field_first

Properties = dict[str, object]  # a property that the video does not have is left out

_SIDE_DATA = {
    "MASTERING_DISPLAY_METADATA": "HDR10 mastering display",
    "CONTENT_LIGHT_LEVEL": "HDR10 light level",
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
    "DYNAMIC_HDR_VIVID": "HDR Vivid metadata",
    "DOVI_RPU_BUFFER": "Dolby Vision metadata",
    "DOVI_METADATA": "Dolby Vision metadata",
    "AMBIENT_VIEWING_ENVIRONMENT": "ambient light data",
    "A53_CC": "closed captions",
    "SPHERICAL": "360-degree projection",
    "STEREO3D": "stereo 3D layout",
    "ICC_PROFILE": "ICC colour profile",
}
_ASSUMED = (0, 1, 2, 5, 6, 13)  # no tag, or one of ordinary video, which players assume
_FIELD_ORDERS = {2: "top", 3: "bottom", 4: "top", 5: "bottom"}  # by FFmpeg's numbers


def picture_properties(first: Decoded, reader: VideoReader | None) -> Properties:
    frame, found = first.frame, Properties()
    for kind in frame.side_data:
        if kind.name in _SIDE_DATA:
            found[_SIDE_DATA[kind.name]] = True
    for name, tag in {"colour primaries": "color_primaries", "transfer curve": "color_trc"}.items():
        if getattr(frame, tag) not in _ASSUMED:
            found[name] = getattr(frame, tag)
    if first.aspect not in (None, 1):
        found["pixel aspect"] = round(
            float(first.aspect) ** (-1 if first.orientation.transpose else 1), 2
        )
    if frame.interlaced_frame:
        found["field order"] = "top" if is_top_field_first(frame) else "bottom"
    if not reader:
        return found
    context, tags = reader.stream.codec_context, reader.stream.metadata
    if reader.field_order in _FIELD_ORDERS:
        found.setdefault("field order", _FIELD_ORDERS[reader.field_order])
    if reader.stream.disposition & Disposition.multilayer:
        found["second eye of the spatial video"] = True
    if tags.get("alpha_mode", tags.get("ALPHA_MODE")) == "1" and not colour.has_alpha(frame.format):
        found["transparency"] = True  # FFmpeg's own VP8 and VP9 decoders do not read it
    if "frame_cropping" in context.coded_side_data:
        found["clean aperture"] = True
    if (location := context.chroma_sample_location) > 2:  # not left or centre
        found["chroma location"] = location
    return found


def file_properties(reader: VideoReader) -> Properties:
    found = {
        "timecode": reader.timecode and reader.timecode.replace(";", ":"),
        "reel name": reader.tag("reel_name"),
        "chapters": bool(reader.container.chapters()),
    }
    return {name: value for name, value in found.items() if value}


def tags_of(reader: VideoReader) -> set[str]:
    """The names of the file's tags, as far as formats agree on how to spell them."""
    return {plain(key) for key in file_tags(reader)}


def plain(key: str) -> str:
    return key.lower().replace(" ", "_").removesuffix("-eng")
