"""The file that `derain serve` reads."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from typer.testing import CliRunner

import derain
from derain.cli import app
from derain.jobs.serve.plan import read_plan
from servers import PASSWORD

SOURCE = f'source = "rtsp://me:{PASSWORD}@127.0.0.1/a"'


def write(folder, text):
    (folder / "site.toml").write_text(text)
    return folder / "site.toml"


def test_every_mistake_is_named_by_camera_and_key(tmp_path):
    (tmp_path / "file").touch()
    text = f"""
        camera = 1
        [server]
        listen = "0.0.0.0:8080"
        [mqtt]
        broker = "http://me:{PASSWORD}@127.0.0.1"
        [cameras.gate]
        {SOURCE}
        strenght = 1
        lookahead = 3
        model = "missing.safetensors"
        mask = "rtsp://me:{PASSWORD}@127.0.0.1"
        publish = "rtsp://127.0.0.1/out"
        [cameras.yard]
        source = "rtsp://me:${{DERAIN_UNSET}}@127.0.0.1/a"
        strength = "{PASSWORD}"
        record = "file/yard"
        mask = "missing.png"
        publish = ["rtsp://127.0.0.1/out"]
        [cameras.door]
        publish = "ftp://me:{PASSWORD}@127.0.0.1"
        [cameras.shed]
        source = "rtsp://me:{PASSWORD}/1@127.0.0.1/a"
        [cameras."a/b"]
        source = "rtsp:/me:{PASSWORD}@127.0.0.1/a"
    """
    with pytest.raises(derain.DerainError) as caught:
        read_plan(write(tmp_path, text))
    keys = {line.split(": ")[1].removeprefix("cameras.") for line in str(caught.value).splitlines()}
    assert keys == {
        *("camera", "server", "mqtt.broker", "a/b", "a/b.source", "shed.source"),
        *(f"gate.{key}" for key in ("strenght", "lookahead", "model", "mask")),
        *(f"yard.{key}" for key in ("source", "strength", "record", "mask", "publish")),
        *("door.source", "door.publish"),
    }
    assert "did you mean strength?" in str(caught.value)
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("text", ["", "cameras = 1", "[cameras]\ngate = 1", f'a = "{PASSWORD}'])
def test_a_file_without_cameras_is_refused(tmp_path, text):
    with pytest.raises(derain.DerainError, match=r"cameras|line") as caught:
        read_plan(write(tmp_path, text))
    assert PASSWORD not in str(caught.value)


def test_a_password_from_the_environment_may_hold_any_character(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", secret := "p@ss/w#rd?%20 :")
    monkeypatch.setenv("WHOLE", whole := "rtsp://me:a%40b@127.0.0.1/b?c=d")
    text = '[cameras.a]\nsource = "rtsp://me:${SECRET}@127.0.0.1/a"\npublish = "${WHOLE}"'
    config = read_plan(write(tmp_path, text)).cameras["a"].config
    assert unquote(urlsplit(config.source).password) == secret
    assert config.publish == (whole,)


def test_cameras_share_a_model_and_defaults(tmp_path):
    text = f"""
        [defaults]
        strength = 0.5
        [cameras.a]
        {SOURCE}
        record = "recordings/a"
        [cameras.b]
        {SOURCE}
        strength = 1
    """
    plan = read_plan(write(tmp_path, text))
    a, b = plan.cameras.values()
    assert a.backend is b.backend and (a.config.strength, b.config.strength) == (0.5, 1)
    assert a.config.record == tmp_path / "recordings" / "a"
    assert plan.server.listen == ("127.0.0.1", 8080)


def test_a_reload_cannot_take_the_token_from_an_open_address(tmp_path):
    camera = f"[cameras.a]\n{SOURCE}\n"
    server = '[server]\nlisten = "0.0.0.0:8080"\ntoken = "long enough"'
    running = read_plan(write(tmp_path, camera + server))
    with pytest.raises(derain.DerainError, match=r"server\.listen: changes only with a restart"):
        read_plan(write(tmp_path, camera), running)


def test_the_files_in_the_manual_pass_the_check_and_nothing_is_made(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs" / "serve.md").read_text()
    first, *additions = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    for name in re.findall(r"\$\{(\w+)\}", manual):
        monkeypatch.setenv(name, "long enough")
    for text in (first, *(f"{first}\n{more}" for more in additions)):
        result = CliRunner().invoke(app, ["serve", str(write(tmp_path, text)), "--check"])
        assert result.exit_code == 0 and "gate" in result.output, result.exception
    assert [path.name for path in tmp_path.iterdir()] == ["site.toml"]
