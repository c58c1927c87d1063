import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

import pytest

from tests.pictures import read_photo


@pytest.fixture
def photo():
    """A 96x128 RGB photo."""
    return read_photo("coffee.png", (96, 128))
