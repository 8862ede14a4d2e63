import os
import shutil
from functools import partial

import pytest

import derain
from clips import rain_on, scene
from derain.video.priority import ordinary_priority


@pytest.fixture(scope="session")
def model():
    return derain.load("fast", device="cpu")


@pytest.fixture(scope="session")
def clean():
    return scene()


@pytest.fixture(scope="session")
def rainy(clean):
    return rain_on(clean)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, which keeps the pages' console messages."""
    from selenium import webdriver  # a GPU host can run the other tests without it

    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs chromedriver")
    options = webdriver.ChromeOptions()
    for word in ("--headless", "--disable-dev-shm-usage", "--window-size=900,1100"):
        options.add_argument(word)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium's sandbox does not start as root
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture(autouse=True)
def _ordinary_priority():
    """Tests also open the AV1 encoder by themselves, to make inputs."""
    with ordinary_priority():
        yield


@pytest.fixture
def copy(model):
    """A run that changes no pixel, for tests of all that surrounds the picture."""
    return partial(derain.run, model=model, strength=0, when="always")
