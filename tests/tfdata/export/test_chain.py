"""`to_tf` against augpipe on random chains, for known sizes, unknown ones, files and XLA."""

import random

import cv2
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import difference, encode, noise

BORDERS = ["constant"] * 3 + ["reflect", "mirror", "wrap", "replicate"]
POSITIONS = ["center", "center", "top_left", "top_right", "bottom_right"]
# Each dtype's black, and one level of 255.
LEVELS = {
    "uint8": (0, 1),
    "uint16": (0, 257),
    "int16": (-32768, 257),
    "float16": (0, 1 / 255),
    "float32": (0, 1 / 255),
    "float64": (0, 1 / 255),
}


def some_sampling(rng):
    interpolation = rng.choice(["linear", "linear", "cubic", "lanczos", "nearest"])
    return {"interpolation": interpolation, "antialias": rng.random() < 0.75}


def some_side(rng):
    """Round numbers put sampling points and edges on ties."""
    return rng.choice([rng.randint(1, 12), rng.randint(5, 120), rng.choice([16, 24, 48, 56, 112])])


def some_step(rng, usual):
    how = usual if rng.random() < 0.8 else some_sampling(rng)
    border, position, rounding = rng.choice(BORDERS), rng.choice(POSITIONS), rng.random() < 0.5
    side, size = some_side(rng), (some_side(rng), some_side(rng))
    crop = ap.CenterCrop(side, position=position, rounding="even" if rounding else "down")
    return rng.choice(
        [
            ap.Resize(size, **how),
            ap.Rescale(rng.choice([rng.uniform(0.05, 2), 0.25, 0.5, 1]), **how),
            ap.LetterBox(size, border=border, position=position, **how),
            ap.LetterBox(side, border=border, **how),
            ap.ResizeShortSide(
                side, max_length=200, rounding="down" if rounding else "nearest", **how
            ),
            ap.ResizeLongSide(side, **how),
            ap.Pad([rng.randint(0, 30) for _ in range(4)], border=border),
            ap.PadTo(side, multiple=rng.randint(1, 9), border=border, position=position),
            ap.Compose([ap.PadTo(50, border=border), ap.Crop(*rng.sample(range(1, 25), 4))]),
            ap.Compose([ap.PadTo(side), crop]),
            ap.RandomRotate90(turns=rng.randint(1, 3)),
            rng.choice([ap.HorizontalFlip(p=1), ap.VerticalFlip(p=1), ap.Transpose()]),
        ]
    )


def some_chain(rng, dtype, first=(), most=4):
    black, level = LEVELS[dtype]
    usual, fill = some_sampling(rng), np.multiply((9, 114, 200), level) + black
    steps = [some_step(rng, usual) for _ in range(rng.randint(1, most))]
    return ap.Compose([*first, *steps], (ap.Image(fill), ap.Mask(7)), fuse=rng.random() < 0.8)


def some_sample(rng, dtype):
    """Noise, which shows any difference in sampling or antialiasing."""
    size = [rng.choice([rng.randint(1, 9), rng.randint(20, 200), 128]) for _ in "hw"]
    black, level = LEVELS[dtype]
    image = (noise(*size, 3) * np.float64(level) + black).astype(dtype)
    return image, noise(*size, seed=1).astype(np.int32)


def assert_agree(serve, aug, sample, dtype):
    (image, mask), (expected, ids) = serve(*sample), aug(*sample)
    assert image.dtype == expected.dtype
    # OpenCV 4 rounds every sampling point of a warp to 1/32 of a pixel.
    most = 8 if cv2.__version__.startswith("4.") else 3
    assert difference(image.numpy(), expected).max() / LEVELS[dtype][1] <= most, aug
    np.testing.assert_array_equal(mask, ids, strict=True)


@pytest.mark.parametrize("seed", range(50))
def test_known_sizes(seed):
    rng = random.Random(seed)
    dtype = rng.choice(["uint8"] * 4 + list(LEVELS))
    aug = some_chain(rng, dtype)
    assert_agree(aug.to_tf(), aug, some_sample(rng, dtype), dtype)


@pytest.mark.parametrize("seed", range(100, 108))
def test_files(seed):
    rng = random.Random(seed)
    aug, (image, mask) = some_chain(rng, "uint8", [ap.Decode()]), some_sample(rng, "uint8")
    assert_agree(aug.to_tf(), aug, (encode(image, rng.choice(["JPEG", "PNG"])), mask), "uint8")


@pytest.mark.parametrize("seed", range(200, 203))
def test_one_graph_for_all_sizes(seed):
    rng = random.Random(seed)
    aug = some_chain(rng, "uint8", most=3)
    signature = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, None], tf.int32)
    serve = tf.function(aug.to_tf(), input_signature=signature)
    for _ in range(12):
        assert_agree(serve, aug, some_sample(rng, "uint8"), "uint8")


@pytest.mark.parametrize("seed", range(300, 304))
def test_xla_compiles_a_static_shape(seed):
    rng = random.Random(seed)
    dtype = rng.choice(["uint8", "float32"])
    aug = some_chain(rng, dtype)
    assert_agree(tf.function(aug.to_tf(), jit_compile=True), aug, some_sample(rng, dtype), dtype)


def test_xla_compiles_a_batch_of_any_length():
    aug = ap.Compose([ap.ResizeShortSide(20), ap.CenterCrop(16), ap.Normalize()])
    signature = [tf.TensorSpec([None, 90, 120, 3], tf.uint8)]
    batch = noise(3, 90, 120, 3)
    got = tf.function(aug.to_tf(), input_signature=signature, jit_compile=True)(batch)
    np.testing.assert_allclose(got, aug(batch), atol=3 / 255 / min(ap.IMAGENET_STD))


@pytest.mark.parametrize("size", [(426, 640), (640, 426), (427, 640), (333, 500)])
def test_a_pixel_whose_center_is_on_the_edge_of_padding(size):
    aug = ap.Compose([ap.LetterBox(448), ap.Resize(224)])
    image = np.full((*size, 3), 255, np.uint8)
    np.testing.assert_array_equal(aug.to_tf()(image), aug(image))
