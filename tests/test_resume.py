"""Parts, and runs that go on from them, give the frames and times of one plain run."""

import errno
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from skimage import data

import derain
from clips import decode, rain_on, read_frames, scene, write_frames, write_video
from derain.jobs.file import parts as segments
from derain.weights.file import Weights

SHORT_PARTS = (
    "from derain.jobs.file import parts; parts.MIN_PART = parts.MAX_PART = 6;"
    "from derain.cli import main; main()"
)


@pytest.fixture(autouse=True)
def short_parts(monkeypatch):
    monkeypatch.setattr(segments, "MIN_PART", 1)
    monkeypatch.setattr(segments, "MAX_PART", 6)


@pytest.fixture(scope="module")
def long_clip():
    return rain_on(scene(96, (64, 80)))


@pytest.fixture
def source(tmp_path, long_clip):
    return write_video(tmp_path / "a.mp4", long_clip, sound="aac", options={"g": "10"})


def contents(path):
    sound = [(f.time, f.to_ndarray().tobytes()) for f in decode(path, "audio")]
    return [(f.time, f.to_ndarray().tobytes()) for f in decode(path)], sound


def interrupted(source, target, after, **options):
    def stop(done, _):
        if done > after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        derain.run(source, target, progress=stop, **options)


@settings(max_examples=10, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    repeats=st.lists(st.sampled_from([1, 1, 1, 2, 3, 8]), min_size=2, max_size=10),
    cut=st.integers(0, 10),
    width=st.integers(20, 90),
    length=st.integers(1, 7),
    stop=st.integers(0, 99),
    name=st.sampled_from(["fast", "fast", "best"]),
)
def test_resumed_and_spread_runs_equal_a_stream(
    monkeypatch, repeats, cut, width, length, stop, name
):
    shots = [rain_on(scene(10, (48, width), photo)) for photo in (data.coffee, data.astronaut)]
    clip = np.concatenate([shots[0][:cut], shots[1][cut:]])[: len(repeats)].repeat(repeats, 0)
    model = derain.load(name, "cpu")
    expected = np.stack(list(model.stream(clip)))
    monkeypatch.setattr(segments, "MAX_PART", length)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        frames, after = write_frames(Path(scratch, "in"), clip), stop * len(clip) // 100
        interrupted(frames, Path(scratch, "resumed"), after, model=model)
        result = derain.run(frames, Path(scratch, "resumed"), model=model)
        assert (result.frames, result.resumed) == (len(clip), after // length * length)
        assert np.array_equal(read_frames(result.output), expected)
        if name == "fast":
            result = derain.run(frames, Path(scratch, "spread"), model=model, executor=pool)
            assert np.array_equal(read_frames(result.output), expected)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_resumed_video_equals_an_unbroken_one(tmp_path, model, long_clip, suffix):
    times = np.cumsum(np.random.default_rng(0).choice([20, 40, 100], len(long_clip))).tolist()
    source = write_video(tmp_path / f"a{suffix}", long_clip, times=times, sound="aac")
    target = tmp_path / f"b{suffix}"
    interrupted(source, target, 80, model=model)
    folder = tmp_path / f"b{suffix}.unfinished"
    parts = (folder / "play.m3u").read_text().split()
    assert [len(decode(folder / part)) for part in parts] == [6] * 13
    assert derain.run(source, target, model=model).resumed == 78
    assert contents(target) == contents(derain.run(source, model=model).output)
    assert [f.time for f in decode(target)] == [f.time for f in decode(source)]
    assert contents(target)[1] == contents(source)[1]
    assert not folder.exists()


def test_kills_at_random_moments_end_in_an_unbroken_run(tmp_path, model, source):
    command = [sys.executable, "-c", SHORT_PARTS, "run", source, "-o", tmp_path / "b.mp4"]
    rng = random.Random(0)
    for parts in (1, 5, 9):
        with subprocess.Popen(command) as process:
            while len(list(tmp_path.glob("*.unfinished/0*.json"))) < parts:
                assert process.poll() is None
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.02))
            process.kill()
    report = json.loads(subprocess.check_output([*command, "--json"]))
    assert report["results"][0]["resumed"] >= 54
    assert contents(tmp_path / "b.mp4") == contents(derain.run(source, model=model).output)
    assert {path.name for path in tmp_path.iterdir()} == {"a.mp4", "b.mp4", "a.derained.mp4"}


def test_a_full_disk_at_the_join_loses_no_work(tmp_path, model, source, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_disk(*_):
        patch.setattr("derain.video.write.muxer.Muxer.write", fail)

    with monkeypatch.context() as patch, pytest.raises(derain.DerainError, match="No space left"):
        derain.run(source, model=model, progress=fill_disk)
    assert not (tmp_path / "a.derained.mp4").exists()
    result = derain.run(source, model=model)
    assert result.resumed == result.frames == len(decode(result.output)) == 96


def test_a_part_that_was_cut_short_is_made_again(tmp_path, model, source):
    interrupted(source, tmp_path / "b.mp4", 40, model=model)
    os.truncate(next(tmp_path.glob("*.unfinished/000003*.nut")), 100)
    assert derain.run(source, tmp_path / "b.mp4", model=model).resumed == 18
    assert contents(tmp_path / "b.mp4") == contents(derain.run(source, model=model).output)


@pytest.mark.parametrize("change", ["input", "model", "strength", "crf", "start"])
def test_a_changed_job_is_never_spliced(tmp_path, model, source, long_clip, change):
    interrupted(source, None, 20, model=model)
    options = {"model": model, change: 0.5}
    if change == "input":
        write_video(source, long_clip[::-1])
        del options["input"]
    elif change == "model":
        weights, options["model"] = Weights.load("fast"), tmp_path / "other.safetensors"
        weights.tensors["head.weight"] *= 0.5
        weights.save(options["model"])
    with pytest.raises(derain.DerainError, match=f"another {change}; pass --overwrite"):
        derain.run(source, **options)
    assert len(list(tmp_path.glob("*.unfinished/*.nut"))) == 3
    assert derain.run(source, overwrite=True, **options).resumed == 0


@pytest.mark.parametrize(
    ("text", "message"), [("{", "damaged"), ('{"kind": "job", "format": 99}', "upgrade derain")]
)
def test_a_bad_job_file_names_the_cause(tmp_path, model, source, text, message):
    interrupted(source, None, 10, model=model)
    (tmp_path / "a.derained.mp4.unfinished/job.json").write_text(text)
    with pytest.raises(derain.DerainError, match=message):
        derain.run(source, model=model)


def test_a_second_run_at_the_same_output_is_turned_away(tmp_path, model, source):
    def intrude(done, _):
        if done == 10:
            with pytest.raises(derain.DerainError, match="another run is writing"):
                derain.run(source, model=model, overwrite=True, strength=0.1)

    result = derain.run(source, model=model, progress=intrude)
    assert contents(result.output) == contents(derain.run(source, tmp_path / "b.mp4").output)


def test_a_folder_of_the_users_is_not_taken_for_a_workspace(tmp_path, model, source):
    (folder := tmp_path / "a.derained.mp4.unfinished").mkdir()
    (folder / "notes.txt").write_text("precious")
    with pytest.raises(derain.DerainError, match="is in the way"):
        derain.run(source, model=model)
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_a_part_deleted_during_the_run_is_not_left_out(tmp_path, model, source):
    def meddle(done, _):
        if done == 50:
            next(tmp_path.glob("*.unfinished/000002*.nut")).unlink()

    with pytest.raises(derain.DerainError, match="parts went missing"):
        derain.run(source, model=model, progress=meddle)
    assert len(decode(derain.run(source, model=model).output)) == 96
