import json
import subprocess
import sys
from pathlib import Path

import pytest

from clips import decode, rain_on, scene, write_video


def cli(*words, cwd):
    command = [sys.executable, "-m", "derain", *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_example_is_derained(tmp_path):
    assert cli("example", cwd=tmp_path).returncode == 0
    before, after = (decode(tmp_path / name) for name in ("example.mp4", "example.derained.mp4"))
    assert len(before) == len(after) == 48
    assert after[9].to_ndarray()[:320].mean() < before[9].to_ndarray()[:320].mean() - 1


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no such file"), ("", "empty"), ("text", "not a video")]
)
def test_a_failure_is_one_line(tmp_path, content, message):
    if content is not None:
        (tmp_path / "[red]a.mp4").write_text(content)
    done = cli("run", "[red]a.mp4", cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert line.startswith("derain: [red]a.mp4: ")
    assert message in line


def test_a_tree_of_videos_goes_on_after_a_failure(tmp_path, rainy):
    (tmp_path / "in" / "day").mkdir(parents=True)
    (tmp_path / "in" / "a.mp4").write_text("broken")
    write_video(tmp_path / "in" / "day" / "b.mp4", rainy)
    done = cli("run", "in", "-o", "out", "--json", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert [result["frames"] for result in report["results"]] == [8]
    assert len(report["errors"]) == 1
    assert len(decode(tmp_path / "out" / "day" / "b.mp4")) == 8


def test_two_inputs_never_share_an_output(tmp_path, rainy):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        write_video(tmp_path / folder / "clip.mp4", rainy)
    done = cli("run", "a/clip.mp4", "b/clip.mp4", "-o", "out", "--overwrite", cwd=tmp_path)
    assert done.returncode == 1
    assert "clash" in done.stderr
    assert not (tmp_path / "out").exists()


def test_damage_shows_in_the_exit_status(tmp_path):
    source = write_video(tmp_path / "a.mkv", rain_on(scene(24)), "ffv1")
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    done = cli("run", "a.mkv", "--json", cwd=tmp_path)
    assert done.returncode == 3
    assert json.loads(done.stdout)["results"][0]["damaged"]


def test_a_second_run_skips_what_is_finished(tmp_path, rainy):
    (tmp_path / "in").mkdir()
    for name in "ab":
        write_video(tmp_path / "in" / f"{name}.mp4", rainy)
    assert cli("run", "in", "-o", "in/out", cwd=tmp_path).returncode == 0
    write_video(tmp_path / "in" / "b.mp4", rainy[:4])
    write_video(tmp_path / "in" / "c.mp4", rainy)
    done = cli("run", "in", "-o", "in/out", "--json", "--end", "0:00.25", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert [Path(path).name for path in report["skipped"]] == ["a.mp4"]
    assert [result["frames"] for result in report["results"]] == [6]
    assert "b.mp4 exists" in report["errors"][0]
    assert done.stderr.endswith("1 done, 1 skipped, 1 failed\n")
