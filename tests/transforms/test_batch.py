import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import encode, noise

IMAGES = [noise(*size, 3) | 1 for size in ((9, 20), (17, 11), (5, 5))]
FILES = np.array([encode(each) for each in IMAGES], object)
SIZES = ap.OneOf([ap.Resize(8), ap.Resize(12), ap.Resize(16)])


@pytest.mark.parametrize("given", [FILES, noise(3, 9, 9, 3), tf.ragged.stack(IMAGES)])
def test_per_batch_gives_a_dense_batch_of_one_drawn_size(given):
    aug = ap.Compose([ap.Decode(), ap.PerBatch([ap.HorizontalFlip(), SIZES])])
    if isinstance(given, tf.RaggedTensor):
        given = tf.RaggedTensor.from_nested_row_splits(
            tf.reshape(given.flat_values, (-1, 3)), given.nested_row_splits[:2]
        )
    dataset = tf.data.Dataset.from_tensors(given).repeat(20).apply(aug.seeded(0))
    assert dataset.element_spec == tf.TensorSpec([3, None, None, 3], tf.uint8)
    assert {tuple(batch.shape[1:3]) for batch in dataset} == {(8, 8), (12, 12), (16, 16)}


def test_per_batch_shares_every_number():
    aug = ap.PerBatch([ap.Rotate(30), ap.Brightness(0.5), ap.RandomCrop(6)], p=1)
    first, second = (aug(np.stack([IMAGES[0]] * 4), seed=seed) for seed in (0, 1))
    assert (first == first[0]).all() and (first != second).any()
    inverted = [ap.PerBatch(ap.Invert(), p=0.5)(first, seed=seed) != first for seed in range(20)]
    assert {each.any(axis=(1, 2, 3)).sum() for each in inverted} == {0, 4}


def test_what_cannot_be_one_size_or_one_draw_is_refused():
    with pytest.raises(ValueError, match="Put PerBatch around it"):
        ap.SomeOf([ap.PerBatch(SIZES), ap.Invert()], 1)(noise(3, 9, 9, 3))
    with pytest.raises(ValueError, match="depends on the draw"):
        aug = ap.Compose([ap.PerBatch(SIZES), ap.Rescale((0.5, 2))])
        tf.data.Dataset.from_tensors(noise(3, 9, 9, 3)).map(aug)


def test_pad_batch_pads_to_the_largest_and_valid_marks_the_rest():
    targets = {"image": ap.Image(), "valid": ap.Valid(), "boxes": ap.Boxes("xyxy")}
    aug = ap.Compose([ap.Decode(), ap.PadBatch(8)], targets)
    boxes = np.float32([[[1, 2, 4, 5]]] * 3)
    dataset = tf.data.Dataset.from_tensors({"image": FILES, "boxes": boxes}).map(aug)
    assert dataset.element_spec["valid"] == tf.TensorSpec([3, None, None], tf.bool)
    for out in (next(dataset.as_numpy_iterator()), aug(image=IMAGES, boxes=boxes)):
        padded = [np.pad(x, [(0, 24 - x.shape[0]), (0, 24 - x.shape[1]), (0, 0)]) for x in IMAGES]
        np.testing.assert_array_equal(out["image"], padded)
        np.testing.assert_array_equal(out["valid"], np.array(padded)[..., 0] > 0, strict=True)
        np.testing.assert_array_equal(out["boxes"], boxes)
    with pytest.raises(ValueError, match="may pad"):
        ap.PadBatch()(image=IMAGES, mask=[each[..., 0] for each in IMAGES])


def test_valid_follows_any_padding_and_is_carried_on():
    targets = (ap.Image(), ap.Valid())
    image, valid = ap.Compose([ap.Rotate(40, interpolation="nearest")], targets)((IMAGES[1],))
    image, valid = ap.Compose([ap.Pad(2)], targets)(image, valid)
    assert (valid != (image[..., 0] > 0)).mean() < 0.02
    assert ap.Compose([ap.Pad(2, border="reflect")], targets)((IMAGES[2],))[1].sum() == 25
    with pytest.raises(ValueError, match="no bool mask"):
        ap.Compose([], targets)(IMAGES[0], 3)


def test_random_size_crop_draws_each_side_within_the_image():
    sides = np.array([ap.RandomSizeCrop((7, 12))(IMAGES[0], seed=s).shape[:2] for s in range(60)])
    assert set(sides[:, 0]) == {7, 8, 9} and set(sides[:, 1]) == set(range(7, 13))
