"""Cameras on loopback."""

import base64
import json
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import av
import pytest

PASSWORD = "hunter2"
needs_server = pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs mediamtx")
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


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


@contextmanager
def tcp_camera(*sessions):
    """Sends the bytes of each session to one connection, all at once.

    It hangs up between them. After the last it stays silent, with the connection open.
    """
    finished = threading.Event()

    def serve():
        for number, data in enumerate(sessions, 1):
            with suppress(OSError), server.accept()[0] as client:
                client.sendall(data)
                if number == len(sessions):
                    finished.wait()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"tcp://127.0.0.1:{server.getsockname()[1]}"
        finally:
            finished.set()


@contextmanager
def mute_server():
    """The port of a server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


class Files(SimpleHTTPRequestHandler):
    """`/to/ADDRESS` redirects, and `/private/` needs the password."""

    def do_GET(self):
        expected = "Basic " + base64.b64encode(f"viewer:{PASSWORD}".encode()).decode()
        if self.path.startswith("/to/"):
            self._answer(302, "Location", unquote(self.path.removeprefix("/to/")))
        elif self.path.startswith("/private/") and self.headers["Authorization"] != expected:
            self._answer(401, "WWW-Authenticate", 'Basic realm="camera"')
        else:
            self.path = self.path.removeprefix("/private")
            with suppress(OSError):
                super().do_GET()

    def _answer(self, status, header, value):
        self.send_response(status)
        self.send_header(header, value)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, certificate=None):
    """A web server, over TLS if it has a certificate from trustme."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
