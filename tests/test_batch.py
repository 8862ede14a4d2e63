"""No input of a batch is passed over in silence."""

import errno
import os

import derain
from clips import write_video
from derain.jobs.file.batch import run_each
from derain.jobs.targets import plan
from media import PICTURE, TONE, ffmpeg


def run_batch(copy, inputs, output):
    return list(run_each(plan(inputs, output), copy, is_batch=True, overwrite=False))


def test_another_inputs_output_is_not_taken_for_done(copy, tmp_path, rainy):
    for day, clip in {"monday": rainy, "tuesday": rainy[::-1]}.items():
        (tmp_path / day).mkdir()
        write_video(tmp_path / day / "clip.mp4", clip)
    (done,) = run_batch(copy, [tmp_path / "monday"], tmp_path / "clean")
    (refused,) = run_batch(copy, [tmp_path / "tuesday"], tmp_path / "clean")
    assert "is not known to be made from it" in str(refused)
    assert run_batch(copy, [tmp_path / "monday"], tmp_path / "clean") == [done.output]


def test_videos_are_found_by_what_they_are(copy, tmp_path):
    (card := tmp_path / "card").mkdir()
    ffmpeg(f"{PICTURE} -frames:v 3 -c:v mpeg2video -f vob", card / "camcorder.MOD")
    ffmpeg(f"{PICTURE} -frames:v 3 -c:v wmv2", card / "recorder.asf")
    ffmpeg(f"{PICTURE} -frames:v 3 -f mp4", card / "nameless")
    ffmpeg(f"{PICTURE} -frames:v 1 -f mjpeg", card / "camcorder.THM")
    ffmpeg(TONE, card / "voice.m4a")
    (card / "notes.txt").write_text("It rained. " * 100)
    results = run_batch(copy, [card], tmp_path / "clean")
    assert {result.output.name: result.frames for result in results} == {
        "camcorder.MOD.mkv": 3,
        "nameless.mkv": 3,
        "recorder.asf.mkv": 3,
    }


def test_a_folder_that_cannot_be_read_fails_by_name(copy, tmp_path, rainy, monkeypatch):
    def guarded(listing):
        def attempt(path):
            if os.path.basename(path) == "locked":  # noqa: PTH119 (it may be text)
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
            return listing(path)

        return attempt

    (tmp_path / "in" / "locked").mkdir(parents=True)
    write_video(tmp_path / "in" / "a.mp4", rainy)
    for name in ("scandir", "listdir"):  # permissions would not stop an administrator
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    monkeypatch.setattr("shutil.rmtree", lambda path, **_: None)
    done, failed = run_batch(copy, [tmp_path / "in"], tmp_path / "out")
    assert done.frames == 8
    assert isinstance(failed, derain.DerainError) and "locked" in str(failed)
