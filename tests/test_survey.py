"""Finding frames, and rain, all over a clip without decoding all of it."""

from contextlib import closing
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np
import pytest

from clips import rain_on, scene, write_video
from derain.editing import survey
from derain.options import Notes
from derain.video.read.choose import open_reader
from derain.video.read.index import FrameIndex, ruler_of
from derain.video.read.sampler import Sampler


@pytest.mark.parametrize("keyframes", [1, 12, 48, 236, 237, 240, 250, 600, 20_000])
@pytest.mark.parametrize("count", [400, 14_400, 14_403])
def test_ten_seconds_anywhere_hold_a_whole_run(keyframes, count):
    index = FrameIndex(0, Fraction(24), np.arange(count) / 24, np.arange(0, count, keyframes))
    runs = survey.plan(index, range(count), 1920 * 1080)
    assert (runs[0].start, runs[-1].stop) == (0, count)
    for before, after in pairwise(runs):
        assert before.stop <= after.start and after.stop - before.start <= 241


def test_a_sampled_survey_finds_rain_between_two_keyframes(model, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_MOST_FRAMES", 10)
    pan = scene(100, (64, 96))
    clip = np.concatenate([pan, pan[::-1]] * 4)
    clip[257:497] = rain_on(clip[257:497])
    options = {"g": "250", "sc_threshold": "0", "preset": "veryfast", "crf": "15"}
    reopen = partial(
        open_reader, write_video(tmp_path / "a.mp4", clip, options=options), None, Notes()
    )
    index, numbers = FrameIndex.read(reopen), range(800)
    runs = survey.plan(index, numbers, 96 * 64)
    readings = survey.survey(reopen, index, runs, model.backend, lambda _: None)
    (found,) = survey.rainy_ranges(readings, numbers)
    assert len(readings) < 10 and 240 <= found.start <= 257 and 497 <= found.stop <= 514


def test_runs_lie_at_keyframes_or_just_after():
    index = FrameIndex(0, Fraction(24), np.arange(14_400) / 24, np.arange(0, 14_400, 250))
    assert all(run.start % 250 < 16 for run in survey.plan(index, range(14_400), 1920 * 1080)[:-1])


@pytest.mark.parametrize(
    ("name", "keyframes"),
    [("a.mp4", 24), ("a.mp4", 1000), ("a.mkv", 50), ("a.ts", 30), ("a.avi", 30), ("a.h264", 30)],
)
def test_sampled_frames_are_the_frames_asked_for(tmp_path, name, keyframes):
    options = {"g": str(keyframes), "preset": "veryfast", "sc_threshold": "0"}
    path = write_video(tmp_path / name, scene(160, (32, 32)), options=options)
    reopen = partial(open_reader, path, None, notes := Notes())
    with closing(reopen()) as reader:
        truth = [frame.luma() for frame in reader.frames()]
    with closing(Sampler(reopen, FrameIndex.read(reopen))) as sampler:
        assert len(sampler.index) == 160
        for start in (3, 7, 100, 120, 157, 50):
            frames = [frame.luma() for frame in sampler.run(range(start, start + 3))]
            assert np.array_equal(frames, truth[start : start + 3]), start
    assert not notes.lines


def test_a_frame_number_is_counted_where_the_rate_varies(tmp_path):
    times = [0, 40, 80, 400, 420, 440, 900, 940]
    path = write_video(tmp_path / "a.mp4", scene(8, (32, 32)), times=times)
    reopen = partial(open_reader, path, None, Notes())
    with closing(reopen()) as reader:
        assert ruler_of(reader, reopen).seconds("4f") == Fraction(420, 1000)
