import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

IMAGE = noise(64, 64, 3)
STEPS = [ap.Rotate(30), ap.Elastic(3, 6), ap.GridShuffle(), ap.Cutout(20), ap.Perspective(0.3)]


def moved(transforms, points, **options):
    return ap.Compose(transforms, (ap.Image(), ap.Keypoints(**options)))(IMAGE, points, seed=0)[1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["xy", "rel_yx"])
@pytest.mark.parametrize(
    "missing", [[np.nan] * 2, [0.5, np.nan], [np.nan] * 3, [np.nan, np.nan, 0]]
)
def test_a_nan_point_stays_as_it_is_and_disturbs_no_other(missing, format):
    points = np.float32([[0.4, 0.6, 2][: len(missing)], missing])
    points[0, :2] *= 64 if format == "xy" else 1
    out = moved(STEPS, points, format=format)
    np.testing.assert_array_equal(out, [moved(STEPS, points[:1], format=format)[0], missing])


def test_a_nan_point_changes_sides_in_a_dataset():
    aug = ap.Compose([ap.HorizontalFlip(p=1)], (ap.Image(), ap.Keypoints([(0, 1)])))
    dataset = tf.data.Dataset.from_tensors((IMAGE, np.float32([[2, 3], [np.nan] * 2])))
    out = dataset.batch(1).map(aug).get_single_element()[1]
    np.testing.assert_array_equal(out, [[[np.nan] * 2, [62, 3]]])


def test_relative_points_that_a_crop_left_far_outside_are_not_taken_for_pixels():
    crop = [ap.Crop(0, 0, 10, 10)]
    out = moved(crop, np.float32([[0.1, 0.1], [0.9, 0.9]]), format="rel_xy")
    np.testing.assert_allclose(moved([], out, format="rel_xy"), [[0.64] * 2, [5.76] * 2], 1e-6)
    alone = moved(crop, np.float32([[0.9, 0.9]]), format="rel_xy")
    assert (moved([], alone, format="rel_xy") == -1).all()
    with pytest.raises(ValueError, match="looks like pixels"):
        moved([], np.float32([[0, 0], [30.5, 12.25]]), format="rel_xy")


def test_relative_keypoints_are_drawn_where_those_in_pixels_are():
    image = noise(32, 64, 3)
    pixels, fractions = (
        ap.show(ap.Compose([], (ap.Image(), ap.Keypoints(format=name))), (image, points), n=1)
        for name, points in [("xy", [[48.0, 8.0]]), ("rel_xy", [[0.75, 0.25]])]
    )
    np.testing.assert_array_equal(fractions, pixels)


def test_a_pair_one_past_the_last_row_is_refused():
    aug = ap.Compose([ap.HorizontalFlip(p=1)], (ap.Image(), ap.Keypoints([(0, 2)])))
    with pytest.raises(ValueError, match="names row 2"):
        aug(noise(8, 8, 3), [[2, 2], [5, 5]])
