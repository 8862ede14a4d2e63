"""Decode on a GPU or a media engine, where one gives exactly the frames of the software decoder."""

from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from derain.errors import DerainError
from derain.options import Notes
from derain.video.read.opening import open_file
from derain.video.read.reader import VideoReader

_DEVICES = ("cuda", "videotoolbox", "d3d11va", "vaapi")
_EXACT_CODECS = ("h264", "hevc", "vp9", "av1")  # their standards fix every decoded sample
_WORTH_IT = 1280 * 720  # pixels; a smaller frame costs more to fetch from a device than to decode
_FRAMES_COMPARED = 3


def decoder_for(path: Path, reader: VideoReader) -> HWAccel | None:
    """For the file that `reader` has open. If the device gives up later, software goes on."""
    context = reader.stream.codec_context
    if reader.codec in _EXACT_CODECS and context.width * context.height >= _WORTH_IT:
        for device in _DEVICES:
            if device in hwdevices_available() and _is_exact(path, device):
                return HWAccel(device, allow_software_fallback=True)
    return None


@lru_cache(maxsize=16)
def _is_exact(path: Path, device: str) -> bool:
    try:
        hardware = HWAccel(device, allow_software_fallback=False)
        return _first_frames(path, hardware) == _first_frames(path, None)
    except av.FFmpegError, DerainError, OSError, RuntimeError:  # being listed is not working
        return False


def _first_frames(path: Path, hardware: HWAccel | None) -> list[tuple[str, bytes]]:
    with closing(VideoReader(open_file(path, hwaccel=hardware), None, Notes())) as reader:
        return [
            (frame.frame.format.name, frame.to_picture().pixels.tobytes())
            for frame in islice(reader.frames(), _FRAMES_COMPARED)
        ]
