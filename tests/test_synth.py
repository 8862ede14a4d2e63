import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data

import derain
from clips import read_frames, scene, write_frames, write_video
from derain.cli.research.synth import synth
from derain.data.manifest import NAME
from derain.evaluation.dataset import Protocol, evaluate
from derain.synth.figures import streak_features
from derain.synth.plan import Settings, plan
from derain.synth.write import synthesise

ADDITIVE = Settings("additive", frames=5)


@pytest.fixture
def footage(tmp_path, clean):
    (tmp_path / "footage").mkdir()
    write_video(tmp_path / "footage/a.mp4", clean)
    write_frames(tmp_path / "footage/b", scene(photograph=data.astronaut))
    return tmp_path / "footage"


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*")}


def test_two_clips_make_a_set_that_eval_reads(tmp_path, footage, rainy):
    real = write_frames(tmp_path / "storm", rainy)
    synthesise([footage], tmp_path / "other", replace(ADDITIVE, preset="narrow"))
    synth([footage], tmp_path / "set", "additive", real=real, compare=[tmp_path / "other"])
    assert list(evaluate(tmp_path / "set", Protocol()).clips) == ["test/00000"]
    layers = ("rainy", "clean", "streaks")
    wet, dry, streaks = (read_frames(tmp_path / "set/train" / name / "00000") for name in layers)
    assert np.array_equal(wet, dry + streaks) and streaks.max() > 30
    assert np.array_equal(read_frames(tmp_path / "set/real/rainy/00000"), rainy)
    assert all(cv2.imread(str(tmp_path / "set" / n)).std() > 10 for n in ("sheet.jpg", "tsne.png"))


@pytest.mark.parametrize(
    ("other", "message"),
    [("nothing", "no such file"), ("footage", "not a paired data set"), ("bad", "be decoded")],
)
def test_a_bad_set_to_compare_is_refused_before_rendering(tmp_path, footage, other, message):
    for layer in ("rainy", "clean"):
        (tmp_path / "bad" / layer).mkdir(parents=True)
        (tmp_path / "bad" / layer / "1.png").write_text("no picture")
    with pytest.raises(derain.DerainError, match=message):
        synth([footage], tmp_path / "set", compare=[tmp_path / other])
    assert not (tmp_path / "set").exists()


def test_a_broken_run_resumes_to_the_same_bytes(tmp_path, footage):
    for name in ("whole", "broken"):
        synthesise([footage], tmp_path / name, replace(ADDITIVE, train=3))
    shutil.move(tmp_path / "broken/train/rainy/00001", tmp_path / "broken/train/rainy/.derain-x")
    with pytest.raises(derain.DerainError, match="00001: missing; run `derain synth` again"):
        evaluate(tmp_path / "broken", Protocol())
    with pytest.raises(derain.DerainError, match="other footage or settings"):
        synthesise([footage], tmp_path / "broken", replace(ADDITIVE, train=3, seed=1))
    synthesise([footage], tmp_path / "broken", replace(ADDITIVE, train=3))
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_public_sets_are_read_as_they_unpack_and_split_by_scene(tmp_path, clean):
    folders = {
        "REDS/train/train_sharp/000": "{:08}.png",
        "DAVIS/JPEGImages/480p/bear": "{:05}.jpg",
        "DAVIS/JPEGImages/Full-Resolution/bear": "{:05}.jpg",
        "DAVIS/Annotations/480p/bear": "{:05}.png",
        "vimeo/sequences/00001/0001": "im{}.png",
        "vimeo/sequences/00001/0002": "im{}.png",
    }
    for folder, pattern in folders.items():
        (tmp_path / folder).parent.mkdir(parents=True, exist_ok=True)
        write_frames(tmp_path / folder, clean[:3], [pattern.format(i) for i in range(3)])
    entries = [order.entry for order in plan([tmp_path], None, Settings("lara"))]
    train, test = ([e for e in entries if e.split == split] for split in ("train", "test"))
    assert (len(train), len(test)) == (1000, 37)
    assert len({e.source for e in entries}) == 5 and len({e.scene for e in entries}) == 3
    assert {e.scene for e in train}.isdisjoint(e.scene for e in test)
    directions = [e.weather["depths"][0]["direction"] for e in entries]
    assert min(directions) < -0.7 and max(directions) > 0.7


def test_numbered_photographs_each_get_a_moving_camera(tmp_path):
    photographs = [scene(1, photograph=p)[0] for p in (data.coffee, data.astronaut, data.chelsea)]
    made = synthesise([write_frames(tmp_path / "photos", photographs)], tmp_path / "set", ADDITIVE)
    frames = read_frames(made.clips[0].folder(tmp_path / "set", "clean"))
    assert len(made.clips) == 3 and len(frames) == 5
    assert not np.array_equal(frames[0], frames[-1])


def test_drops_are_drawn_with_the_given_textures(tmp_path, footage):
    beads = np.zeros((1, 400, 16), np.uint16)
    beads[:, ::100, 6:10] = 200  # as faint as in Garg and Nayar's 16-bit files
    textures, narrow = write_frames(tmp_path / "textures", beads), Settings("narrow")
    synthesise([footage], tmp_path / "plain", narrow)
    synthesise([footage], tmp_path / "beaded", narrow, streaks=textures)
    plain, beaded = (
        read_frames(tmp_path / name / "train/streaks/00000").astype(float)
        for name in ("plain", "beaded")
    )
    assert np.abs(np.diff(beaded, axis=1)).mean() > 2 * np.abs(np.diff(plain, axis=1)).mean()
    gap = streak_features(tmp_path / "plain").mean(0) - streak_features(tmp_path / "beaded").mean(0)
    assert np.abs(gap).max() > 1


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 99}, "upgrade derain"), ({"colour": 1}, "'colour'"), ({"clips": [1]}, "damaged")],
)
def test_a_bad_manifest_names_the_cause(tmp_path, change, message):
    header = {"kind": "dataset", "format": 1, "settings": {}, "clips": []}
    (tmp_path / NAME).write_text(json.dumps(header | change))
    with pytest.raises(derain.DerainError, match=message):
        evaluate(tmp_path, Protocol())


def test_a_folder_of_other_files_is_left_alone(tmp_path, footage):
    with pytest.raises(derain.DerainError, match="is not a data set"):
        synthesise([footage], tmp_path, ADDITIVE)
