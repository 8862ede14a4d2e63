"""`derain scan`."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import derain
from clips import rain_on, read_frames, scene, write_frames, write_video
from derain.cli import app
from derain.editing.lists import as_edl
from derain.editing.scan import Scan, Shower
from plates import to_log, write_dpx


@pytest.fixture(scope="module")
def clip():
    """It rains in frames 36 to 71."""
    frames = scene(120)
    frames[36:72] = rain_on(frames[36:72])
    return frames


@pytest.fixture(scope="module")
def video(tmp_path_factory, clip):
    return write_video(tmp_path_factory.mktemp("scan") / "a.mkv", clip)


def command(*words):
    result = CliRunner().invoke(app, ["scan", *map(str, words)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_it_finds_what_a_run_treats(model, video):
    ((start, end),) = found = derain.scan(video, model=model).rain
    assert start == pytest.approx(1.5, abs=0.5) and end == pytest.approx(3, abs=1)
    assert found == derain.run(video, model=model).rain


def test_each_format_gives_the_same_range(video, tmp_path):
    report = json.loads(command(video, "--json"))
    (shower,) = report["showers"]
    assert report["rain"] == [[shower["start"], shower["end"]]]
    assert shower["start_frame"] == round(24 * shower["start"])
    command(video, "-o", tmp_path / "rain.csv")
    (row,) = csv.DictReader((tmp_path / "rain.csv").read_text().splitlines())
    assert row == {key: str(value) for key, value in shower.items()}
    ends = [shower["start_timecode"], shower["end_timecode"]]
    assert command(video, "--format", "edl").splitlines()[3].split()[4:] == 2 * ends


def test_each_spelling_in_the_table_treats_the_same_frames(model, tmp_path, clip):
    source = write_frames(tmp_path / "in", clip[24:84], [f"{1001 + i}.png" for i in range(60)])
    *spellings, _ = command(source).splitlines()[1].split()
    first, stop = (int(number[:-1]) - 1001 for number in spellings[1].split("-"))
    for i, only in enumerate(spellings):
        result = derain.run(source, tmp_path / f"out{i}", model=model, when="always", only=[only])
        changed = np.flatnonzero((read_frames(result.output) != clip[24:84]).any((1, 2, 3)))
        assert first <= changed[0] <= max(first, 12) and 47 <= changed[-1] < stop


def test_a_sequence_has_its_own_rate_and_timecode(model, tmp_path, rainy):
    for i, frame in enumerate(rainy):
        write_dpx(tmp_path / f"shot.{1001 + i}.dpx", to_log(frame), 10)
    (shower,) = derain.scan(tmp_path / "shot.####.dpx", model=model).showers
    assert (shower.end_frame, shower.end_timecode) == (1009, "01:00:02:13")


def test_a_dry_clip_has_no_ranges(tmp_path, clip):
    source = write_frames(tmp_path / "in", clip[:24])
    assert command(source) == "No rain was found in 24 frames.\n"


def test_an_edl_has_its_columns_and_keeps_names_as_text():
    shower = Shower(0, 1, 0, 30, "00:59:59;29", "01:00:00;29", 0.5)
    scan = Scan(Path("a\n002.mov"), 30, 29.97, "A 1", (shower,), False, ())
    assert as_edl(scan).splitlines() == [
        "TITLE: Rain in a 002.mov",
        "FCM: DROP FRAME",
        "",
        "001  A_1      V     C        00:59:59;29 01:00:00;29 00:59:59;29 01:00:00;29",
        "* FROM CLIP NAME: a 002.mov",
        "* COMMENT: RAIN LEVEL 0.50",
    ]
    with pytest.raises(derain.DerainError, match="999 ranges"):
        as_edl(replace(scan, showers=(shower,) * 1000))
