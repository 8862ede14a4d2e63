"""No password is shown, and no server is trusted without a certificate for its name."""

import re
import sys
import traceback
from pathlib import Path
from urllib.parse import quote

import av
import pytest
import trustme

import derain
from clips import decode, scene, write_video
from derain.addresses import parse, public
from derain.cli import main
from servers import (
    PASSWORD,
    broadcasting,
    free_port,
    is_playing,
    media_server,
    mute_server,
    needs_server,
    rtsp_url,
    serving,
    wait_until,
)

FRAMES = 24


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://me:p@ss@cam:554/a", "rtsp://cam:554"),
        ("rtsp://me:pa/ss@cam/a", "rtsp://..."),
        ("rtsp://me:secret.cam/a", "rtsp://..."),
        ("rtsp://me:secret@[::1]:554/a", "rtsp://[::1]:554"),
        ("rtsp://cam/user=me_password=secret", "rtsp://cam"),
        ("srt://cam:9000?passphrase=secret", "srt://cam:9000"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert public(url) == shown


@pytest.mark.parametrize("name", ["cam1:08:30:00.mp4", "a:b@2x.mp4", "shot@2x/a.mp4", "http/a.mp4"])
def test_a_file_is_not_taken_for_a_mistyped_address(name):
    assert parse(name) == Path(name)


@pytest.mark.parametrize("kind", ["rtsp", "http", "https", "tcp"])
def test_a_silent_peer_is_given_up_on_and_no_password_shows(tmp_path, model, kind):
    with mute_server() as port, pytest.raises(derain.DerainError) as caught:
        url = f"{kind}://me:{PASSWORD}@127.0.0.1:{port}/a?key={PASSWORD}"
        derain.run(url, tmp_path / "b.mp4", model=model, timeout=0.2)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "URL",
        "preview URL -o page.html",
        "preview in.mp4 URL",
        "scan URL --json",
        "run --end URL -o out.mp4",
        "run --model=URL in.mp4",
        "run --URL",
        "run in.mp4 -oURL --json",
        "run URL URL -o out",
        "serve URL",
    ],
)
def test_no_command_line_shows_a_password(tmp_path, monkeypatch, capsys, line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    host = f"127.0.0.1:{free_port()}"
    rest = f"me:{PASSWORD}@{host}/a"
    slips = [f" rtsp://{rest}", f"rtsp:/{rest}", f"rtsp//{rest}", f"'rtsp://{rest}'", rest]
    for url in (f"rtsp://{rest}", f"rtsp://{host}/a?key={PASSWORD}", *slips):
        monkeypatch.setattr(sys, "argv", ["derain", *(w.replace("URL", url) for w in line.split())])
        with pytest.raises(SystemExit) as caught:
            main()
        assert caught.value.code
        assert PASSWORD not in f"{capsys.readouterr()} {caught.value.code}", url


def test_an_address_that_went_through_a_path_is_not_shown():
    with pytest.raises(derain.DerainError, match="mistyped") as caught:
        derain.run(Path(rtsp_url(free_port())), "b.mp4")
    assert PASSWORD not in str(caught.value)


@pytest.fixture
def certificates(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority's: 1.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority's: 1.pem"))
    return {
        "good": authority.issue_cert("127.0.0.1"),
        "unknown": trustme.CA().issue_cert("127.0.0.1"),
        "misnamed": authority.issue_cert("other.invalid"),
        "plain": None,
    }


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("web") / "a.ts"
    return write_video(path, scene(FRAMES, (48, 64)), options={"g": "6", "bf": "0"})


def write_hls(video, folder, **options):
    folder.mkdir(exist_ok=True)
    options |= {"hls_time": "0.25", "hls_playlist_type": "vod"}
    with av.open(video) as source, av.open(folder / "a.m3u8", "w", "hls", options) as output:
        track = output.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = track
            output.mux(packet)
    return folder / "a.m3u8"


@pytest.mark.parametrize("kind", ["good", "unknown", "misnamed", "plain"])
@pytest.mark.parametrize("way", ["redirection", "last segment", "variant"])
def test_https_is_verified_all_the_way(tmp_path, model, video, certificates, kind, way):
    playlist = write_hls(video, tmp_path)
    (tmp_path / "a.ts").write_bytes(video.read_bytes())
    with (
        serving(tmp_path, certificates["good"]) as first,
        serving(tmp_path, certificates[kind]) as second,
    ):
        url = f"{first}/b.m3u8"
        if way == "redirection":
            url = f"{first}/to/{quote(second)}/a.ts"
        elif way == "variant":
            text = f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{second}/a.m3u8\n"
            (tmp_path / "b.m3u8").write_text(text)
        else:
            (tmp_path / "b.m3u8").write_text(playlist.read_text().replace("a3", f"{second}/a3"))
        if kind == "good":
            assert derain.run(url, tmp_path / "b.mkv", model=model).frames == FRAMES
        else:
            with pytest.raises(derain.DerainError, match=r"certificate|plain http"):
                derain.run(url, tmp_path / "b.mkv", model=model)
            assert not (tmp_path / "b.mkv").exists()


@pytest.mark.parametrize("name", ["a.ts", "b.m3u8"])
def test_tls_is_verified_after_a_plain_address(tmp_path, model, video, certificates, name):
    with serving(tmp_path) as plain, serving(video.parent, certificates["unknown"]) as secure:
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", "#EXTINF:1,", f"{secure}/a.ts"]
        (tmp_path / "b.m3u8").write_text("\n".join([*lines, "#EXT-X-ENDLIST"]))
        url = f"{plain}/to/{quote(secure)}/a.ts" if name == "a.ts" else f"{plain}/b.m3u8"
        with pytest.raises(derain.DerainError, match="could not be read"):
            derain.run(url, tmp_path / "b.mkv", model=model)


@pytest.mark.parametrize(
    "options",
    [{"hls_segment_type": "fmp4"}, {"hls_flags": "single_file"}, {"hls_enc": "1"}],
    ids=["fragmented MP4", "byte ranges", "encrypted"],
)
def test_hls_plays_behind_a_password_and_a_redirection(
    tmp_path, model, video, certificates, options
):
    playlist = write_hls(video, tmp_path / "deep", **options)
    playlist.write_text(re.sub(r'"[^"]*\.key"', '"a.m3u8.key"', playlist.read_text()))
    with serving(tmp_path, certificates["good"]) as server:
        url = f"{server}/to//private/deep/a.m3u8".replace("//", f"//viewer:{PASSWORD}@", 1)
        result = derain.run(url, tmp_path / "b.mkv", model=model)
    assert len(decode(result.output)) == FRAMES and not result.damaged


@needs_server
@pytest.mark.parametrize("kind", ["good", "unknown", "misnamed"])
def test_rtsps_and_rtmps_are_verified_in_and_out(tmp_path, model, video, certificates, kind):
    certificates[kind].private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    plain, rtsps, rtmps = free_port(), free_port(), free_port()
    tls = {"rtmp": True, "rtspEncryption": "optional", "rtmpEncryption": "strict"}
    tls |= {"rtspsAddress": f"127.0.0.1:{rtsps}", "rtmpsAddress": f"127.0.0.1:{rtmps}"}
    for protocol in ("rtsp", "rtmp"):
        tls |= dict.fromkeys([f"{protocol}ServerKey", f"{protocol}ServerCert"], "server.pem")
    secure = rtsp_url(rtsps).replace("rtsp", "rtsps")
    jobs = [
        (secure, tmp_path / "b.mkv"),
        (video, f"{secure}-out"),
        (video, f"rtmps://127.0.0.1:{rtmps}/a/b?user=viewer&pass={PASSWORD}"),
    ]
    with media_server(plain, tmp_path, **tls), broadcasting(video, rtsp_url(plain), "rtsp"):
        wait_until(lambda: is_playing(rtsp_url(plain)))
        for source, target in jobs:
            if kind == "good":
                assert derain.run(source, target, model=model, end=0.5).frames >= 10
            else:
                with pytest.raises(derain.DerainError, match="SSL_CERT_FILE"):
                    derain.run(source, target, model=model, end=0.5)
