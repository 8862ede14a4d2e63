"""Parts of a clip: --only, --start and --end, the rainy ranges, and packets that are copied."""

import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

import derain
from clips import decode, rain_on, read_frames, read_video, scene, write_frames, write_video
from derain.jobs.file import parts
from derain.video.decoded import Decoded
from media import BEEP, PICTURE, TONE, beep_time, ffmpeg, packets, sound


@pytest.fixture(autouse=True)
def short_parts(monkeypatch):
    monkeypatch.setattr(parts, "MIN_PART", 10)
    monkeypatch.setattr(parts, "MAX_PART", 10)


@pytest.fixture
def run(model):
    return lambda *paths, **options: derain.run(*paths, model=model, when="always", **options)


@pytest.fixture(scope="module")
def shower():
    return rain_on(scene(36, (48, 64)))


def timecode(path):
    with av.open(str(path)) as container:
        return container.streams.video[0].metadata["timecode"]


def changed(before, after):
    return [
        i for i, pair in enumerate(zip(before, after, strict=True)) if not np.array_equal(*pair)
    ]


@pytest.mark.parametrize(
    ("name", "codec", "encoded"),
    [
        ("a.mov", "prores_ks -profile:v 3", range(8, 11)),
        ("a.mov", "dnxhd -profile:v dnxhr_lb -pix_fmt yuv422p -s 256x128", range(8, 11)),
        ("a.mkv", "ffv1 -level 3 -g 1 -slices 6 -coder 1", range(8, 11)),
        ("a.mkv", "ffv1 -g 7", range(8, 14)),  # up to the next keyframe
        ("a.avi", "ffv1 -level 1 -coder 1 -g 1", range(8, 11)),
        ("a.mkv", "ffv1 -level 3 -g 7", range(8, 14)),
        ("a.avi", "mjpeg -pix_fmt yuvj422p", range(8, 11)),
    ],
)
def test_packets_outside_the_ranges_are_copied(run, tmp_path, name, codec, encoded):
    picture = f"{PICTURE},noise=alls=60:allf=t"
    source = ffmpeg(f"{picture} {TONE} -c:v {codec} -c:a pcm_s16le", tmp_path / name)
    result = run(source, only=["8f-11f"])
    assert (result.notes, result.rain) == ((), [[0.32, 0.44]])
    assert changed(packets(source), packets(result.output)) == list(encoded)
    assert set(changed(read_video(source), read_video(result.output))) <= {8, 9, 10}
    assert np.array_equal(sound(result.output), sound(source))


def test_frames_far_from_the_ranges_are_not_decoded(run, tmp_path, monkeypatch):
    picture = "-f lavfi -i testsrc2=s=64x48:r=25:d=20 -timecode 10:00:00:00"
    source, times = ffmpeg(f"{picture} -c:v prores_ks", tmp_path / "a.mov"), set()
    monkeypatch.setattr(Decoded, "__post_init__", lambda frame: times.add(frame.time))
    result = run(source, only="10:00:10:00-10:00:10:05")
    assert {time for time in times if not 5 < time < 13} <= {0, Fraction(1, 25)}
    assert changed(packets(source), packets(result.output)) == list(range(250, 255))
    assert timecode(result.output) == "10:00:00:00"


def test_ranges_get_the_frames_of_a_whole_run(run, tmp_path, shower):
    source = write_frames(tmp_path / "in", shower)
    whole = read_frames(run(source, tmp_path / "whole").output)
    result = run(source, tmp_path / "part", only=["-3f", (1, 1.2), "34f-"])
    treated, frames = [0, 1, 2, *range(25, 30), 34, 35], read_frames(result.output)
    assert changed(shower, frames) == treated
    assert np.array_equal(frames[treated], whole[treated])
    assert result.rain == [[0, 0.12], [1, 1.2], [1.36, 1.44]]


def test_ranges_survive_a_stop_and_a_cluster(run, tmp_path, shower):
    source = write_video(
        tmp_path / "a.mov", np.tile(shower, (5, 1, 1, 1)), "prores_ks", "yuv422p10le", options={}
    )
    only, stop = ["5f-15f", "165f-175f"], threading.Event()
    expected = run(source, only=only)
    assert expected.rain == [[0.208333, 0.625], [6.875, 7.291667]]
    with pytest.raises(derain.DerainError, match="stopped"):
        run(
            source,
            tmp_path / "b.mov",
            only=only,
            stop=stop,
            progress=lambda n, _: n > 70 and stop.set(),
        )
    resumed = run(source, tmp_path / "b.mov", only=only)
    with ThreadPoolExecutor(2) as pool:
        spread = run(source, tmp_path / "c.mov", only=only, executor=pool)
    assert resumed.resumed == 70
    for result in (resumed, spread):
        assert (packets(result.output), result.rain) == (packets(expected.output), expected.rain)


@pytest.mark.parametrize(
    ("only", "message"), [("5-", "ends before"), ("2-1", "begin before"), ("soon", "not a range")]
)
def test_a_range_that_selects_nothing_is_refused(run, tmp_path, only, message):
    with pytest.raises(derain.DerainError, match=message):
        run(ffmpeg(PICTURE, tmp_path / "a.mp4"), only=[only])


@pytest.mark.parametrize("start", [1.6667, "1.666", "40f", "01:00:01:16"])
def test_a_start_lands_on_the_frame_meant(copy, tmp_path, start):
    picture = "-f lavfi -i testsrc2=s=64x48:r=24:d=2 -timecode 01:00:00:00"
    source = ffmpeg(f"{picture} -c:v prores_ks", tmp_path / "a.mov")
    output = copy(source, start=start, end="44f").output
    assert packets(output) == packets(source)[40:44]
    assert timecode(output) == "01:00:01:16"


def test_drop_frame_timecode_moves_on_by_its_own_rules(copy, tmp_path):
    source = ffmpeg(f"{PICTURE} -r 30000/1001 -timecode 00:00:59;20", tmp_path / "a.mov")
    assert timecode(copy(source, start="10f").output) == "00:01:00;02"


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm", ".ts", ".avi"])
def test_a_cut_has_sound_from_its_first_frame_and_in_sync(copy, tmp_path, suffix):
    source = ffmpeg(f"{PICTURE} {BEEP} -c:a aac", tmp_path / "a.mp4")
    output = copy(source, tmp_path / f"b{suffix}", start=0.6, end=0.88).output
    times, frames = sound(output)[0], decode(output)
    assert len(frames) == 7
    assert frames[0].time == 0 or suffix in (".ts", ".avi")
    assert times[0] <= 0.001 and 0.279 <= times[-1] < 0.31
    assert beep_time(output) == pytest.approx(0.11, abs=0.001)


def test_pcm_is_cut_to_the_sample(copy, tmp_path):
    source = ffmpeg(f"{PICTURE} {TONE} -c:a pcm_s24le", tmp_path / "a.mov")
    result = copy(source, start="3f", end="20f")
    assert result.notes == ()
    assert np.array_equal(sound(result.output)[1], sound(source)[1][3 * 1920 : 20 * 1920])
