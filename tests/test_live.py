import io
import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest

import derain
from clips import decode, psnr, rain_on, read_video, scene, write_video
from derain.addresses import public
from derain.jobs.live.feed import BACKLOG
from derain.threads import WORKERS
from servers import PASSWORD, broadcasting, free_port, is_playing, rtsp_camera, wait_until

DERAIN = [sys.executable, "-m", "derain", "run"]
needs_server = pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs mediamtx")


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path, options = tmp_path_factory.mktemp("live") / "a.mp4", {"g": "6", "bf": "0", "crf": "10"}
    return write_video(path, rain_on(scene(24)), sound="aac", options=options)


@pytest.fixture
def start(request):
    """Processes that hear Ctrl-C even if this one ignores it, and that end with the test."""
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def popen(command):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        request.addfinalizer(process.kill)
        return process

    return popen


@contextmanager
def serving(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le"])
def test_it_sits_between_two_pipes(tmp_path, model, rainy, layout):
    source = write_video(tmp_path / "a.mkv", rainy, "ffv1", layout, options={})
    y4m = subprocess.check_output([*DERAIN, source, "-o", "-", "--strength", "0"])
    piped = subprocess.check_output([*DERAIN, "-", "-o", "-"], input=y4m)
    with av.open(io.BytesIO(piped)) as container:
        frames = [frame.to_ndarray() for frame in container.decode()]
    expected = [frame.to_ndarray() for frame in decode(derain.run(source, model=model).output)]
    assert np.array_equal(frames, expected)


def test_a_file_on_a_web_server_loses_no_frame(tmp_path, model, video):
    remuxed = derain.run(video, tmp_path / "a.ts", strength=0).output
    with serving(tmp_path) as url:
        result = derain.run(f"{url}/a.ts", tmp_path / "b.mkv", model=model)
    assert (result.frames, result.dropped, result.damaged) == (24, 0, False)
    assert len(decode(result.output, "audio")) == len(decode(remuxed, "audio"))
    assert psnr(read_video(result.output), read_video(derain.run(remuxed, model=model).output)) > 40


def test_a_remote_playlist_cannot_open_local_files(tmp_path, model, video):
    local = derain.run(video, tmp_path / "a.ts", strength=0).output
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", "#EXTINF:1,", f"file:{local}", "#EXT-X-ENDLIST"]
    (tmp_path / "list.m3u8").write_text("\n".join(lines))
    with serving(tmp_path) as url, pytest.raises(derain.DerainError, match="could not be read"):
        derain.run(f"{url}/list.m3u8", tmp_path / "b.mp4", model=model)


@pytest.mark.parametrize("kind", ["rtsp", "http", "tcp"])
def test_a_silent_peer_is_given_up_on_and_no_password_shows(tmp_path, model, kind):
    with (
        socket.create_server(("127.0.0.1", 0)) as mute,
        pytest.raises(derain.DerainError) as caught,
    ):
        url = f"{kind}://me:{PASSWORD}@127.0.0.1:{mute.getsockname()[1]}/a?key={PASSWORD}"
        derain.run(url, tmp_path / "b.mp4", model=model, timeout=0.3)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://me:p@ss@cam:554/a", "rtsp://cam:554"),
        ("rtsp://me:pa/ss@cam/a", "rtsp://..."),
        ("rtsp://cam/user=me_password=secret", "rtsp://cam"),
        ("srt://cam:9000?passphrase=secret", "srt://cam:9000"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert public(url) == shown


def test_a_slow_model_drops_frames_and_does_not_fall_behind(tmp_path, model, rainy, monkeypatch):
    class Camera:
        sent = 0
        isOpened = release = staticmethod(lambda: True)
        get = staticmethod(lambda _: 30)

        def read(self):
            time.sleep(0.002)
            Camera.sent += 1
            return True, rainy[Camera.sent % 8] if Camera.sent <= 600 else None

    def slowly(done, _):
        behind.append(Camera.sent - done - tally[0].dropped)
        time.sleep(0.03)

    behind, tally, original = [], [], derain.options.Tally
    monkeypatch.setattr("derain.jobs.run.Tally", lambda *a: tally.append(original(*a)) or tally[0])
    monkeypatch.setattr("cv2.VideoCapture", lambda _: Camera())
    result = derain.run("camera:0", tmp_path / "b.mp4", model=model, progress=slowly, reconnect=0)
    assert result.frames + result.dropped == 600 and result.dropped > 100
    assert len(decode(result.output)) == result.frames
    assert max(behind) <= BACKLOG + 2 + WORKERS + 4
    assert any("dropped" in note for note in result.notes)


def test_a_udp_stream_is_recorded_with_its_sound(tmp_path, model, video):
    url = f"udp://127.0.0.1:{free_port()}"
    with broadcasting(video, f"{url}?pkt_size=1316", "mpegts"):
        result = derain.run(f"{url}?localaddr=127.0.0.1", tmp_path / "b.mkv", model=model, end=1)
    assert len(decode(result.output)) == result.frames > 10
    assert decode(result.output, "audio")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_srt_goes_out_and_comes_in(tmp_path, start):
    url = f"srt://127.0.0.1:{free_port()}?passphrase={PASSWORD * 2}"
    longer = write_video(tmp_path / "a.mp4", rain_on(scene(120)))
    ending = ["--end", "1", "--reconnect", "0", "--timeout", "30"]
    listener = start([*DERAIN, f"{url}&mode=listener", "-o", tmp_path / "b.mp4", *ending])
    command = [*DERAIN, longer, "-o", f"{url}&connect_timeout=20000"]
    sender = subprocess.run(command, capture_output=True, text=True)
    assert listener.wait() == 0
    assert PASSWORD not in sender.stderr
    assert len(decode(tmp_path / "b.mp4")) > 10


@needs_server
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_recording_outlives_its_camera_and_its_process(tmp_path, video, start, ending):
    port, target = free_port(), tmp_path / "b.mp4"

    def has_grown_past(size):
        return target.exists() and target.stat().st_size > size + 20_000

    with rtsp_camera(video, port, tmp_path) as url:
        command = [*DERAIN, url, "-o", target, "--json"]
        process = start(command)
        wait_until(partial(has_grown_past, 0))
    time.sleep(0.5)
    with rtsp_camera(video, port, tmp_path):
        for _ in range(2):
            wait_until(partial(has_grown_past, target.stat().st_size))
        process.send_signal(ending)
        report, log = process.communicate()
    assert PASSWORD.encode() not in report + log + target.read_bytes()
    assert b"connected again" in log
    for kind in ("video", "audio"):
        steps = np.diff([frame.time for frame in decode(target, kind)])
        assert steps.min() > 0 and steps.max() > 0.5
    if ending == signal.SIGINT:
        (result,) = json.loads(report)["results"]
        assert (process.returncode, result["reconnections"]) == (0, 1)
        assert len(decode(target)) == pytest.approx(result["frames"], abs=1)


@needs_server
def test_a_stream_goes_back_to_a_server_that_restarts(tmp_path, video, start):
    port = free_port()
    with rtsp_camera(video, port, tmp_path) as url:
        process = start([*DERAIN, url, "-o", f"{url}-clean"])
        wait_until(lambda: is_playing(f"{url}-clean"))
    with rtsp_camera(video, port, tmp_path):
        wait_until(lambda: is_playing(f"{url}-clean"))
        process.terminate()
        assert PASSWORD.encode() not in process.communicate()[1]
    assert process.returncode == 0
