import pytest

import derain
from clips import rain_on, scene


@pytest.fixture(scope="session")
def model():
    return derain.load("fast", device="cpu")


@pytest.fixture(scope="session")
def clean():
    return scene()


@pytest.fixture(scope="session")
def rainy(clean):
    return rain_on(clean)
