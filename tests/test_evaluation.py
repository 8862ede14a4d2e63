import csv
import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from skimage import color, data, metrics

import derain
from clips import write_video
from data_sets import paired_set, save
from derain.data.layouts import find_pairs
from derain.evaluation.cases import Compared
from derain.evaluation.dataset import Protocol, evaluate
from derain.evaluation.fidelity import luma, psnr, ssim
from derain.evaluation.niqe import niqe
from derain.evaluation.scores import score_frames, summarise, without_ends


@pytest.fixture
def plain(tmp_path, rainy, clean):
    return paired_set(tmp_path / "set", {"=one": (rainy, clean)})


def test_psnr_and_ssim_agree_with_scikit_image():
    truth = data.chelsea()
    noisy = (truth + np.random.default_rng(0).normal(0, 6, truth.shape)).clip(0, 255).astype("u1")
    assert np.abs(luma(truth) - color.rgb2ycbcr(truth)[..., 0]).max() < 0.501
    for a, b, axis in ((noisy, truth, 2), (luma(noisy), luma(truth), None)):
        expected = metrics.structural_similarity(
            a, b, gaussian_weights=True, use_sample_covariance=False, channel_axis=axis
        )
        assert ssim(a, b) == pytest.approx(expected, abs=1e-5)
        assert psnr(a, b) == pytest.approx(metrics.peak_signal_noise_ratio(b, a))
    assert (psnr(truth, truth), ssim(truth, truth)) == (100, 1)


def test_niqe_agrees_with_mmagic_and_rises_with_blur():
    grey = luma(data.chelsea())
    assert niqe(grey) == pytest.approx(2.6255, abs=0.01)
    assert niqe(cv2.GaussianBlur(grey, (0, 0), 2)) > niqe(grey) + 2
    assert np.isnan(niqe(np.zeros((200, 200), np.uint8)))


def test_tlp_is_the_error_in_the_distance_between_frames():
    class Brightness:
        describe = staticmethod(np.mean)
        distance = staticmethod(lambda a, b: abs(a - b))

    levels = [(0, 9), (10, 10), (14, 11), (14, 13), (99, 9)]
    pairs = ([np.full((4, 4, 3), level, np.uint8) for level in two] for two in levels)
    frames = without_ends((Compared(0, output, output, truth) for output, truth in pairs), 1)
    figures = summarise([f for f, _ in score_frames(frames, {"lpips", "tlp"}, Brightness())])
    assert figures == {"frames": 3, "lpips": pytest.approx(4 / 3), "tlp": 2.5}


@pytest.mark.skipif(not os.environ.get("DERAIN_TEST_LPIPS"), reason="downloads LPIPS's backbone")
@pytest.mark.parametrize("backbone", ["alex", "vgg"])
def test_lpips_equals_its_packages_own_figure(plain, rainy, clean, backbone):
    import torch

    from derain.evaluation.perceptual import Lpips

    report = evaluate(plain, Protocol(["lpips", "tlp"], lpips=backbone))
    pair = (torch.tensor(clip[2:-2]).permute(0, 3, 1, 2) / 255 for clip in (rainy, clean))
    expected = float(Lpips(backbone, "cpu")._net(*pair, normalize=True).mean().detach())
    assert report.overall["lpips"] == pytest.approx(expected, abs=1e-4)
    assert report.as_json()["lpips_backbone"] == backbone
    assert report.overall["tlp"] > 0


@pytest.mark.parametrize(
    ("rainy_at", "clean_at", "split"),
    [
        ("Dataset_Testing_Synthetic/a1_Rain", "Dataset_Testing_Synthetic/a1_GT", "test"),
        ("Dataset_Training_Synthetic/t1_Rain_02", "Dataset_Training_Synthetic/t1_GT", "train"),
        ("video_rain_light/test/input/1", "video_rain_light/test/gt/1", "test"),
        ("video_rain_heavy/train/input/7", "video_rain_heavy/train/processed/7", "train"),
        ("rainy/train", "clean/train", None),
        ("rainy", "clean", None),
    ],
)
def test_layouts(tmp_path, plain, rainy, clean, rainy_at, clean_at, split):
    save(tmp_path / "other" / rainy_at, rainy, "{:05}.png")
    save(tmp_path / "other" / clean_at, clean, "{:05}.bmp")
    (tmp_path / "other" / rainy_at / "Thumbs.db").touch()
    assert [pair.split for pair in find_pairs(tmp_path / "other")] == [split]
    assert evaluate(tmp_path / "other", Protocol()).overall == evaluate(plain, Protocol()).overall


def test_the_mixed_layout_is_read_in_numeric_order(tmp_path, rainy, clean):
    folder = tmp_path / "frames_heavy_test_JPEG" / "1"
    folder.mkdir(parents=True)
    for i in range(1, 12):
        for name in ("rfc", "gtc", "rf", "gt"):
            cv2.imwrite(str(folder / f"{name}-{i}.jpg"), clean[0])
    (pair,) = find_pairs(tmp_path)
    assert [path.stem for path in pair.rainy.pictures] == [f"rfc-{i}" for i in range(1, 12)]
    assert pair.split == "test"
    assert evaluate(tmp_path, Protocol()).overall["frames"] == 7


def test_a_model_scores_the_same_as_its_saved_outputs(tmp_path, plain):
    derain.run(plain / "rainy/=one", tmp_path / "results/=one", when="always")
    saved = evaluate(plain, Protocol(), outputs=tmp_path / "results").overall
    assert saved == evaluate(plain, Protocol(when="always"), model="fast").overall
    assert saved["psnr_y"] > evaluate(plain, Protocol()).overall["psnr_y"] + 6


@pytest.mark.parametrize("folder", ["set/clean/=one", "results/=one"])
def test_a_missing_or_extra_frame_is_named(tmp_path, plain, folder):
    outputs = shutil.copytree(plain / "rainy", tmp_path / "results")
    shutil.copy(tmp_path / folder / "3.png", tmp_path / folder / "9.png")
    with pytest.raises(derain.DerainError, match=r"9\.png: an extra frame"):
        evaluate(plain, Protocol(), outputs=outputs)
    (tmp_path / folder / "3.png").unlink()
    with pytest.raises(derain.DerainError, match=r"3\.png is missing"):
        evaluate(plain, Protocol(), outputs=outputs)


def test_a_missing_clip_or_a_short_video_is_named(tmp_path, plain, rainy):
    with pytest.raises(derain.DerainError, match="frame 7: missing"):
        evaluate(plain, Protocol(), outputs=write_video(tmp_path / "short.mp4", rainy[:6]))
    save(plain / "rainy/two", rainy)
    with pytest.raises(derain.DerainError, match=r"two: the clean frames .* are missing"):
        evaluate(plain, Protocol())


def test_unpaired_footage_gets_niqe_alone(tmp_path):
    video = write_video(tmp_path / "cat.mp4", np.stack([data.chelsea()[:, :450]] * 2))
    assert evaluate(video, Protocol()).overall.keys() == {"frames", "niqe"}
    with pytest.raises(derain.DerainError, match="no clean frames"):
        evaluate(video, Protocol(["lpips"]))


def test_the_command_gives_a_table_json_and_csv_on_a_bare_host(tmp_path, plain):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['av', 'openvino']));"
        "from derain.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "eval", plain]
    table = subprocess.check_output(command, text=True)
    options = ["--json", "--csv", tmp_path / "a.csv", "--model", "fast", "--device", "cpu"]
    report = json.loads(subprocess.check_output([*command, *options]))
    assert f"{evaluate(plain, Protocol()).overall['psnr_rgb']:.2f}" in table
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert [row["clip"] for row in rows] == ["'=one", "mean"]
    assert float(rows[1]["ssim_y"]) == report["ssim_y"] == report["clips"][0]["ssim_y"]
    assert subprocess.run([*command, *options], capture_output=True).returncode == 1


def test_a_list_named_like_a_video_opens_no_other_file(tmp_path, rainy):
    write_video(tmp_path / "private.mp4", rainy)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    evaluate(tmp_path / "private.mp4", Protocol())
    with pytest.raises(derain.DerainError, match="cannot be decoded"):
        evaluate(tmp_path / "list.mp4", Protocol())
