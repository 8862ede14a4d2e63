from pathlib import Path

import av
import numpy as np
import pytest

import derain
from clips import TAGS, decode, psnr, rain_on, read_frames, read_video, scene, write_video


@pytest.fixture
def run(model):
    return lambda *paths, **options: derain.run(*paths, model=model, **options)


def planes(path):
    def visible(plane):
        return np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]

    frames = decode(path)
    return [np.stack([visible(frame.planes[i]) for frame in frames]) for i in range(3)]


@pytest.mark.parametrize(
    ("name", "codec", "layout", "span"),
    [
        ("a.mp4", "libx264", "yuv420p", 1),
        ("a.mp4", "libx264", "yuv444p", 2),
        ("a.ts", "libx264", "yuv420p", 1),
        ("a.mov", "libx265", "yuv420p10le", 1),
        ("a.webm", "libvpx-vp9", "yuv420p", 1),
        ("a.mkv", "ffv1", "yuv422p10le", 1),
    ],
)
def test_rain_goes_and_the_format_stays(run, tmp_path, rainy, clean, name, codec, layout, span):
    source = write_video(tmp_path / name, rainy, codec, layout, color_range=span)
    truth = read_video(write_video(tmp_path / f"t{name}", clean, codec, layout, color_range=span))
    result = run(source)
    assert result.output == source.with_stem("a.derained")
    assert (result.frames, result.notes, result.damaged) == (8, (), False)
    assert psnr(read_video(result.output), truth) > psnr(read_video(source), truth) + 5
    before, after = decode(source)[0], decode(result.output)[0]
    assert after.format.name == before.format.name
    assert [getattr(after, tag) for tag in TAGS] == [getattr(before, tag) for tag in TAGS]


def test_video_is_cleaned_as_well_as_arrays(run, model, tmp_path, rainy, clean):
    source = write_video(tmp_path / "a.mkv", rainy, "ffv1", "yuv444p")
    arrays = psnr(list(model.stream(read_video(source))), clean)
    assert psnr(read_video(run(source).output), clean) > arrays - 0.3


def test_only_rainy_pixels_change_and_strength_zero_is_exact(run, tmp_path, rainy):
    source = write_video(tmp_path / "a.mkv", rainy, "ffv1")
    before, after = planes(source), planes(run(source).output)
    assert all((old == new).mean() > 0.5 for old, new in zip(before[1:], after[1:], strict=True))
    assert 0.2 < (before[0] == after[0]).mean() < 0.99
    untouched = planes(run(source, strength=0, overwrite=True).output)
    assert all(map(np.array_equal, before, untouched, strict=True))


def test_the_decoders_reference_frames_are_not_edited(run, tmp_path):
    source = write_video(tmp_path / "a.mp4", rain_on(scene(24)))
    lossless = run(source, tmp_path / "copy.mkv", codec="ffv1", strength=0).output
    direct = run(source, tmp_path / "direct.mkv", codec="ffv1").output
    assert np.array_equal(planes(direct)[0], planes(run(lossless).output)[0])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_times_sound_and_tags_are_kept(run, tmp_path, rainy, name):
    times = [0, 33, 66, 200, 300, 317, 334, 500]
    source = write_video(tmp_path / name, rainy, times=times, sound="aac")
    output = run(source).output
    for kind in ("video", "audio"):
        assert [f.time for f in decode(output, kind)] == [f.time for f in decode(source, kind)]
    before, after = ([f.to_ndarray() for f in decode(path, "audio")] for path in (source, output))
    assert np.array_equal(np.hstack(before), np.hstack(after))
    with av.open(output) as container:
        assert container.metadata["title"] == "shower"
        assert container.streams.audio[0].language == "fra"


def test_sound_that_the_container_refuses_is_converted(run, tmp_path, rainy):
    source = write_video(tmp_path / "a.mp4", rainy, sound="aac")
    result = run(source, tmp_path / "a.webm")
    assert "audio track 1 was converted to libopus" in result.notes
    assert sum(frame.samples for frame in decode(result.output, "audio")) >= 16_000


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_the_model_sees_the_picture_upright(run, tmp_path, rainy, rotation):
    stored = np.rot90(rainy, -rotation // 90, (1, 2))
    turned = write_video(tmp_path / "a.mkv", stored, "ffv1", "yuv444p", rotation=rotation)
    plain = write_video(tmp_path / "b.mkv", rainy, "ffv1", "yuv444p")
    expected = read_video(run(plain).output)
    assert np.array_equal(read_video(run(turned).output), expected)
    assert psnr(read_frames(run(turned, tmp_path / "frames").output), expected) > 45
    assert psnr(read_video(run(turned, tmp_path / "no-matrix.ts").output), expected) > 35


def test_interlaced_fields_are_derained_apart(run, tmp_path, rainy, clean):
    woven, truth = np.empty((2, 8, 192, 128, 3), np.uint8)
    woven[:, ::2], woven[:, 1::2] = rainy, rain_on(clean, seed=5)
    truth[:, ::2] = truth[:, 1::2] = clean
    options = {"flags": "+ildct+ilme", "crf": "8"}
    output = run(write_video(tmp_path / "a.mkv", woven, layout="yuv422p", options=options)).output
    assert decode(output)[0].interlaced_frame
    assert psnr(read_video(output), truth) > psnr(woven, truth) + 5


def test_hdr10_records_are_kept(run, tmp_path, rainy):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    options = {"x265-params": f"log-level=none:master-display={display}:max-cll=1000,400"}
    source = write_video(tmp_path / "a.mp4", rainy, "libx265", "yuv420p10le", options=options)
    before, after = decode(source)[0].side_data, decode(run(source).output)[0].side_data
    for record in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after[record]) == bytes(before[record])


def test_an_odd_size_is_never_scaled(run, tmp_path, rainy):
    source = write_video(tmp_path / "a.mkv", rainy[:, :95, :127], "ffv1")
    result = run(source, tmp_path / "a.mp4")
    assert read_video(result.output).shape == (8, 95, 127, 3)
    assert any("4:4:4" in note for note in result.notes)


@pytest.mark.parametrize(("name", "layout"), [("a.avi", "bgr24"), ("a.mov", "uyvy422")])
def test_uncompressed_video_keeps_its_picture(run, tmp_path, clean, name, layout):
    source = write_video(tmp_path / name, clean, "rawvideo", layout)
    assert psnr(read_video(run(source).output), read_video(source)) > 38


@pytest.mark.parametrize(("name", "sound"), [("a.avi", "adpcm_ima_wav"), ("a.mxf", "pcm_s24le")])
def test_camera_sound_is_carried(run, tmp_path, rainy, name, sound):
    output = run(write_video(tmp_path / name, rainy, sound=sound)).output
    assert sum(frame.samples for frame in decode(output, "audio")) >= 16_000


def test_a_gif_keeps_its_colours_and_pace(run, tmp_path, clean):
    gif = run(write_video(tmp_path / "a.mp4", clean), tmp_path / "a.gif", strength=0).output
    output = run(gif).output
    assert psnr(read_video(output), clean) > 32
    assert [f.time for f in decode(output)] == [f.time for f in decode(gif)]


def test_a_raw_stream_takes_the_given_rate(run, tmp_path, rainy):
    output = run(write_video(tmp_path / "a.h264", rainy), tmp_path / "a.mp4", fps=10).output
    assert [f.time for f in decode(output)] == pytest.approx(np.arange(8) / 10)


def test_times_that_restart_are_made_to_rise(run, tmp_path, rainy):
    source = write_video(tmp_path / "a.ts", rainy)
    source.write_bytes(source.read_bytes() * 2)
    result = run(source, tmp_path / "a.mp4")
    assert np.diff([f.time for f in decode(result.output)]) == pytest.approx([1 / 24] * 15)
    assert any("timestamps go back" in note for note in result.notes)


def test_a_cut_file_gives_what_it_has_and_says_so(run, tmp_path):
    source = write_video(tmp_path / "a.mkv", rain_on(scene(24)), "ffv1")
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    result = run(source)
    assert result.damaged
    assert 10 <= result.frames == len(decode(result.output)) < 24


@pytest.mark.parametrize("name", ["雨 été.mp4", "100%d.mp4", "-dash.MP4", "cam1:08:30.mp4"])
def test_odd_names_work(run, tmp_path, monkeypatch, rainy, name):
    write_video(tmp_path / "a.mp4", rainy).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(decode(run(Path(name)).output)) == 8


def test_a_playlist_cannot_open_other_files(run, tmp_path, rainy):
    write_video(tmp_path / "private.mp4", rainy)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(derain.DerainError, match="not a video"):
        run(tmp_path / "list.mp4")
