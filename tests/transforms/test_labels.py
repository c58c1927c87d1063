import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

IMAGES, CLASSES = noise(4, 8, 8, 3), np.int64([2, 0, 3, 1])
SMOOTHED = np.eye(4)[CLASSES] * 0.8 + 0.05


@pytest.mark.parametrize("labels", [CLASSES, CLASSES[:, None], np.eye(4, dtype=int)[CLASSES]])
def test_classes_and_weights_give_the_same_before_and_after_batching(labels):
    samples, aug = tf.data.Dataset.from_tensor_slices((IMAGES, labels)), ap.OneHot(4, 0.2)
    for dataset in samples.map(aug).batch(4), samples.batch(4).map(aug):
        assert dataset.element_spec[1] == tf.TensorSpec([None, 4], tf.float32)
        np.testing.assert_allclose(dataset.get_single_element()[1], SMOOTHED, rtol=1e-6)


def test_it_smooths_mixed_labels_on_either_side_of_the_mixing():
    expected = ap.MixUp(4, 2)(IMAGES, CLASSES, seed=0)[1] * 0.8 + 0.05
    for steps in [ap.MixUp(4, 2), ap.OneHot(4, 0.2)], [ap.OneHot(4, 0.2), ap.MixUp(alpha=2)]:
        result = ap.Compose(steps)(IMAGES, CLASSES, seed=0)[1]
        np.testing.assert_allclose(result, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("aug", "sample", "message"),
    [
        (ap.OneHot(4), (IMAGES,), "OneHot.*has no label"),
        (ap.OneHot(3), (IMAGES, CLASSES), "a class within 0..2.*got 3"),
        (ap.OneHot(4, 0.1, p=0.5), (IMAGES, CLASSES), "smoothing would depend on the draw"),
        (ap.Compose([ap.MixUp(5), ap.OneHot(4)]), (IMAGES, CLASSES), "same num_classes"),
    ],
)
def test_mistakes_are_refused(aug, sample, message):
    with pytest.raises(ValueError, match=message):
        aug(*sample)
