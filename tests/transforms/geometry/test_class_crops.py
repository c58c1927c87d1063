"""Crops that look at the classes of a mask."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap


def organ_and_lesion(*shape):
    mask = np.zeros(shape, np.uint8)
    mask[..., :20, :] = 1
    mask[..., 20:24, :] = 255
    mask[(-1,) * len(shape)] = 2
    return mask


@pytest.mark.parametrize(("per_class", "fraction"), [(False, 0), (True, 0.5)])
@pytest.mark.parametrize("order", "CF")
def test_per_class_finds_a_lesion_as_often_as_an_organ(per_class, fraction, order):
    for crop, image, mask in (
        (ap.MaskCrop(1, per_class=per_class), ap.Image(), organ_and_lesion(40, 40)),
        (ap.MaskCrop3D(1, per_class=per_class), ap.Volume(), organ_and_lesion(6, 40, 40)),
    ):
        aug, mask = ap.Compose([crop], (image, ap.Mask(fill=255))), np.asarray(mask, order=order)
        found = np.array([aug(mask[..., None], mask, seed=seed)[1].item() for seed in range(150)])
        assert set(found) <= {1, 2}
        assert (found == 2).mean() == pytest.approx(fraction, abs=0.12)


@pytest.mark.parametrize("fill", [0, 255])
def test_max_class_fraction_draws_again_while_one_class_fills_the_crop(fill):
    mask = np.zeros((8, 24), np.uint8)
    mask[:, 12:], mask[:3] = 1, fill
    mask[:3, 12:] = fill or 1
    aug = ap.Compose([ap.RandomCrop(8, max_class_fraction=0.75)], (ap.Image(), ap.Mask(fill=fill)))
    masks = np.stack([mask] * 200)
    dataset = tf.data.Dataset.from_tensors((masks[..., None], masks)).apply(aug.seeded(0))
    images, crops = next(dataset.as_numpy_iterator())
    np.testing.assert_array_equal(images[..., 0], crops)
    # Five of 17 places will do, so eleven draws miss them in 2% of the samples.
    counts = np.bincount(crops[:, -1].sum(axis=1).astype(int), minlength=9)
    assert counts[2:7].min() > 20 and counts[2:7].sum() > 188


def test_a_mask_of_one_class_still_gets_a_crop():
    mask, targets = np.ones((9, 9), np.uint8), (ap.Image(), ap.Mask(fill=255))
    aug = ap.Compose([ap.RandomCrop(4, padding=8, max_class_fraction=0.5)], targets)
    assert {aug(mask, mask, seed=seed)[1].shape for seed in range(10)} == {(4, 4)}


@pytest.mark.parametrize(
    "crop", [ap.RandomCrop(4, max_class_fraction=0.5), ap.MaskCrop(4, per_class=True)]
)
def test_instance_masks_have_no_classes(crop):
    aug = ap.Compose([crop], (ap.Image(), ap.Boxes("xyxy"), ap.InstanceMasks()))
    with pytest.raises(ValueError, match="it looks at Mask, and the targets hold none"):
        aug(np.ones((9, 9), np.uint8), np.float32([[0, 0, 9, 9]]), np.ones((1, 9, 9), np.uint8))
