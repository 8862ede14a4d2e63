"""Sound, subtitles, data, chapters and attachments are copied, converted, or named in a note."""

import struct
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

from clips import decode
from derain.jobs import outputs
from derain.options import Notes, Options, Span
from derain.video.read.choose import open_reader
from derain.video.write.containers import open_output
from derain.video.write.writer import VideoWriter
from media import BEEP, PICTURE, TONE, beep_time, ffmpeg, packets, sound, tracks

SUBTITLES = "1\n00:00:00,100 --> 00:00:00,800\nRain & <i>wind</i>\n"
CHAPTERS = ";FFMETADATA1\n" + "".join(
    f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={start + 500}\ntitle={title}\n"
    for start, title in ((0, "Dry"), (500, "Wet"))
)


@pytest.fixture
def film(tmp_path):
    (tmp_path / "a.srt").write_text(SUBTITLES)
    (tmp_path / "a.txt").write_text(CHAPTERS)
    inputs = f"{PICTURE} {TONE} -i a.srt -i a.txt -map 0 -map 1 -map 2 -map_chapters 3"
    extras = "-attach a.txt -metadata:s:t mimetype=text/plain -metadata:s:s language=fra"
    return ffmpeg(f"{inputs} {extras} -c:a aac -c:s srt -disposition:s forced", tmp_path / "a.mkv")


def lines(path):
    with av.open(str(path)) as container:
        shown = [(p, p.decode()) for p in container.demux(subtitles=0) if p.size]
        return [
            (p.duration * p.time_base, s.dialogue) for p, all in shown for s in all if s.dialogue
        ]


def chapters(path):
    with av.open(str(path)) as container:
        found = container.chapters()
    return [(round(float(c["start"] * c["time_base"]), 1), c["metadata"]["title"]) for c in found]


def joined(folder, *settings):
    """A transport stream of one second for each of the settings, on one clock."""
    for number, words in enumerate(settings):
        ffmpeg(f"{words} -c:v libx264 -bf 0 -output_ts_offset {number}", folder / f"{number}.ts")
    (folder / "a.ts").write_bytes(b"".join(path.read_bytes() for path in sorted(folder.iterdir())))
    return folder / "a.ts"


def test_subtitles_chapters_and_attachments_are_kept(copy, film):
    result = copy(film)
    assert result.notes == ()
    assert tracks(result.output) == tracks(film)
    assert packets(result.output, "subtitles") == packets(film, "subtitles")
    assert chapters(result.output) == [(0, "Dry"), (0.5, "Wet")]
    with av.open(result.output) as container:
        assert container.streams.attachments[0].data == CHAPTERS.encode()
        assert container.streams.subtitles[0].language == "fra"
        assert container.streams.subtitles[0].disposition & av.stream.Disposition.forced


def test_text_subtitles_are_converted_both_ways(copy, film, tmp_path):
    there = copy(film, tmp_path / "b.mp4")
    assert there.notes == (
        "subtitle track 2 was converted to mov_text",
        "attachment track 3 was dropped, as it cannot be carried into this file",
    )
    again = copy(there.output)
    assert again.notes == ()
    back = copy(again.output, tmp_path / "c.webm").output
    assert lines(there.output) == lines(back) == [(Fraction(7, 10), b"Rain & wind")]
    assert chapters(again.output) == chapters(back) == chapters(film)


def test_a_cut_keeps_the_chapter_and_the_subtitle_that_are_under_way(copy, film):
    output = copy(film, start=0.6).output
    assert chapters(output) == [(0, "Wet")]
    assert float(lines(output)[0][0]) == pytest.approx(0.2, abs=0.002)


def test_a_cover_stays_a_cover(copy, tmp_path):
    ffmpeg(f"{PICTURE} -frames:v 1", tmp_path / "cover.jpg")
    words = f"{PICTURE} -i cover.jpg -map 0 -map 1 -c:v:1 copy -disposition:v:1 attached_pic"
    source = ffmpeg(words, tmp_path / "a.mp4")
    for name in ("b.mkv", "c.mp4"):
        source = copy(source, tmp_path / name).output
        with av.open(source) as container:
            assert container.streams.video[1].disposition & av.stream.Disposition.attached_pic
            assert bytes(next(container.demux(video=1))) == (tmp_path / "cover.jpg").read_bytes()


def test_a_track_with_no_decoder_is_named(copy, tmp_path):
    (tmp_path / "a.srt").write_text(SUBTITLES)
    source = ffmpeg(f"{PICTURE} {TONE} -i a.srt -c:s ttml -time_base:s 1:1000", tmp_path / "a.mp4")
    result = copy(source)
    assert result.frames == 25
    assert len(tracks(result.output)) == 3 or "track 2 was dropped" in result.notes[0]


def test_a_drones_telemetry_is_copied(copy, tmp_path):
    plain = ffmpeg(f"{PICTURE} -c:v libx264 -bf 0", tmp_path / "plain.ts")
    with av.open(plain) as source, av.open(tmp_path / "a.ts", "w") as output:
        video, data = (
            output.add_stream_from_template(source.streams[0]),
            output.add_data_stream("klv"),
        )
        for number, packet in enumerate(p for p in source.demux() if p.size):
            record = av.Packet(b"\x06\x0e\x2b\x34" + bytes([number]) * 20)
            record.stream, record.time_base, packet.stream = data, packet.time_base, video
            record.pts = record.dts = packet.pts
            output.mux([packet, record])
    result = copy(tmp_path / "a.ts")
    assert result.notes == ()
    assert packets(result.output, "data") == packets(tmp_path / "a.ts", "data")
    assert len(packets(result.output, "data")) == 25


def test_a_track_that_begins_late_is_kept(copy, tmp_path):
    silent = "-f lavfi -i testsrc2=s=128x96:r=5:d=9 -c:v libx264 -bf 0"
    ffmpeg(silent, tmp_path / "0.ts")
    ffmpeg(f"{PICTURE} {BEEP} -r 5 -c:v libx264 -bf 0 -output_ts_offset 9", tmp_path / "1.ts")
    source = tmp_path / "a.ts"
    source.write_bytes((tmp_path / "0.ts").read_bytes() + (tmp_path / "1.ts").read_bytes())
    assert beep_time(copy(source, tmp_path / "b.mkv").output) == pytest.approx(9.71, abs=0.002)


@pytest.mark.parametrize(("codec", "name"), [("ac3", "b.webm"), ("aac", "b.mp4"), ("ac3", "b.avi")])
def test_sound_may_change_its_channels_and_rate(copy, tmp_path, codec, name):
    stereo, surround = (
        f"{PICTURE} {BEEP} -c:a {codec} {form}" for form in ("-ac 2", "-ac 6 -ar 44100")
    )
    source = joined(tmp_path, stereo, surround)
    output = copy(source, tmp_path / name).output
    assert beep_time(output, after=1) == pytest.approx(beep_time(source, after=1), abs=0.011)
    assert sound(output)[0][-1] > 1.95


def test_sound_stays_in_sync_where_the_clock_restarts(copy, tmp_path):
    source = ffmpeg(f"{PICTURE} {BEEP} -c:v libx264 -c:a aac", tmp_path / "a.ts")
    once = beep_time(source)
    source.write_bytes(source.read_bytes() * 3)
    output = copy(source, tmp_path / "b.mkv").output
    third = decode(output)[50].time - decode(output)[0].time
    assert beep_time(output, after=third) == pytest.approx(third + once, abs=0.002)


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "pcm_s16le"), ("a.mov", "pcm_s24be")])
def test_pcm_reaches_mp4_without_loss(copy, tmp_path, name, codec):
    source = ffmpeg(f"{PICTURE} {TONE} -ac 2 -c:v mjpeg -c:a {codec}", tmp_path / name)
    result = copy(source, tmp_path / "b.mp4")
    assert "audio track 1 was converted to alac" in result.notes
    assert np.array_equal(sound(result.output)[1], sound(source)[1])


def test_m2ts_gets_sound_that_its_players_know(copy, tmp_path):
    source = ffmpeg(f"{PICTURE} {BEEP} -c:a aac", tmp_path / "a.mp4")
    output = copy(source, tmp_path / "b.m2ts").output
    assert tracks(output)[1] == ("audio", "ac3")
    assert beep_time(output) == pytest.approx(beep_time(source), abs=0.002)


@pytest.mark.parametrize("name", ["b.3gp", "b.mp4"])
def test_a_phones_amr_sound_is_carried(copy, tmp_path, name):
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + (b"\x3c" + bytes(range(31))) * 50)
    source = ffmpeg(f"{PICTURE} -i a.amr -c:v h263 -c:a copy", tmp_path / "a.3gp")
    assert sound(copy(source, tmp_path / name).output)[0][-1] == pytest.approx(1, abs=0.15)


def test_a_camera_may_come_back_with_other_tracks(tmp_path):
    first = ffmpeg(f"{PICTURE} {TONE} -c:v libx264 -c:a aac", tmp_path / "a.ts")
    second = ffmpeg(f"{PICTURE} {BEEP} -map 1 -map 0 -c:a pcm_mulaw -ar 8000", tmp_path / "b.mov")
    with (
        closing(open_reader(first, None, Notes(), keep_tracks=True)) as before,
        closing(open_reader(second, None, Notes(), keep_tracks=True)) as after,
        open_output(tmp_path / "c.mkv") as output,
    ):
        frames = list(before.frames())
        template = outputs.template(frames[0], before, Options(), Notes(), live=True)
        writer = VideoWriter(output, template, before, Span(frames[0].time))
        for frame in (later := list(after.frames())):
            frame.delay(frames[0].time + 2)
        for frame in frames + later:
            writer.write(frame)
        writer.finish()
    assert beep_time(tmp_path / "c.mkv", after=2) == pytest.approx(2.71, abs=0.005)


@pytest.mark.parametrize(("line", "size"), [(b"size: 720x576\n", (720, 576)), (b"", (128, 96))])
def test_dvd_subtitles_keep_their_canvas(copy, tmp_path, line, size):
    header = line + b"palette: " + b", ".join([b"ffffff"] * 16) + b"\n"
    # Two rows of four pixels, and the commands that place and show them.
    bitmap = bytes.fromhex("001e0006 1111 00000006 01 030123 04fff0 05000003000001 0600040005 ff")
    plain = ffmpeg(PICTURE, tmp_path / "plain.mkv")
    with av.open(plain) as source, av.open(tmp_path / "a.mkv", "w") as output:
        video = output.add_stream_from_template(source.streams[0])
        subtitles = output.add_stream_from_template(
            av.open("null", "w", "null").add_stream("dvdsub")
        )
        subtitles.codec_context.extradata = header
        shown = av.Packet(bitmap)
        shown.stream, shown.time_base, shown.duration = subtitles, Fraction(1, 1000), 100
        shown.pts = shown.dts = 800
        output.mux(shown)
        for packet in (p for p in source.demux() if p.size):
            packet.stream = video
            output.mux(packet)
    result = copy(tmp_path / "a.mkv", tmp_path / "b.mp4")
    data = result.output.read_bytes()  # FFmpeg 8 states it in the header, and 9 as the track's size
    assert (
        b"size: %dx%d" % size in data
        or struct.pack(">HxxHxx", *size) in data.rpartition(b"tkhd")[2]
    )
    assert packets(result.output, "subtitles")[0] == bitmap
