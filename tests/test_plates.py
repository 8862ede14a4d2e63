"""EXR and DPX sequences, patterns, and pictures that need more than OpenCV."""

import struct
import zlib
from fractions import Fraction

import av
import numpy as np
import OpenEXR
import OpenImageIO as oiio
import pytest

import derain
from clips import decode, psnr, read_frames, write_frames, write_video
from plates import from_linear, from_log, read_exr, to_linear, to_log, write_dpx, write_exr


@pytest.fixture(scope="module")
def run(model):
    return lambda *paths, **options: derain.run(*paths, model=model, when="always", **options)


@pytest.fixture(scope="module")
def ordinary(run, tmp_path_factory, rainy, clean):
    """How well the rain goes from PNG files."""
    source = write_frames(tmp_path_factory.mktemp("ordinary") / "in", rainy)
    return psnr(read_frames(run(source).output), clean)


@pytest.mark.parametrize(("dtype", "gain"), [("float16", 1), ("float32", 1), ("float16", 6)])
def test_linear_frames_lose_as_much_rain(run, tmp_path, rainy, clean, ordinary, dtype, gain):
    for i, frame in enumerate(rainy):
        write_exr(tmp_path / f"shot.{1001 + i}.exr", (gain * to_linear(frame)).astype(dtype))
    run(tmp_path / "shot.####.exr", tmp_path / "out" / "clean.%04d.exr")
    frames = np.stack([read_exr(tmp_path / "out" / f"clean.{1001 + i}.exr") for i in range(8)])
    assert frames.dtype == dtype
    assert psnr(from_linear(frames / gain), clean) > ordinary - 1


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_log_frames_lose_as_much_rain_and_keep_their_header(
    run, tmp_path, rainy, clean, ordinary, bits
):
    for i, frame in enumerate(rainy):
        write_dpx(tmp_path / f"{i}.dpx", to_log(frame), bits)
    output = run(tmp_path, tmp_path / "out").output
    frames = [oiio.ImageBuf(str(output / f"{i}.dpx")).get_pixels() for i in range(8)]
    assert psnr(from_log(np.stack(frames)), clean) > ordinary - 1
    before, after = ((folder / "3.dpx").read_bytes() for folder in (tmp_path, output))
    start = int.from_bytes(before[4:8], "little")
    assert (after[:start], len(after)) == (before[:start], len(before))


def test_video_that_is_wrongly_tagged_as_log_loses_as_much(run, tmp_path, rainy, clean, ordinary):
    for i, frame in enumerate(rainy):
        write_dpx(tmp_path / f"{i}.dpx", frame / 255, 10)
    output = run(tmp_path, tmp_path / "out").output
    frames = [oiio.ImageBuf(str(output / f"{i}.dpx")).get_pixels() for i in range(8)]
    assert psnr(255 * np.stack(frames), clean) > ordinary - 1


@pytest.mark.parametrize("layout", ["rgb24", "gbrp10le", "gbrp12le", "rgb48be", "gray16le"])
def test_ffmpeg_and_derain_read_each_others_dpx_at_an_odd_width(run, tmp_path, rainy, layout):
    encoder = av.CodecContext.create("dpx", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 127, 96, layout
    for i, pixels in enumerate(rainy[:, :, :127]):
        frame = av.VideoFrame.from_ndarray(pixels.copy(), "rgb24").reformat(format=layout)
        (tmp_path / f"{i}.dpx").write_bytes(bytes(encoder.encode(frame)[0]))
    output = run(tmp_path, tmp_path / "out").output
    before, after = (decode(folder / "3.dpx")[0] for folder in (tmp_path, output))
    assert after.format.name == before.format.name
    removed = before.to_ndarray(format="rgb24").astype(int) - after.to_ndarray(format="rgb24")
    assert removed.mean() > 1 and abs(np.median(removed)) <= 1
    video = run(tmp_path, tmp_path / "a.mkv", codec="ffv1", strength=0)
    assert psnr(*(f.to_ndarray(format="rgb24") for f in (decode(video.output)[3], before))) > 40
    assert "frames have no rate" in video.notes[0]


def test_an_exr_keeps_all_but_the_rain(run, tmp_path, rainy):
    random = np.random.default_rng(0)
    others = {
        "A": random.random((96, 128)).astype(np.float16),
        "depth.Z": random.random((96, 128), np.float32) * 1e6,
        "id": random.integers(0, 2**32, (96, 128), np.uint32),
    }
    window = (np.array([-4, -2], np.int32), np.array([123, 93], np.int32))
    for i, frame in enumerate(to_linear(rainy).astype(np.float16)):
        frame[:12, :12], frame[50, :3, 0] = 40, (np.nan, np.inf, -0.01)
        header = {"reel": "A001", "dataWindow": window, "compression": OpenEXR.DWAA_COMPRESSION}
        write_exr(tmp_path / f"{i}.exr", frame, others, header)
    result = run(tmp_path, tmp_path / "out")
    paths = [folder / "3.exr" for folder in (tmp_path, result.output)]
    before, after = (OpenEXR.File(str(path), separate_channels=True) for path in paths)
    assert after.header().keys() == before.header().keys() and after.header()["reel"] == "A001"
    assert np.array_equal(after.header()["dataWindow"], window)
    for name in others:
        assert after.channels()[name].pixels.tobytes() == before.channels()[name].pixels.tobytes()
    old, new = map(read_exr, paths)
    assert new[2:10, 2:10] == pytest.approx(old[2:10, 2:10], rel=0.02), "a lamp stays a lamp"
    assert (new == old).mean() > 0.3 and (new < old).mean() > 0.05
    assert "ZIP" in result.notes[0]


def test_the_main_layer_of_a_render_is_found_among_its_parts(run, tmp_path, rainy):
    for i, frame in enumerate(to_linear(rainy).astype(np.float32)):
        parts = [
            OpenEXR.Part(
                {}, {f"{name}.{c}": frame[..., j].copy() for j, c in enumerate("RGB")}, name
            )
            for name in ("View.Albedo", "View.Combined")
        ]
        OpenEXR.File(parts).write(str(tmp_path / f"{i}.exr"))
    output = run(tmp_path, tmp_path / "out").output
    albedo, combined = OpenEXR.File(str(output / "7.exr"), separate_channels=True).parts
    assert np.array_equal(albedo.channels["View.Albedo.G"].pixels, frame[..., 1])
    assert combined.channels["View.Combined.G"].pixels.mean() < 0.98 * frame[..., 1].mean()


def test_a_pattern_takes_its_own_frames_and_copies_the_untouched(run, tmp_path, rainy):
    for i, frame in enumerate(rainy[:3]):
        write_dpx(tmp_path / f"a_{99 + i:04}_v2.dpx", to_log(frame), 10)
        write_dpx(tmp_path / f"b_{i:04}_v2.dpx", to_log(frame), 10)
    assert run(tmp_path / "a_%04d_v2.dpx", strength=0).frames == 3
    for number in ("0099", "0100", "0101"):
        copy = tmp_path / f"a.derained_{number}_v2.dpx"
        assert copy.read_bytes() == (tmp_path / f"a_{number}_v2.dpx").read_bytes()
    assert len(list(tmp_path.iterdir())) == 9
    video = run(tmp_path / "a_####_v2.dpx", tmp_path / "a.mov").output
    assert decode(video)[1].time == pytest.approx(Fraction(1001, 24000)), "as the header says"


@pytest.mark.parametrize(
    ("source", "output"), [("in/#.png", "in/%d.png"), ("in", "in/#.png"), ("in/%d.png", "in")]
)
def test_no_pattern_replaces_its_input(run, tmp_path, rainy, source, output):
    write_frames(tmp_path / "in", rainy[:2])
    with pytest.raises(derain.DerainError, match="would replace the input"):
        run(tmp_path / source, tmp_path / output, overwrite=True)


def test_a_pattern_must_match_and_must_not_be_taken(run, tmp_path, rainy):
    write_frames(tmp_path / "in", rainy[:2], ["take #1.png", "7.png"])
    with pytest.raises(derain.DerainError, match="no such file"):
        run(tmp_path / "in" / "##.png")
    with pytest.raises(derain.DerainError, match="exists"):
        run(tmp_path / "in" / "take #1.png", tmp_path / "in" / "#.png")


@pytest.mark.parametrize("suffix", ["exr", "dpx"])
def test_a_video_becomes_a_sequence_and_a_video_again(run, tmp_path, clean, suffix):
    source = write_video(tmp_path / "a.mkv", clean[:3], "ffv1", "bgr0", options={})
    run(source, tmp_path / f"a.###.{suffix}", strength=0)
    assert (tmp_path / f"a.003.{suffix}").exists()
    back = run(tmp_path / f"a.###.{suffix}", tmp_path / "b.mkv", strength=0, codec="ffv1").output
    assert (
        psnr(
            decode(back)[2].to_ndarray(format="rgb24"), decode(source)[2].to_ndarray(format="rgb24")
        )
        > 45
    )


@pytest.mark.parametrize("name", ["1.exr", "1.dpx"])
def test_a_cut_frame_gets_one_line(run, tmp_path, rainy, name, capfd):
    write_exr(tmp_path / "0.exr", to_linear(rainy[0]).astype(np.float16))
    write_dpx(tmp_path / "0.dpx", to_log(rainy[0]), 10)
    (tmp_path / name).write_bytes((tmp_path / f"0{name[1:]}").read_bytes()[:-5000])
    with pytest.raises(derain.DerainError, match=f"{name} is damaged"):
        run(tmp_path / f"#{name[1:]}", tmp_path / "out")
    assert capfd.readouterr() == ("", "")


def test_a_planar_tiff_keeps_its_picture(run, tmp_path, rainy):
    spec = oiio.ImageSpec(128, 96, 3, oiio.UINT16)
    spec.attribute("planarconfig", "separate")
    file = oiio.ImageOutput.create("tif")
    assert file.open(str(tmp_path / "a.tif"), spec) and file.write_image(rainy[0]) and file.close()
    output = run(tmp_path / "a.tif", tmp_path / "a.png", strength=0).output
    assert np.array_equal(oiio.ImageBuf(str(output)).get_pixels(oiio.UINT8), rainy[0])


@pytest.mark.parametrize("side", [17_000, 900_000])
def test_an_oversized_picture_is_refused_from_its_header(run, tmp_path, side):
    """The file holds no pixels, so decoding it would give another complaint."""
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, b"IDAT", b"IEND")
    )
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    for source in (tmp_path / "a.png", tmp_path):
        with pytest.raises(derain.DerainError, match=f"{side}x{side} .* 16384 pixels a side"):
            run(source, tmp_path / "out")
