"""Several methods in one table, from outputs named as other methods name them."""

import csv
import json
import shutil
import threading

import numpy as np
import pytest
from typer.testing import CliRunner

import derain
from clips import rain_on, read_frames, write_video
from data_sets import paired_set, save
from derain.cli import app
from derain.errors import Stopped
from derain.evaluation.dataset import Protocol, evaluate

ODD_NAME = r"a|b_c & <i>50%\x"


@pytest.fixture
def truths(clean):
    return {"a1": clean[:, :32, :32], "a10": clean[:, 32:64, :32]}


@pytest.fixture
def nturain(tmp_path, truths):
    for name, clip in truths.items():
        save(tmp_path / f"set/{name}_Rain", clip // 2, "{:05}.png")
        save(tmp_path / f"set/{name}_GT", clip, "{:05}.png")
    return tmp_path / "set"


def command(*words):
    result = CliRunner().invoke(app, ["eval", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("folder", "frame", "first"),
    [
        ("{clip}_Rain", "derained_{}.bmp", 1),
        ("{clip}", "{clip}_{:03}_x4_v2.png", 1),
        ("{clip}", "frame{:08}.tif", 0),
        ("S2VD_{clip}_ep25/frames", "{}.png", 1),
        ("{clip}_spacCNN", "{:05}.png", 1),
        ("all", "out-{clip}-{:04}.png", 1),
    ],
)
def test_outputs_are_found_however_they_are_named(tmp_path, nturain, truths, folder, frame, first):
    for name, clip in truths.items():
        made = save(tmp_path / name, clip, frame.replace("{clip}", name), first)
        (made / "Thumbs.db").touch()
        shutil.copytree(made, tmp_path / "out" / folder.format(clip=name), dirs_exist_ok=True)
    assert evaluate(nturain, Protocol(), outputs=tmp_path / "out").overall["psnr_y"] == 100


def test_clips_match_whatever_their_padding_and_may_be_videos(tmp_path, truths):
    first, second = truths.values()
    root = paired_set(tmp_path / "set", {"1": (first // 2, first), "10": (second // 2, second)})
    save(tmp_path / "out/clip001", first)
    write_video(tmp_path / "out/clip010.mkv", second, "ffv1", "yuv444p", options={})
    clips = evaluate(root, Protocol(), outputs=tmp_path / "out").clips
    assert clips["1"]["psnr_y"] == 100 and clips["10"]["psnr_y"] > 40


def test_a_missing_clip_or_a_choice_of_two_is_named(tmp_path, nturain, truths):
    for kind in ("in", "out"):
        save(tmp_path / f"out/a1_{kind}", truths["a1"])
    with pytest.raises(derain.DerainError, match="a10_Rain: the outputs for this clip are missing"):
        evaluate(nturain, Protocol(), outputs=tmp_path / "out")
    for kind in ("in", "out"):
        save(tmp_path / f"out/a10_{kind}", truths["a10"])
    with pytest.raises(derain.DerainError, match=r"both .*a1_in.* and .*a1_out.* could be"):
        evaluate(nturain, Protocol(), outputs=tmp_path / "out")


def test_unscored_frames_may_be_absent_unless_the_numbers_could_be_shifted(
    tmp_path, nturain, truths
):
    for name, clip in truths.items():
        save(tmp_path / "kept" / name, clip[1:-1], first=2)
        save(tmp_path / "shifted" / name, clip[1:-1], first=1)
    scores = evaluate(nturain, Protocol(), outputs=tmp_path / "kept").overall
    assert (scores["frames"], scores["psnr_y"]) == (8, 100)
    with pytest.raises(derain.DerainError, match=r"00001\.png is missing"):
        evaluate(nturain, Protocol(edge=0), outputs=tmp_path / "kept")
    with pytest.raises(derain.DerainError, match=r"00007\.png is missing"):
        evaluate(nturain, Protocol(), outputs=tmp_path / "shifted")


def test_several_methods_give_one_table_in_each_format(tmp_path, rainy, clean):
    root = paired_set(tmp_path / "set", {"one": (rainy, clean)})
    save(tmp_path / "perfect/one", clean)
    files = {kind: tmp_path / f"table.{kind}" for kind in ("csv", "markdown", "latex")}
    report = json.loads(
        command(
            *(root, "--when", "always", "--json", "--save", tmp_path / "frames"),
            *("--model", "fast", "--model", "again=fast"),
            *("--outputs", f"{ODD_NAME}={tmp_path / 'perfect'}"),
            *(word for kind, path in files.items() for word in (f"--{kind}", path)),
        )
    )
    perfect, fast, again = report["methods"]
    assert [m["scored"] for m in (perfect, fast, again)] == [ODD_NAME, "fast", "again"]
    before, after = report["input"]["psnr_y"], fast["psnr_y"]
    assert before + 3 < after == again["psnr_y"] < perfect["psnr_y"] == 100

    rows = list(csv.DictReader(files["csv"].read_text("utf-8-sig").splitlines()))
    means = [float(row["psnr_y"]) for row in rows if row["clip"] == "mean"]
    assert means == [before, 100, after, after]
    markdown, latex = (files[kind].read_text("utf-8") for kind in ("markdown", "latex"))
    assert r"| the rainy input | a\|b\_c \& \<i\>50%\\x | fast | again |" in markdown
    assert f"| PSNR Y (dB) ↑ | {before:.2f} | **100.00** | {after:.2f} |" in markdown
    assert r"a\textbar{}b\_c \& \textless{}i\textgreater{}50\%\textbackslash{}x & fast" in latex
    assert rf"PSNR Y (dB) $\uparrow$ & {before:.2f} & \textbf{{100.00}} & {after:.2f} &" in latex

    assert evaluate(root, Protocol(), outputs=tmp_path / "frames/again").overall["psnr_y"] == after


def test_an_excerpt_is_scored_from_whole_outputs_or_from_its_own(tmp_path, rainy, clean):
    root = paired_set(tmp_path / "set", {"one": (rainy, clean)})
    save(tmp_path / "whole/one", rainy)
    save(tmp_path / "part/one", rainy[5:, 28:68, 34:94], first=6)
    cut = paired_set(tmp_path / "cut", {"one": (rainy[5:, 28:68, 34:94], clean[5:, 28:68, 34:94])})
    excerpt = Protocol(frames=3, skip=20, crop=(60, 40))
    for outputs in (None, tmp_path / "whole", tmp_path / "part"):
        assert evaluate(root, excerpt, outputs=outputs).overall == evaluate(cut, Protocol()).overall


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--model fast --model fast", "two methods are called fast"),
        ("--model fast --model missing", "not a weights file"),
        ("--model fast --save set/frames", "overlaps the input"),
        ("--model fast --save . --overwrite", "overlaps the input"),
        ("--model fast --save out", "exists; pass --overwrite"),
        ("--model fast --model Fast=best --save new", "'fast' is taken"),
        ("--save new", "--save needs"),
        ("--csv table --latex ./table", "the same name"),
        ("--dry", "--dry needs"),
        ("--streaks out --outputs out", "have not seen these streaks"),
    ],
)
def test_a_bad_command_is_refused_before_anything_is_written(
    tmp_path, nturain, truths, monkeypatch, words, message
):
    save(tmp_path / "out", truths["a1"])
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(derain.DerainError, match=message):
        command("set", *words.split())
    assert set(tmp_path.rglob("*")) == before


def test_another_thread_stops_the_scoring(nturain):
    stop, threads, counts = threading.Event(), threading.active_count(), []

    def progress(done, total):
        counts.append(done)
        if done == 3:
            other = threading.Thread(target=stop.set)
            other.start()
            other.join()

    with pytest.raises(Stopped):
        evaluate(nturain, Protocol(), "fast", progress=progress, stop=stop)
    assert counts == [1, 2, 3]
    assert threading.active_count() == threads


def test_real_streaks_get_a_truth_and_can_be_saved_as_a_data_set(tmp_path, clean):
    wall = rain_on(np.full((12, 64, 80, 3), 40, np.uint8))
    words = [save(tmp_path / "dry", clean), "--streaks", save(tmp_path / "wall", wall)]
    words += ["--model", "fast", "--when", "always", "--save", tmp_path / "set", "--json"]
    report = json.loads(command(*words))
    assert report["psnr_y"] > report["input"]["psnr_y"] + 1
    rainy, truth = (
        read_frames(tmp_path / "set" / kind / "dry+wall") for kind in ("rainy", "clean")
    )
    assert np.array_equal(truth, clean[:, 16:80, 24:104])
    assert np.array_equal(rainy[wall[:8] == 40], truth[wall[:8] == 40])

    halfway = (rainy.astype(int) + truth + 1) // 2  # half the error is a quarter of its square
    save(tmp_path / "halfway", halfway.astype(np.uint8))
    colour = Protocol(["colour"])
    for outputs, gone in (("set/fast", report["colour"]), ("set/rainy", 0), ("halfway", 75)):
        scores = evaluate(tmp_path / "set", colour, outputs=tmp_path / outputs).overall
        assert scores["colour"] == pytest.approx(gone, abs=1)


@pytest.mark.parametrize("repeats", [1, 2])
def test_streaks_removed_follows_the_rain_that_is_left(tmp_path, rainy, clean, repeats):
    root = save(tmp_path / "storm", rainy.repeat(repeats, 0))

    def removed(name, clip):
        outputs = save(tmp_path / name, clip.repeat(repeats, 0))
        return evaluate(root, Protocol(), outputs=outputs).overall["removed"]

    assert removed("none", rainy) == 0
    assert 65 < removed("half", rainy // 2 + clean // 2) < 85
    assert removed("all", clean) > 95


def test_dry_footage_counts_the_frames_that_are_untouched(tmp_path, clean):
    output = clean.copy()
    output[0, 0, 0, 0] ^= 1
    output[5] //= 2
    root, outputs = save(tmp_path / "dry", clean), save(tmp_path / "out", output)
    scores = evaluate(root, Protocol(dry=True), outputs=outputs).overall
    assert scores["untouched"] == 75
    assert 7 / 8 * 60 < scores["psnr_y"] < 7 / 8 * 60 + 25 / 8
