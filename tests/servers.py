"""Cameras on loopback."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import av

PASSWORD = "hunter2"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def broadcast(video, url, stop, format, sending):
    """Send a file's packets in a loop at their own pace, until `stop` is set or the peer goes."""
    options = {"rtsp_transport": "tcp"} if format == "rtsp" else {"flush_packets": "1"}
    with suppress(av.FFmpegError, OSError), av.open(url, "w", format, options) as output:
        with av.open(video) as source:
            streams = [output.add_stream_from_template(stream) for stream in source.streams]
            lap = source.duration / av.time_base + 0.04
        began, offset = time.monotonic(), 0.0
        while not stop.is_set():
            with av.open(video) as source:
                for packet in (packet for packet in source.demux() if packet.size):
                    ticks = round(offset / packet.time_base)
                    packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks
                    if stop.wait(began + float(packet.dts * packet.time_base) - time.monotonic()):
                        return
                    sending(packet.stream.type, (packet.pts - ticks) * packet.time_base)
                    packet.stream = streams[packet.stream.index]
                    output.mux(packet)
            offset += lap


@contextmanager
def broadcasting(video, url, format, sending=lambda kind, time: None):
    stop = threading.Event()
    thread = threading.Thread(target=broadcast, args=(video, url, stop, format, sending))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def start_media_server(port, folder, **more):
    """MediaMTX, which takes any path from the user `viewer`. `more` is added to its settings."""
    permissions = [{"action": "publish"}, {"action": "read"}]
    values = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "logLevel": "error",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": "viewer", "pass": PASSWORD, "permissions": permissions}],
        "paths": {"all_others": {}},
    }
    settings = folder / f"mediamtx-{port}.yml"
    settings.write_text(json.dumps(values | more))
    server = subprocess.Popen(["mediamtx", settings.name], cwd=folder)
    wait_until(lambda: is_listening(port) or server.poll() is not None)
    return server


@contextmanager
def media_server(port, folder, **more):
    with start_media_server(port, folder, **more) as server:
        try:
            yield server
        finally:
            server.kill()


def rtsp_url(port, path="yard"):
    return f"rtsp://viewer:{PASSWORD}@127.0.0.1:{port}/{path}"


@contextmanager
def rtsp_camera(video, port, folder, **options):
    """A MediaMTX server on which `video` plays at the address that this yields."""
    url = rtsp_url(port)
    with media_server(port, folder) as server, broadcasting(video, url, "rtsp", **options):
        wait_until(lambda: is_playing(url))
        yield url
        server.kill()


def is_playing(url):
    options = {"rtsp_transport": "tcp", "analyzeduration": "1", "probesize": "32"}
    with suppress(av.FFmpegError), av.open(url, options=options, timeout=5):
        return True
