"""EXR and DPX files for the tests, and the published curves that lead to their values."""

import numpy as np
import OpenEXR
import OpenImageIO as oiio

BLACK = 10 ** ((95 - 685) * 0.002 / 0.6)  # Cineon's


def to_linear(srgb):
    shown = srgb / 255
    return np.where(shown < 0.04045, shown / 12.92, ((shown + 0.055) / 1.055) ** 2.4)


def from_linear(light):
    light = np.clip(light.astype(float), 0, 1)
    return 255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def to_log(srgb):
    return (685 + np.log10(to_linear(srgb) * (1 - BLACK) + BLACK) * 0.6 / 0.002) / 1023


def from_log(values):
    return from_linear((10 ** ((1023 * values - 685) * 0.002 / 0.6) - BLACK) / (1 - BLACK))


def write_exr(path, rgb, others=None, header=None):
    channels = {name: rgb[..., i].copy() for i, name in enumerate("RGB")}
    OpenEXR.File(header or {}, channels | (others or {})).write(str(path))


def read_exr(path):
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    return np.dstack([channels[name].pixels for name in "RGB"])


def write_dpx(path, values, bits, transfer="Printing density"):
    """At 23.976 frames a second, with the timecode 01:00:02:05."""
    spec = oiio.ImageSpec(*values.shape[1::-1], 3, oiio.UINT16)
    spec.attribute("oiio:BitsPerSample", bits)
    spec.attribute("dpx:Transfer", transfer)
    spec.attribute("dpx:FrameRate", 23.976)
    spec.attribute("dpx:SlateInfo", "scene 4, take 2")
    spec.attribute("smpte:TimeCode", oiio.TypeTimeCode, (0x01000205, 0))
    file = oiio.ImageOutput.create("dpx")
    assert file.open(str(path), spec) and file.write_image(values.astype("f4")) and file.close()
