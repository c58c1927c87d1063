"""Half floats and channels first, against NumPy's own casts and transposes."""

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

DTYPES = {"float32": np.float32, "float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
CHAINS = [
    ([], []),
    ([ap.RandomResizedCrop((17, 23)), ap.ColorJitter(0.3, 0.3)], []),
    ([ap.CenterCrop(19)], [ap.Cutout(8, fill=0.37)]),
    ([ap.GaussianBlur(sigma=1, p=0.5)], [ap.Cutout(8, fill="noise", p=0.5)]),
    ([], [ap.Rotate(10)]),
]


@pytest.mark.parametrize("channels", [1, 3, 4, 5])
@pytest.mark.parametrize("lead", [(), (3,)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_output_is_the_float32_one_rounded_and_transposed(dtype, lead, channels):
    image = np.random.default_rng(0).integers(0, 256, (*lead, 30, 41, channels), np.uint8)
    for before, after in CHAINS:
        if channels == 5 and len(before) == 2:
            continue
        for fuse in (True, False):

            def run(dtype, *last, chain=(before, after), fuse=fuse):
                steps = [*chain[0], ap.Normalize(0.4, 0.3, dtype=dtype), *chain[1], *last]
                return ap.Compose(steps, fuse=fuse)(image, seed=3)

            expected = run("float32").astype(DTYPES[dtype])
            np.testing.assert_array_equal(run(dtype), expected, strict=True)
            planes = run(dtype, ap.ChannelsFirst())
            assert planes.flags.c_contiguous
            np.testing.assert_array_equal(planes, np.moveaxis(expected, -1, -3), strict=True)


@pytest.mark.parametrize("std", [1e-7, 1e-4, 1, 3e3, 1e6, 1e9])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_rounding_holds_from_subnormal_to_overflowing_values(dtype, std):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
    with np.errstate(over="ignore"):
        expected = ap.Normalize(0.5, std)(ramp).astype(DTYPES[dtype])
    assert ap.Normalize(0.5, std, dtype=dtype)(ramp).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("shape", "target", "order"),
    [((9, 20, 3), ap.Image(), (2, 0, 1)), ((4, 9, 20, 3), ap.Video(), (3, 0, 1, 2))],
)
@pytest.mark.parametrize("chain", [[], [ap.HorizontalFlip(p=1)], [ap.Invert()], [ap.ToFloat()]])
def test_bytes_and_clips_go_channels_first(shape, target, order, chain):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    expected = ap.Compose(chain, target)(image).transpose(order)
    aug = ap.Compose([*chain, ap.ChannelsFirst()], target)
    np.testing.assert_array_equal(aug(image), expected, strict=True)
    np.testing.assert_array_equal(aug(np.stack([image] * 2))[1], expected, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_map_knows_the_shape_and_the_dtype(dtype):
    image, mask = noise(20, 30), noise(20, 30)
    aug = ap.Compose([ap.CenterCrop((8, 10)), ap.ToFloat(dtype=dtype), ap.ChannelsFirst()])
    data = tf.data.Dataset.from_tensors({"image": image, "mask": mask}).map(aug)
    assert data.element_spec["image"] == tf.TensorSpec((1, 8, 10), dtype)
    assert data.element_spec["mask"].shape == (8, 10)
    out = tf.cast(next(iter(data))["image"], tf.float32)
    np.testing.assert_allclose(out[0], image[6:14, 10:20] / 255, atol=2**-8)


def test_a_ragged_batch_goes_channels_first():
    images = [noise(5, 7, 3), noise(6, 4, 3)]
    data = tf.data.Dataset.from_generator(
        lambda: images, output_signature=tf.TensorSpec((None, None, 3), tf.uint8)
    )
    out = next(iter(data.ragged_batch(2).map(ap.ChannelsFirst())))
    assert out.to_list() == [image.transpose(2, 0, 1).tolist() for image in images]


def test_nothing_that_touches_images_may_follow_channels_first():
    with pytest.raises(ValueError, match="Invert on sample: it comes after ChannelsFirst"):
        ap.Compose([ap.ChannelsFirst(), ap.Invert()])(noise(8, 8, 3))
    with pytest.raises(ValueError, match="order of axes would depend on the draw"):
        ap.ChannelsFirst(p=0.5)(noise(8, 8, 3))
