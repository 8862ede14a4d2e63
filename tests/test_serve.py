"""The cameras of `derain serve`, and their outputs."""

import errno
import io
import os
import time
from contextlib import contextmanager
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from clips import decode, rain_on, scene, write_video
from derain.jobs.serve.outputs import Backlog
from derain.jobs.serve.site import Site
from derain.video.broadcast.packets import Coded
from derain.video.decoded import Decoded
from servers import (
    PASSWORD,
    broadcasting,
    free_port,
    is_playing,
    media_server,
    mute_server,
    needs_ffmpeg,
    needs_server,
    rtsp_url,
    tcp_camera,
    wait_until,
)

VIEWING = {"rtsp_transport": "tcp", "analyzeduration": "1", "probesize": "32"}
KEYFRAMES = {"g": "6", "bf": "0", "crf": "10"}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("serve") / "a.mp4"
    return write_video(path, rain_on(scene(24, (64, 96))), sound="aac", options=KEYFRAMES)


def write_site(folder, **cameras):
    lines = ["[defaults]", 'when = "always"']
    for name, settings in cameras.items():
        lines += [f"[cameras.{name}]", *(f"{key} = {value!r}" for key, value in settings.items())]
    (folder / "site.toml").write_text("\n".join(lines))
    return folder / "site.toml"


@contextmanager
def running(folder, **cameras):
    site = Site(write_site(folder, **cameras))
    site.start()
    try:
        yield site
    finally:
        site.stop()


def wait_for_frames(status, count):
    goal = status.frames + count
    wait_until(lambda: status.frames >= goal)


def recorded(folder, kind="video"):
    return [frame for path in sorted(folder.iterdir()) for frame in decode(path, kind)]


@needs_server
def test_a_published_stream_stays_open_from_before_its_camera_to_after_it(tmp_path, video):
    larger = write_video(tmp_path / "b.mp4", scene(24, (96, 128)), options=KEYFRAMES)
    smaller = write_video(tmp_path / "c.mp4", scene(24, (64, 96)), options=KEYFRAMES)
    port = free_port()
    source, target = rtsp_url(port), rtsp_url(port, "clean")
    with running(tmp_path, a={"source": source, "publish": target, "record": "a"}) as site:
        status = site.cameras["a"].status
        with media_server(port, tmp_path):
            wait_until(lambda: is_playing(target))
            with av.open(target, options=VIEWING, timeout=30) as viewer:
                frames = viewer.decode(video=0)
                assert next(frames).width == 640 and status.state == "down"
                for clip, width in ((smaller, 96), (larger, 128)):
                    with broadcasting(clip, source, "rtsp"):
                        assert any(frame.width == width for frame in frames)
                    wait_until(lambda: status.state == "down")
        with media_server(port, tmp_path), broadcasting(video, source, "rtsp"):
            wait_until(lambda: status.is_up and status.outputs[0].is_up and is_playing(target))
            wait_for_frames(status.outputs[0], 12)
            with av.open(target, options=VIEWING, timeout=30) as viewer:
                assert next(viewer.decode(audio=0)).samples
        assert status.reconnections == 2 and PASSWORD not in str(site.status())
    assert len(recorded(tmp_path / "a")) == status.frames


@needs_server
@needs_ffmpeg
def test_it_publishes_over_srt_to_a_server_that_starts_late(tmp_path, video, capfd):
    port, srt = free_port(), f"127.0.0.1:{free_port()}"
    url = f"srt://{srt}?streamid=publish:yard:viewer:{PASSWORD}&connect_timeout=300"
    with running(tmp_path, a={"source": str(video), "publish": url}) as site:
        (output,) = site.cameras["a"].status.outputs
        wait_until(lambda: output.state != "connecting")
        assert "cannot be reached" in output.error
        with media_server(port, tmp_path, srt=True, srtAddress=srt):
            wait_until(lambda: output.is_up and is_playing(rtsp_url(port)))
            with av.open(rtsp_url(port), options=VIEWING, timeout=30) as viewer:
                assert next(viewer.decode(video=0)).width == 96
    assert "Traceback" not in capfd.readouterr().err


def test_segments_hold_every_frame_and_play_when_cut_anywhere(tmp_path, video):
    camera = {"source": str(video), "record": "a", "segment_seconds": 2, "keep_days": 1}
    (tmp_path / "a").mkdir()
    expired, foreign = tmp_path / "a" / "2020-01-01T00-00-00Z.mp4", tmp_path / "a" / "mine.mp4"
    for path in (expired, foreign):
        path.touch()
        os.utime(path, (0, 0))
    with running(tmp_path, a=camera) as site:
        wait_for_frames(status := site.cameras["a"].status, 72)
    assert not expired.exists()
    foreign.unlink()
    first, _, *_ = sorted((tmp_path / "a").iterdir())
    assert len(recorded(tmp_path / "a")) == status.frames
    assert decode(first, "audio")
    data = first.read_bytes()
    cut = data.rindex(b"moof")
    for size in (cut - 1, cut + 20, len(data) - 500):
        with av.open(io.BytesIO(data[:size] + bytes(4096))) as container:
            frames = container.decode(video=0)
            assert [next(frames) for _ in range(12)]


def test_sound_goes_on_in_step_when_a_camera_changes_its_codec(tmp_path):
    clip = scene(48, (48, 64))
    sessions = [
        write_video(tmp_path / f"{codec}.ts", clip, sound=codec, options=KEYFRAMES).read_bytes()
        for codec in ("aac", "mp2")
    ]
    with (
        tcp_camera(*sessions) as url,
        running(tmp_path, a={"source": url, "record": "a", "timeout": 1}) as site,
    ):
        wait_until(lambda: site.cameras["a"].status.frames == 96)
    sounds = recorded(tmp_path / "a", "audio")
    loud = sum(one.samples for one in sounds if abs(one.to_ndarray()).max() > 0.3)
    assert loud / 48_000 == pytest.approx(4, abs=0.4)


def test_limits_and_a_mask_of_another_size_apply(tmp_path, video):
    mask = np.zeros((128, 192), np.uint8)
    mask[:, 96:] = 255
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    camera = {"source": str(video), "record": "a", "mask": "mask.png", "max_width": 64}
    with running(tmp_path, a=camera | {"max_fps": 8}) as site:
        wait_for_frames(site.cameras["a"].status, 8)
        pairs = iter(lambda: time.sleep(0.02) or site.cameras["a"].latest, None)
        lumas = ((pair.before.luma(), pair.after.luma()) for pair in pairs)
        before, after = next(pair for pair in lumas if not np.array_equal(*pair))
    assert before.shape == (42, 64)
    assert np.array_equal(before[:, :32], after[:, :32])
    times = [frame.time for frame in recorded(tmp_path / "a")]
    assert np.median(np.diff(times)) == pytest.approx(1 / 8, abs=0.01)


def test_a_full_disk_and_a_mute_server_hurt_nothing_else(tmp_path, video, monkeypatch):
    def sync(descriptor):
        if any(os.path.samestat(os.fstat(descriptor), path.stat()) for path in full.iterdir()):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (full := tmp_path / "full").mkdir()
    monkeypatch.setattr("os.fsync", sync)
    with mute_server() as port:
        bad = {"source": str(video), "record": "full", "publish": rtsp_url(port), "timeout": 1000}
        with running(tmp_path, bad=bad, good={"source": str(video), "record": "good"}) as site:
            disk = site.cameras["bad"].status.outputs[1]
            wait_until(lambda: disk.error == os.strerror(errno.ENOSPC))
            wait_for_frames(site.cameras["bad"].status, 6)
            monkeypatch.undo()
            wait_until(lambda: disk.is_up)
    assert all(decode(path) for path in full.iterdir())
    assert len(recorded(tmp_path / "good")) == site.cameras["good"].status.frames


def test_under_overload_frames_pass_untreated_and_none_is_lost(tmp_path, video, monkeypatch):
    def slowly(*arguments):
        time.sleep(0.15)
        return original(*arguments)

    original = Decoded.subtract
    monkeypatch.setattr(Decoded, "subtract", slowly)
    urls = {name: f"udp://127.0.0.1:{free_port()}" for name in "ab"}
    cameras = {
        name: {"source": f"{url}?localaddr=127.0.0.1", "record": name} for name, url in urls.items()
    }
    with (
        broadcasting(video, f"{urls['a']}?pkt_size=1316", "mpegts"),
        broadcasting(video, f"{urls['b']}?pkt_size=1316", "mpegts"),
        running(tmp_path, **cameras) as site,
    ):
        statuses = [camera.status for camera in site.cameras.values()]
        wait_until(lambda: all(one.treated > 5 and one.bypassed > 5 for one in statuses))
    for name, camera in site.cameras.items():
        status = camera.status
        assert status.dropped == 0
        times = [frame.time for frame in recorded(tmp_path / name)]
        assert len(times) == status.frames and np.diff(times).max() < 0.1


def test_a_reload_touches_only_what_has_changed(tmp_path, video):
    camera = {"source": str(video)}
    with running(tmp_path, kept=camera, changed=camera, gone=camera) as site:
        before = site.cameras
        write_site(tmp_path, kept=camera | {"strength": 2})
        site.reload()
        assert site.cameras == before and "cameras.kept.strength" in site.status()["config_error"]
        write_site(tmp_path, kept=camera, changed=camera | {"strength": 0}, new=camera)
        site.reload()
        assert list(site.cameras) == ["kept", "changed", "new"]
        assert [name for name in before if before[name].stopping.is_set()] == ["changed", "gone"]
        assert site.cameras["kept"] is before["kept"] and not site.status()["config_error"]
        for one in site.cameras.values():
            wait_for_frames(one.status, 2)
        assert not site.cameras["changed"].status.treated


def test_an_output_that_falls_behind_skips_to_a_keyframe():
    backlog = Backlog(seconds=3)
    for number in range(10):
        backlog.offer([Coded(b"", Fraction(number), Fraction(1), (), 0, number % 7 == 0, False)])
    assert (backlog.peek().time, backlog.dropped) == (7, 7)
