"""Tell an MQTT broker of each camera's rain, in the form that Home Assistant discovers."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from derain.addresses import public
from derain.errors import DerainError
from derain.jobs.serve.config import MqttConfig
from derain.jobs.serve.status import CameraStatus, Condition

_SENSORS = {
    "rain": ("sensor", {"name": "Rain level", "state_class": "measurement"}),
    "raining": ("binary_sensor", {"name": "Raining", "device_class": "moisture"}),
}


class Announcer:
    """The client keeps up its connection on a thread of its own. All messages are retained."""

    def __init__(self, config: MqttConfig) -> None:
        self.config, self._condition = config, Condition()
        self._name, self._availability = str(public(config.broker)), f"{config.topic}/available"
        self._sent: dict[str, str] = {}
        self._fresh = False  # a new connection, whose broker may have forgotten everything
        url, client = urlsplit(config.broker), Client(CallbackAPIVersion.VERSION2)
        if url.username:
            client.username_pw_set(unquote(url.username), unquote(url.password or ""))
        if secure := url.scheme == "mqtts":
            client.tls_set()  # checks the certificate and the host's name
        client.will_set(self._availability, "offline", retain=True)
        client.reconnect_delay_set(1, 5)
        client.on_connect = lambda _client, _data, _flags, code, _more: self._connected(code)
        client.on_connect_fail = lambda *_: self._failed("cannot be reached, or is not trusted")
        client.connect_async(url.hostname or "", url.port or (8883 if secure else 1883))
        client.loop_start()
        self._client = client

    def update(self, cameras: Mapping[str, CameraStatus]) -> None:
        """Send what has changed. An empty message clears the topics of a camera that is gone."""
        if not self._client.is_connected():
            return
        fresh, self._fresh = self._fresh, False
        messages = {self._availability: "online"}
        for name, status in cameras.items():
            messages |= self._messages(name, status)
        for topic, payload in (dict.fromkeys(self._sent, "") | messages).items():
            if fresh or self._sent.get(topic) != payload:
                self._client.publish(topic, payload, retain=True)
        self._sent = messages

    def close(self) -> None:
        """It does not wait for the client's thread, which may be waiting for the broker."""
        connected = self._client.is_connected()
        farewell = self._client.publish(self._availability, "offline", retain=True)
        if connected:
            with suppress(RuntimeError):  # the broker has just gone
                farewell.wait_for_publish(0.3)
        self._client.disconnect()

    def _messages(self, name: str, status: CameraStatus) -> dict[str, str]:
        base = f"{self.config.topic}/{name}"
        messages = {
            f"{base}/available": "online" if status.is_up else "offline",
            f"{base}/rain": f"{status.rain:.2f}",
            f"{base}/raining": "ON" if status.raining else "OFF",
        }
        device = "derain_" + hashlib.sha256(base.encode()).hexdigest()[:12]
        for key, (component, facts) in _SENSORS.items() if self.config.discovery else ():
            description = {
                "unique_id": f"{device}_{key}",
                "state_topic": f"{base}/{key}",
                "availability": [{"topic": self._availability}, {"topic": f"{base}/available"}],
                "availability_mode": "all",
                "device": {"identifiers": [device], "name": f"derain {name}"},
            }
            topic = f"homeassistant/{component}/{device}/{key}/config"
            messages[topic] = json.dumps(facts | description)
        return messages

    def _connected(self, code: ReasonCode) -> None:
        if code.is_failure:
            self._failed(f"refuses the connection: {code}")
        else:
            self._fresh = True
            self._condition.mark_up(self._name)

    def _failed(self, why: str) -> None:
        self._condition.mark_down(self._name, DerainError(why))
