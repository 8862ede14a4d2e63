"""Cameras on loopback."""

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


@contextmanager
def rtsp_camera(video, port, folder, **options):
    """A MediaMTX server on which `video` plays at the address that this yields."""
    (folder / "mediamtx.yml").write_text(f"""
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - {{user: viewer, pass: {PASSWORD}, permissions: [{{action: publish}}, {{action: read}}]}}
paths: {{all_others: }}
""")
    url = f"rtsp://viewer:{PASSWORD}@127.0.0.1:{port}/yard"
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=folder) as server:
        try:
            wait_until(lambda: is_listening(port))
            with broadcasting(video, url, "rtsp", **options):
                wait_until(lambda: is_playing(url))
                yield url
                server.kill()
        finally:
            server.kill()


def is_playing(url):
    options = {"rtsp_transport": "tcp", "analyzeduration": "1", "probesize": "32"}
    with suppress(av.FFmpegError), av.open(url, options=options, timeout=5):
        return True
