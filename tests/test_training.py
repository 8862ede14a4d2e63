import csv
import ipaddress
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import derain
from clips import psnr, write_frames, write_video
from derain.data.clips import as_clip
from derain.engine import detector
from derain.nn.assembly import build, start_from
from derain.nn.fast import Fast
from derain.runtime import open_runtime
from derain.training import loop
from derain.training.loop import CHECKPOINT, WEIGHTS, Resources
from derain.training.optimizer import orthogonalise
from derain.training.recipe import FOLDER, Recipe
from derain.training.supply.inputs import Inputs
from derain.video.roundtrip import roundtrip
from derain.weights import container
from derain.weights.file import Weights
from platforms import needs_posix

TINY = """
channels = [8, 8, 8]
steps = 60
batch = 4
crop = 32
side = 64
pool = 6
save_every = 7
"""
CPU = Resources("cpu")


@pytest.fixture
def footage(tmp_path, clean):
    folder = write_frames(tmp_path / "footage", clean[:1])
    write_video(folder / "clip.mp4", clean)
    return folder


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "recipe.toml").write_text(TINY)
    return Recipe.load(tmp_path / "recipe.toml")


def train(recipe, data, folder, resources):
    return loop.train(recipe, Inputs.load(recipe, data), folder, resources)


def first_frame(path):
    return next(iter(as_clip(path).frames(0, 1)))


def saved_step(folder):
    return container.read(
        folder / CHECKPOINT, "checkpoint", {"setup", "step", "seconds"}, {"architecture"}
    )[0]["step"]


def test_training_learns_to_remove_rain(tmp_path, footage, recipe, rainy, clean):
    longer = replace(recipe, channels=(24, 8, 8), steps=800, batch=8, pool=80, save_every=400)
    longer = replace(longer, learning_rate=0.006, error_floor=1e-3, calibration=8)
    model = derain.load(train(longer, footage, tmp_path / "run", CPU), "cpu")
    assert model.backend.runtime.weights.ranges["first.0.weight"].shape == (24,)
    assert psnr(list(model.stream(rainy, when="always")), clean) > psnr(rainy, clean) + 3
    events = EventAccumulator(str(tmp_path / "run")).Reload()
    assert [point.step for point in events.Scalars("loss_db")] == list(range(50, 801, 50))
    assert len(events.Images("rainy_derained_truth")) == 2
    rows = list(csv.DictReader((tmp_path / "run/curves.csv").read_text().splitlines()))
    assert [row["step"] for row in rows if row["curve"] == "validation"] == ["400", "800"]
    assert cv2.imread(tmp_path / "run/curves.png").std() > 0


def test_a_killed_run_resumes_exactly(tmp_path, footage, recipe):
    def command(name):
        words = ["train", tmp_path / "recipe.toml", "--data", footage, "-o", tmp_path / name]
        return [sys.executable, "-m", "derain", *words, "--device", "cpu"]

    with subprocess.Popen(command("killed")) as process:
        while not (tmp_path / "killed" / CHECKPOINT).exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert 0 < saved_step(tmp_path / "killed") < recipe.steps
    for name in ("killed", "whole"):
        subprocess.run(command(name), check=True)
    killed, whole = (
        Weights.load(tmp_path / name / WEIGHTS).tensors for name in ("killed", "whole")
    )
    assert all(np.array_equal(killed[name], whole[name]) for name in whole)


def test_workers_on_a_bare_host_give_the_same_weights(tmp_path, footage, recipe, monkeypatch):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['av', 'openvino', 'tensorboard']));"
        "from derain.cli import main; main()"
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as in a worker, so that sums round alike
    for workers in "01":
        words = ["train", tmp_path / "recipe.toml", "--data", footage, "-o", tmp_path / workers]
        options = ["--device", "cpu", "--workers", workers]
        subprocess.run([sys.executable, "-c", script, *words, *options], check=True)
    alone, helped = (Weights.load(tmp_path / workers / WEIGHTS).tensors for workers in "01")
    assert all(np.array_equal(alone[name], helped[name]) for name in alone)


@pytest.mark.parametrize("kind", ["encoder", "file"])
@needs_posix
def test_a_forked_worker_converts_colours_after_its_parent(footage, clean, kind):
    """It inherits FFmpeg's converter, but none of its threads."""
    job = partial(roundtrip, clean, "libx264", 30)
    if kind == "file":
        job = partial(first_frame, footage / "clip.mp4")
    expected = job()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(job).get(30), expected)


def test_muon_brings_singular_values_near_one():
    torch.manual_seed(0)
    matrices = [torch.randn(8, 72) * 1e-4, torch.randn(24, 5), torch.zeros(3, 9)]
    *updates, idle = orthogonalise(matrices)
    for matrix, update in zip(matrices, updates, strict=False):
        left, _, right = torch.linalg.svd(matrix, full_matrices=False)
        assert torch.linalg.matrix_norm(update - left @ right, 2) < 0.35
    assert not idle.any()


def test_a_time_budget_ends_the_run(tmp_path, footage, recipe):
    train(replace(recipe, steps=10**9), footage, tmp_path / "run", replace(CPU, minutes=0.01))
    assert saved_step(tmp_path / "run") >= 1
    assert (tmp_path / "run" / WEIGHTS).exists()


class Watched(Inputs):
    """Each process notes its weights, its batch and its open ports before every step."""

    def first_network(self, *arguments):
        def note(network, inputs):
            sockets = psutil.Process().net_connections()
            hosts = [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN]
            step = [network.to_weights().digest(), float(inputs[0].float().sum()), hosts]
            with (self.notes / str(os.getpid())).open("a") as file:
                print(json.dumps(step), file=file)

        network = super().first_network(*arguments)
        network.register_forward_pre_hook(note)
        return network


def test_two_processes_keep_equal_weights_on_loopback(tmp_path, footage, recipe):
    mixed = replace(recipe, steps=4, precision="bf16-mixed")
    inputs = Watched.load(mixed, footage)
    (notes := tmp_path / "notes").mkdir()
    inputs.notes = notes
    loop.train(mixed, inputs, tmp_path / "run", replace(CPU, devices=2))
    first, second = (list(map(json.loads, f.read_text().splitlines())) for f in notes.iterdir())
    assert len({weights for weights, _, _ in first}) == saved_step(tmp_path / "run") == 4
    for (weights, batch, hosts), (others, other_batch, more) in zip(first, second, strict=True):
        assert weights == others
        assert batch != other_batch
        assert all(ipaddress.ip_address(host).is_loopback for host in hosts + more)


def test_two_nodes_share_a_run(tmp_path, footage, recipe):
    (tmp_path / "recipe.toml").write_text(TINY.replace("60", "3"))
    words = ["train", tmp_path / "recipe.toml", "--data", footage, "-o", tmp_path / "run"]
    command = [sys.executable, "-m", "derain", *words, "--device", "cpu", "--nodes", "2"]
    with socket.create_server(("127.0.0.1", 0)) as spare:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(spare.getsockname()[1])}
    nodes = [subprocess.Popen(command, env=os.environ | meeting | {"NODE_RANK": n}) for n in "01"]
    assert [node.wait() for node in nodes] == [0, 0]
    with pytest.raises(derain.DerainError, match="began with devices = 2"):
        train(replace(recipe, steps=3), footage, tmp_path / "run", CPU)
    with pytest.raises(derain.DerainError, match="NODE_RANK"):
        train(recipe, footage, tmp_path / "other", replace(CPU, nodes=2))


def test_part_of_the_change_can_be_kept(tmp_path, footage, recipe):
    short = replace(recipe, steps=3)
    first = Inputs.load(short, footage).first_network(short).to_weights().tensors
    whole, half = (
        Weights.load(train(replace(short, keep=keep), footage, tmp_path / "run", CPU)).tensors
        for keep in (1, 0.5)
    )
    assert not np.array_equal(first["head.weight"], whole["head.weight"])
    assert all(np.allclose(2 * half[name], first[name] + whole[name], atol=1e-6) for name in first)


def test_a_changed_recipe_is_not_spliced_on(tmp_path, footage, recipe):
    train(replace(recipe, steps=2), footage, tmp_path / "run", CPU)
    with pytest.raises(derain.DerainError, match="began with seed = 0, not 1"):
        train(replace(recipe, steps=2, seed=1), footage, tmp_path / "run", CPU)


def test_a_recipe_saved_on_windows_reads_the_same(tmp_path, recipe):
    (tmp_path / "windows.toml").write_text(TINY, "utf-8-sig", newline="\r\n")
    assert Recipe.load(tmp_path / "windows.toml") == recipe


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.toml")))
def test_the_installed_recipes_load_by_name_and_by_their_old_path(name):
    recipe = Recipe.load(name)
    assert name.startswith(recipe.network)
    assert Recipe.load(f"recipes/{name}.toml") == recipe


def test_keys_can_be_replaced():
    recipe = Recipe.load("fast", ["steps=7", "rain=narrow", "channels = [4, 4, 4]"])
    assert (recipe.steps, recipe.rain, recipe.channels) == (7, "narrow", (4, 4, 4))
    with pytest.raises(derain.DerainError, match="key=value"):
        Recipe.load("fast", ["steps"])
    with pytest.raises(derain.DerainError, match="not a file or a recipe's name"):
        Recipe.load("mine/fast.toml")


def test_a_recipe_insists_on_the_weights_that_it_names(footage):
    with pytest.raises(derain.DerainError, match="with the digest"):
        Inputs.load(Recipe(start_digest="0" * 12), footage, start="fast")
    assert Inputs.load(Recipe(start_digest=Weights.load("fast").digest()), footage, start="fast")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("fast", (8, 8, 8), (12, 16, 20)), ("best", (8, 32, 8), (12, 32, 8))],
)
def test_a_wider_network_starts_as_the_narrower_one(name, before, after):
    narrow, wide = build(name, before), build(name, after)
    start_from(wide, narrow.to_weights())
    planes = torch.rand(1, 3, narrow.architecture.planes, 32, 32)
    assert torch.allclose(wide(planes), narrow(planes), atol=1e-6)


def test_weights_of_an_earlier_design_train_on_in_that_design(tmp_path, footage, recipe):
    start = Weights.load(Path(__file__).parent / "data/release-0.2.0/fast.safetensors")
    short = replace(recipe, steps=2, channels=(), learning_rate=1e-6)
    inputs = replace(Inputs.load(short, footage), start=start)
    trained = Weights.load(loop.train(short, inputs, tmp_path / "run", CPU))
    assert trained.architecture.residual and trained.architecture.hinted
    assert all(np.allclose(trained.tensors[k], v, atol=1e-4) for k, v in start.tensors.items())


def test_mixed_precision_leaves_the_pictures_unrounded(tmp_path, footage, recipe, monkeypatch):
    seen, decode = [], Fast.decode

    def noting(network, planes, hint):
        seen.append(planes)
        return decode(network, planes, hint=hint)

    monkeypatch.setattr(Fast, "decode", noting)
    train(replace(recipe, steps=1, precision="bf16-mixed"), footage, tmp_path / "run", CPU)
    levels = seen[0].float() * 255
    assert (levels - levels.round()).abs().max() < 0.1


def test_the_detector_learns_to_tell_rain(tmp_path, footage, recipe, rainy, clean):
    plan = replace(recipe, network="detector", steps=400, batch=8, crop=64, pool=200, dry=0.5)
    plan = replace(plan, channels=(16, 16, 16), rain="narrow", learning_rate=0.005, save_every=400)
    runtime = open_runtime(Weights.load(train(plan, footage, tmp_path / "run", CPU)), "cpu")
    wet, dry = (
        detector.read(runtime, [detector.reduce(f[..., 1].copy()) for f in clip[:3]], 1, 0).score
        for clip in (rainy, clean)
    )
    assert wet > 0 > dry


def test_values_that_are_not_finite_stop_a_run_before_it_is_saved(tmp_path, footage, recipe):
    with pytest.raises(derain.DerainError, match="not finite"):
        train(replace(recipe, learning_rate=1e30), footage, tmp_path / "run", CPU)
    assert not (tmp_path / "run" / WEIGHTS).exists()


def test_a_run_can_be_stopped_from_another_thread(tmp_path, footage, recipe):
    threading.Timer(0.5, (stop := threading.Event()).set).start()
    with pytest.raises(derain.DerainError, match="stopped"):
        train(replace(recipe, steps=10**9), footage, tmp_path / "run", replace(CPU, stop=stop))
    assert (tmp_path / "run" / CHECKPOINT).exists()


def test_a_checkpoint_of_release_0_1_resumes(tmp_path, clean):
    (tmp_path / "run").mkdir()
    stored = Path(__file__).parent / "data" / "checkpoint-format-1.safetensors"
    shutil.copy(stored, tmp_path / "run" / CHECKPOINT)
    recipe = Recipe(channels=(4, 4, 4), steps=4, batch=2, crop=32, side=64, pool=2, save_every=2)
    assert saved_step(tmp_path / "run") == 2
    train(recipe, write_frames(tmp_path / "footage", clean[:1]), tmp_path / "run", CPU)
    assert saved_step(tmp_path / "run") == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stepz = 1", "unknown key 'stepz'"),
        ("steps = 1.5", "steps must be a whole number"),
        ("batch = 0", "above 0"),
        ("crop = 50", "multiples of 16"),
        ("channels = 8", "three whole numbers"),
        ("network = 'paper'\nchannels = [8, 8, 8]", "two whole numbers"),
        ("without = ['flow']", "parts of the paper network"),
        ("loss = 'l2'", "one of db, l1"),
        ("rounding = true\ncalibration = 4", "set calibration to 0"),
        ("steps = = 1", "line 1"),
    ],
)
def test_a_bad_recipe_names_the_cause(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(derain.DerainError, match=message):
        Recipe.load(tmp_path / "bad.toml")
