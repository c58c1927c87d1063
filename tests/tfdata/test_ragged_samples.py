"""Slices of `tf.ragged.constant` are ragged tensors themselves, before any batching."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

TARGETS = (ap.Image(), ap.Boxes("xyxy"), ap.PerBox(), ap.Keypoints(()))
FLIP = ap.Compose([ap.HorizontalFlip(p=1)], TARGETS)


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32])
def test_they_are_mapped_one_at_a_time(dtype):
    boxes = tf.ragged.constant([[[1, 2, 5, 6], [0, 0, 9, 9]], [], [[3, 3, 8, 8]]], dtype)
    points = tf.ragged.constant([[[[2, 3, 2]], [[4, 4, 1]]], [], [[[5, 6, 2]]]], dtype)
    fields = noise(3, 16, 16, 3), boxes, tf.ragged.constant([[7, 8], [], [9]]), points
    dataset = tf.data.Dataset.from_tensor_slices(fields)
    assert dataset.map(FLIP).element_spec[1] == tf.TensorSpec([None, 4], dtype)
    for outputs in (list(dataset.map(FLIP)), list(map(FLIP, dataset))):
        _, moved, labels, joints = (
            [x.numpy().tolist() for x in f] for f in zip(*outputs, strict=True)
        )
        assert moved == [[[11, 2, 15, 6], [7, 0, 16, 9]], [], [[8, 3, 13, 8]]]
        assert labels == [[7, 8], [], [9]]
        assert joints == [[[[14, 3, 2]], [[12, 4, 1]]], [], [[[11, 6, 2]]]]
        assert outputs[1][1].shape == (0, 4) and outputs[1][1].dtype == dtype


def test_a_short_row_is_refused_and_not_padded():
    boxes = tf.ragged.constant([[[1, 2, 5, 6], [0, 0, 9]]], np.float32)
    aug = ap.Compose([ap.HorizontalFlip()], TARGETS[:2])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"sample\[1\]: its rows differ"):
        list(tf.data.Dataset.from_tensor_slices((noise(1, 16, 16, 3), boxes)).map(aug))
