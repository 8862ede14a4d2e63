from dataclasses import replace

import numpy as np
import pytest

import derain
from clips import rain_on, scene, write_video
from derain.adaptation import adapt as adaptation
from derain.adaptation.check import Marks
from derain.adaptation.excerpts import take_excerpts
from derain.adaptation.flashes import flashes
from derain.adaptation.source import lifted_streaks
from derain.alignment.stack import flows_along
from derain.cli.research.adapt import adapt
from derain.weights.file import Weights


@pytest.fixture(scope="module")
def storm(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("adapt") / "storm.mp4", rain_on(scene(24)))


def test_flashes_are_the_rain_and_not_the_moving_scene(rainy, clean):
    wet, dry = (clip[..., 1] / np.float32(255) for clip in (rainy, clean))
    found, false = (flashes(clip, flows_along(clip)) for clip in (wet, dry))
    assert np.corrcoef(found[1:-1].ravel(), (wet - dry)[1:-1].ravel())[0, 1] > 0.85
    assert false.sum() < 0.02 * found.sum()


def test_shots_hold_no_repeats(tmp_path):
    video = write_video(tmp_path / "a.mkv", rain_on(scene(14)).repeat(2, 0), "ffv1", options={})
    assert [len(shot) for shot in take_excerpts([video], 3, 64)] == [14]


def test_a_model_that_misses_the_rain_learns_it_from_rainy_frames(storm, monkeypatch):
    recipe = adaptation.train
    monkeypatch.setattr(  # a number of steps, so that the machine's speed does not matter
        adaptation,
        "train",
        lambda plan, inputs, folder, _: recipe(
            adaptation.replace(plan, steps=80, batch=4, pool=16),
            inputs,
            folder,
            adaptation.Resources("cpu"),
        ),
    )
    weak = Weights.load("fast")
    weak.tensors["head.weight"] *= 0.5
    monkeypatch.setattr("derain.adaptation.check.MAX_HARM", 3)  # a weak model harms little
    result = adaptation.adapt([storm], weak, minutes=1, device="cpu")
    assert result.gained and result.after.streaks_removed > result.before.streaks_removed + 5
    assert result.weights.digest() != weak.digest()


def test_training_that_goes_wrong_leaves_the_starting_weights(tmp_path, storm, monkeypatch, capsys):
    ruined = Weights.load("fast")
    ruined.tensors["head.weight"] *= 9
    ruined.save(tmp_path / "ruined")
    monkeypatch.setattr(adaptation, "train", lambda *_: tmp_path / "ruined")
    adapt([storm], tmp_path / "mine.safetensors", minutes=0.01)
    assert "nothing was gained" in capsys.readouterr().out
    assert Weights.load(tmp_path / "mine.safetensors").digest() == Weights.load("fast").digest()


def test_removing_more_does_not_excuse_harm():
    start, more = Marks((60, 50, 70), 55, 38, 90), (72, 61, 79)
    assert Marks(more, 54.8, 38, 89).is_better_than(start)
    harmful = Marks(more, 53, 38, 90), Marks(more, 55, 37, 90), Marks(more, 55, 38, 80)
    assert not any(marks.is_better_than(start) for marks in (*harmful, start))


def test_a_gain_on_one_frame_is_taken_for_noise():
    start = Marks((45, 45, 45, 45), 55, 38, 90)
    assert not replace(start, by_frame=(75, 42, 41, 43)).is_better_than(start)


def test_streaks_are_lifted_only_from_a_fixed_camera():
    still = scene(1).repeat(12, 0)
    fixed, panning = (rain_on(clip)[..., 1] / np.float32(255) for clip in (still, scene(12)))
    truth = fixed - still[..., 1] / 255
    assert np.corrcoef(lifted_streaks(fixed).numpy().ravel(), truth.ravel())[0, 1] > 0.7
    assert lifted_streaks(panning) is None


def test_best_adapts(storm):
    start = Weights.load("best")
    result = adaptation.adapt([storm], start, minutes=0.02, device="cpu", quiet=True)
    assert result.before.streaks_removed > 80
    assert result.gained or result.weights is start


def test_too_little_footage_is_refused_and_nothing_is_written(tmp_path, rainy):
    with pytest.raises(derain.DerainError, match="12 distinct frames"):
        adapt([write_video(tmp_path / "a.mp4", rainy)], tmp_path / "mine.safetensors")
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
