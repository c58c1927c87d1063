import gc
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

import pytest

from tests.images import read_photo


def pytest_collection_finish():
    """Otherwise each full collection walks all of TensorFlow and every test's parameters."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_global_seed():
    """A seed left behind by one test would change `shuffle` and plain maps in the next."""
    yield
    if tf := sys.modules.get("tensorflow"):
        tf.random.set_seed(None)


@pytest.fixture
def photo():
    """A 96x128 RGB photo."""
    return read_photo("coffee.png", (96, 128))
