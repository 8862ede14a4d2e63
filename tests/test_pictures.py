import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

import derain
from clips import decode, psnr, read_frames, write_frames


def test_a_folder_equals_the_stream_in_numeric_order(model, tmp_path, rainy):
    names = [f"{i}.PNG" for i in range(6, 14)]
    source = write_frames(tmp_path / "in", rainy, names)
    for stray in ("Thumbs.db", "._6.PNG", "notes.txt"):
        (source / stray).write_text("not a frame")
    output = derain.run(source, model=model).output
    assert output == tmp_path / "in.derained"
    assert {path.name for path in output.iterdir()} == set(names)
    assert np.array_equal(read_frames(output), list(model.stream(rainy)))


def test_sixteen_bits_and_alpha_are_kept(model, tmp_path, rainy):
    deep = np.concatenate([rainy, rainy[..., :1]], -1).astype(np.uint16) * 255 + 7
    output = derain.run(write_frames(tmp_path / "in", deep), model=model).output
    frame = cv2.imread(str(output / "3.png"), cv2.IMREAD_UNCHANGED)
    assert frame.dtype == np.uint16
    assert np.array_equal(frame[..., 3], deep[3, ..., 3])
    assert frame[..., :3].mean() < deep[3, ..., :3].mean()


@pytest.mark.parametrize("orientation", [3, 5, 6, 8])
def test_exif_orientation_and_colour_profile_are_kept(model, tmp_path, rainy, clean, orientation):
    turn = {3: "ROTATE_180", 5: "TRANSPOSE", 6: "ROTATE_90", 8: "ROTATE_270"}[orientation]
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    for i, frame in enumerate(rainy):
        stored = Image.fromarray(frame).transpose(Image.Transpose[turn])
        stored.save(tmp_path / f"{i}.jpg", quality=98, exif=exif, icc_profile=profile)
    with Image.open(derain.run(tmp_path, tmp_path / "out", model=model).output / "3.jpg") as saved:
        assert saved.info["icc_profile"] == profile
        assert psnr(ImageOps.exif_transpose(saved), clean[3]) > psnr(rainy[3], clean[3]) + 6
    video = derain.run(tmp_path, tmp_path / "out.mp4", model=model).output
    assert psnr(decode(video)[3].to_ndarray(format="rgb24"), clean[3]) > 30


def test_an_unchanged_jpeg_is_not_recompressed(model, tmp_path, rainy):
    source = write_frames(tmp_path / "in", rainy[:1], ["a.jpg"]) / "a.jpg"
    result = derain.run(source, model=model, strength=0)
    assert result.output.read_bytes() == source.read_bytes()
    assert "video gives far better results" in result.notes[0]


def test_frames_become_a_tagged_video(model, tmp_path, clean):
    source = write_frames(tmp_path / "in", clean)
    frames = decode(derain.run(source, tmp_path / "a.mp4", model=model, fps=30000 / 1001).output)
    assert (frames[0].format.name, frames[0].colorspace, frames[0].color_range) == ("yuv420p", 1, 1)
    assert frames[3].time == pytest.approx(3 * 1001 / 30000)
    colour = frames[3].to_ndarray(format="rgb24").mean((0, 1))
    assert colour == pytest.approx(clean[3].mean((0, 1)), abs=2)


@pytest.mark.parametrize("name", ["5.png", "5.jpg"])
def test_a_broken_frame_is_named_and_nothing_is_left(model, tmp_path, rainy, name):
    source = write_frames(tmp_path / "in", rainy, [f"{i}{name[1:]}" for i in range(8)])
    (source / name).write_bytes((source / name).read_bytes()[:2000])
    with pytest.raises(derain.DerainError, match=f"{name} is damaged"):
        derain.run(source, tmp_path / "new" / "out", model=model)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif"])
def test_an_animation_is_not_cut_to_its_first_frame(model, tmp_path, rainy, name):
    first, *rest = map(Image.fromarray, rainy)
    first.save(tmp_path / name, save_all=True, append_images=rest)
    with pytest.raises(derain.DerainError, match="several pictures"):
        derain.run(tmp_path / name, model=model)


def test_a_spoilt_exif_block_is_passed_over(model, tmp_path, rainy):
    Image.fromarray(rainy[0]).save(tmp_path / "a.jpg", exif=b"Exif\0\0nonsense")
    assert derain.run(tmp_path / "a.jpg", model=model).frames == 1
