"""The preview page, in headless Chromium."""

import base64
import os
import shlex
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import derain
from clips import rain_on, scene, write_video
from derain.cli.preview import preview

NAME = "<img src=x onerror=alert(1)> $(id) 'a'.mp4" if os.name != "nt" else "$(id) 'a' &amp;.mp4"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Dry, but for the third second."""
    clip = scene(96)
    clip[48:72] = rain_on(clip[48:72])
    path = write_video(tmp_path_factory.mktemp("pages") / NAME, clip)
    preview(path, path.with_name("page.html"))
    return path


@pytest.fixture
def page(browser, video):
    yield show(browser, video.with_name("page.html"))
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
    assert not browser.execute_script("return performance.getEntriesByType('resource')")


def show(browser, path):
    browser.get(path.as_uri())
    wait(browser, lambda: text(browser, "#place"))
    return browser


def wait(browser, condition):
    WebDriverWait(browser, 20, 0.05).until(lambda _: condition())


def find(browser, selector):
    return browser.find_element("css selector", selector)


def text(browser, selector):
    return find(browser, selector).text


def press(browser, keys):
    ActionChains(browser).send_keys(keys).perform()


def frame_shown(browser):
    return int(text(browser, "#place").split("frame ")[1].split()[0])


def canvas(browser):
    """All that the canvas shows, as BGRA."""
    url = browser.execute_script("return canvas.toDataURL()")
    data = np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8)
    return cv2.imdecode(data, cv2.IMREAD_UNCHANGED).astype(float)


def removed(browser):
    find(browser, "#wipe").send_keys(Keys.END)
    before = canvas(browser)
    find(browser, "#wipe").send_keys(Keys.HOME)
    after = canvas(browser)
    columns = np.flatnonzero(np.minimum(before, after)[0, :, 3])[10:-10]
    return (before - after)[:, columns, 1]


def drag(browser, start, by):
    """`start` counts from the middle of the canvas."""
    moves = ActionChains(browser, duration=0).move_to_element_with_offset(
        find(browser, "canvas"), *start
    )
    moves.click_and_hold().move_by_offset(*by).release().perform()


def test_it_opens_at_the_rain_and_shows_the_name_as_text(page, video):
    assert text(page, ".moment").startswith("Rainiest, at 0:02.")
    assert text(page, "#place").startswith(f"0:0{frame_shown(page) / 24:.3f} · frame")
    assert text(page, "h1") == NAME
    assert [label.text for label in page.find_elements("css selector", "#plot span")] == [
        *("0", "0.5", "1"),
        *("0:00", "0:01", "0:02", "0:03", "0:04"),
    ]
    first = frame_shown(page)
    ActionChains(page).move_to_element_with_offset(find(page, "#plot"), -350, 0).click().perform()
    wait(page, lambda: frame_shown(page) < min(first, 32))


def test_the_wipe_the_strength_and_the_removed_layer(page):
    drag(page, (0, 0), (200, 0))
    assert float(find(page, "#wipe").get_property("value")) > 70
    full = removed(page).mean()
    assert full > 1
    find(page, "#strength").send_keys(Keys.LEFT * 10)
    assert removed(page).mean() == pytest.approx(full / 2, abs=0.6)
    assert text(page, "#command").endswith(" --strength 0.5")
    press(page, "r")
    assert 1.5 * full < canvas(page)[:, 100:-100, 1].mean() < 20


def test_it_steps_and_plays_a_second_by_keyboard(page):
    find(page, "#frame").send_keys(Keys.HOME)
    first = frame_shown(page)
    press(page, "llj")
    assert frame_shown(page) == first + 1
    press(page, "jj")
    assert frame_shown(page) == first + 23
    press(page, "k")
    wait(page, lambda: frame_shown(page) != first + 23)


def test_it_zooms_to_single_pixels_pans_and_fills_the_screen(page):
    find(page, "#wipe").send_keys(Keys.HOME)
    press(page, "z")
    assert text(page, "#zoom") == "100%"
    assert np.count_nonzero(canvas(page)[..., 3].mean(1) > 20) == 96
    press(page, "++++")
    before = canvas(page)
    drag(page, (100, 0), (-64, 0))
    assert np.array_equal(canvas(page)[:, 20:-84], before[:, 84:-20])
    press(page, Keys.LEFT)
    assert not np.array_equal(canvas(page)[:, 20:-84], before[:, 84:-20])
    press(page, "f")
    wait(page, lambda: page.execute_script("return document.fullscreenElement?.id") == "viewer")
    press(page, "f")


def test_the_command_is_copied_by_keyboard_during_playback(page, video):
    press(page, "k")
    find(page, "#copy").send_keys(Keys.ENTER)
    wait(page, lambda: text(page, "#copied") == "Copied.")
    page.execute_script("document.body.appendChild(document.createElement('textarea')).focus()")
    find(page, "textarea").send_keys(
        Keys.COMMAND if sys.platform == "darwin" else Keys.CONTROL, "v"
    )
    pasted = find(page, "textarea").get_property("value")
    assert pasted == text(page, "#command")
    assert shlex.split(pasted) == ["derain", "run", str(video)]


def test_after_back_the_controls_agree_with_the_picture(page):
    find(page, "#strength").send_keys(Keys.LEFT * 10)
    find(page, "#frame").send_keys(Keys.END)
    page.execute_script("addEventListener('unload', () => {})")  # so that it is loaded afresh
    page.get("about:blank")
    page.back()
    wait(page, lambda: text(page, "#place"))
    shown, words = canvas(page), text(page, "body")
    assert float(text(page, "#level")) == float(find(page, "#strength").get_property("value"))
    page.execute_script("draw()")
    assert np.array_equal(canvas(page), shown) and text(page, "body") == words


def test_it_fits_a_phone(page):
    phone = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": True}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    press(page, "m")
    assert page.execute_script("return document.documentElement.scrollWidth") == 360
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_range_is_shown_and_the_command_keeps_the_clip_whole(
    browser, video, tmp_path, monkeypatch
):
    monkeypatch.chdir(video.parent)
    preview(Path(video.name), tmp_path / "page.html", start=1, end=1.25)
    show(browser, tmp_path / "page.html")
    assert text(browser, ".moment").endswith("0:01.0")
    assert find(browser, "#frame").get_property("max") == "5"
    assert shlex.split(text(browser, "#command")) == [
        "derain",
        "run",
        str(video),
        "--only",
        "1-1.25",
    ]


def test_an_anamorphic_clip_is_stretched_and_damage_is_mentioned(browser, tmp_path, rainy):
    path = tmp_path / "wide.mov"
    with av.open(str(path), "w", options={"movflags": "faststart"}) as output:
        stream = output.add_stream("mjpeg", 24, width=128, height=96, pix_fmt="yuvj420p")
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.metadata["timecode"] = "10:00:00:00"
        for frame in (*(av.VideoFrame.from_ndarray(f, "rgb24") for f in rainy), None):
            output.mux(stream.encode(frame))
    path.write_bytes(path.read_bytes()[:-3000])
    preview(path)
    show(browser, tmp_path / "wide.preview.html")
    assert "damaged" in text(browser, ".note")
    assert text(browser, "#place").endswith("frame 2 · 10:00:00:02")
    press(browser, "z")
    assert np.count_nonzero(canvas(browser)[..., 3], axis=1).max() == 256


def test_the_plot_shows_the_rainy_range_and_is_flat_for_a_dry_clip(page, tmp_path):
    (rainy,) = page.find_elements("css selector", ".rainy")
    left, width = (float(rainy.get_attribute(name)) for name in ("x", "width"))
    assert (left, left + width) == pytest.approx((50, 75), abs=12.5), "within half a second"
    preview(write_video(tmp_path / "dry.mp4", scene(24)))
    show(page, tmp_path / "dry.preview.html")
    assert text(page, "#summary").endswith("No rain was found.")
    assert text(page, "#side") == "After (left untouched)"
    points = find(page, "polyline").get_attribute("points").split()
    assert {point.split(",")[1] for point in points} == {"100.0"}


def test_a_page_replaces_neither_the_input_nor_another_file(video):
    with pytest.raises(derain.DerainError, match="would replace the input"):
        preview(video, video, overwrite=True)
    with pytest.raises(derain.DerainError, match="exists"):
        preview(video, video.with_name("page.html"))


def test_a_painted_mask_is_shown_saved_and_named_in_the_command(page, tmp_path):
    saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    press(page, "m")
    find(page, "#size").send_keys(Keys.END)
    drag(page, (200, 0), (0, 50))
    find(page, "#undo").click()
    drag(page, (-200, -250), (0, 500))
    find(page, "#folder").send_keys(Keys.BACKSPACE * 200, str(tmp_path))
    assert find(page, "#unsaved").is_displayed()
    find(page, "#save").click()
    path = Path(shlex.split(text(page, "#command"))[-1])
    wait(page, path.exists)
    mask = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    assert mask.shape == (96, 128) and not find(page, "#unsaved").is_displayed()
    assert (mask[20:76, 25:35] == 0).all() and (mask[:, 64:] == 255).all()
    press(page, "m")
    change = removed(page)
    middle = change.shape[1] // 2
    assert not change[200:-200, middle - 250 : middle - 150].any()
    assert change[:, middle:].mean() > 1
