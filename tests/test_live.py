import asyncio
import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial

import av
import cv2
import numpy as np
import pytest

import derain
from clips import decode, psnr, rain_on, read_video, scene, write_video
from derain.errors import Stopped
from derain.jobs.live.feed import BACKLOG
from derain.threads import WORKERS
from platforms import needs_posix
from servers import (
    PASSWORD,
    broadcasting,
    free_port,
    is_playing,
    media_server,
    needs_ffmpeg,
    needs_server,
    rtsp_camera,
    rtsp_url,
    serving,
    tcp_camera,
    wait_until,
)

DERAIN = [sys.executable, "-m", "derain", "run"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path, options = tmp_path_factory.mktemp("live") / "a.mp4", {"g": "6", "bf": "0", "crf": "10"}
    return write_video(path, rain_on(scene(24)), sound="aac", options=options)


@pytest.fixture(scope="module")
def burst(tmp_path_factory):
    """Three seconds of MPEG-TS with sound, which is more than is read to learn its tracks."""
    path, options = tmp_path_factory.mktemp("live") / "a.ts", {"g": "6", "bf": "0"}
    return write_video(path, scene(72, (48, 64)), sound="aac", options=options).read_bytes()


@pytest.fixture
def start(request):
    """Processes that hear Ctrl-C even if this one ignores it, and that end with the test."""
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def popen(command, **more):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **more)
        request.addfinalizer(process.kill)
        return process

    return popen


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


@needs_ffmpeg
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
@needs_posix
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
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
        process.send_signal(signal.Signals[ending])
        report, log = process.communicate()
    assert PASSWORD.encode() not in report + log + target.read_bytes()
    assert b"connected again" in log
    for kind in ("video", "audio"):
        steps = np.diff([frame.time for frame in decode(target, kind)])
        assert steps.min() > 0 and steps.max() > 0.5
    if ending == "SIGINT":
        (result,) = json.loads(report)["results"]
        assert (process.returncode, result["reconnections"]) == (0, 1)
        assert len(decode(target)) == pytest.approx(result["frames"], abs=1)


@needs_server
@needs_posix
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


def seconds_of_sound(path):
    return sum(sound.samples / sound.sample_rate for sound in decode(path, "audio"))


def test_the_first_frames_and_adts_sound_reach_an_mp4(tmp_path, model, burst):
    with tcp_camera(burst) as url:
        result = derain.run(url, tmp_path / "b.mp4", model=model, timeout=0.5, reconnect=0)
    assert (result.frames, result.dropped) == (72, 0) == (len(decode(result.output)), 0)
    assert seconds_of_sound(result.output) > 2.8


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_sound_goes_on_when_a_camera_returns_with_other_tracks(tmp_path, model, burst, suffix):
    other = write_video(tmp_path / "a.ts", scene(72, (48, 64)), sound="mp2")
    with av.open(other) as source, av.open(swapped := io.BytesIO(), "w", "mpegts") as output:
        tracks = {one: output.add_stream_from_template(one) for one in [*source.streams][::-1]}
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = tracks[packet.stream]
            output.mux(packet)
    with tcp_camera(burst, swapped.getvalue()) as url:
        result = derain.run(url, tmp_path / f"b{suffix}", model=model, timeout=1, reconnect=0.5)
    assert result.reconnections == 1
    assert seconds_of_sound(result.output) > 5.5


def test_the_end_comes_during_an_outage(tmp_path, model, burst):
    with tcp_camera(burst, b"") as url:
        result = derain.run(url, tmp_path / "b.mkv", model=model, end=3.2, timeout=1000)
    assert len(decode(result.output)) == result.frames == 72


def test_motion_jpeg_is_recorded_at_the_speed_at_which_it_comes(tmp_path, model, clean):
    picture = cv2.imencode(".jpg", clean[0])[1].tobytes()
    head = f"--a\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}\r\n\r\n"

    def send():
        with server.accept()[0] as client:
            for _ in range(10):
                client.sendall(head.encode() + picture + b"\r\n")
                time.sleep(0.15)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=send).start()
        url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        frames = decode(derain.run(url, tmp_path / "b.mkv", model=model, reconnect=0).output)
    assert len(frames) == 10 and frames[-1].time > 0.8  # 0.36 at the 25 fps that FFmpeg assumes


@needs_posix
@pytest.mark.parametrize("kind", ["camera", "pipe"])
def test_a_signal_ends_a_stalled_input_with_a_playable_file(tmp_path, start, burst, kind):
    target = tmp_path / "b.mp4"
    with tcp_camera(burst * 3) as url:
        source = url if kind == "camera" else "/dev/stdin"
        command = [*DERAIN, source, "-o", target, "--timeout", "1000", "--preset", "ultrafast"]
        process = start(command, stdin=subprocess.PIPE)
        if kind == "pipe":
            process.stdin.write(burst * 3)
            process.stdin.flush()
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.rglob("*.mp4")))
        process.terminate()
        assert process.wait(30) == (0 if kind == "camera" else 143)
    assert decode(target)


@pytest.mark.parametrize("kind", ["rtsp", "rtmp"])
def test_a_job_is_stopped_while_its_output_connects(model, burst, kind):
    """If connecting held Python's lock, this thread could not even set the event."""
    stop, callers = threading.Event(), []
    with tcp_camera(burst) as url, socket.create_server(("127.0.0.1", 0)) as mute:
        threading.Thread(target=lambda: (callers.append(mute.accept()), stop.set())).start()
        with suppress(Stopped):  # if it was stopped before its first frame
            target = f"{kind}://127.0.0.1:{mute.getsockname()[1]}/a/b"
            derain.run(url, target, model=model, timeout=1000, stop=stop)
    assert stop.is_set()


def test_cancelling_a_task_closes_its_recording(tmp_path, model, burst):
    counts = []

    def count(done, _):
        counts.append(done)

    async def record(url):
        job = derain.run_async(url, tmp_path / "b.mp4", model=model, progress=count, timeout=1000)
        task = asyncio.create_task(job)
        while len(counts) < 30 and not task.done():
            await asyncio.sleep(0.02)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return counts[-1]

    before = set(threading.enumerate())
    with tcp_camera(burst) as url:
        assert asyncio.run(record(url)) == len(decode(tmp_path / "b.mp4"))
    wait_until(lambda: set(threading.enumerate()) <= before)


@needs_posix
def test_named_pipes_serve_as_input_and_output(tmp_path, model, burst):
    source, target, received = tmp_path / "in", tmp_path / "out.y4m", []
    os.mkfifo(source)
    os.mkfifo(target)
    threading.Thread(target=source.write_bytes, args=[burst], daemon=True).start()
    reader = threading.Thread(target=lambda: received.append(target.read_bytes()), daemon=True)
    reader.start()
    assert derain.run(source, target, model=model).frames == 72
    reader.join()
    assert received[0].count(b"FRAME\n") == 72 and target.is_fifo()


@needs_server
@pytest.mark.parametrize("kind", ["hls", "rtmp"])
def test_a_live_stream_comes_from_a_media_server(tmp_path, model, video, kind):
    port, address = free_port(), f"127.0.0.1:{free_port()}"
    url = {
        "hls": f"http://viewer:{PASSWORD}@{address}/yard/index.m3u8",
        "rtmp": f"rtmp://{address}/yard?user=viewer&pass={PASSWORD}",
    }[kind]
    settings = {kind: True, f"{kind}Address": address}
    with media_server(port, tmp_path, **settings), broadcasting(video, rtsp_url(port), "rtsp"):
        wait_until(lambda: is_playing(rtsp_url(port)))
        result = derain.run(url, tmp_path / "b.mkv", model=model, end=1.5, timeout=30)
    assert len(decode(result.output)) == result.frames > 24 and decode(result.output, "audio")
