"""`derain run` on a data set's folder of clips."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from data_sets import paired_set, save
from derain.cli import app
from derain.evaluation.dataset import Protocol, evaluate
from derain.jobs.targets import plan


def run(*words):
    result = CliRunner().invoke(app, ["run", *map(str, words), "--when", "always"])
    assert result.exit_code == 0, result.output
    return result.stderr


@pytest.mark.parametrize("given", ["set", "set/rainy"])
def test_the_rainy_clips_are_derained_into_a_tree_that_eval_reads(tmp_path, rainy, clean, given):
    root = paired_set(tmp_path / "set", {"1": (rainy, clean), "2": (rainy[::-1], clean[::-1])})
    assert "2 done" in run(tmp_path / given)
    assert "2 skipped" in run(tmp_path / given)
    saved = evaluate(root, Protocol(), outputs=tmp_path / f"{given}.derained")
    assert saved.clips == evaluate(root, Protocol(when="always"), "fast").clips


def test_rainy_frames_are_picked_from_among_their_truths(tmp_path, rainy, clean):
    folder = save(tmp_path / "set/7", rainy, "rfc-{}.png", first=5)
    for truth in save(tmp_path / "truths", clean, "gtc-{}.png", first=5).iterdir():
        truth.rename(folder / truth.name)
    run(tmp_path / "set", "-o", tmp_path / "out")
    saved = evaluate(tmp_path / "set", Protocol(), outputs=tmp_path / "out")
    assert saved.clips == evaluate(tmp_path / "set", Protocol(when="always"), "fast").clips


def test_outputs_inside_the_folder_and_the_subfolders_of_a_clip_are_no_inputs(tmp_path, rainy):
    for name in ("clips/a", "clips/a.derained", "clips/out/a", "shot", "shot/proxies"):
        save(tmp_path / name, rainy[:2])
    for given, output, job in (("clips", "clips/out", "clips/a"), ("shot", "new", "shot")):
        ((source, _),) = plan([tmp_path / given], tmp_path / output)
        assert Path(source) == tmp_path / job
