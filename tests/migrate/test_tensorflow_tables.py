"""Both sides of each row for Keras, tf.image and ImageDataGenerator that gives a call."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.src.legacy.preprocessing.image import ImageDataGenerator

from tests.images import difference, read_photo
from tests.migrate.tables import ROWS, built, code_in

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

DRAWS = 200
PAGES = ("keras", "tf-image", "image-data-generator")
CALLS = {
    theirs: (row.page, code_in(row.ours)[0])
    for row in ROWS
    if row.page in PAGES and set("(=") & set(theirs := code_in(row.theirs)[0])
}
FIXED = [
    call for call, (_, ours) in CALLS.items() if "Lambda" in ours or not built(ours).is_stochastic()
]


def image(call, size):
    photo = read_photo("chelsea.png", size)
    # The tables say that the mean is taken in another way on color images.
    return photo[..., [1, 1, 1]] if "contrast(" in call.lower() and "Auto" not in call else photo


def theirs(call, photo, count):
    """What the peer makes of `photo`, `count` times."""
    keras.utils.set_random_seed(0)
    pixels = photo.astype(np.float32)
    if CALLS[call][0] == "keras":
        layer = eval(call, dict(vars(keras.layers)))
        # These two draw once for a batch.
        batches = count // 4 if call.startswith(("RandomCrop", "RandomGaussian")) else 1
        return np.concatenate(
            [layer(np.stack([pixels] * (count // batches))) for _ in range(batches)]
        )
    if CALLS[call][0] == "tf-image":
        code, names = compile(call, call, "eval"), {**vars(tf.image), "x": pixels / 255}
        return np.stack([eval(code, names) for _ in range(count)])
    generator = eval(f"generator({call})", {"generator": ImageDataGenerator})
    return np.stack(
        [generator.standardize(generator.random_transform(pixels.copy())) for _ in range(count)]
    )


def both(call, size, count):
    """Both sides' results in levels of 255."""
    page, text = CALLS[call]
    photo = image(call, size)
    given = np.float32(photo / 255) if page == "tf-image" else photo
    first, second = theirs(call, photo, count), built(text)(np.stack([given] * count), seed=0)
    if second.dtype == np.uint8:
        return first.astype(np.float32), second.astype(np.float32)
    if page == "tf-image" and "Lambda" not in text and "Standardize" not in text:
        first = first.clip(0, 1)
    return first * 255, second * 255


@pytest.mark.parametrize("call", FIXED)
@pytest.mark.parametrize("size", [(231, 283), (290, 226)])
def test_fixed_rows_give_the_same_pixels(call, size):
    errors = difference(*both(call, size, 1))
    assert errors.mean() <= 0.6


def measures(results):
    """For each draw: the brightness of nine parts, the color, and the contrast along each axis."""
    inner = results[:, 2:-2, 2:-2]
    parts = [p for band in np.array_split(inner, 3, 1) for p in np.array_split(band, 3, 2)]
    edges = [abs(np.diff(inner, axis=axis)) * 10 for axis in (1, 2)]
    colors = [inner[..., :1] - inner[..., 1:2], inner[..., 1:2] - inner[..., 2:]]
    return [each.mean(axis=(1, 2, 3)) for each in (*parts, *edges, *colors)]


def gap(first, second, slack):
    """The Kolmogorov-Smirnov distance, where values within `slack` count as equal."""
    return max(
        ((a <= a[:, None]).mean(1) - (b <= a[:, None] + slack).mean(1)).max()
        for a, b in ((first, second), (second, first))
    )


@pytest.mark.parametrize("call", sorted(set(CALLS) - set(FIXED)))
def test_random_rows_give_the_same_spread_of_images(call):
    first, second = both(call, (232, 240) if "crop" in call.lower() else (48, 48), DRAWS)
    assert first.shape == second.shape
    assert max(map(gap, measures(first), measures(second), [1] * 13)) < 0.2
