"""`derain serve` as a process: its web server, its page, MQTT and its signals."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import av
import cv2
import numpy as np
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from prometheus_client.parser import text_string_to_metric_families

from clips import decode, rain_on, scene, write_video
from platforms import needs_posix
from servers import PASSWORD, free_port, is_listening, wait_until

pytestmark = needs_posix
TOKEN = "a-long-token"
AWKWARD = "<img src=x onerror=alert(1)> {'yard'} " + "w" * 40


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A camera in rain, and one that is down."""
    folder, port, broker = tmp_path_factory.mktemp("site"), free_port(), free_port()
    write_video(folder / "a.mp4", rain_on(scene(24)), times=[125 * i for i in range(24)])
    (folder / "site.toml").write_text(f"""
        [server]
        listen = "127.0.0.1:{port}"
        token = "${{TOKEN}}"
        [mqtt]
        broker = "mqtt://127.0.0.1:{broker}"
        [cameras.gate]
        source = "a.mp4"
        when = "always"
        record = "gate"
        [cameras."{AWKWARD}"]
        source = "rtsp://me:${{SECRET}}@127.0.0.1:{free_port()}/a?key=${{SECRET}}"
        publish = "rtsp://me:${{SECRET}}@127.0.0.1:{free_port()}/a"
    """)
    command = [sys.executable, "-m", "derain", "serve", folder / "site.toml"]
    environment = os.environ | {"TOKEN": TOKEN, "SECRET": PASSWORD}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env=environment, stderr=log) as process,
    ):
        site = SimpleNamespace(folder=folder, port=port, broker=broker, process=process)
        try:
            wait_until(lambda: is_listening(port) and cameras(site).get("gate", {}).get("frames"))
            wait_until(lambda: cameras(site)[AWKWARD]["outputs"][0]["error"])
            yield site
        finally:
            process.kill()


def get(site, path, **headers):
    headers = {"Authorization": f"Bearer {TOKEN}"} | headers
    with urlopen(Request(f"http://127.0.0.1:{site.port}{path}", headers=headers)) as response:
        return response.read()


def cameras(site):
    return json.loads(get(site, "/status"))["cameras"]


def reload(site, old, new):
    path = site.folder / "site.toml"
    path.write_text(path.read_text().replace(old, new))
    site.process.send_signal(signal.SIGHUP)


@pytest.mark.parametrize("path", ["/", "/status", "/metrics", "/cameras/gate/after.jpg"])
def test_all_but_the_health_check_needs_the_token(site, path):
    for wrong in ("", "Bearer wrong", "Basic !", "Bearer é"):
        with pytest.raises(HTTPError, match="401"):
            get(site, path, Authorization=wrong)
    assert PASSWORD.encode() not in get(site, path)
    assert get(site, "/healthz", Authorization="") == b"ok\n"


def test_metrics_go_by_camera(site):
    families = text_string_to_metric_families(get(site, "/metrics").decode())
    values = {
        (sample.name, sample.labels.get("camera")): sample.value
        for family in families
        for sample in family.samples
    }
    assert (values["derain_camera_up", "gate"], values["derain_camera_up", AWKWARD]) == (1, 0)
    assert values["derain_frames_total", "gate"] > 0 and values["derain_rain", "gate"] == 1
    assert values["derain_dropped_frames_total", "gate"] == 0


@pytest.mark.parametrize("name", ["after.ts", "after.mjpeg"])
def test_a_camera_plays_over_http_beside_a_viewer_that_never_reads(site, name):
    with socket.create_connection(("127.0.0.1", site.port)) as stalled:
        request = f"GET /cameras/gate/{name} HTTP/1.1\r\nHost: localhost\r\n"
        stalled.sendall(f"{request}Authorization: Bearer {TOKEN}\r\n\r\n".encode())
        for camera, width in (("gate", 128), (AWKWARD, 640)):
            url = f"http://any:{TOKEN}@127.0.0.1:{site.port}/cameras/{quote(camera)}/{name}"
            with av.open(url, options={"analyzeduration": "1"}, timeout=30) as container:
                assert next(container.decode(video=0)).width == width


def test_before_and_after_show_one_frame_with_and_without_rain(site):
    both = cv2.imdecode(np.frombuffer(get(site, "/cameras/gate/both.jpg"), np.uint8), 0)
    before, after = np.hsplit(both.astype(int), 2)
    assert (before - after).max() > 30 and np.median(abs(before - after)) <= 2


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_shows_each_camera(site, browser, width):
    def read(script):
        return browser.execute_script(
            f"const all = s => [...document.querySelectorAll(s)]; {script}"
        )

    screen = {"width": width, "height": 2000, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(f"http://any:{TOKEN}@127.0.0.1:{site.port}/")
    wait_until(lambda: read("return all('canvas').map(c => c.width)")[:2] == [128, 128])
    assert read("return all('h2').map(e => e.textContent)") == ["gate", AWKWARD]
    assert read("return all('.state').map(e => e.textContent)") == ["up", "down"]
    text = read("return document.body.innerText")
    assert "1 of 2 up" in text and "Connection refused" in text and PASSWORD not in text
    assert read("return document.documentElement.scrollWidth") <= width
    before, after = read("return all('canvas').map(c => c.getBoundingClientRect())")[:2]
    assert (after["top"] > before["bottom"]) == (width < 500)
    shown = read("return all('canvas').map(c => c.toDataURL())")
    assert shown[0] != shown[1]
    wait_until(lambda: read("return all('canvas')[1].toDataURL()") != shown[1])
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
    browser.get("about:blank")


@contextmanager
def subscribed(site):
    """A new broker, and the last message of each topic on it."""
    (site.folder / "broker.conf").write_text(
        f"listener {site.broker} 127.0.0.1\nallow_anonymous true\nlog_dest none\n"
    )
    messages, client = {}, Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, one: messages.update({one.topic: one.payload.decode()})
    with ExitStack() as stack:
        broker = stack.enter_context(
            subprocess.Popen(["mosquitto", "-c", site.folder / "broker.conf"])
        )
        stack.callback(broker.kill)
        wait_until(lambda: is_listening(site.broker))
        client.connect("127.0.0.1", site.broker)
        client.subscribe("#")
        client.loop_start()
        stack.callback(client.disconnect)
        yield messages


@pytest.mark.skipif(not shutil.which("mosquitto"), reason="needs mosquitto")
def test_rain_goes_to_a_broker_that_starts_late_and_restarts(site):
    for _ in range(2):
        with subscribed(site) as messages:
            wait_until(lambda: len(messages) == 11)
    assert (messages["derain/gate/rain"], messages["derain/gate/raining"]) == ("1.00", "ON")
    assert messages[f"derain/{AWKWARD}/available"] == "offline"
    sensors = [json.loads(text) for topic, text in messages.items() if topic.endswith("/config")]
    assert len(sensors) == 4 and all(sensor["state_topic"] in messages for sensor in sensors)


def test_sighup_reloads_and_sigterm_ends(site):
    """It comes last, as it ends the process."""
    frames = cameras(site)["gate"]["frames"]
    reload(site, 'token = "${TOKEN}"', '[cameras.new]\nsource = "a.mp4"')
    wait_until(lambda: "new" in cameras(site))
    assert cameras(site)["gate"]["frames"] >= frames
    assert get(site, "/status", Authorization="")
    with pytest.raises(HTTPError, match="403"):  # as a web site that has taken this address would
        get(site, "/status", Host="example.invalid")
    frames = cameras(site)["gate"]["frames"]
    site.process.terminate()
    assert site.process.wait(30) == 0
    assert sum(len(decode(path)) for path in (site.folder / "gate").iterdir()) >= frames
    log = (site.folder / "log").read_text()
    assert "Connection refused" in log and "Traceback" not in log
    assert PASSWORD not in log and TOKEN not in log
