"""Files that earlier releases wrote still open. Never write these again with a later release."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors

import derain
from derain.evaluation.dataset import Protocol, evaluate
from derain.formats import VERSIONS, stamp, unstamp

DATA = Path(__file__).parent / "data"
RELEASE = DATA / "release-0.2.0"


@pytest.mark.parametrize(
    ("release", "name"),
    [("0.2.0", "fast"), ("0.2.0", "best"), ("0.3.0", "fast"), ("0.4.0", "fast")],
)
def test_weights_remove_what_they_did(release, name):
    """`fast` has ranges for 8-bit integers. The stored arrays are what each model took away."""
    folder = DATA / f"release-{release}"
    with np.load(folder / "frames.npz") as frames:
        rainy, before = frames["rainy"], frames[name].astype(float)
    model = derain.load(folder / f"{name}.safetensors", "cpu")
    now = rainy.astype(float) - np.stack(list(model.stream(rainy, when="always")))
    # Processors round differently, and some run no 8-bit integers, so the bits may differ.
    assert np.square(now - before).sum() < 0.01 * np.square(before).sum()


@pytest.mark.parametrize(
    ("release", "start"),
    [("0.2.0", []), ("0.3.0", ["--start", "fast"]), ("0.4.0", ["--start", "fast"])],
)
def test_a_checkpoint_resumes(tmp_path, release, start):
    """It was saved after two of the recipe's four steps."""

    def state():
        with safetensors.safe_open(tmp_path / "run/checkpoint.safetensors", "numpy") as file:
            return json.loads(file.metadata()["derain"])

    shutil.unpack_archive(DATA / f"release-{release}/checkpoint.zip", tmp_path)
    before = state()
    words = ["train", "recipe.toml", "--data", "footage", "-o", "run", "--device", "cpu"]
    subprocess.run([sys.executable, "-m", "derain", *words, *start], check=True, cwd=tmp_path)
    assert (before["step"], state()["step"]) == (2, 4)
    assert state()["seconds"] > before["seconds"]
    derain.load(tmp_path / "run/weights.safetensors", "cpu")


@pytest.mark.parametrize(
    ("release", "message"), [("0.3.0", "do not fit"), ("0.4.0", "began with start")]
)
def test_a_run_that_needs_its_replaced_start_is_refused_before_it_goes_on(
    tmp_path, release, message
):
    shutil.unpack_archive(DATA / f"release-{release}/checkpoint.zip", tmp_path)
    before = (tmp_path / "run/checkpoint.safetensors").read_bytes()
    words = ["train", "recipe.toml", "--data", "footage", "-o", "run", "--start", "fast"]
    command = [sys.executable, "-m", "derain", *words, "--set", "keep=0.5"]
    assert message in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert (tmp_path / "run/checkpoint.safetensors").read_bytes() == before


def test_a_data_set_scores_what_it_did(tmp_path):
    shutil.unpack_archive(RELEASE / "dataset.zip", tmp_path)
    scores = evaluate(tmp_path / "set", Protocol()).overall
    assert scores["psnr_y"] == pytest.approx(22.021, abs=0.005)
    assert scores["ssim_y"] == pytest.approx(0.8076, abs=0.0005)


def test_the_parts_of_a_stopped_run_are_kept_but_not_joined_to_new_ones(tmp_path):
    shutil.unpack_archive(RELEASE / "resume.zip", tmp_path)
    with pytest.raises(derain.DerainError, match=r"earlier release.*--overwrite"):
        derain.run(tmp_path / "a.mp4")
    assert len(list(tmp_path.glob("*.unfinished/*.nut"))) == 2
    result = derain.run(tmp_path / "a.mp4", overwrite=True)
    assert (result.frames, result.resumed) == (18, 0)


@pytest.mark.parametrize("kind", VERSIONS)
def test_a_newer_file_is_refused_by_name(kind):
    newer = VERSIONS[kind] + 1
    with pytest.raises(derain.DerainError, match=f"mine: is in {kind} format {newer}.*upgrade"):
        unstamp({"kind": kind, "format": newer, "new": 1}, Path("mine"), kind, set())


def test_each_kind_has_its_own_version_and_the_reader_learns_it(monkeypatch):
    weights, dataset = stamp("weights", {}), stamp("dataset", {})
    monkeypatch.setitem(VERSIONS, "weights", weights["format"] + 1)
    assert unstamp(weights, Path(), "weights", set()).version == weights["format"]
    assert stamp("dataset", {}) == dataset


@pytest.mark.parametrize("version", [None, 0, "1", True, 1.5])
def test_a_version_that_is_no_whole_number_is_damage(version):
    with pytest.raises(derain.DerainError, match="damaged"):
        unstamp({"kind": "weights", "format": version}, Path(), "weights", set())
