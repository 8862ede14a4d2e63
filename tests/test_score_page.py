"""The page of scores, in headless Chromium."""

import pytest

from data_sets import paired_set, save
from derain.cli.research.evaluate import evaluate

NAME = "a&amp;b_" + "long" * 20


@pytest.fixture(scope="module")
def page(browser, tmp_path_factory, rainy, clean):
    """The output is worst in its first frame, which is not scored, and then in its fifth."""
    folder = tmp_path_factory.mktemp("scores")
    root = paired_set(folder / "set", {NAME: (rainy, clean)})
    outputs = save(folder / "out", [0 * clean[0], *clean[1:4], rainy[4], *clean[5:]])
    evaluate(root, outputs=[f"<b>mine={outputs}"], metrics=["colour"], html=folder / "page.html")
    browser.get((folder / "page.html").as_uri())
    return browser


def texts(page, selector):
    return [element.text for element in page.find_elements("css selector", selector)]


def test_it_shows_the_input_and_the_worst_scored_frame_and_names_as_text(page):
    assert texts(page, "tbody th") == ["the rainy input", "<b>mine", NAME, "mean"]
    assert "PSNR Y (dB) ↑" in texts(page, "thead th")
    assert "scored frames is number 5" in texts(page, "section")[0]
    assert texts(page, ".frames figcaption") == ["Rainy input", "Output", "Truth"]
    pictures = page.find_elements("css selector", "img")
    assert [picture.get_property("naturalWidth") for picture in pictures] == [128] * 3


def test_it_fits_a_phone_without_scrolling_sideways(page):
    phone = {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": True}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        edges = "[...document.querySelectorAll('*')].map(e => e.getBoundingClientRect().right)"
        assert max(page.execute_script(f"return {edges}")) <= 360
        assert page.execute_script("return document.documentElement.scrollWidth") == 360
    finally:
        page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
