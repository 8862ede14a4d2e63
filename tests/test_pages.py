"""The pages, in headless Chromium."""

import shlex

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

import derain
from clips import rain_on, scene, write_video
from derain.cli.preview import preview

NAME = "<img src=x onerror=alert(1)> $(id) 'a'.mp4"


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
    browser.get(video.with_name("page.html").as_uri())
    WebDriverWait(browser, 10).until(lambda _: text(browser, "#count"))
    yield browser
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
    assert not browser.execute_script("return performance.getEntriesByType('resource')")


def find(browser, selector):
    return browser.find_element("css selector", selector)


def text(browser, selector):
    return find(browser, selector).text


def pixels(browser):
    script = "return [...pen.getImageData(0, 0, canvas.width, canvas.height).data]"
    return np.reshape(browser.execute_script(script), (96, 128, 4))[..., 1]


def test_it_opens_at_the_rain_and_shows_the_name_as_text(page, video):
    assert text(page, ".moment").startswith("At 00:02.")
    assert text(page, "h1") == NAME
    assert shlex.split(text(page, "#command")) == ["derain", "run", str(video)]


def test_the_wipe_the_strength_and_the_removed_layer(page):
    find(page, "#frame").send_keys(Keys.HOME)
    find(page, "#wipe").send_keys(Keys.END)
    before = pixels(page)[:, 8:-8]
    ActionChains(page).drag_and_drop_by_offset(find(page, "#wipe"), -70, 0).perform()
    removed = (before - pixels(page)[:, 8:-8]).mean()
    assert removed > 1
    find(page, "#strength").send_keys(Keys.LEFT * 10)
    assert (before - pixels(page)[:, 8:-8]).mean() == pytest.approx(removed / 2, abs=0.6)
    assert text(page, "#command").endswith(" --strength 0.5")
    find(page, "body").send_keys("r")
    assert 2 * removed < pixels(page)[:, 8:-8].mean() < 20


def test_it_steps_and_plays_by_keyboard(page):
    find(page, "#frame").send_keys(Keys.HOME)
    find(page, "body").send_keys("llj")
    assert text(page, "#count").startswith("2 of")
    find(page, "body").send_keys("k")
    WebDriverWait(page, 10).until(lambda _: not text(page, "#count").startswith("2 of"))


def test_it_fits_a_phone(page):
    phone = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": True}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert page.execute_script("return document.documentElement.scrollWidth") == 360
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_range_is_shown_and_passed_on(browser, video, tmp_path):
    preview(video, tmp_path / "page.html", start=1, end=1.25)
    browser.get((tmp_path / "page.html").as_uri())
    WebDriverWait(browser, 10).until(lambda _: text(browser, "#count").endswith("of 6"))
    assert text(browser, ".moment") == "At 00:01.0"
    assert text(browser, "#command").endswith("--start 1 --end 1.25")


def test_a_page_replaces_neither_the_input_nor_another_file(video):
    with pytest.raises(derain.DerainError, match="would replace the input"):
        preview(video, video, overwrite=True)
    with pytest.raises(derain.DerainError, match="exists"):
        preview(video, video.with_name("page.html"))
