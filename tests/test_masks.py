"""`--mask` and `--matte`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image

import derain
from clips import decode, rain_on, read_frames, scene, write_frames, write_video
from derain.jobs.file import parts
from derain.video.decoded import plane_view
from plates import read_exr, to_linear, to_log, write_dpx, write_exr


@pytest.fixture(scope="module")
def run(model):
    return lambda *paths, **options: derain.run(*paths, model=model, when="always", **options)


@pytest.fixture
def mask(tmp_path):
    """Black, grey and white, from left to right."""
    pixels = np.zeros((96, 128), np.uint8)
    pixels[:, 48:], pixels[:, 80:] = 128, 255
    cv2.imwrite(str(tmp_path / "mask.png"), pixels)
    return tmp_path / "mask.png"


def lossless(path, clip, layout="yuv444p", **extras):
    return write_video(path, clip, "ffv1", layout, options={}, **extras)


def planes(path):
    """For each plane, its values in all frames."""
    frames = decode(path)
    kind = np.uint16 if frames[0].format.components[0].bits > 8 else np.uint8
    stacks = zip(*([plane_view(p, kind) for p in frame.planes] for frame in frames), strict=True)
    return [np.array(stack, int) for stack in stacks]


def test_black_is_kept_grey_is_halved_and_white_is_treated(run, tmp_path, rainy, mask):
    source = write_frames(tmp_path / "in", rainy)
    plain = rainy - read_frames(run(source, tmp_path / "plain").output).astype(int)
    masked = rainy - read_frames(run(source, mask=str(mask)).output).astype(int)
    assert not masked[:, :, :48].any()
    assert masked[:, :, 48:80].sum() == pytest.approx(plain[:, :, 48:80].sum() / 2, rel=0.1)
    assert np.array_equal(masked[:, :, 80:], plain[:, :, 80:])


def test_a_mask_is_upright_and_protects_every_plane(run, tmp_path, rainy, mask):
    source = lossless(tmp_path / "a.mkv", np.rot90(rainy, -1, (1, 2)), "yuv420p", rotation=90)
    for old, new in zip(planes(source), planes(run(source, mask=mask).output), strict=True):
        removed = np.rot90(old - new, 1, (1, 2))
        assert not removed[:, :, : 48 * removed.shape[2] // 128].any()
    assert (planes(source)[0] > planes(tmp_path / "a.derained.mkv")[0]).any()


@pytest.mark.parametrize("name", ["mask.jpg", "clear.png", "mask.exr"])
def test_masks_as_other_programs_save_them(run, tmp_path, rainy, mask, name):
    grey = np.array(Image.open(mask))
    if name == "mask.exr":
        write_exr(tmp_path / name, np.dstack([grey / np.float32(255)] * 3))
    else:
        white_on_clear = np.dstack([np.full_like(grey, 255)] * 3 + [grey])
        Image.fromarray(grey if name == "mask.jpg" else white_on_clear).save(tmp_path / name)
    source = write_frames(tmp_path / "in", rainy)
    ours, theirs = (
        run(source, tmp_path / m.name.replace(".", "-"), mask=m).output
        for m in (mask, tmp_path / name)
    )
    assert np.abs(read_frames(ours).astype(int) - read_frames(theirs)).max() <= 1


def test_a_moving_mask_keeps_in_step_after_start(run, tmp_path, rainy):
    shades = np.zeros_like(rainy)
    shades[5] = 255
    source, mask = lossless(tmp_path / "a.mkv", rainy), write_video(tmp_path / "m.mp4", shades)
    output = run(source, mask=mask, start=2 / 24 - 0.01).output
    changed = (planes(source)[0][2:] != planes(output)[0]).any((1, 2))
    assert np.flatnonzero(changed).tolist() == [3]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"mask": "none.png"}, "the mask .* no such file"),
        ({"mask": "small/0.png"}, "the mask is 32x32, but the frames are 128x96"),
        ({"mask": "short"}, "the mask has 2 frames, but 3 are needed"),
        ({"mask": "short", "matte": "short"}, "would replace"),
        ({"mask": "out/0.png"}, "would replace"),
        ({"matte": "in/#.png"}, "would replace"),
        ({"matte": "out/../out"}, "different names"),
        ({"matte": "out/m#.png"}, "different names"),
    ],
)
def test_a_job_whose_files_do_not_fit_is_refused(run, tmp_path, rainy, options, complaint):
    for name, clip in {
        "in": rainy[:3],
        "short": rainy[:2],
        "small": rainy[:1, :32, :32],
        "out": rainy[:1],
    }.items():
        write_frames(tmp_path / name, clip)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(derain.DerainError, match=complaint):
        files = {key: tmp_path / name for key, name in options.items()}
        run(tmp_path / "in", tmp_path / "out", overwrite=True, **files)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("layout", "zeros"),
    [("yuv420p", (16, 128, 128)), ("yuv422p10le", (64, 512, 512)), ("gbrp10le", (0, 0, 0))],
)
def test_video_plus_matte_is_the_input(run, tmp_path, rainy, layout, zeros):
    source = lossless(tmp_path / "a.mkv", rainy, layout)
    output = run(source, matte=tmp_path / "matte.mkv").output
    files = map(planes, (source, output, tmp_path / "matte.mkv"))
    for old, new, removed, zero in zip(*files, zeros, strict=True):
        assert np.array_equal(new + removed - zero, old)
    assert planes(tmp_path / "matte.mkv")[0].mean() > zeros[0] + 1


@pytest.mark.parametrize("source", ["in", "in.mkv"])
def test_pictures_plus_matte_are_the_input(run, tmp_path, rainy, source):
    write_frames(tmp_path / "in", rainy)
    lossless(tmp_path / "in.mkv", rainy, "yuv420p")
    untouched = read_frames(run(tmp_path / source, tmp_path / "same", strength=0).output)
    output = run(tmp_path / source, tmp_path / "out", matte=tmp_path / "matte").output
    matte = read_frames(tmp_path / "matte").astype(int)
    assert np.array_equal(read_frames(output) + matte, untouched) and matte.mean() > 1


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_exr_plus_matte_is_the_input_to_the_last_bit(run, tmp_path, rainy, mask, dtype):
    frames = (3 * to_linear(rainy)).astype(dtype)
    for i, frame in enumerate(frames):
        write_exr(tmp_path / f"in.{i}.exr", frame, {"Z": frame[..., 0].copy()})
    run(tmp_path / "in.#.exr", tmp_path / "out.#.exr", mask=mask, matte=tmp_path / "matte.#.exr")
    output, matte = (
        np.stack([read_exr(tmp_path / f"{n}.{i}.exr") for i in range(8)]) for n in ("out", "matte")
    )
    assert np.array_equal(output.astype(float) + matte, frames) and matte.mean(dtype=float) > 0.005
    assert output[:, :, :48].tobytes() == frames[:, :, :48].tobytes()


def test_dpx_plus_matte_is_the_input(run, tmp_path, rainy):
    for i, frame in enumerate(rainy):
        write_dpx(tmp_path / f"{i}.dpx", to_log(frame), 10)
    run(tmp_path, tmp_path / "out", matte=tmp_path / "matte")
    old, new, removed = (
        oiio.ImageBuf(str(tmp_path / folder / "3.dpx")).get_pixels(oiio.UINT16) >> 6
        for folder in ("", "out", "matte")
    )
    assert np.array_equal(new + removed, old) and removed.mean() > 1


def test_a_float_matte_leaves_the_output_as_it_would_be(run, tmp_path, rainy):
    source = write_frames(tmp_path / "in", rainy)
    output = read_frames(run(source, matte=tmp_path / "m.#.exr").output)
    assert np.array_equal(output, read_frames(run(source, tmp_path / "plain").output))
    assert np.array_equal(np.rint(output[3] + 255 * read_exr(tmp_path / "m.3.exr")), rainy[3])


def test_resumed_and_shared_jobs_give_the_same_output_and_matte(run, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "MAX_PART", 12)
    source = lossless(tmp_path / "a.mkv", rain_on(scene(40, (48, 64))))
    shades = np.random.default_rng(0).integers(0, 2, (40, 1, 1, 1), np.uint8) * 255
    mask = write_frames(tmp_path / "mask", np.tile(shades, (1, 48, 64, 3)))

    def job(name, **options):
        paths = tmp_path / f"{name}.mkv", tmp_path / f"{name}-matte.mkv"
        result = run(source, paths[0], mask=mask, matte=paths[1], **options)
        return result.resumed, np.array(list(map(planes, paths)))

    stop = threading.Event()
    with pytest.raises(derain.DerainError, match="stopped"):
        job("resumed", stop=stop, progress=lambda done, _: done == 30 and stop.set())
    next(tmp_path.glob("resumed-matte*/000001*.nut")).unlink()
    (resumed, frames), (_, plain) = job("resumed"), job("plain")
    assert resumed == 12 and np.array_equal(frames, plain)
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(job("shared", executor=pool)[1], plain)
    assert not list(tmp_path.glob("*.unfinished"))
