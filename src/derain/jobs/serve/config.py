"""The settings of a site, as its TOML file gives them. No message here quotes a value."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from derain.addresses import Address, is_like_url, is_pipe, parse, public, scheme
from derain.engine.settings import When
from derain.errors import DerainError
from derain.video.network.streams import check_scheme
from derain.weights.file import BUNDLED

SHORTEST_TOKEN = 8


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("must be text in quotes, and not empty")
    return value


def _path(value: object, info: ValidationInfo) -> Path:
    """Relative to the folder of the file that names it."""
    if is_like_url(text := _text(value)):
        raise ValueError("must be a path on this machine, not an address")
    assert info.context
    return Path(os.path.normpath(info.context["folder"] / Path(text).expanduser()))


def _address(value: object) -> Address:
    try:
        check_scheme(address := parse(_text(value)))
    except DerainError as error:
        raise ValueError(str(error)) from None
    if scheme(address) and str(public(address)).endswith("..."):
        if "@" not in str(address):
            raise ValueError("its host or port is not valid")
        if not _has_valid_port(str(address)):
            raise ValueError("a / ? or # in a password must be written as %2F, %3F or %23")
    return address


def _has_valid_port(url: str) -> bool:
    try:
        return urlsplit(url).port != 0
    except ValueError:
        return False


def _source(value: object, info: ValidationInfo) -> Address:
    if is_pipe(address := _address(value)):
        raise ValueError("a pipe cannot be opened again, so it cannot be a camera")
    if isinstance(address, Path) and not (address := _path(value, info)).exists():
        raise ValueError("is not an address such as rtsp://host/path, nor a file that exists")
    return address


def _destinations(value: object) -> tuple[str, ...]:
    addresses = [_address(each) for each in (value if isinstance(value, list) else [value])]
    if not all(scheme(address) for address in addresses):
        raise ValueError("must be an address such as rtsp://host:8554/name, or a list of them")
    return tuple(map(str, addresses))


def _model(value: object, info: ValidationInfo) -> str | Path:
    return value if isinstance(value, str) and value in BUNDLED else _path(value, info)


def _listen(value: object) -> tuple[str, int]:
    host, _, port = _text(value).rpartition(":")
    if not host or is_like_url(str(value)) or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ValueError('must be a host and a port, such as "127.0.0.1:8080"')
    return host.strip("[]"), int(port)


def _broker(url: str) -> str:
    if (
        scheme(url) not in ("mqtt", "mqtts")
        or not _has_valid_port(url)
        or not urlsplit(url).hostname
    ):
        raise ValueError("must be an address such as mqtt://user:password@host:1883, or mqtts://")
    return url


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class _Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class ServerConfig(_Table):
    listen: Annotated[tuple[str, int], PlainValidator(_listen)] = ("127.0.0.1", 8080)
    token: str | None = Field(default=None, min_length=SHORTEST_TOKEN, repr=False)
    device: Annotated[str, StringConstraints(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"

    @model_validator(mode="after")
    def _is_closed_to_strangers(self) -> Self:
        if not self.token and not is_loopback(self.listen[0]):
            raise ValueError("other machines can reach this listen address, so it needs a token")
        return self


class MqttConfig(_Table):
    broker: Annotated[str, AfterValidator(_broker)] = Field(repr=False)
    topic: Annotated[str, StringConstraints(pattern=r"^[^+#]*[^+#/]$")] = "derain"
    discovery: bool = True  # announce the sensors to Home Assistant


class CameraSettings(_Table):
    """What [defaults] may give to all cameras."""

    model: Annotated[str | Path, PlainValidator(_model)] = "fast"
    strength: float = Field(default=1.0, ge=0, le=1)
    when: When = "auto"
    lookahead: int = Field(default=2, ge=0, le=2)
    max_width: int | None = Field(default=None, ge=16)
    max_height: int | None = Field(default=None, ge=16)
    max_fps: float | None = Field(default=None, ge=0.5)
    crf: float = Field(default=21, ge=1, le=51)
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium"] = "superfast"
    segment_seconds: float = Field(default=300, ge=1)
    keep_days: float | None = Field(default=None, gt=0)
    timeout: float = Field(default=5, gt=0, le=1000)


class CameraConfig(CameraSettings):
    source: Annotated[Address, PlainValidator(_source)] = Field(repr=False)
    publish: Annotated[tuple[str, ...], PlainValidator(_destinations)] = Field(
        default=(), repr=False
    )
    record: Annotated[Path | None, PlainValidator(_path)] = None
    mask: Annotated[Path | None, PlainValidator(_path)] = None
