"""Nothing is overwritten, half-written or sent anywhere."""

import errno
import os
import subprocess
import sys
import threading

import pytest

import derain
from clips import decode, write_frames, write_video
from platforms import needs_posix


@pytest.fixture
def source(tmp_path, rainy):
    return write_video(tmp_path / "a.mp4", rainy)


def test_an_output_is_replaced_only_on_request(model, source):
    target = source.with_name("b.mp4")
    target.write_text("precious")
    with pytest.raises(derain.DerainError, match="--overwrite"):
        derain.run(source, target, model=model)
    assert target.read_text() == "precious"
    assert len(decode(derain.run(source, target, model=model, overwrite=True).output)) == 8


def test_an_output_that_appears_meanwhile_is_kept(model, source):
    target = source.with_name("b.mp4")
    with pytest.raises(derain.DerainError, match="exists"):
        derain.run(source, target, model=model, progress=lambda *_: target.write_text("precious"))
    assert target.read_text() == "precious"


@needs_posix
def test_the_input_is_never_replaced(model, source, tmp_path, rainy):
    (tmp_path / "soft.mp4").symlink_to(source)
    (tmp_path / "hard.mp4").hardlink_to(source)
    frames = write_frames(tmp_path / "frames", rainy)
    pairs = [(source, tmp_path / name) for name in ("a.mp4", "soft.mp4", "hard.mp4")]
    (tmp_path / "deep" / "er").mkdir(parents=True)
    (tmp_path / "door").symlink_to(tmp_path / "deep" / "er")
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "0.png").symlink_to(frames / "3.png")
    (tmp_path / "links" / "3.png").symlink_to(frames / "0.png")
    pairs += [(source, tmp_path / name) for name in ("new/../a.mp4", "door/../../a.mp4")]
    pairs += [(frames, tmp_path / "new/../frames"), (tmp_path / "links", frames)]
    for pair in [*pairs, (frames, frames), (frames / "0.png", frames)]:
        with pytest.raises(derain.DerainError, match="would replace the input"):
            derain.run(*pair, model=model, overwrite=True)


def test_an_input_among_unfinished_work_is_not_cleared_away(model, source):
    (folder := source.with_name("b.mp4.unfinished")).mkdir()
    (folder / "lock").touch()
    with pytest.raises(derain.DerainError, match="move it first"):
        derain.run(source.rename(folder / "a.mp4"), source.with_name("b.mp4"), model=model)
    assert (folder / "a.mp4").exists()


def test_a_drive_without_locks_can_be_written_to(model, source, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr("filelock.FileLock.acquire", fail)
    output = derain.run(source, model=model).output
    assert set(source.parent.iterdir()) == {source, output}


def test_overwriting_a_folder_keeps_its_other_files(model, source, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "notes.txt").write_text("precious")
    derain.run(source, tmp_path / "out", model=model, overwrite=True)
    assert len(list((tmp_path / "out").glob("*.png"))) == 8
    assert (tmp_path / "out" / "notes.txt").read_text() == "precious"


def test_a_full_disk_leaves_the_old_output_and_no_threads(model, source, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("derain.video.write.encoder.Encoder.flush", fail)
    target, threads = source.with_name("b.mp4"), threading.active_count()
    target.write_text("precious")
    with pytest.raises(derain.DerainError, match="No space left"):
        derain.run(source, target, model=model, overwrite=True)
    assert target.read_text() == "precious"
    assert set(source.parent.iterdir()) == {source, target}
    assert threading.active_count() == threads


def test_an_interrupt_before_any_part_is_finished_leaves_nothing(model, source):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        derain.run(source, model=model, progress=interrupt)
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("b.xyz", {}, "no video format"),
        ("b.png", {}, "several frames"),
        ("b.mp4", {"codec": "nonsense"}, "no encoder"),
        ("b.webm", {"codec": "libx264"}, "can hold"),
        ("b.mp4", {"preset": "nonsense"}, "cannot encode"),
        ("b.mkv", {"codec": "ffv1", "crf": 3}, "no --crf"),
        ("b.mp4", {"strength": 2}, "between 0 and 1"),
        ("b.mp4", {"fps": 10}, "timestamps of its own"),
    ],
)
def test_bad_settings_are_refused(model, source, name, options, message):
    with pytest.raises(derain.DerainError, match=message):
        derain.run(source, source.with_name(name), model=model, **options)
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize(("kind", "unused"), [("video", "OpenImageIO"), ("frames", "av")])
def test_a_run_does_not_load_the_library_for_other_input(source, tmp_path, rainy, kind, unused):
    """Each takes tens of megabytes."""
    given = source if kind == "video" else write_frames(tmp_path / "in", rainy)
    script = "import sys, derain; derain.run(sys.argv[1], device='cpu'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, given], text=True).split()
    assert "openvino" in loaded and unused not in loaded


def test_a_run_uses_no_network_no_pytorch_and_no_home_folder(source, tmp_path):
    script = """
import sys
def guard(event, _):
    if event.startswith("socket.") and event != "socket.gethostname" or event == "urllib.Request":
        print(event)
        raise RuntimeError(event)
sys.addaudithook(guard)
import derain
assert not {"av", "cv2", "openvino"} & sys.modules.keys()
derain.run(sys.argv[1], device="cpu")
assert "torch" not in sys.modules
import openvino_telemetry
assert openvino_telemetry.Telemetry.opted_out_by_env()
"""
    home = tmp_path / "home"
    home.mkdir()
    # OpenVINO keeps quiet by itself where it sees CI, which would hide a fault.
    env = {k: v for k, v in os.environ.items() if k not in ("CI", "OPENVINO_TELEMETRY_OPTOUT")}
    command = [sys.executable, "-c", script, source]
    done = subprocess.run(command, env=env | {"HOME": str(home)}, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(home.iterdir())
