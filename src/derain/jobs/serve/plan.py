"""Read a site's file, load what it names, and report all its mistakes at once."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import numpy as np
from pydantic import BaseModel, ValidationError

from derain.engine.backend import Backend
from derain.errors import DerainError
from derain.jobs.serve.config import CameraConfig, CameraSettings, MqttConfig, ServerConfig
from derain.weights.file import Weights
lazy from derain.video.mask import Mask

_TABLES = ("server", "mqtt", "defaults", "cameras")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIALS = re.compile(r"://[^/]*@")


@dataclass(frozen=True)
class CameraPlan:
    """Two are equal if a camera that runs by one need not restart for the other."""

    config: CameraConfig
    backend: Backend
    mask: np.ndarray | None = field(compare=False)
    mask_checksum: int | None


@dataclass(frozen=True)
class Plan:
    server: ServerConfig
    mqtt: MqttConfig | None
    cameras: dict[str, CameraPlan]


def read_plan(path: Path, running: Plan | None = None) -> Plan:
    """Models that are `running` are not loaded again. The error has a line for each mistake."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise DerainError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        reason = error if isinstance(error, tomllib.TOMLDecodeError) else "it is not UTF-8"
        raise DerainError(f"{path}: not valid TOML: {reason}") from None
    checker = _Checker(path.absolute().parent, running)
    plan = checker.plan(document)
    if checker.mistakes:
        raise DerainError(
            "\n".join(f"{path}: {at}: {what}" for at, what in checker.mistakes.items())
        )
    return plan


class _Checker:
    def __init__(self, folder: Path, running: Plan | None) -> None:
        self.mistakes: dict[str, str] = {}  # the first for each key
        self._folder, self._running = folder, running
        self._taken: dict[Path | str, str] = {}  # each output, with the camera that has it
        backends = (camera.backend for camera in running.cameras.values()) if running else ()
        self._backends = {backend.weights.digest(): backend for backend in backends}

    def plan(self, document: Mapping[str, object]) -> Plan:
        for key in document.keys() - _TABLES:
            self._blame(key, _unknown(key, _TABLES))
        tables = {key: self._table(key, document.get(key, {})) for key in _TABLES}
        server = self._parse(ServerConfig, "server", tables["server"]) or ServerConfig()
        for key in ("listen", "device") if self._running else ():
            if self._running and getattr(server, key) != getattr(self._running.server, key):
                self._blame(f"server.{key}", "changes only with a restart")
        mqtt = self._parse(MqttConfig, "mqtt", tables["mqtt"]) if "mqtt" in document else None
        valid = self._parse(CameraSettings, "defaults", tables["defaults"])
        defaults = tables["defaults"] if valid else {}
        if not tables["cameras"]:
            self._blame("cameras", "there are none; add a table such as [cameras.gate]")
        cameras = {
            name: camera
            for name, table in tables["cameras"].items()
            if (camera := self._camera(name, table, defaults, server.device))
        }
        return Plan(server, mqtt, cameras)

    def _camera(
        self, name: str, given: object, defaults: dict[str, object], device: str
    ) -> CameraPlan | None:
        at = f"cameras.{name}"
        if not name.strip(". ") or not name.isprintable() or re.search(r"[/\\+#]", name):
            self._blame(at, r"a camera's name is part of addresses, so it cannot hold / \ + or #")
        table = defaults | self._table(at, given)
        if not (config := self._parse(CameraConfig, at, table)):
            # Its files are still looked at, so that one check finds all mistakes.
            good = {key: table[key] for key in table if f"{at}.{key}" not in self.mistakes}
            if not (config := self._parse(CameraConfig, at, {"source": "rtsp://-"} | good)):
                return None
        self._check_clashes(name, config)
        mask = None
        with self._blaming(f"{at}.mask"):
            mask = _read_mask(config.mask) if config.mask else None
        with self._blaming(f"{at}.record"):
            _check_writable(config.record)
        with self._blaming(f"{at}.model"):
            weights = Weights.load(config.model)
            if (digest := weights.digest()) not in self._backends:
                self._backends[digest] = Backend.open(weights, device)
            checksum = None if mask is None else hash((mask.shape, mask.tobytes()))
            return CameraPlan(config, self._backends[digest], mask, checksum)
        return None

    def _check_clashes(self, name: str, config: CameraConfig) -> None:
        if config.source in config.publish:
            self._blame(f"cameras.{name}.publish", "is the camera's own source")
        places: list[tuple[str, Path | str]] = [("publish", url) for url in config.publish]
        places += [("record", config.record.resolve())] if config.record else []
        for key, place in places:
            if place in self._taken:
                self._blame(f"cameras.{name}.{key}", f"is already used by {self._taken[place]}")
            self._taken.setdefault(place, name)

    def _table(self, at: str, given: object) -> dict[str, object]:
        if isinstance(given, dict):
            return given
        self._blame(at, f"must be a table, which begins with the line [{at}]")
        return {}

    def _parse[T: BaseModel](self, kind: type[T], at: str, table: dict[str, object]) -> T | None:
        expanded = {key: self._expand(f"{at}.{key}", value) for key, value in table.items()}
        try:
            return kind.model_validate(expanded, context={"folder": self._folder})
        except ValidationError as failure:
            for error in failure.errors():
                keys = [str(key) for key in error["loc"][:1]]
                if error["type"] == "extra_forbidden":
                    message = _unknown(keys[0], tuple(kind.model_fields))
                elif error["type"] == "missing":
                    message = "is missing"
                else:
                    message = re.sub(r"^(Value error,|Input|String) ", "", error["msg"])
                self._blame(".".join([at, *keys]), message)
        return None

    def _expand(self, at: str, value: object) -> object:
        """Put in each ${VARIABLE}. As a URL's user or password, it may hold any character."""
        if isinstance(value, list):
            return [self._expand(at, item) for item in value]
        if not isinstance(value, str):
            return value
        credentials = _CREDENTIALS.search(value)

        def look_up(variable: re.Match[str]) -> str:
            if (text := os.environ.get(variable[1])) is None:
                self._blame(at, f"the environment variable {variable[1]} is not set")
                return variable[1]
            within = credentials and credentials.start() < variable.start() < credentials.end()
            return quote(text, safe=":") if within else text

        return _VARIABLE.sub(look_up, value)

    def _blame(self, at: str, mistake: str) -> None:
        self.mistakes.setdefault(at, mistake)

    @contextmanager
    def _blaming(self, at: str) -> Iterator[None]:
        try:
            yield
        except (DerainError, OSError) as error:
            self._blame(at, str(error))


def _unknown(key: str, known: tuple[str, ...]) -> str:
    if close := difflib.get_close_matches(key, known, 1):
        return f"is not a known key; did you mean {close[0]}?"
    return f"is not a known key; there are {', '.join(known)}"


def _read_mask(path: Path) -> np.ndarray:
    with closing(Mask(path)) as mask:
        if mask.still is None:
            raise DerainError("must be one picture, not a clip")
        return mask.still


def _check_writable(folder: Path | None) -> None:
    if folder:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise DerainError(f"{nearest} is not a folder that can be written to")
