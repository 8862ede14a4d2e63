"""What describes the picture and the file is kept, or else named in a note."""

import os
import struct
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest

import derain
from clips import decode, psnr, rain_on, read_frames, read_video, scene, write_video
from derain.jobs.file import parts
from derain.options import Notes
from derain.video.read.choose import open_reader
from derain.video.write.filters import is_top_field_first
from media import BEEP, PICTURE, TONE, beep_time, ffmpeg, packets
from platforms import needs_linux

HDR10 = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
GREEN = "-f lavfi -i color=0x20c040:s=128x96:r=25:d=0.1,format=rgb24"


def tags(path):
    with av.open(str(path)) as container:
        every = [container.metadata, *(stream.metadata for stream in container.streams)]
    return {key.lower(): text for each in every for key, text in each.items()}


def aspect(path):
    with av.open(str(path)) as container:
        return container.streams.video[0].sample_aspect_ratio


def field_order(frame):
    return frame.interlaced_frame and ("top" if is_top_field_first(frame) else "bottom")


def boxes(data):
    found = {}
    while data:
        size, kind = struct.unpack_from(">I4s", data)
        found[kind], data = data[8:size], data[size:]
    return found


@pytest.mark.parametrize(
    ("name", "codec", "layout", "options"),
    [
        ("a.mov", "prores_ks", "yuv422p10le", {"profile": "lt"}),
        ("a.mov", "prores_ks", "yuva444p10le", {"profile": "4444"}),
        ("a.mov", "dnxhd", "yuv422p", {"profile": "dnxhr_sq"}),
        ("a.mxf", "dnxhd", "yuv422p10le", {"profile": "dnxhr_hqx"}),
        ("a.mp4", "libsvtav1", "yuv420p10le", {"crf": "10"}),
    ],
)
def test_editing_codecs_and_av1_keep_their_profile(model, tmp_path, name, codec, layout, options):
    clean = scene(6, (128, 256))
    source = write_video(tmp_path / name, rain_on(clean), codec, layout, options=options)
    output = derain.run(source, model=model, when="always").output
    assert psnr(read_video(output), clean) > psnr(read_video(source), clean) + 3
    with av.open(source) as before, av.open(output) as after:
        old, new = (each.streams.video[0].codec_context for each in (before, after))
        assert (new.name, new.profile, new.pix_fmt) == (old.name, old.profile, old.pix_fmt)


@pytest.mark.parametrize("name", ["b.mov", "b.mkv", "b.mxf"])
def test_timecode_reel_and_date_are_kept(copy, tmp_path, name):
    words = "-timecode 01:02:03:04 -metadata:s:v reel_name=A001"
    words += " -metadata creation_time=2020-05-06T07:08:09Z"
    result = copy(ffmpeg(f"{PICTURE} {words}", tmp_path / "a.mov"), tmp_path / name)
    assert result.notes == ()
    back = tags(copy(result.output, tmp_path / "c.mov").output)
    assert (back["timecode"], back["reel_name"]) == ("01:02:03:04", "A001")
    assert back["creation_time"].startswith("2020-05-06T07:08:09")


@pytest.mark.parametrize("name", ["b.mov", "b.mp4"])
def test_a_phones_tags_stay_where_phones_look(copy, tmp_path, name):
    place, apple = "+48.8577+002.2950/", "com.apple.quicktime"
    words = f"-metadata {apple}.location.ISO6709={place} -metadata {apple}.make=Apple"
    source = ffmpeg(
        f"{PICTURE} {words} -metadata title=Eiffel -movflags use_metadata_tags", tmp_path / "a.mov"
    )
    result = copy(source, tmp_path / name)
    movie, found = boxes(boxes(result.output.read_bytes())[b"moov"]), tags(result.output)
    assert result.notes == ()
    assert place.encode() in boxes(movie[b"udta"])[b"\xa9xyz"]
    assert f"{apple}.make".encode() in boxes(movie[b"meta"])[b"keys"]
    assert (found[f"{apple}.make"], found["title"]) == ("Apple", "Eiffel")


def test_what_a_format_cannot_hold_is_named(copy, tmp_path):
    source = ffmpeg(f"{PICTURE} -timecode 01:00:00:00 -metadata artist=Me", tmp_path / "a.mov")
    assert copy(source, tmp_path / "b.ts").notes == (
        "this format cannot hold the tags 'artist'",
        "this codec and format cannot keep the timecode",
    )


@pytest.mark.parametrize("ratio", ["1", "4/3", "40/33"])
@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mkv", "ffv1"), ("a.webm", "vp9"), ("a.mov", "prores"), ("a.mp4", "h264")],
)
def test_the_pixel_aspect_is_kept(copy, tmp_path, name, codec, ratio):
    words = f"{PICTURE} -frames:v 3 -vf setsar={ratio} -c:v {codec} -metadata:s:v title=Yard"
    result = copy(source := ffmpeg(words, tmp_path / name))
    assert result.notes == ()
    assert aspect(result.output) == aspect(source)
    assert tags(result.output).get("title", "Yard") == "Yard"


@pytest.mark.parametrize("codec", ["mpeg2video", "libx264"])
def test_aspect_and_interlacing_may_change_midway(copy, tmp_path, codec):
    ffmpeg(f"{PICTURE} -c:v {codec} -aspect 4:3", tmp_path / "0.ts")
    fields = "-vf setfield=tff -flags +ildct+ilme"
    ffmpeg(f"{PICTURE} -c:v {codec} -aspect 16:9 {fields} -output_ts_offset 1", tmp_path / "1.ts")
    source = tmp_path / "a.ts"
    source.write_bytes((tmp_path / "0.ts").read_bytes() + (tmp_path / "1.ts").read_bytes())
    reader = open_reader(copy(source).output, None, Notes())
    shapes = [(str(frame.aspect), field_order(frame.frame)) for frame in reader.frames()]
    reader.close()
    assert shapes == [("1", False)] * 25 + [("4/3", "top")] * 25


@pytest.mark.parametrize(("flag", "order"), [("tff", "top"), ("bff", "bottom")])
@pytest.mark.parametrize(("name", "codec"), [("a.mov", "prores_ks"), ("a.mkv", "ffv1 -level 3")])
def test_the_field_order_is_kept(model, tmp_path, name, codec, flag, order):
    words = f"{PICTURE} -frames:v 4 -vf setfield={flag} -flags +ildct -c:v {codec}"
    result = derain.run(source := ffmpeg(words, tmp_path / name), model=model, when="always")
    assert result.notes == ()
    assert {field_order(frame) for frame in decode(result.output)} == {order}
    with av.open(source) as before, av.open(result.output) as after:
        assert (
            len({each.streams.video[0].codec_context.field_order for each in (before, after)}) == 1
        )


def test_ten_bits_outrank_the_codec(copy, tmp_path):
    words = f"{PICTURE} -frames:v 3 -c:v libvpx-vp9 -pix_fmt yuv420p10le"
    assert decode(copy(ffmpeg(words, tmp_path / "a.webm")).output)[0].format.name == "yuv420p10le"


@pytest.mark.parametrize("codec", ["libsvtav1", "libx264", "prores_ks"])
def test_hdr10_reaches_other_codecs_or_is_named(copy, tmp_path, rainy, codec):
    options = {"x265-params": f"log-level=none:{HDR10}:max-cll=1000,400"}
    source = write_video(tmp_path / "a.mp4", rainy, "libx265", "yuv420p10le", options=options)
    result = copy(source, tmp_path / "b.mkv", codec=codec)
    if codec == "prores_ks":
        assert "HDR10 mastering display, HDR10 light level" in result.notes[-1]
        return
    records = decode(result.output)[0].side_data
    assert struct.unpack("2I", bytes(records["CONTENT_LIGHT_LEVEL"])) == (1000, 400)
    numbers = np.array(struct.unpack_from("20i", bytes(records["MASTERING_DISPLAY_METADATA"])))
    assert (numbers[::2] / numbers[1::2])[[0, 1, 9]] == pytest.approx([0.68, 0.32, 1000], abs=0.001)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_closed_captions_are_kept(copy, tmp_path, codec):
    caption = b"\xfc\x94\x20"
    message = b"\xb5\x00\x31GA94\x03\xc1\xff" + caption + b"\xff"
    unit = b"\0\0\0\1\x06\x04" + bytes([len(message)]) + message + b"\x80"
    stream = ffmpeg(f"{PICTURE} -frames:v 3 -g 1", tmp_path / "a.h264")
    stream.write_bytes(stream.read_bytes().replace(b"\0\0\1\x65", unit + b"\0\0\1\x65"))
    output = copy(stream, tmp_path / "b.mp4", codec=codec).output
    assert [bytes(frame.side_data["A53_CC"]) for frame in decode(output)] == [caption] * 3


def test_what_only_the_container_states_is_kept(copy, tmp_path):
    """The same copy of the stream's description carries a projection or a clean aperture."""
    source = ffmpeg(f"{PICTURE} -metadata:s:v stereo_mode=top_bottom -c:v vp9", tmp_path / "a.mkv")
    result = copy(source, tmp_path / "b.mp4")
    assert "STEREO3D" in decode(result.output)[0].side_data


@pytest.mark.parametrize(
    ("name", "codec", "span"),
    [
        ("b.avi", "mjpeg", "tv"),
        ("b.mpg", "mpeg2video", "pc"),
        ("b.avi", "mpeg4", "pc"),
        ("b.mov", "prores", "pc"),
    ],
)
def test_colours_are_converted_where_they_cannot_be_stated(copy, tmp_path, name, codec, span):
    words = f"-vf scale=out_color_matrix=bt709:out_range={span},format=yuv420p -colorspace bt709"
    source = ffmpeg(f"{GREEN} {words} -color_range {span}", tmp_path / "a.mp4")
    output = copy(source, tmp_path / name, codec=codec).output
    assert read_video(output)[0, 40, 40].tolist() == pytest.approx([0x20, 0xC0, 0x40], abs=4)


@pytest.mark.parametrize(
    ("matrix", "transfer", "samples", "rgb"),
    [
        (8, 1, (118, 202, 112), (28, 192, 60)),  # YCgCo
        (10, 14, (128, 128, 128), (128, 128, 128)),
        (10, 14, (128, 62, 255), (255, 0, 0)),  # BT.2020 with constant luminance
        (14, 16, (100, 128, 128), (100, 100, 100)),  # ICtCp
    ],
)
def test_rare_colour_matrices_become_pictures(copy, tmp_path, matrix, transfer, samples, rgb):
    planes = "lutyuv=y={}:u={}:v={}".format(*samples)
    words = (
        f"-vf format=yuv444p,{planes} -colorspace {matrix} -color_trc {transfer} -color_range pc"
    )
    source = ffmpeg(f"{GREEN} {words} -c:v ffv1", tmp_path / "a.mkv")
    assert read_frames(copy(source, tmp_path / "b").output)[0, 9, 9].tolist() == pytest.approx(
        rgb, abs=4
    )


def test_b_frames_in_avi_are_not_late(copy, tmp_path):
    source = ffmpeg(f"{PICTURE} {BEEP} -c:v libx264 -c:a pcm_s16le", tmp_path / "a.avi")
    output = copy(source, tmp_path / "b.mkv").output
    assert [frame.time for frame in decode(output)] == pytest.approx(np.arange(25) / 25)
    assert beep_time(output) == pytest.approx(0.71, abs=0.001)


@pytest.mark.parametrize("count", [7, 8])
def test_hevc_may_end_in_a_part_of_one_or_two_frames(copy, tmp_path, monkeypatch, rainy, count):
    monkeypatch.setattr(parts, "MIN_PART", 6)
    monkeypatch.setattr(parts, "MAX_PART", 6)
    source = write_video(tmp_path / "a.mp4", rainy[:count])
    assert len(decode(copy(source, codec="libx265").output)) == count


@pytest.mark.parametrize(
    ("name", "fault"), [("a.y4m", "cut"), ("a.gif", "cut"), ("a.gif", "zeros"), ("a.flv", "cut")]
)
def test_damage_that_ffmpeg_passes_over_is_reported(copy, tmp_path, name, fault):
    source = ffmpeg(PICTURE, tmp_path / name)
    assert not copy(source).damaged
    data = source.read_bytes()
    middle = len(data) // 2
    source.write_bytes(
        data[:middle] + (bytes(4000) + data[middle + 4000 :] if fault == "zeros" else b"")
    )
    assert copy(source, overwrite=True).damaged


def test_an_oversized_video_is_refused_from_its_header(copy, tmp_path, monkeypatch):
    source = ffmpeg("-f lavfi -i color=s=16400x16:d=0.1 -c:v ffv1", tmp_path / "a.mkv")
    monkeypatch.setattr("derain.video.read.reader.VideoReader.__init__", None)
    with pytest.raises(derain.DerainError, match="16400x16 is outside the limits of 1 to 16384"):
        copy(source)


def test_what_cannot_be_written_is_refused_before_the_first_frame(copy, tmp_path):
    source, done = ffmpeg("-f lavfi -i color=s=64x64:r=7:d=1", tmp_path / "a.mp4"), []
    with pytest.raises(derain.DerainError, match="cannot"):
        copy(source, tmp_path / "b.mov", codec="dnxhd", progress=lambda *count: done.append(count))
    assert (done, list(tmp_path.iterdir())) == ([], [source])


def test_uneven_frames_keep_their_length_or_are_refused_where_a_format_only_counts(
    copy, tmp_path, rainy
):
    source = write_video(
        tmp_path / "a.mp4", rainy, times=[0, 20, 40, 60, 300, 400, 680, 700], sound="aac"
    )
    assert decode(copy(source, tmp_path / "b.y4m").output)[-1].time == pytest.approx(0.7)
    with pytest.raises(derain.DerainError, match="unevenly spaced"):
        copy(source, tmp_path / "b.mxf")


def test_an_output_that_differs_from_its_plan_never_takes_its_name(copy, tmp_path, monkeypatch):
    def lose_tags(*_):
        monkeypatch.setattr("derain.video.write.muxer.write_tags", lambda *_: None)

    source = ffmpeg(f"{PICTURE} {TONE} -timecode 01:00:00:00", tmp_path / "a.mov")
    with pytest.raises(derain.DerainError, match="the output lost its timecode"):
        copy(source, tmp_path / "b.mov", progress=lose_tags)
    assert not (tmp_path / "b.mov").exists()


@needs_linux
def test_av1_does_not_take_real_time_priority(copy, tmp_path, rainy):
    def look(*_):
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                policies.add(os.sched_getscheduler(int(thread.name)))

    policies, usual = set(), os.sched_getscheduler(0)
    copy(write_video(tmp_path / "a.mp4", rainy), codec="libsvtav1", progress=look)
    assert policies == {usual}


def test_hardware_is_used_only_where_it_works(copy, tmp_path):
    source = ffmpeg("-f lavfi -i testsrc2=s=1280x720:d=0.12 -preset ultrafast", tmp_path / "a.mp4")
    assert packets(copy(source, tmp_path / "b.y4m").output) == packets(
        ffmpeg("-i a.mp4", tmp_path / "c.y4m")
    )
    try:
        result = copy(source, codec="hardware")
    except derain.DerainError as error:
        assert "no hardware encoder works" in str(error)
    else:
        assert psnr(read_video(result.output), read_video(source)) > 35
