"""An object that its image does not show never comes back."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

IMAGE = noise(20, 40, 3)
# Beyond the right edge, touching it, above the top, a line inside, and one that is shown.
BOXES = np.float32(
    [[42, 4, 50, 15], [40, 4, 50, 15], [5, -9, 30, -2], [9, 4, 9, 15], [15, 6, 25, 14]]
)
CORNERS = BOXES[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


@pytest.mark.parametrize("transform", [ap.Perspective(), ap.Rotate(30, p=0.5), ap.GridDistortion()])
@pytest.mark.parametrize(
    ("target", "values"),
    [
        (ap.Boxes("xyxy"), BOXES),
        (ap.Boxes("xyxy", rule="ellipse"), BOXES),
        (ap.OrientedBoxes("corners"), CORNERS),
        (ap.Polygons(), CORNERS),
    ],
)
def test_an_object_without_area_in_the_image_is_dropped(transform, target, values):
    aug = ap.Compose([transform], (ap.Image(), target, ap.PerBox()))
    for seed in range(8):
        assert aug(IMAGE, values, np.arange(5), seed=seed)[2].tolist() == [4]
    batch = tf.data.Dataset.from_tensors((IMAGE, values, np.arange(5))).repeat(8).batch(8)
    ids = batch.map(lambda *fields: aug(*fields, seed=0)).get_single_element()[2]
    assert ids.numpy().tolist() == [[4, -1, -1, -1, -1]] * 8
