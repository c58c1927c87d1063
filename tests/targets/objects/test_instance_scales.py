import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

IMAGE = noise(48, 64, 3)
BOXES = np.float32([[8, 4, 40, 28], [32, 20, 60, 44], [4, 40, 5, 41]])
MASKS = np.zeros((3, 48, 64), np.uint8)
for mask, (left, top, right, bottom) in zip(MASKS, BOXES.astype(int), strict=True):
    mask[top:bottom, left:right] = 1


def pipeline(transforms, **scales):
    targets = (ap.Image(), ap.Boxes("xyxy", rule="mask"), ap.InstanceMasks(**scales))
    return ap.Compose(transforms, targets)


@pytest.mark.parametrize("last", [ap.HorizontalFlip(), ap.CopyPaste(), ap.Elastic(2, 8)], ids=repr)
def test_smaller_masks_show_the_same_objects(last):
    transforms = [ap.ScaleJitter(64, scale=(0.5, 2)), last, ap.PadBoxes(6)]
    batch = tuple(np.stack([each] * 2) for each in (IMAGE, BOXES, MASKS))
    dataset = tf.data.Dataset.from_tensors(batch).repeat(6)
    full, small = (
        dataset.apply(pipeline(transforms, output_scale=scale).seeded(0)) for scale in (1, 0.25)
    )
    assert small.element_spec[2].shape == (2, 6, 16, 16)
    for (image, boxes, masks), out in zip(full, small, strict=True):
        np.testing.assert_array_equal(out[0], image)
        np.testing.assert_array_equal(out[1], boxes)
        # Each pixel's center is the corner of these four.
        around = masks.numpy().reshape(2, 6, 16, 4, 16, 4)[:, :, :, 1:3, :, 1:3]
        assert (around.min((3, 5)) <= out[2]).numpy().mean() > 0.999
        assert (around.max((3, 5)) >= out[2]).numpy().mean() > 0.999


@pytest.mark.parametrize("output_scale", [None, 1])
def test_masks_may_come_smaller(output_scale):
    aug = pipeline(
        [ap.Crop(8, 4, 32, 48), ap.HorizontalFlip(p=1)], scale=0.25, output_scale=output_scale
    )
    _, boxes, masks = aug(IMAGE, BOXES[:2], MASKS[:2, ::4, ::4])
    step = 1 if output_scale else 4
    np.testing.assert_array_equal(masks, MASKS[:2, 8:40:step, 4:52:step][..., ::-1])
    assert boxes.tolist() == [[12, 0, 44, 20], [0, 12, 20, 32]]
    assert aug(IMAGE, BOXES[:0], MASKS[:0])[2].shape == (0, 32 // step, 48 // step)
    with pytest.raises(ValueError, match=r"scale=0.25 of the image's \(48, 64\) is \(12, 16\)"):
        aug(IMAGE, BOXES, MASKS)


def test_a_small_prediction_is_mapped_back():
    aug = pipeline([ap.HorizontalFlip(p=1), ap.Pad(4)], output_scale=0.25)
    (_, _, masks), trace = aug.record(IMAGE, BOXES[:2], MASKS[:2])
    back = trace.invert(masks, ap.InstanceMasks(output_scale=0.25))
    np.testing.assert_array_equal(back, MASKS[:2])
